"""Results to standard output; notes and progress to standard error."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from qtriage.display import UNLIMITED_WIDTH, as_json_values, text_table
from qtriage.escaping import escaped


def show(line: str = "") -> None:
    print(escaped(line), flush=True)


def tell(line: str) -> None:
    print(escaped(line), file=sys.stderr)


def tell_notes(notes: Iterable[str]) -> None:
    for note in dict.fromkeys(notes):
        tell(f"Note: {note}")


def show_json(*parts: object) -> None:
    """Print one object that has the fields of all the parts."""
    print(json.dumps(as_json_values(*parts), indent=2), flush=True)


def show_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], prose: bool = False
) -> None:
    """Print figures under a header, whole at any width. A table of prose wraps to the terminal."""
    from rich.console import Console

    show()
    Console(width=None if prose else UNLIMITED_WIDTH).print(text_table(header, rows, prose))


def show_entries(header: Sequence[str], entries: Iterable[tuple[Sequence[str], list[str]]]) -> None:
    """A table in which each line has a few lines of prose below it."""
    from rich.cells import cell_len, set_cell_size

    lines = [([*map(escaped, cells)], prose) for cells, prose in [(header, []), *entries]]
    columns = zip(*(cells for cells, _ in lines), strict=True)
    widths = [max(map(cell_len, column)) for column in columns]
    show()
    for cells, prose in lines:
        show("  ".join(map(set_cell_size, cells, widths)).rstrip())
        for line in prose:
            show(" " * (widths[0] + 4) + line)


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[..., None]]:
    """Yield a function of the work done and, if it is known, the work in all."""
    if not sys.stderr.isatty():
        yield lambda done, total=None: None
        return
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.TextColumn(description),
        progress.BarColumn(),
        progress.TaskProgressColumn(text_format_no_percentage="{task.fields[count]}"),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(description, total=None, count="")
        yield lambda done, total=None: bar.update(
            task, completed=done, total=total, count=f"{done:,} rows"
        )
