"""The public data sets, as their authors publish them."""

from qtriage.readers.published import cicflowmeter, malware, nsl_kdd, unsw_nb15
from qtriage.readers.table import Table


def columns_without_header(first_row: list[str]) -> list[str] | None:
    """The column names of a set that is published without them."""
    for columns in (nsl_kdd.columns, unsw_nb15.raw_columns, malware.riss_columns):
        if names := columns(first_row):
            return names
    return None


def flag_columns(columns: list[str]) -> frozenset[str]:
    """Those of such a set that hold only 0 and 1, and as text would take 16 times the memory."""
    return frozenset(columns[3:] if len(columns) == malware.RISS_WIDTH else ())


def describe(table: Table) -> Table | None:
    """The table with its columns' roles, if they are those of a known set."""
    return (
        nsl_kdd.describe(table)
        or unsw_nb15.describe(table)
        or cicflowmeter.describe(table)
        or malware.describe(table)
    )
