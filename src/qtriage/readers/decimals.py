"""Numbers with decimal commas or grouped thousands, rewritten as plain numbers."""

from dataclasses import dataclass

import polars as pl

from qtriage.errors import DataError

_NUMBER = r"^\s*[+-]?(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)({mark}\d+)?([eE][+-]?\d+)?\s*$"
_WITH_MARK = {
    ",": _NUMBER.format(group=r"[. \x{a0}\x{202f}']", mark=","),
    ".": _NUMBER.format(group=r"[, \x{a0}\x{202f}']", mark=r"\."),
}
_ADDRESS = r"^\s*(\d{1,3}\.){3}\d{1,3}\s*$"


@dataclass
class Decimals:
    """Settles one file's decimal mark from the first cells that allow only one reading."""

    name: str
    separator: str
    mark: str | None = None

    def rewrite(self, frame: pl.DataFrame, columns: list[str]) -> pl.DataFrame:
        found = frame.select(pl.selectors.by_name(columns).str.contains(",", literal=True).any())
        with_commas = [frame[cell.name] for cell in found if cell.item()]
        with_commas = [cells for cells in with_commas if _fits(cells, ",") or _fits(cells, ".")]
        if with_commas:
            self.mark = self.mark or self._settle(frame.select(columns), with_commas)
        # Beside decimal commas, 1.234 is a grouped integer even in a column without a comma.
        candidates = frame.select(columns).get_columns() if self.mark == "," else with_commas
        mark = self.mark or "."
        return frame.with_columns(_plain(cells, mark) for cells in candidates if _fits(cells, mark))

    def _settle(self, frame: pl.DataFrame, with_commas: list[pl.Series]) -> str:
        if any(not _fits(cells, ".") for cells in with_commas):
            return ","
        if any(_fits(cells, ".") and not _fits(cells, ",") for cells in frame):
            return "."
        if self.separator == ";":
            return ","
        cells = with_commas[0]
        example = cells.filter(cells.str.contains(",", literal=True))[0]
        raise DataError(
            f"{self.name}: {example!r} in column {cells.name!r} could hold a decimal comma or a "
            "thousands separator. Save the numbers with decimal points and without grouping"
        )


def _fits(cells: pl.Series, mark: str) -> bool:
    """Whether every cell that holds a digit is a number with this decimal mark."""
    digits = cells.filter(cells.str.contains("[0-9]"))
    return digits.str.contains(_WITH_MARK[mark]).all() and not digits.str.contains(_ADDRESS).all()


def _plain(cells: pl.Series, mark: str) -> pl.Series:
    plain = cells.str.replace_all(rf"[^0-9eE+\-{mark}]", "").str.replace(",", ".", literal=True)
    return plain.zip_with(cells.str.contains(_WITH_MARK[mark]).fill_null(False), cells)
