"""Write the benchmark tasks from the public data: python -m benchmarks.make_tasks DATA OUT

DATA has a folder for each set, with the files that docs/benchmarks.md lists.
"""

import sys
from pathlib import Path

import polars as pl
from sklearn.model_selection import train_test_split

from qtriage.readers import ReadOptions, read_table

SPLIT_SEED = 75
MLRAN_TYPES = ["goodware", "locker", "crypto", "raas", "modern"]
LEAST_FAMILY = 100


def labelled(path: Path, target: str | None = None, **options) -> pl.DataFrame:
    """The features as they were read, and then the class as `label`."""
    table = read_table(path, ReadOptions(target=target, **options))
    target = target or table.target
    others = {target, table.id, *table.labels, *table.carried, "difficulty"}
    features = table.cells[[name for name in table.cells.columns if name not in others]]
    return features.with_columns(pl.selectors.list().list.join(" "), label=table.cells[target])


def split(rows: pl.DataFrame) -> list[pl.DataFrame]:
    return train_test_split(rows, test_size=0.2, stratify=rows["label"], random_state=SPLIT_SEED)


def mlran(data: Path, target: str, names: list[str]) -> list[pl.DataFrame]:
    named = pl.col("label").replace_strict({str(code): name for code, name in enumerate(names)})
    files = (data / f"mlran/MLRan_X_{part}_RFE.csv.gz" for part in ("train", "test"))
    parts = (labelled(file, target) for file in files)
    return [rows.select(pl.exclude("label").name.prefix("feature"), named) for rows in parts]


def oliveira(data: Path) -> pl.DataFrame:
    rows = labelled(
        data / "oliveira/oliveira_labelled.zip", names=data / "oliveira/api_calls.txt.gz"
    )
    label = pl.col("label")
    return rows.filter(label != "benign", pl.len().over(label) >= LEAST_FAMILY)


def main(data: Path, out: Path) -> None:
    tasks = {
        "nsl-kdd": [labelled(data / f"nsl-kdd/KDD{part}+.txt.gz") for part in ("Train", "Test")],
        "unsw": split(labelled(data / "unsw-nb15/UNSW_NB15_testing-set.csv.gz")),
        "cic": split(labelled(data / "cic-ids2017/cic_ids2017_multiclass.csv.gz")),
        "mlran": mlran(data, "sample_type", ["goodware", "ransomware"]),
        "mlran-type": mlran(data, "type_label", MLRAN_TYPES),
        "catak": split(labelled(data / "catak/reconstructed_first_calls.csv.gz", "class")),
        "oliveira": split(oliveira(data)),
    }
    for name, parts in tasks.items():
        (out / name).mkdir(parents=True, exist_ok=True)
        for part, rows in zip(("train", "test"), parts, strict=True):
            rows.write_csv(out / name / f"{part}.csv")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
