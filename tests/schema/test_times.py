import polars as pl
import pytest

from qtriage.errors import DataError
from qtriage.schema.times import parse_times


@pytest.mark.parametrize(
    "ascending",
    [
        ["999", "1000.5"],
        ["2017-07-03T10:00:00+02:00", "2017-07-03T09:00:00.5Z"],
        ["2014:10:10", "2015:04:02"],
        ["30/06/2017 8:55", "1/07/2017 8:00"],
        ["6/30/2017 11:00:00 AM", "6/30/2017 01:00:00 PM", "7/1/2017"],
    ],
)
def test_times_sort_by_when_and_not_by_spelling(ascending):
    times = parse_times(pl.Series([*ascending, "-"]))
    assert times.rank().to_list() == [*range(1, len(ascending) + 1), None]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [(["1/2/2017", "2/1/2017"], "day first or month first"), (["2017-01-01", "soon"], "'soon'")],
)
def test_doubtful_times_are_refused(cells, cause):
    with pytest.raises(DataError, match=cause):
        parse_times(pl.Series("when", cells))
