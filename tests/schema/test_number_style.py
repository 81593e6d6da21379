import msgspec
import polars as pl
import pytest

from qtriage.schema.conform import conform
from qtriage.schema.inference import infer_schema


def learnt(separator, **columns):
    cells = pl.DataFrame({name: text.split("/") for name, text in columns.items()})
    return cells, infer_schema(cells, None, guard=False, separator=separator)


@pytest.mark.parametrize(
    ("separator", "column", "beside", "numbers"),
    [
        (",", "1,234.5/2,000", "x/y", [1234.5, 2000]),
        (",", "1,032/399", "x/y", [1032, 399]),
        (",", "1,032/399/2,500", "0,5/1/2", [1032, 399, 2500]),
        (",", "0,5/1.205/2.371", "x/y/z", [0.5, 1.205, 2.371]),
        (",", "1.205/2.371/7", "0,5/1/2", [1.205, 2.371, 7]),
        (",", "0,5/0,25/1,205", "x/y/z", [0.5, 0.25, 1.205]),
        ("\t", "1.437/701", "0,5/0,25", [1437, 701]),
        (";", "1.234,5/2.000", "x/y", [1234.5, 2000]),
        (";", "1.234/2.000", "0,5/1", [1234, 2000]),
        (";", "1.234.567/2.000", "x/y", [1234567, 2000]),
        (";", "1,234/7", "x/y", [1.234, 7]),
        (";", "1.234/7", "x/y", [1.234, 7]),
        (";", "1,032/7", "0.5/1", [1032, 7]),
        (";", "1 234/1 234,5", "x/y", [1234, 1234.5]),
        (";", "1 234/7", "x/y", [1234, 7]),
        (";", "1.000/2.000", "x/y", [1, 2]),
        (";", "\u22123,5/12,5%", "x/y", [-3.5, 0.125]),
        (",", "0.5/0.25/1.205/0,5/0,25/1,205", "a/b/c/d/e/f", [0.5, 0.25, 1.205] * 2),
    ],
)
def test_a_row_is_scored_alone_as_it_was_learnt(separator, column, beside, numbers):
    cells, found = learnt(separator, a=column, b=beside)
    assert found.features["a"].to_list() == pytest.approx(numbers)
    alone = [conform(cells[row], found.schema, separator) for row in range(len(cells))]
    assert pl.concat(alone).equals(found.features)
    released = msgspec.structs.replace(found.schema, numbers=None)
    assert conform(cells, released, separator).equals(found.features)


@pytest.mark.parametrize("column", ["192.168.100.200/10.100.100.100", "12,7,130,2/12,7"])
def test_addresses_and_lists_are_no_numbers(column):
    assert learnt(";", a=column, b="0,5/0,25")[1].schema.kinds["a"] != "number"


@pytest.mark.parametrize(
    ("separator", "row"),
    [
        (",", ("1,437", "1.205", "8,080")),
        (",", ("1437", "1,205", "8080")),
        (";", ("1.437", "1,205", "8.080")),
        (";", ("1437", "1.205", "8080")),
        (None, ("1437", "1.205", "8080")),
    ],
)
def test_a_model_reads_any_style_by_what_its_columns_held(separator, row):
    plain = learnt(",", size="1/20", wait="0.5/2", port="22/80")[1].schema
    cells = pl.DataFrame([row], ["size", "wait", "port"], orient="row")
    assert conform(cells, plain, separator).row(0) == (1437, pytest.approx(1.205), "8080")


def test_a_model_of_grouped_fractions_still_reads_plain_ones():
    schema = learnt(";", a="1.234,5/2.000/0,5")[1].schema
    cells = pl.DataFrame({"a": ["1.250"]})
    assert [conform(cells, schema, one).item() for one in (";", ",", None)] == [1250, 1.25, 1.25]
