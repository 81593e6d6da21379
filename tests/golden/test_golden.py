"""What training gives is pinned here, and `toolchain.TRAINING` is the digest of the pins.

So a store reuses a trained shard exactly as long as these tests would not tell it from a new one.
After a change to training that is meant, run this file: python tests/golden/test_golden.py
"""

import json
import re
from functools import partial
from hashlib import blake2b
from pathlib import Path

import msgspec
import numpy as np
import polars as pl
import pytest
from xgboost import XGBClassifier

from qtriage import DQNClassifier, FusionClassifier, ShardedClassifier, toolchain
from qtriage.encoders.hashing import hash_rows
from qtriage.models.dqn.settings import resolve
from qtriage.models.sharded.shard_rule import class_copies, shard_budget
from qtriage.models.trees import settings as trees
from qtriage.schema.conform import conform
from qtriage.schema.inference import infer_schema

PINS = Path(__file__).parent
TOLERANCE = 2e-3
"""The last bits follow the processor, and a few dozen updates magnify them."""
SHORT = {"steps": 40}
FEW_TREES = {"n_estimators": 4}
EVERY_COLUMN = FEW_TREES | {"colsample_bynode": 1.0}
"""Builds of XGBoost draw different columns from the same seed."""


def samples(rows, calls=False):
    """Three overlapping classes, of which one is rare."""
    generator = np.random.RandomState(0)  # The one generator whose stream NumPy has frozen.
    codes = generator.choice(3, rows, p=[0.7, 0.25, 0.05])
    columns = {
        "size": pl.Series(generator.lognormal(codes, 0.6).round(2)).scatter([3, 30], None),
        "ports": generator.poisson(2 + 3 * (codes == 1)),
        "packer": np.array(["upx", "plain", "mpress"])[(codes + generator.poisson(0.5, rows)) % 3],
    }
    if calls:
        columns["api"] = [[f"NtCall{call}" for call in generator.poisson(2 + c, 6)] for c in codes]
    return pl.DataFrame(columns), np.array(["benign", "locker", "miner"])[codes]


def scores(estimator, rows=600, calls=False):
    X, y = samples(rows, calls)
    estimator.fit(X, y)
    both = np.hstack([estimator.predict_proba(X[:12]), estimator.q_values(X[:12])])
    return both.round(5).tolist()


def scores_with_ports(estimator):
    X, y = samples(600)
    X = X.with_columns(dst_port=np.arange(len(y)) % 150 + 1000 * (y == "miner"))
    return estimator.fit(X, y).predict_proba(X[:12]).round(5).tolist()


def distances_to_centres(estimator):
    X, y = samples(600, calls=True)
    model = estimator.fit(X, y).model_
    return (
        model.novelties()[0]
        .distances(conform(X[:12], model.schema))
        .astype(float)
        .round(5)
        .tolist()
    )


def default_settings():
    """The pinned models train briefly, so the defaults of a whole training are pinned apart."""
    shapes = [(300, ["number"] * 5), (9000, ["calls"]), (40_000, ["number"] * 40), (10**6, [])]
    networks = [msgspec.to_builtins(resolve({}, None, rows, kinds)) for rows, kinds in shapes]
    return [*networks, *(trees.defaults(trees.default_rows(n), 40, 40, 5) for n, _ in shapes)]


def cells_as_features():
    """A store keeps cells, so the way in which they become features is part of training."""
    cells = {
        "number": ["1", " 2.5", "1e3", "-", "50%", "true", "inf", "\u22124"],
        "category": ["tcp", " udp", "80.0", "N/A", "TRUE", "tcp", "007", "a b"],
        "calls": ["A B", "A,B;C", "['A', 'B']", "", None, "A|B", "A  A", "k32.A"],
    }
    found = infer_schema(pl.DataFrame(cells), None, kinds={name: name for name in cells})
    quantities = {
        "bytes": ["212", "1.7 M", "2 KiB", "12k", "-", "1,5 MB", "0", "3 G"],
        "duration": ["00:00:04.096", "02:33.6", "1 days 00:00:01", "PT2M", "1h2m", "5m", "7", ""],
        "histogram": ["[1, 2]", "3 4", "{5,6}", "", "[7.5, 8]", "9|10", "[0, 0]", "[1, -]"],
        "lengths": [[60, 1500], [], None, [40], [1, 2, 3], [5], [6], [7]],
    }
    features = found.features.hstack(infer_schema(pl.DataFrame(quantities), None).features)
    return [f"{bits:016x}" for bits in hash_rows(features)]


def shard_sizes():
    """Of many small classes, and of few rare ones; and the rows that a shard learns from."""
    tables = [np.array([3000, *[300] * 9, 40]), np.array([50_000, 1500, 700, 40])]
    return [
        [shard_budget(shards), *(class_copies(counts, shards, 2000).tolist() for counts in tables)]
        for shards in (2, 5, 32)
    ]


def sharded(base, **settings):
    return ShardedClassifier(base, n_shards=2, **settings)


CASES = {
    "cells": cells_as_features,
    "defaults": default_settings,
    "dqn": partial(scores, DQNClassifier(**SHORT)),
    "dqn-calls": partial(scores, DQNClassifier(**SHORT), calls=True),
    "dqn-ports": partial(scores_with_ports, DQNClassifier(**SHORT, keep=["dst_port"])),
    "dqn-large": partial(scores, DQNClassifier(**SHORT, max_rows=18_000), rows=20_000),
    "dqn-budget": partial(scores, DQNClassifier(**SHORT, benign="benign", max_false_alarms=0.1)),
    "novelty": partial(distances_to_centres, DQNClassifier(**SHORT)),
    "sinner": partial(scores, DQNClassifier(preset="sinner", hidden=[16], **SHORT), calls=True),
    "fusion": partial(scores, FusionClassifier(trees=FEW_TREES, dqn=SHORT)),
    "fusion-large": partial(scores, FusionClassifier(trees=FEW_TREES, dqn=SHORT), rows=20_000),
    "fusion-folds": partial(
        scores, FusionClassifier(folds=2, trees=EVERY_COLUMN, dqn=SHORT, combiner=SHORT), calls=True
    ),
    "fusion-paper": partial(
        scores, FusionClassifier(preset="fusion-paper", trees=FEW_TREES, combiner={"steps": 200})
    ),
    "sharded": partial(scores, sharded(DQNClassifier(**SHORT), n_slices=2)),
    "sharded-sampled": partial(scores, sharded(DQNClassifier(**SHORT, max_rows=200))),
    "sharded-sizes": shard_sizes,
    "sharded-majority": partial(scores, sharded(DQNClassifier(**SHORT), vote="majority")),
    "sharded-xgboost": partial(scores, sharded(XGBClassifier(**FEW_TREES))),
    "sharded-fusion": partial(
        scores, sharded(FusionClassifier(["trees"], combine="vote", trees=FEW_TREES))
    ),
}


def agrees(name, found):
    file = PINS / f"{name}.json"
    pinned = json.loads(file.read_text()) if file.exists() else None
    if pinned and isinstance(CASES[name], partial):
        return np.allclose(found, pinned, rtol=0, atol=TOLERANCE)
    return json.loads(json.dumps(found)) == pinned


def digest():
    pins = [json.loads((PINS / f"{name}.json").read_text()) for name in sorted(CASES)]
    return blake2b(json.dumps(pins).encode(), digest_size=4).hexdigest()


@pytest.mark.parametrize("name", CASES)
def test_training_gives_what_it_gave(name):
    assert agrees(name, CASES[name]()), f"If the change is meant, run: python {__file__}"


def test_the_toolchain_names_these_pins():
    assert toolchain.local_toolchain()["qtriage"].endswith(f"+{digest()}")


if __name__ == "__main__":
    for name, case in CASES.items():
        if not agrees(name, found := case()):
            (PINS / f"{name}.json").write_text(json.dumps(found) + "\n")
            print(f"Pinned {name} anew.")
    source = Path(toolchain.__file__)
    source.write_text(re.sub(r'(?<=TRAINING = ")\w*', digest(), source.read_text()))
