import numpy as np
import pytest
from msgspec.structs import asdict

from qtriage.models.dqn.settings import resolve

COUNTS = ("steps", "bins", "splits")


def assert_no_jump(tables):
    """Each table is a little larger than the one before it."""
    found = [asdict(resolve({}, None, rows, kinds)) for rows, kinds in tables]
    for name, first in found[0].items():
        values = [settings[name] for settings in found]
        if name in COUNTS:
            assert (np.abs(np.diff(values)) <= 1 + 0.05 * np.array(values[1:])).all(), name
        elif isinstance(first, float):
            assert np.abs(np.diff(values)).max() < 0.01, name
        else:
            assert set(values) == {first}, name


@pytest.mark.parametrize("kinds", [["number"] * 5, ["number"] * 80, ["calls"]], ids=len)
def test_a_few_more_rows_never_make_a_default_jump(kinds):
    assert_no_jump((int(rows), kinds) for rows in np.geomspace(100, 10**6, 300))


@pytest.mark.parametrize("rows", [500, 20_000])
def test_a_few_more_columns_never_make_a_default_jump(rows):
    assert_no_jump((rows, ["number"] * int(width)) for width in np.geomspace(30, 4000, 200))
