"""Numbers with decimal commas or grouped thousands, rewritten as plain numbers."""

from dataclasses import dataclass

import polars as pl

from qtriage.errors import DataError

_NUMBER = (
    r"^\s*[+\-\x{{2212}}]?(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)({mark}\d+)?([eE][+-]?\d+|\s?%)?\s*$"
)
_WITH_MARK = {
    ",": _NUMBER.format(group=r"[. \x{a0}\x{202f}']", mark=","),
    ".": _NUMBER.format(group=r"[, \x{a0}\x{202f}']", mark=r"\."),
}
_ADDRESS = r"^\s*(\d{1,3}\.){3}\d{1,3}\s*$"
_NUMERIC_SHARE = 0.75


@dataclass
class Decimals:
    """Settles one file's decimal mark from the first cells that allow only one reading."""

    name: str
    separator: str
    mark: str | None = None

    @property
    def notes(self) -> tuple[str, ...]:
        role = "decimal marks" if self.mark == "," else "thousands separators"
        return (f"{self.name}: commas in numbers were read as {role}.",) if self.mark else ()

    def rewrite(self, frame: pl.DataFrame, columns: list[str]) -> pl.DataFrame:
        candidates = frame.select(pl.selectors.by_name(columns))
        found = candidates.select(pl.all().str.contains(",", literal=True).any())
        with_commas = [
            frame[one.name] for one in found if one.item() and _is_numeric(frame[one.name])
        ]
        if with_commas and self.mark is None:
            self.mark = self._settle(candidates, with_commas)
        if self.mark != ",":
            return frame.with_columns(_plain(cells, ".") for cells in with_commas)
        # Beside decimal commas, 1.234 is a grouped integer even in a column without a comma.
        grouped = candidates.select(pl.all().str.contains(r"\d[.,\s']\d").any())
        marked = [frame[one.name] for one in grouped if one.item()]
        return frame.with_columns(
            _plain(cells, ",")
            for cells in marked
            if _is_numeric(cells) and (_proves(cells, ",") or not _proves(cells, "."))
        )

    def _settle(self, frame: pl.DataFrame, with_commas: list[pl.Series]) -> str:
        if any(_proves(cells, ",") for cells in with_commas):
            return ","
        if any(_proves(cells, ".") for cells in frame):
            return "."
        if self.separator == ";":
            return ","
        cells = with_commas[0]
        example = cells.filter(cells.str.contains(",", literal=True))[0]
        raise DataError(
            f"{self.name}: {example!r} in column {cells.name!r} could hold a decimal comma or a "
            "thousands separator. Save the numbers with decimal points and without grouping"
        )


def _is_numeric(cells: pl.Series) -> bool:
    """Whether the cells that hold a digit are numbers, but for a few."""
    digits = cells.filter(cells.str.contains("[0-9]"))
    numbers = digits.str.contains("|".join(_WITH_MARK.values())).sum()
    return numbers >= _NUMERIC_SHARE * digits.len() and not digits.str.contains(_ADDRESS).all()


def _proves(cells: pl.Series, mark: str) -> bool:
    """Whether some cell is a number with this decimal mark, and none with the other."""
    other = "," if mark == "." else "."
    return (cells.str.contains(_WITH_MARK[mark]) & ~cells.str.contains(_WITH_MARK[other])).any()


def _plain(cells: pl.Series, mark: str) -> pl.Series:
    plain = cells.str.replace_all(rf"[^0-9eE+\-\x{{2212}}%{mark}]", "")
    plain = plain.str.replace(",", ".", literal=True)
    return plain.zip_with(cells.str.contains(_WITH_MARK[mark]).fill_null(False), cells)
