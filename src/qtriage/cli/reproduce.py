"""`qtriage reproduce`: a command for each paper's study."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeAlias

import typer

from qtriage.cli.groups import Group, expand_groups
from qtriage.cli.options import (
    ClusterOption,
    ColumnOptions,
    DataArgument,
    JobsOption,
    ReadingOptions,
    option,
    parse_settings,
)
from qtriage.cli.repeats import OnceCommand
from qtriage.cli.terminal import show, show_table, tell
from qtriage.data.roles import read_training_table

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
    jobs: JobsOption = None,
    cluster: ClusterOption = None,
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


def sinner(
    data: DataArgument,
    reading: ReadingOptions,
    choice: ColumnOptions,
    study: StudyOptions,
    like: Annotated[
        str | None,
        option(
            _STUDY,
            "SET",
            "Treat the data as the paper's catak, oliveira, virussample or virusshare, or as "
            "none. By default, the format or the file's name tells.",
        ),
    ] = None,
    baselines: Annotated[
        bool, option(_STUDY, None, "Add the compared systems. Needs PyTorch.", "--baselines")
    ] = False,
    noisy: Annotated[bool, option(_STUDY, None, "Add NoisyNet to the grid.", "--noisy")] = False,
    rows: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Use a stratified subset.", rich_help_panel=_STUDY),
    ] = None,
    settings: Annotated[
        list[str] | None,
        option(_STUDY, "FAMILY.NAME=VALUE", "Such as grid.steps=10000. Repeatable.", "--set"),
    ] = None,
    only: Annotated[
        list[str] | None,
        option(_STUDY, "TEXT", "Run only this family, or the models so named. Repeatable."),
    ] = None,
    skip: Annotated[
        list[str] | None, option(_STUDY, "TEXT", "Leave such models out. Repeatable.")
    ] = None,
) -> None:
    """Compare SINNER's variants under both of its rewards, and with its baselines.

    The full study takes hours of CPU time. The families of models are preset, grid and default,
    and with `--baselines` also control, recurrent, tabnet, rtf and xgboost.

    Example: `qtriage reproduce sinner VirusShare.csv -o study --set grid.steps=10000`
    """
    from qtriage.studies.sinner.published import paper_set
    from qtriage.studies.sinner.study import Plan, reproduce_sinner

    changes = parse_settings(settings or ())
    labelled = read_training_table(data, reading, choice)
    paper = paper_set(like, labelled.format or "", *(path.name for path in data))
    plan = Plan(paper, noisy, baselines, rows, changes, only or (), skip or ())
    publish(reproduce_sinner(labelled, plan, study), study)


def fusion(
    data: DataArgument,
    reading: ReadingOptions,
    choice: ColumnOptions,
    study: StudyOptions,
    trials: Annotated[int, option(_STUDY, "N", "Tuning trials, pruned ones included.")] = 1000,
    minutes: Annotated[float | None, option(_STUDY, "N", "End the tuning after this long.")] = None,
) -> None:
    """Compare XGBoost with a DQN that fuses its outputs, and with weighted voting.

    Give a training file and then a test file, or one file to hold a fifth out of. The paper's
    1,000 trials take hours of CPU time.

    Example: `qtriage reproduce fusion KDDTrain+.txt KDDTest+.txt -o study --minutes 60`
    """
    from qtriage.studies.fusion.study import read_split, reproduce_fusion
    from qtriage.tuning.search import SearchLimits

    budget = SearchLimits(trials, minutes and 60 * minutes)
    publish(reproduce_fusion(read_split(data, reading, choice, study), budget, study), study)


def unlearning(
    data: DataArgument,
    reading: ReadingOptions,
    choice: ColumnOptions,
    study: StudyOptions,
    benign: Annotated[
        str | None, option(_STUDY, "CLASS", "The benign class, if its name does not tell.")
    ] = None,
) -> None:
    """Measure DQN and DDQN alone, in five shards, and after forgetting 5% of one shard.

    Every class but the benign one counts as ransomware. It takes a few minutes of CPU time.

    Example: `qtriage reproduce unlearning MLRan_X_train_RFE.csv MLRan_X_test_RFE.csv -o study`
    """
    from qtriage.studies.unlearning import reproduce_unlearning

    rows = read_training_table(data, reading, choice)
    publish(reproduce_unlearning(rows, benign, study), study)


STUDIES: list[Callable[..., None]] = [sinner, fusion, unlearning]

reproduce = typer.Typer(
    name="reproduce",
    no_args_is_help=True,
    help="Rerun a paper's study. Run it again to resume where it stopped.",
)
for command in STUDIES:
    reproduce.command(cls=OnceCommand)(expand_groups(command))
