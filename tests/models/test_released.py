"""Models and stores of each released format must open, whole, for ever.

The files are never rewritten. For a new format, add a folder: python tests/models/test_released.py
"""

import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from qtriage import DQNClassifier, FusionClassifier, ShardedClassifier, load
from qtriage.models.file import FORMAT_VERSION

RELEASED = Path(__file__).parent / "released"
LABELS = ["benign", "benign", "locker", "miner"] * 30
IDS = [f"sample-{row}" for row in range(120)]
ROWS = pl.DataFrame(
    {
        "size": [None if row % 17 == 0 else (row % 4 + 1) * 10.5 + row % 7 for row in range(120)],
        "packer": [("upx", "plain", "plain")[row % 3] for row in range(120)],
        "api": [["NtOpen", f"NtCall{row % 4}", f"NtOther{row % 5}"] for row in range(120)],
    }
)


def save_each_kind(folder):
    small = {"hidden": [8], "steps": 60}
    models = {
        "dqn": DQNClassifier(**small, benign="benign", max_false_alarms=0.2, abstain=True),
        "sinner": DQNClassifier(preset="sinner", conv_filters=2, **small),
        "fusion": FusionClassifier(folds=2, trees={"n_estimators": 2}, dqn=small),
        "combiner": FusionClassifier(["trees"], combine="dqn", trees={"n_estimators": 2}, folds=2),
        "sharded": ShardedClassifier(DQNClassifier(**small), n_shards=2, n_slices=2),
    }
    for name, model in models.items():
        model.fit(ROWS, LABELS, **({"ids": IDS} if name == "sharded" else {})).save(folder / name)
        if name == "sharded":
            model.forget(IDS[:1])
        (folder / name / "scores.json").write_text(json.dumps(scores(model)) + "\n")


def scores(model):
    return np.hstack([model.predict_proba(ROWS[:8]), model.q_values(ROWS[:8])]).round(6).tolist()


def test_the_current_format_has_its_folder():
    assert len(list((RELEASED / f"format-{FORMAT_VERSION}").iterdir())) >= 5


@pytest.mark.parametrize("saved", sorted(RELEASED.glob("*/*")), ids=lambda path: path.name)
def test_a_released_model_gives_the_scores_that_it_gave(saved, tmp_path):
    model = load(shutil.copytree(saved, tmp_path / "model"))
    expected = json.loads((saved / "scores.json").read_text())
    np.testing.assert_allclose(scores(model), expected, atol=1e-4)


@pytest.mark.parametrize("saved", sorted(RELEASED.glob("*/sharded")), ids=lambda path: path.name)
def test_a_released_store_keeps_its_rows_and_what_it_forgot(saved, tmp_path):
    model = load(shutil.copytree(saved, tmp_path / "model"))
    model.forget(IDS[1:2])
    fresh = ShardedClassifier(**model.get_params(deep=False)).fit(ROWS[2:], LABELS[2:], ids=IDS[2:])
    assert scores(model) == scores(fresh)
    with pytest.raises(ValueError, match="forgotten"):
        model.add(ROWS[:1], LABELS[:1], ids=IDS[:1])


def test_a_model_of_format_1_abstains_as_it_did_but_ranks_no_novelty():
    model = load(RELEASED / "format-1/dqn")
    sizes = pl.DataFrame({"size": [1.0, 9, 10, 11, 30, 500]})
    rows = sizes.with_columns(packer=pl.lit("upx"), api=["NtOpen", "NtCall0", "NtOther0"])
    strange = model.review(rows) == "unlike any training data"
    assert strange.tolist() == [True, True, False, False, True, True]
    with pytest.raises(ValueError, match="Train it again"):
        model.novelty(rows)


if __name__ == "__main__":
    (current := RELEASED / f"format-{FORMAT_VERSION}").mkdir(parents=True)
    save_each_kind(current)
