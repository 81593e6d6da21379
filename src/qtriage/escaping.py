"""Text from users' files, made unable to act in a terminal or a spreadsheet."""

import re

import polars as pl

_CONTROLS = [*range(0x20), *range(0x7F, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A)]
_ESCAPES = {chr(code): ascii(chr(code))[1:-1] for code in _CONTROLS}
_ANY_CONTROL = re.compile(f"[{''.join(_ESCAPES)}]")
_HIGH_CONTROL = re.compile(f"[{''.join(chr(code) for code in _CONTROLS if code > 0x7F)}]")
_FORMULA = r"^'* *[=+@-]"
"""Also after apostrophes, since reading takes one off."""
_SIGNED_NUMBER = r"^ *[+-]([\d.]+([eE][+-]?\d+)?)? *$"


def escaped(text: object) -> str:
    r"""Spell out the characters that a terminal would obey.

    >>> print(escaped("\x1b[2Jclear"))
    \x1b[2Jclear
    """
    return _ANY_CONTROL.sub(lambda control: _ESCAPES[control[0]], str(text))


def escaped_json(lines: str) -> str:
    r"""JSON escapes only the first 32 controls by itself. The values stay as they are.

    >>> print(escaped_json('"\x9b2J"'))
    "\u009b2J"
    """
    return lines if lines.isascii() else _HIGH_CONTROL.sub(lambda c: f"\\u{ord(c[0]):04x}", lines)


def escaped_cells(cells: pl.Series) -> pl.Series:
    """As `escaped`, with an apostrophe before whatever a spreadsheet would run as a formula.

    >>> escaped_cells(pl.Series(["=1+1", "-1", "a"])).to_list()
    ["'=1+1", '-1', 'a']
    """
    if cells.dtype.is_numeric():
        return cells
    text = as_text(cells)
    if not text.unique().str.contains(f"{_FORMULA}|{_ANY_CONTROL.pattern}").any():
        return text
    cell = pl.first().str.replace_many(_ESCAPES)
    runs = cell.str.contains(_FORMULA) & ~cell.str.contains(_SIGNED_NUMBER)
    quoted = pl.when(runs).then("'" + cell).otherwise(cell)
    return text.to_frame().select(quoted).to_series()


def unescaped_cells(cells: pl.Series) -> pl.Series:
    """Without the apostrophe that `escaped_cells`, like other exports, puts before a formula."""
    return cells.str.replace(r"^'('* *[=+@-])", "$1")


def as_text(cells: pl.Series) -> pl.Series:
    """Lists and records become JSON."""
    cells = cells.alias("cell")
    if not cells.dtype.is_nested():
        return cells.cast(pl.String)
    record = cells.to_frame().to_struct().struct.json_encode()
    return record.str.strip_prefix('{"cell":').str.strip_suffix("}")
