import math

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qtriage.errors import DataError
from qtriage.schema.columns import Schema
from qtriage.schema.conform import conform, conform_counting

SCHEMA = Schema({"Flow Bytes": "number", "port": "category", "api": "calls"})


def one(kind, cells):
    return conform_counting(pl.DataFrame({"a": cells}), Schema({"a": kind}))


def test_columns_match_whatever_their_case_spacing_order_and_company():
    cells = pl.DataFrame({"API": ["a b"], "extra": [1], " PORT ": [80], "flow_bytes": ["2"]})
    assert conform(cells, SCHEMA).to_dicts() == [{"Flow Bytes": 2, "port": "80", "api": ["a", "b"]}]


def test_a_missing_column_is_named_with_the_nearest():
    cells = pl.DataFrame({"api": ["a"], "port": [1], "zzz": [1], "Flow Byts": [1]})
    with pytest.raises(DataError, match=r"'Flow Bytes' is missing.*nearest name is 'Flow Byts'"):
        conform(cells, SCHEMA)


def test_two_spellings_of_a_name_are_ambiguous():
    with pytest.raises(DataError, match="could be 'PORT' or 'Port'"):
        conform(pl.DataFrame({"PORT": [1], "Port": [2]}), Schema({"port": "number"}))


def test_markers_are_missing_extremes_stay_and_only_other_text_is_counted():
    cells = ["Infinity", "-inf", "-1", " 2.5 ", "True", "NaN", "", "-", "?", None, "oops"]
    features, bad_cells = one("number", cells)
    assert features["a"].to_list() == [math.inf, -math.inf, -1, 2.5, 1] + [None] * 6
    assert bad_cells == {"a": 1}


@pytest.mark.parametrize("cells", [[80], [80.0], ["80"], [" 80.0"], ["080"]])
def test_a_number_is_one_category_however_it_is_typed(cells):
    assert one("category", cells).features["a"].to_list() == ["80"]


@pytest.mark.parametrize("cell", ["a b", "a,b", " a,  b ", "['a', 'b']", "a\tb", ["a", "", "b"]])
def test_calls_split_at_commas_and_spaces(cell):
    assert one("calls", [cell, None]).features["a"].to_list() == [["a", "b"], []]


@given(st.lists(st.text("01.-e a,N?", max_size=5) | st.none(), min_size=1))
def test_conforming_twice_changes_nothing(cells):
    once = conform(pl.DataFrame(dict.fromkeys(SCHEMA.kinds, pl.Series(cells, dtype=str))), SCHEMA)
    assert conform(once, SCHEMA).equals(once)


def test_numbers_keep_their_value_as_a_spreadsheet_shows_them():
    cells = [
        "\u22123.5",
        "1e\u22121",
        "\u2212\u221e",
        "12.5%",
        "1\xa0234\xa0567",
        "1'234.5",
        "1 234",
    ]
    features, bad_cells = one("number", cells)
    expected = [-3.5, 0.1, -math.inf, 0.125, 1234567, 1234.5, None]
    assert (features["a"].to_list(), bad_cells) == (pytest.approx(expected), {"a": 1})
