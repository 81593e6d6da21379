"""`read` gives of a frame what it gives of the same table in a file."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import qtriage
from qtriage.data.synthetic import synthetic_flows
from qtriage.readers.zeek import FIELDS

FLOWS = synthetic_flows()[::50]
SCAN = (
    "1700000000.25 C{0} 10.0.0.{0} 4000 10.0.1.2 {1} tcp ssl,http 1.5 {0} 2 S0 T F 0 S 1 40 0 0 x"
)
ZEEK = pl.DataFrame(
    [SCAN.format(at, 22 + at % 2).split() for at in range(1, 41)],
    [name.replace(".", "_") for name in FIELDS],
    orient="row",
)
TABLES = {
    "leak": FLOWS.with_columns(attack_cat=pl.col("label") + "!"),
    "zeek": ZEEK.with_columns(label=pl.Series(["Benign", "Malicious", "Unknown", "benign"] * 10)),
    "calls": pl.DataFrame(
        {f"t_{at}": np.arange(at, at + 40) % 9 for at in range(100)} | {"malware": [0, 1] * 20}
    ),
}


def assert_alike(frame, path, **options):
    with warnings.catch_warnings(action="ignore"):
        found, expected = qtriage.read(frame, **options), qtriage.read(path, **options)
    assert_frame_equal(found.X, expected.X, check_dtypes=path.suffix == ".parquet")
    assert found.kinds == expected.kinds
    assert (found.dropped, found.notes) == (expected.dropped, expected.notes)
    for own, other in (found.y, expected.y), (found.ids, expected.ids):
        assert own is other is None or own.cast(pl.String).equals(other, check_names=True)
    assert found.format == (None if expected.format in ("csv", "parquet") else expected.format)
    return found


@pytest.mark.parametrize("library", [pl, pd], ids=["polars", "pandas"])
@pytest.mark.parametrize("name", TABLES)
def test_a_frame_is_read_as_its_file_and_not_changed(tmp_path, name, library):
    TABLES[name].write_csv(path := tmp_path / "a.csv")
    frame = library.read_csv(path)
    found = assert_alike(frame, path, **({"target": "malware"} if name == "calls" else {}))
    assert frame.equals(library.read_csv(path))
    assert found.y is not None
    assert name != "leak" or "attack_cat" in found.dropped
    assert name != "zeek" or (found.format, found.ids.name) == ("zeek", "uid")


def test_rules_label_a_frame(tmp_path):
    ZEEK.write_csv(path := tmp_path / "a.csv")
    (rules := tmp_path / "rules.csv").write_text("port,label\n23,telnet\n,benign\n")
    found = assert_alike(ZEEK, path, label_rules=rules, label_map={"telnet": "scan"})
    assert found.y.to_list() == ["scan", "benign"] * 20


def test_records_are_flattened_as_in_parquet(tmp_path):
    frame = FLOWS.select("label", flow=pl.struct(pl.exclude("label")))
    frame.write_parquet(tmp_path / "a.parquet")
    assert assert_alike(frame.lazy(), tmp_path / "a.parquet").X.columns[0].startswith("flow.")


def test_a_named_index_is_a_column():
    frame = pd.DataFrame({"sha256": list("abc"), "bytes": [1, 5, 2], "label": list("xyx")})
    indexed = frame.set_index("sha256")
    assert qtriage.read(indexed).ids.to_list() == list("abc")
    assert indexed.columns.tolist() == ["bytes", "label"]


def test_what_is_no_frame_or_has_no_format_is_refused():
    with pytest.raises(qtriage.QtriageError, match="not ndarray"):
        qtriage.read(np.zeros((3, 2)))
    with pytest.raises(qtriage.QtriageError, match="format is for files"):
        qtriage.read(FLOWS, format="zeek")
