"""A result as sentences and tables, written once for the terminal, `repr`, notebooks and Polars."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from io import StringIO
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import msgspec
import polars as pl

from qtriage.escaping import escaped

if TYPE_CHECKING:
    from rich.table import Table

UNLIMITED_WIDTH = 100_000
_PROSE_WIDTH, _SHOWN_ROWS, _SHOWN_NOTES = 100, 30, 10


class Grid(NamedTuple):
    """A table whose cells are plain values. They are worded only when they are shown."""

    name: str | None
    """Its key in a result's `tables`. None for one that is only there to be read."""
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    prose: bool = False
    shown: bool = True

    def frame(self) -> pl.DataFrame:
        rows = [[list(c) if isinstance(c, tuple) else c for c in row] for row in self.rows]
        return pl.DataFrame(rows, list(self.header), orient="row", infer_schema_length=None)

    def worded(self) -> list[list[str]]:
        return [list(map(worded, row)) for row in self.rows]


Block = str | Grid
"""An empty sentence is a gap."""


def worded(cell: object) -> str:
    """
    >>> [worded(cell) for cell in (1200, 0.25, (0.1, 0.9), None, "scan")]
    ['1,200', '0.250', '0.100-0.900', '-', 'scan']
    """
    match cell:
        case None:
            return "-"
        case int():
            return f"{cell:,}"
        case float():
            return f"{cell:.3f}"
        case tuple():
            return "-".join(map(worded, cell))
    return str(cell)


class Displayed:
    """A result that shows as tables, in a notebook and at Python's prompt."""

    __slots__ = ()

    def blocks(self) -> Iterable[Block]:
        """What the command prints of this result.

        :meta private:
        """
        raise NotImplementedError

    def shown_notes(self) -> Iterable[str]:
        """What the command tells beside it.

        :meta private:
        """
        return getattr(self, "notes", ())

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        """Each of the result's tables, whole and unrounded, as a Polars frame under its name."""
        grids = (block for block in self.blocks() if isinstance(block, Grid))
        return {grid.name: grid.frame() for grid in grids if grid.name}

    def __repr__(self) -> str:
        parts = (_as_text(b) if isinstance(b, Grid) else escaped(b) for b in self._briefly())
        lines = "\n".join(map(str.rstrip, "\n".join(parts).split("\n")))
        return re.sub(r"\n{3,}", "\n\n", lines).strip("\n")

    def _repr_html_(self) -> str:
        parts = (
            _as_html(block) if isinstance(block, Grid) else _element("p", block)
            for block in self._briefly()
            if block
        )
        # The classes keep a notebook from reading users' text between dollar signs as TeX.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'

    def _briefly(self) -> Iterator[Block]:
        for block in self.blocks():
            if not isinstance(block, Grid):
                yield block
            elif block.shown:
                yield block._replace(rows=block.rows[:_SHOWN_ROWS])
                if more := len(block.rows[_SHOWN_ROWS:]):
                    whole = f", which tables[{block.name!r}] has" if block.name else ""
                    yield f"And {more:,} more{whole}."
        notes = list(dict.fromkeys(self.shown_notes()))
        yield from (f"Note: {note}" for note in notes[:_SHOWN_NOTES])
        if more := len(notes[_SHOWN_NOTES:]):
            yield f"And {more:,} more notes."


def as_json_values(*parts: object) -> dict[str, Any]:
    """One object with the fields of all the parts, as it would be read back from JSON."""
    read_back = (json.loads(json.dumps(msgspec.to_builtins(part))) for part in parts)
    return {name: value for part in read_back for name, value in part.items()}


def text_table(header: Sequence[str], rows: Iterable[Sequence[object]], prose: bool) -> "Table":
    """Figures stand to the right, and prose to the left."""
    from rich import box
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, title in enumerate(header):
        table.add_column(Text(escaped(title)), justify=_side(index, prose), overflow="fold")
    for row in rows:
        table.add_row(*(Text(escaped(cell)) for cell in row))
    return table


def _side(column: int, prose: bool) -> Literal["left", "right"]:
    return "left" if prose or column == 0 else "right"


def _as_text(grid: Grid) -> str:
    from rich.console import Console

    text, width = StringIO(), _PROSE_WIDTH if grid.prose else UNLIMITED_WIDTH
    console = Console(file=text, width=width, color_system=None, force_jupyter=False)
    console.print(text_table(grid.header, grid.worded(), grid.prose))
    return f"\n{text.getvalue()}"


def _as_html(grid: Grid) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        styles = (f"text-align:{_side(at, grid.prose)}" for at in range(len(cells)))
        return f"<tr>{''.join(map(_element, [tag] * len(cells), cells, styles))}</tr>"

    head, body = line("th", grid.header), "".join(line("td", row) for row in grid.worded())
    return f'<table style="margin:1em 0"><thead>{head}</thead><tbody>{body}</tbody></table>'


def _element(tag: str, text: str, style: str = "margin:0.3em 0") -> str:
    return f'<{tag} style="{style}">{escape(escaped(text))}</{tag}>'
