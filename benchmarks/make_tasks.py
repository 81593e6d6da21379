"""Write the benchmark tasks from the public data: python -m benchmarks.make_tasks DATA OUT

DATA has a folder for each set, with the files that docs/benchmarks.md lists.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.model_selection import train_test_split

from qtriage.readers import ReadOptions, read_table

SPLIT_SEED = 75
MLRAN_TYPES = ["goodware", "locker", "crypto", "raas", "modern"]
LEAST_FAMILY, LEAST_ATTACK = 100, 20
WSN_CLASSES = ["normal", "blackhole", "flooding", "grayhole", "tdma"]


def labelled(path: Path, target: str | None = None, **options) -> pl.DataFrame:
    """The features as they were read, and then the class as `label`."""
    table = read_table(path, ReadOptions(target=target, **options))
    target = target or table.target
    others = {target, table.id, *table.label_columns, *table.carried, "difficulty"}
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


def under_label(rows: pl.DataFrame, target: str, *unused: str) -> pl.DataFrame:
    return rows.select(pl.exclude(target, *unused), label=target)


def as_text(*files: Path, **options) -> pl.DataFrame:
    return pl.concat(pl.read_csv(file, infer_schema=False, **options) for file in sorted(files))


def ton_iot(data: Path) -> pl.DataFrame:
    flows = pl.read_parquet(data / "ton-iot/train_test_network.parquet")
    flows = under_label(flows, "type", "label", "src_ip", "dst_ip", "src_port")
    return flows.unique(keep="first", maintain_order=True)


def kdd99(data: Path, features: list[str]) -> pl.DataFrame:
    file, names = data / "kdd99/kddcup.data_10_percent.gz", [*features, "label"]
    rows = as_text(file, has_header=False, new_columns=names)
    rows = rows.unique(keep="first", maintain_order=True)
    rows = rows.with_columns(pl.col("label").str.strip_suffix("."))
    return rows.filter(pl.len().over("label") >= LEAST_ATTACK)


def westermo(data: Path) -> list[pl.DataFrame]:
    """Tested on the last 30% of each class."""
    flows = as_text(*(data / "westermo").glob("output_*.csv.gz"))
    place = pl.col("start").cast(pl.Float64).rank("ordinal") / pl.len()
    late = flows.select(place.over("NST_M_Label") > 0.7).to_series()
    unused = "^[sr](Address|MACs|IPs)$", "^(start|end)(Date|Offset)?$", "^.*_Label$"
    flows = under_label(flows, "NST_M_Label", *unused)
    return [flows.filter(~late), flows.filter(late)]


def wsn_ds(data: Path) -> pl.DataFrame:
    rows = pl.concat(map(pl.read_parquet, sorted((data / "wsn-ds").glob("*.parquet"))))
    rows = under_label(rows, "Attack_type", "id", "who_CH", "Time", "^__index.*$")
    return rows.with_columns(pl.col("label").replace_strict(dict(enumerate(WSN_CLASSES))))


def apigraph(data: Path, months: str) -> pl.DataFrame:
    """Shuffled, since each file has its malware first."""
    files = [np.load(file) for file in sorted((data / "apigraph").glob(f"{months}*.npz"))]
    flags, families = (
        np.concatenate([file[key] for file in files]) for key in ("X_train", "y_train")
    )
    apps = pl.DataFrame(flags.astype(np.int8), [f"feature{at}" for at in range(flags.shape[1])])
    apps = apps.with_columns(label=np.where(families > 0, "malware", "benign"))
    return apps[np.random.RandomState(SPLIT_SEED).permutation(len(apps))]


def main(data: Path, out: Path) -> None:
    andmal = as_text(data / "andmal-2020/AndMal2020.csv.gz")
    malmem = as_text(data / "malmem-2022/val_raw.csv.gz")
    tasks = {
        "nsl-kdd": [labelled(data / f"nsl-kdd/KDD{part}+.txt.gz") for part in ("Train", "Test")],
        "unsw": split(labelled(data / "unsw-nb15/UNSW_NB15_testing-set.csv.gz")),
        "cic": split(labelled(data / "cic-ids2017/cic_ids2017_multiclass.csv.gz")),
        "mlran": mlran(data, "sample_type", ["goodware", "ransomware"]),
        "mlran-type": mlran(data, "type_label", MLRAN_TYPES),
        "catak": split(labelled(data / "catak/reconstructed_first_calls.csv.gz", "class")),
        "oliveira": split(oliveira(data)),
        "ton-iot": split(ton_iot(data)),
        "westermo": westermo(data),
        "wsn-ds": split(wsn_ds(data)),
        "andmal": split(under_label(andmal, "Category", "Hash", "Family")),
        "malmem": split(under_label(malmem, "label_L3", "label_L1", "label_L2")),
        "apigraph": [apigraph(data, "2012"), apigraph(data, "2013-0[4-9]")],
    }
    tasks["kdd99"] = split(kdd99(data, tasks["nsl-kdd"][0].columns[:-1]))
    for name, parts in tasks.items():
        (out / name).mkdir(parents=True, exist_ok=True)
        for part, rows in zip(("train", "test"), parts, strict=True):
            rows.write_csv(out / name / f"{part}.csv")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
