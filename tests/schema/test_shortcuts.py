"""What long columns are spared changes no result."""

import polars as pl
import pytest

from qtriage.readers.calls import split_calls
from qtriage.schema.cells import parse_numbers
from qtriage.schema.conform import conform
from qtriage.schema.inference import infer_schema
from qtriage.schema.label_leaks import OTHER_LABEL, RECODED


@pytest.mark.parametrize(("last", "number"), [("7", 7), ("-7", -7), ("0.5", 0.5), ("5e9", 5e9)])
def test_a_long_column_of_counts_can_end_in_any_number(last, number):
    numbers, bad_cells = parse_numbers(pl.Series(["3", None] * 10_000 + [last]))
    assert (numbers.dtype, numbers.null_count(), bad_cells) == (pl.Float64, 10_000, 0)
    assert numbers[-1] == number


def test_equal_traces_are_split_once_and_keep_their_rows():
    calls = split_calls(pl.Series("api", ["b,a", None, "a  c", "b,a", ""] * 400))
    assert calls.name == "api"
    assert calls.to_list() == [["b", "a"], None, ["a", "c"], ["b", "a"], []] * 400


@pytest.mark.parametrize("dtype", [pl.Int64, pl.Boolean, pl.String], ids=str)
def test_flags_of_any_type_are_judged_as_floats_are(dtype):
    labels = pl.Series(["benign", "worm"] * 150)
    some = [0, 0, 1] * 100
    cells = pl.DataFrame({"id": some, "dst_port": some, "label": some, "twin": [0, 1] * 150})
    found = infer_schema(cells.cast(dtype), labels)
    floats = infer_schema(cells.cast(pl.Float64), labels)
    assert found.schema == floats.schema
    assert found.schema.dropped == {"label": OTHER_LABEL, "twin": RECODED}
    assert found.features.equals(floats.features)
    assert conform(cells.cast(dtype), found.schema).equals(floats.features)
