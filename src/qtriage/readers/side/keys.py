"""Finding each row of the data in a side file."""

import re
from collections.abc import Iterable

import polars as pl

from qtriage.errors import DataError
from qtriage.readers.names import name_words
from qtriage.readers.table import HASHES

_SUFFIX = r"\.[A-Za-z][A-Za-z0-9]{0,4}$"
_HASH = "[0-9a-fA-F]{32,}"
_HASH_NAME = re.compile(r"^((sample|file) )?(hash|md 5|sha (1|256|512))( hash)?$")


def hash_columns(names: Iterable[str]) -> list[str]:
    """
    >>> hash_columns(["MD5", "sha256_hash", "imphash", "parent_sha256"])
    ['MD5', 'sha256_hash']
    """
    return [name for name in names if _HASH_NAME.search(name_words(name))]


class SideIndex:
    """The rows of a side table by their key. A sample is also known by each of its hashes."""

    def __init__(self, side: pl.DataFrame, key: str, compared: list[str], name: str) -> None:
        """Rows with the same key must agree in the columns `compared`."""
        self._key = self._lookup(side, key, compared, name)
        others = [column for column in hash_columns(side.columns) if column != key]
        self._hashes = [self._lookup(side, column, None, name) for column in others]

    @staticmethod
    def _lookup(
        side: pl.DataFrame, key: str, compared: list[str] | None, name: str
    ) -> tuple[pl.Series, pl.Series]:
        """Each key and its row. Without `compared`, a key of several rows is of no use."""
        keys = _plain(side[key])
        if compared is None:
            usable = keys.is_unique()
        else:
            cells = side[[column for column in compared if column != key]].get_columns()
            usable = pl.DataFrame([keys, *cells]).to_struct().is_first_distinct()
        usable &= keys.is_not_null()
        keys = keys.filter(usable)
        if (repeated := keys.filter(keys.is_duplicated())).len():
            raise DataError(f"{name}: {repeated[0]!r} has several rows that disagree")
        return keys, usable.arg_true()

    def positions(self, cells: pl.DataFrame, column: str) -> pl.Series:
        """For each row of the data, whose id is in `column`, its row in the side table or null."""
        spellings, lookups = [_plain(cells[column])], [self._key]
        if column == "file" or hash_columns([column]):
            spellings += _other_spellings(cells)
            lookups += self._hashes
        found = [
            spelling.replace_strict(keys, rows, default=None, return_dtype=pl.UInt32)
            for keys, rows in lookups
            for spelling in spellings
        ]
        return pl.select(pl.coalesce(found)).to_series()


def _other_spellings(cells: pl.DataFrame) -> list[pl.Series]:
    """A sample goes by its path, its name with or without suffixes, or any of its hashes."""
    hashes = [cells[name] for name in hash_columns(cells.columns)]
    if HASHES in cells.columns:
        lists = cells[HASHES].fill_null("").str.split(" ")
        most = lists.list.len().to_numpy().max(initial=0)
        hashes += [lists.list.get(at, null_on_oob=True) for at in range(int(most))]
    if "file" not in cells.columns:
        return list(map(_plain, hashes))
    path = _plain(cells["file"])
    name = path.str.replace("^.*/", "")
    stem = name.str.replace(_SUFFIX, "")
    names = [path, name, stem, stem.str.replace(_SUFFIX, ""), name.str.replace(r"\..*", "")]
    in_path = path.str.extract_all(_HASH).list.last()  # As in VirusShare_<md5> or <sha256>/report.
    return list(map(_plain, [*names, *hashes, in_path]))


def _plain(keys: pl.Series) -> pl.Series:
    """Keys are text, and only a hash means the same in either case."""
    keys = keys.cast(pl.String).str.strip_chars().str.replace_all("\\", "/", literal=True)
    is_hash = keys.str.contains(f"^{_HASH}$").fill_null(False)
    return keys.str.to_lowercase().zip_with(is_hash, keys).replace("", None)
