import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from qtriage.cli.options import (
    DataArgument,
    JobsOption,
    JsonLinesOption,
    ModelArgument,
    ReadingOptions,
)
from qtriage.cli.specification import AlertingOptions
from qtriage.cli.startup import without_scikit_learn
from qtriage.cli.terminal import progress_bar, show, show_entries, tell, tell_notes
from qtriage.errors import SettingsError
from qtriage.wording import compact, period

if TYPE_CHECKING:
    from qtriage.analyst.queue.ranking import Queue

_ON_A_TERMINAL, _ON_A_PAGE = 20, 10_000


@without_scikit_learn()
def queue(
    model: ModelArgument,
    data: DataArgument,
    reading: ReadingOptions,
    alerting: AlertingOptions,
    by: Annotated[
        str | None,
        typer.Option(metavar="WHAT", help="conversation (the default), host or a column."),
    ] = None,
    top: Annotated[
        int | None,
        typer.Option(metavar="N", help="By default 20, or 10,000 on a page and 100,000 in a file."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write CSV; `-` is standard output."),
    ] = None,
    jsonl: JsonLinesOption = False,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a page that sorts and filters.")
    ] = None,
    jobs: JobsOption = None,
) -> None:
    """Rank conversations, hosts or samples, the most urgent first.

    Each has its verdict and score, the evidence, and why the model thinks so. The ranking goes on
    under the threshold, where a quiet channel can lie.

    Example: `qtriage queue model /opt/zeek/logs/current --html queue.html`
    """
    from qtriage.analyst.queue.ranking import MOST_GROUPS, rank
    from qtriage.files import refuse_overwriting, writing
    from qtriage.models.file import model_file, read_model
    from qtriage.pipeline.lines import names_json_lines
    from qtriage.pipeline.scoring import batches_for

    trained = alerting.override.checked(read_model(model))
    reading = replace(reading, keep_bad_rows=True, carry=(by,) if by else ())
    is_piped = output == Path("-") or (jsonl and not output)
    output = None if is_piped else output
    files = [path for path in (output, html) if path]
    for path in files:
        refuse_overwriting(path, [model_file(model), *data, *reading.side_files])
    if output and html and output.resolve() == html.resolve():
        raise SettingsError("-o and --html name the same file.")
    usual = MOST_GROUPS if output or is_piped else _ON_A_PAGE if html else _ON_A_TERMINAL
    with progress_bar("Scoring") as progress:
        tables = batches_for(trained, data, reading, progress)
        found = rank(
            trained, tables, by, usual if top is None else top, alerting.benign, reading.id
        )
    if html:
        from qtriage.analyst.queue.page import queue_page

        shown = replace(found, frame=found.frame.head(top or _ON_A_PAGE))
        with writing(html) as file:
            file.write(queue_page(shown, list(map(str, data))).encode())
    if is_piped:
        found.write(sys.stdout.buffer, jsonl)
    elif output:
        with writing(output) as file:
            found.write(file, jsonl or names_json_lines(output))
    if files or is_piped:
        tell(found.summary())
    else:
        show_queue(found)
    for path in files:
        tell(f"Wrote the queue to {path}")
    tell_notes(found.notes)


def show_queue(found: "Queue") -> None:
    """The figures in columns, with the times, names and reason of each line below it."""
    frame = found.frame
    below = [name for name in ("first_seen", "last_seen", "names", "why") if name in frame.columns]
    is_flow = "first_seen" in below
    hidden = {*below, "regularity", "bytes_received", "port", "protocol", "service"}
    if is_flow:  # A file has room for the id of a flow, and a terminal has not.
        hidden.update(frame.columns[frame.get_column_index("regularity") + 1 :])
    else:
        hidden = {"why", "rows"} if found.unit == "row" else {"why"}
    names = [name for name in frame.columns if name not in hidden and frame[name].count()]
    titles = {"bytes_sent": "bytes out/in", "interval": "every (regularity)"} if is_flow else {}
    entries = [
        ([_cell(line, name, is_flow) for name in names], _details(line, is_flow))
        for line in frame.iter_rows(named=True)
    ]
    show(found.summary())
    show_entries([titles.get(name, name) for name in names], entries)


def _cell(line: dict[str, Any], name: str, is_flow: bool) -> str:
    value = line[name]
    if value is None:
        return "-"
    if is_flow and name == "destination":
        parts = [f"[{value}]" if ":" in value else value, line["port"]]
        end = ":".join(str(part) for part in parts if part is not None)
        return f"{end}/{line['protocol']}" if line["protocol"] else end
    if is_flow and name == "bytes_sent":
        return f"{compact(value)}/{compact(line['bytes_received'] or 0)}"
    if is_flow and name == "interval":
        return f"{period(value)} ({line['regularity']:.2f})"
    if name == "score":
        return f"{value:.4f}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def _details(line: dict[str, Any], is_flow: bool) -> list[str]:
    facts = [line["service"], line["names"]] if is_flow else []
    if is_flow and line["first_seen"]:
        first, last = (f"{line[name]:%Y-%m-%d %H:%M:%S}" for name in ("first_seen", "last_seen"))
        span = first if first == last else f"{first} to {last.removeprefix(first[:11])}"
        facts.insert(0, f"{span} UTC")
    return list(filter(None, [", ".join(filter(None, facts)), line["why"]]))
