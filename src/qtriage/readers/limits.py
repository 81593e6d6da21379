"""What is refused, so that a damaged or hostile file cannot exhaust the machine."""

from qtriage.errors import DataError

MIB = 1 << 20
LINE_BYTES = 128 * MIB
DOCUMENT_BYTES = 1024 * MIB
"""One report, executable, workbook or line of JSON."""
COLUMNS = 100_000
FREE_CELLS = 10_000_000
"""A table may have this many cells however few of them are filled."""
SPARSEST = 20
"""It may have this many more for each filled one."""
JSON_DEPTH = 100
ARCHIVE_DEPTH = 2
RATIO = 500
RATIO_FREE_BYTES = 256 * MIB
"""Call traces repeat themselves, so any ratio passes up to this size."""


def check_size(name: str, what: str, size: int, limit: int) -> None:
    if size > limit:
        raise DataError(f"{name}: {what} is larger than the limit of {limit // MIB:,} MiB")


def check_ratio(name: str, unpacked: int, packed: int) -> None:
    if unpacked > max(RATIO_FREE_BYTES, RATIO * packed):
        raise DataError(
            f"{name}: unpacks to over {RATIO} times its size, which is the limit. "
            "If you trust it, unpack it first"
        )


def check_columns(name: str, count: int) -> None:
    if count > COLUMNS:
        raise DataError(f"{name}: has {count:,} columns, and the limit is {COLUMNS:,}")


def is_too_sparse(cells: int, filled: int) -> bool:
    return cells > FREE_CELLS + SPARSEST * filled


def check_filled(name: str, rows: int, keys: int, filled: int) -> None:
    """Every record gets a cell for every key of any record."""
    check_columns(name, keys)
    if is_too_sparse(rows * keys, filled):
        raise DataError(
            f"{name}: its first {rows:,} records have {keys:,} different keys, which is too many "
            "for so few values. Where keys are data, such as names of files, put them in a list"
        )


def too_deep(name: str) -> DataError:
    return DataError(f"{name}: JSON is nested deeper than the limit of {JSON_DEPTH} levels")
