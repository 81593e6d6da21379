"""A study's report: one Markdown page, its figures, and every number as JSON."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from matplotlib.figure import Figure

from qtriage.escaping import escaped
from qtriage.evaluation.plots import render
from qtriage.files import replacing

QUICK = "QUICK RUN: toy sizes that show the study working. These figures are no results."

_MARKUP = re.compile(r"[\\`*\[\]<>|$&~]|(?<![^\W_])_|_(?![^\W_])")


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: list[list[str]]


@dataclass(frozen=True)
class Plot:
    file: str
    caption: str
    figure: Figure


@dataclass
class Report:
    """Paragraphs, tables and figures in order. All text is plain: none of it is Markdown."""

    title: str
    quick: bool = False
    blocks: list[str | Table | Plot] = field(default_factory=list)
    results: dict[str, object] = field(default_factory=dict)
    """What goes to results.json: anything that msgspec can encode."""

    def __post_init__(self) -> None:
        if self.quick:
            self.blocks.insert(0, QUICK)

    def say(self, paragraph: str) -> None:
        self.blocks.append(paragraph)

    def table(self, title: str, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
        """A float gets three decimals, an integer its commas, and None a dash."""
        cells = [[_cell(value) for value in row] for row in rows]
        self.blocks.append(Table(self._labelled(title), header, cells))

    def figure(self, name: str, caption: str, figure: Figure) -> None:
        if self.quick:
            figure.text(0.005, 0.995, "QUICK RUN", color="red", va="top", size=8)
        self.blocks.append(Plot(f"{name}.png", self._labelled(caption), figure))

    def write(self, folder: Path) -> Path:
        """Write the figures, results.json and report.md, and return the last one's path."""
        page = [f"# {_plain(self.title)}", *map(_markdown, self.blocks)]
        results = msgspec.json.encode({"quick": self.quick, **self.results})
        files = {plot.file: render(plot.figure) for plot in self.blocks if isinstance(plot, Plot)}
        files["results.json"] = msgspec.json.format(results) + b"\n"
        files["report.md"] = "\n\n".join(page).encode() + b"\n"
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            with replacing(folder / name) as file:
                file.write(content)
        return folder / "report.md"

    def _labelled(self, title: str) -> str:
        return f"{title} (quick run)" if self.quick else title


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.3f}"
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    return "-" if value is None else str(value)


def _markdown(block: str | Table | Plot) -> str:
    if isinstance(block, str):
        return _plain(block)
    if isinstance(block, Plot):
        return f"## {_plain(block.caption)}\n\n![{_plain(block.caption)}]({block.file})"
    rows = [block.header, ["---"] * len(block.header), *block.rows]
    lines = (f"| {' | '.join(map(_plain, row))} |" for row in rows)
    return "\n".join([f"## {_plain(block.title)}", "", *lines])


def _plain(text: str) -> str:
    r"""Class names come from users' files, so they must not become links, tags or cell borders.

    >>> print(_plain("<img>|_a_b"))
    \<img\>\|\_a_b
    """
    return _MARKUP.sub(r"\\\g<0>", escaped(text))
