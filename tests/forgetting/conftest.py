import io
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from qtriage import DQNClassifier, ShardedClassifier

MARKER = "zq-marker-7c1f"


class Samples:
    """Tables with an `id` and a `label`, and the estimator's calls on them."""

    marker = MARKER

    @staticmethod
    def ordinary(count=150, first=0):
        rng = np.random.default_rng(first)
        kind = rng.choice(3, count, p=[0.6, 0.3, 0.1])
        return pl.DataFrame(
            {
                "id": [f"s{number}" for number in range(first, first + count)],
                "size": rng.normal(kind, 0.7),
                "files": rng.poisson(3 + 4 * kind) + 0.5,
                "proto": rng.choice(["tcp", "udp"], count),
                "ttl": rng.choice(["32", "64", "128"], count),
                "label": np.array(["benign", "locker", "wiper"])[kind],
            }
        )

    @classmethod
    def one(cls, id, **cells):
        row = cls.ordinary(1, first=10_000).with_columns(id=pl.lit(id))
        return row.with_columns(**{name: pl.lit(value) for name, value in cells.items()})

    @classmethod
    def marked(cls):
        """Ordinary rows, and one with the marker in its id, a category and its label."""
        row = cls.one(f"id-{MARKER}", proto=f"proto-{MARKER}", label=f"label-{MARKER}")
        return pl.concat([cls.ordinary(), row])

    @staticmethod
    def estimator(base=None, **settings):
        base = DQNClassifier(steps=12, hidden=(16,)) if base is None else base
        return ShardedClassifier(base, **{"n_shards": 3, "rare_rows": 0, "n_jobs": 1} | settings)

    @classmethod
    def fit(cls, rows, base=None, **settings):
        X, ids = rows.drop("id", "label", strict=False), rows.get_column("id", default=None)
        return cls.estimator(base, **settings).fit(X, rows["label"], ids=ids)

    @staticmethod
    def add(model, rows, **options):
        X, ids = rows.drop("id", "label", strict=False), rows.get_column("id", default=None)
        return model.add(X, rows["label"], ids=ids, **options)

    @staticmethod
    def files(folder):
        return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}

    @classmethod
    def holding(cls, folder, text=MARKER):
        """The files that have the text in their name, their bytes or their decompressed cells."""
        found = []
        for file, data in cls.files(folder).items():
            if data.startswith(b"PAR1") and data.endswith(b"PAR1"):
                data += pl.read_parquet(io.BytesIO(data)).write_ndjson().encode()
            if text in file.name or text.encode() in data:
                found.append(file.name)
        return found


@pytest.fixture(scope="session")
def samples():
    return Samples
