"""Columns a few at a time, so that many passes over them stay in the processor's cache."""

BLOCK_CELLS = 2**17


def blocks(columns: int, rows: int, cells: int = BLOCK_CELLS) -> list[slice]:
    """Runs of whole columns, each of about so many cells. Without columns, one that is empty.

    >>> [(block.start, block.stop) for block in blocks(5, rows=50, cells=100)]
    [(0, 2), (2, 4), (4, 6)]
    """
    size = max(1, cells // max(rows, 1))
    return [slice(first, first + size) for first in range(0, columns or 1, size)]
