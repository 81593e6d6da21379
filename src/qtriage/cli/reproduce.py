"""`qtriage reproduce`: a command for each paper's study."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeAlias

import typer

from qtriage.cli.groups import Group, expand_groups
from qtriage.cli.options import option
from qtriage.cli.terminal import show, show_table, tell

if TYPE_CHECKING:
    from qtriage.studies.report import Report
    from qtriage.studies.runner import Study

_STUDY = "Study"


def _study(
    output: Annotated[
        Path,
        option(_STUDY, "FOLDER", "For the report and the finished runs.", "--output", "-o"),
    ],
    quick: Annotated[
        bool, option(_STUDY, None, "Run everything at toy size, labelled so.", "--quick")
    ] = False,
    seed: Annotated[int, option(_STUDY, "N", "Fixes every result but the times.")] = 0,
    jobs: Annotated[
        int | None, option(_STUDY, "N", "Runs side by side. By default, one for each core.")
    ] = None,
) -> "Study":
    from qtriage.studies.runner import Study

    return Study(output, quick, seed, jobs, tell)


StudyOptions: TypeAlias = Annotated["Study", Group(_study)]


def publish(report: "Report", study: "Study") -> None:
    """Write the report into the study's folder, and print its text and tables."""
    from qtriage.studies.report import Table

    page = report.write(study.folder)
    show(report.title)
    for block in report.blocks:
        if isinstance(block, Table):
            show()
            show(block.title)
            show_table(block.header, block.rows)
        elif isinstance(block, str):
            show()
            show(block)
    tell(f"Wrote {page}, with its figures and results.json beside it.")


STUDIES: list[Callable[..., None]] = []

reproduce = typer.Typer(
    name="reproduce",
    no_args_is_help=True,
    help="Rerun a paper's study. Run it again to resume where it stopped.",
)
for command in STUDIES:
    reproduce.command()(expand_groups(command))
