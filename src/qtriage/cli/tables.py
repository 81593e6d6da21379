"""Results as sentences and tables for a terminal."""

from collections.abc import Iterable, Mapping

from qtriage.cli.terminal import show, show_table
from qtriage.data.column_tables import class_table, column_notes, column_tables
from qtriage.data.columns import ColumnReport
from qtriage.display import Block, Grid

__all__ = ["column_notes", "show_blocks", "show_classes", "show_columns"]


def show_blocks(blocks: Iterable[Block]) -> None:
    for block in blocks:
        if not isinstance(block, Grid):
            show(block)
        elif block.shown:
            show_table(block.header, block.worded(), block.prose)


def show_classes(counts: Mapping[str, int], conversations: Mapping[str, int] | None = None) -> None:
    show_blocks([class_table(counts, conversations)])


def show_columns(report: ColumnReport, every: bool = False) -> None:
    show_blocks(column_tables(report.kinds, report.dropped, every))
