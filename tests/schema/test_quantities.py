from datetime import time, timedelta

import polars as pl
import pytest

from qtriage.errors import DataError
from qtriage.schema.conform import conform, conform_counting
from qtriage.schema.identifiers import TIMESTAMP
from qtriage.schema.inference import infer_schema


def inferred(name, cells, **options):
    return infer_schema(pl.DataFrame({name: cells}), None, **options)


@pytest.mark.parametrize(
    ("name", "seconds"),
    [
        ("Duration", {"00:00:04.096": 4.096, "10:02:33": 36153, "0:00:04,5": 4.5}),
        ("Duration", {"02:33.6": 153.6, "4:05": 245, "27:15:00": 98100, "-0:00:02": -2}),
        ("td", {time(0, 1, 4, 500_000): 64.5, time(3): 10800}),
        ("td", {"1899-12-31 00:00:04": 4, "1899-12-30T01:00:00": 3600, "NaT": None}),
        ("a", {"00:00:04": 4, "00:12:00": 720, "02:00:00": 7200}),
        ("a", {"0 days 00:00:04.096000": 4.096, "-1 days +23:59:59": -1}),
        ("a", {"1 day, 2:00:01": 93601, "1.02:00:01": 93601, "1+02:00:01": 93601}),
        ("a", {"P0DT0H1M4.5S": 64.5, "PT2H": 7200, "P1D": 86400}),
        ("a", {"1h2m3s": 3723, "250 ms": 0.25, "4s 96ms": 4.096, "15m": 900, "7": 7}),
        ("Bytes", {"1.7 M": 1.7e6, "212": 212, "2.5 G": 2.5e9, "1,5 M": 1.5e6}),
        ("a", {"1.2k": 1200, "3.5m": 3.5e6, "2 KiB": 2048, "1.5 MB": 1.5e6, "512 B": 512}),
    ],
)
def test_amounts_with_a_unit_are_numbers_together_and_alone(name, seconds):
    schema, features, bad_cells, _ = inferred(name, list(seconds))
    assert (features[name].to_list(), bad_cells) == (pytest.approx(list(seconds.values())), {})
    for cell, value in seconds.items():
        assert conform(pl.DataFrame({name: [cell]}), schema).item() == pytest.approx(value)


def test_a_few_scaled_counts_are_not_stray_text():
    found = inferred("Bytes", [*map(str, range(0, 990, 7))] * 2 + ["1.7 M"], guard=False)
    assert (found.features["Bytes"][-1], found.bad_cells) == (1.7e6, {})


def test_a_unit_that_training_never_saw_is_read_only_where_it_is_certain():
    trained = {"bytes": [1, 2], "duration": [1, 2], "wait": [timedelta(1), timedelta(2)]}
    new = pl.DataFrame({"bytes": ["1.7 M"], "duration": ["00:00:04"], "wait": ["00:00:04"]})
    features, bad_cells = conform_counting(new, infer_schema(pl.DataFrame(trained), None).schema)
    assert (features.row(0), bad_cells) == ((1.7e6, None, 4), {"duration": 1})


@pytest.mark.parametrize(
    "cells",
    [
        [[1033, 0, 7], [5, 60, 2]],
        pl.Series([[1033, 0, 7], [5, 60, 2]], dtype=pl.Array(pl.Float32, 3)),
        [["1033", "0", "7"], ["5", "60", "2"]],
        ["[1033, 0, 7]", "[5, 60, 2]"],
        ["[1033.    0.    7.]", "[ 5. 60.  2.]"],
        ["{1033,0,7}", "(5, 60, 2)"],
        ["1033 0 7", "5|60|2"],
    ],
)
def test_a_list_of_quantities_is_a_number_for_each_place(cells):
    schema, features, _, _ = inferred("a", cells)
    assert schema.kinds == dict.fromkeys(["a[0]", "a[1]", "a[2]"], "number")
    assert features.rows() == [(1033, 0, 7), (5, 60, 2)]
    assert conform(pl.DataFrame({"A": cells})[1], schema).rows() == [(5, 60, 2)]
    assert conform(features, schema).equals(features)


@pytest.mark.parametrize(("name", "last"), [("packet_lengths", 40), ("a", 0.5), ("a", -1500)])
def test_lists_of_varying_length_are_summarised_too(name, last):
    features = inferred(name, [[60.0, 80.0], None, [], [last]], guard=False).features
    assert features.columns == [
        f"{name}[{part}]" for part in (0, 1, "length", "min", "mean", "max")
    ]
    nothing = (None,) * 6
    assert features.rows()[:3] == [(60, 80, 2, 60, 70, 80), nothing, nothing]


@pytest.mark.parametrize("dtype", [pl.Boolean, pl.UInt8])
def test_lists_of_flags_are_numbers(dtype):
    cells = pl.Series([[1, 0], [0, 1]]).cast(pl.List(dtype))
    assert inferred("a", cells).features.rows() == [(1, 0), (0, 1)]


def test_whole_numbers_too_large_for_call_ids_are_quantities():
    cells = [[1400 + row] * (row % 3 + 1) for row in range(20)]
    assert list(inferred("a", cells).schema.lists) == ["a"]


def test_a_few_long_lists_do_not_widen_every_row():
    assert inferred("a", [[0.5] * 4000, *[None] * 99]).features.width == 20


def test_a_list_of_another_length_is_missing_and_counted():
    schema = inferred("a", [[1, 2], [3, 4]]).schema
    cells = pl.DataFrame({"a": ["[1, 2, 3]", "[5, x]", None, "[7, 8]"]})
    features, bad_cells = conform_counting(cells, schema)
    assert features.rows() == [(None, None), (5, None), (None, None), (7, 8)]
    assert list(bad_cells) == ["a"]


@pytest.mark.parametrize(
    ("name", "cells"),
    [("api", [[1, 2, -1], [3, 4, 5]]), ("opcode_ids", ["1 2 3 4 5"]), ("a", [[1, 2, 3], [4]])],
)
def test_ids_stay_calls_unless_the_user_says_otherwise(name, cells):
    assert inferred(name, cells).schema.kinds == {name: "calls"}
    assert inferred(name, cells, kinds={name: "number"}).features[f"{name}[0]"][0] == 1


def test_a_list_of_times_is_left_out():
    cells = pl.DataFrame({"n": [1] * 30, "at": [[1.7e9 + row, 1.8e9] for row in range(30)]})
    assert infer_schema(cells, None).schema.dropped == {"at": TIMESTAMP}


def test_a_place_cannot_take_another_columns_name():
    with pytest.raises(DataError, match="both a column and a part of a list"):
        infer_schema(pl.DataFrame({"a": [[1, 2]], "a[0]": [5]}), None)
