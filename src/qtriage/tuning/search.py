"""The search: TPE draws the trials, and successive halving prunes them."""

import dataclasses
import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from hashlib import blake2b
from pathlib import Path
from typing import Any, NamedTuple, cast

import msgspec
import numpy as np
import optuna
from msgspec.structs import replace
from optuna.trial import TrialState

from qtriage.data.conversations import HANDFUL, conversation_numbers, conversations_by_class
from qtriage.data.examples import Examples
from qtriage.data.roles import infer_columns
from qtriage.errors import DataError, SettingsError
from qtriage.evaluation.splits import group_folds, value_groups
from qtriage.models.fusion.learner import FusionLearner
from qtriage.models.fusion.settings import resolve
from qtriage.models.specification import Specification
from qtriage.pipeline.fitting import as_specified, group_column
from qtriage.progress import Progress
from qtriage.readers import Table
from qtriage.tuning.journal import RUNGS, open_study
from qtriage.tuning.settings_file import write_settings
from qtriage.tuning.spaces import Space, distributions, highest, named_space, to_settings
from qtriage.tuning.trials import Holdout, TrialResult, run_trial
from qtriage.workers import run_all, run_calls

Build = Callable[[Mapping[str, Any]], Specification]
"""What a trial trains, given its changes to the settings."""

USUAL_TRIALS = 50


@dataclasses.dataclass(frozen=True)
class SearchLimits:
    """Both limits count a resumed search's earlier runs. Without either, it has 50 trials."""

    trials: int | None = None
    seconds: float | None = None

    def __post_init__(self) -> None:
        if not all(limit is None or limit > 0 for limit in (self.trials, self.seconds)):
            raise SettingsError("A budget of trials or of time must be above 0.")


class Tuning(msgspec.Struct, frozen=True):
    changes: dict[str, Any]
    """The best trial's settings. Empty if none beat those that the search started from."""
    macro_f1: float
    untuned_macro_f1: float
    validation_rows: int
    trials: int
    pruned: int
    seconds: float
    cpu_seconds: float


def search(
    specification: Specification,
    table: Table,
    space: str | Space,
    limits: SearchLimits,
    folder: Path | None = None,
    progress: Progress | None = None,
) -> Tuning:
    """Find the changes to the learner's settings that score best on a fifth of the rows."""
    learner, table = specification.learner, as_specified(table, specification)
    settings, inferred = learner.describe(), infer_columns(table)
    space = named_space(space, settings) if isinstance(space, str) else space
    drawable = distributions(space)
    examples = Examples.of(inferred.features, inferred.schema.kinds, table.labels)
    # What does not suit the rows is refused before it leaves its mark on the folder.
    specification.point.check(examples.classes)
    learner.changed(to_settings(highest(drawable), settings)).check(
        examples.kinds, examples.classes
    )
    keys = examples.keys(learner.seed)
    fingerprint = blake2b(
        f"{specification.describe()}{drawable}".encode() + np.sort(keys).tobytes()
    )
    with open_study(folder, fingerprint.hexdigest(), learner.seed) as study:
        order = np.argsort(keys)
        typed = _typed(examples, table, group_column(table, specification))
        rows = _holdout(typed.take(order), specification, _conversations(table, order))
        build: Build = partial(_changed, replace(specification, kinds={}, keep=()))
        if _searches_combiner_alone(specification, space):
            build, rows = _combiner_alone(build, rows)
        run = _Run(study, build, settings, drawable, rows, limits, progress)
        result = run.finish(learner.jobs)
        if folder:
            write_settings({**settings, **result.changes}, folder)
    return result


def _changed(specification: Specification, changes: Mapping[str, Any]) -> Specification:
    return replace(specification, learner=specification.learner.changed(changes))


def _typed(examples: Examples, table: Table, group: str | None) -> Table:
    """The features alone, so that no trial parses the cells again, with what places a row."""
    typed = dataclasses.replace(examples.as_table(), ids=table.ids)
    if group is None:
        return typed
    if group in examples.kinds:
        return dataclasses.replace(typed, keep=(group,))
    return dataclasses.replace(typed, cells=typed.cells.with_columns(table.cells[group]))


def _conversations(table: Table, order: np.ndarray) -> np.ndarray | None:
    """Those of the rows in that order, if each class has enough of them to hold some out."""
    numbers = conversation_numbers(table)
    if numbers is None or min(conversations_by_class(table.labels, numbers).values()) < HANDFUL:
        return None
    _, first, conversation = np.unique(numbers[order], return_index=True, return_inverse=True)
    return first[conversation]


def _holdout(
    table: Table, specification: Specification, conversations: np.ndarray | None
) -> Holdout:
    """Stratified, with each group of a sharded model, or else each conversation, on one side."""
    column, rows = group_column(table, specification), len(table.labels)
    groups = np.arange(rows) if conversations is None else conversations
    groups = value_groups(table.cells[column]) if column else groups
    (fold,) = group_folds(table.labels, groups, None, specification.learner.seed)
    if table.labels[fold.test].n_unique() < 2:
        raise DataError(f"{rows:,} rows are too few to hold two classes out for tuning.")
    return Holdout(table.take(fold.train), table.take(fold.test))


def _searches_combiner_alone(specification: Specification, space: Space) -> bool:
    learner = specification.learner
    if not isinstance(learner, FusionLearner) or specification.sharding or specification.point:
        return False
    combined_by_dqn = resolve(learner.given, learner.preset).combine == "dqn"
    return combined_by_dqn and all(name.startswith("combiner.") for name in space)


def _combiner_alone(build: Build, rows: Holdout) -> tuple[Build, Holdout]:
    """The members are fitted once, and each trial trains a DQN on their probabilities."""

    def fusion(changes: Mapping[str, Any]) -> FusionLearner:
        return cast(FusionLearner, build(changes).learner)

    train, validation = (Examples.of(side.cells, side.kinds, side.labels) for side in rows)
    members = fusion({}).fit_members(train)
    states = Holdout(members.states().as_table(), members.states(validation).as_table())
    return lambda changes: Specification(fusion(changes).combiner()), states


class _Step(NamedTuple):
    trial: optuna.Trial
    rung: int


@dataclasses.dataclass
class _Run:
    """One sitting of a search."""

    study: optuna.Study
    build: Build
    settings: Mapping[str, Any]
    drawable: dict[str, optuna.distributions.BaseDistribution]
    rows: Holdout
    limits: SearchLimits
    progress: Progress | None

    def __post_init__(self) -> None:
        self.limit = self.limits.trials or (math.inf if self.limits.seconds else USUAL_TRIALS)
        self.began = time.time() - self.study.user_attrs.get("seconds", 0)
        self.seconds = self.limits.seconds or math.inf
        self.started = self.count(TrialState.COMPLETE, TrialState.PRUNED)
        self.promoted: deque[_Step] = deque()

    def count(self, *states: TrialState) -> int:
        return len(self.study.get_trials(deepcopy=False, states=states))

    def finish(self, jobs: int | None) -> Tuning:
        if "untuned" not in self.study.user_attrs:
            (untuned,) = run_all([partial(run_trial, self.build({}), self.rows, 1, math.inf)], 1)
            self.study.set_user_attr("untuned", untuned.macro_f1)
            self.spend(untuned)
        while self.has_work():
            steps: list[_Step] = []
            for position, result in run_calls(self.calls(steps), jobs):
                self.record(steps[position], result)
        return self.result()

    def has_work(self) -> bool:
        in_time = time.time() < self.began + self.seconds
        return in_time and bool(self.promoted or self.started < self.limit)

    def calls(self, steps: list[_Step]) -> Iterator[partial[TrialResult]]:
        """Made as workers fall free, so that each draw knows of all results so far."""
        while self.has_work():
            if not self.promoted:
                self.promoted.append(_Step(self.study.ask(self.drawable), 0))
                self.started += 1
            steps.append(step := self.promoted.popleft())
            specification = self.build(to_settings(step.trial.params, self.settings))
            share = RUNGS[step.rung] / RUNGS[-1]
            yield partial(run_trial, specification, self.rows, share, self.began + self.seconds)

    def record(self, step: _Step, result: TrialResult) -> None:
        trial, rung = step
        self.spend(result)
        if result.macro_f1 is None:
            self.study.tell(trial, state=TrialState.FAIL)
        elif rung + 1 == len(RUNGS):
            self.study.tell(trial, result.macro_f1)
        else:
            trial.report(result.macro_f1, RUNGS[rung])
            if trial.should_prune():
                self.study.tell(trial, state=TrialState.PRUNED)
            else:
                self.promoted.append(_Step(trial, rung + 1))
        if self.progress:
            done = self.count(TrialState.COMPLETE, TrialState.PRUNED) / self.limit
            self.progress(round(1000 * max(done, (time.time() - self.began) / self.seconds)), 1000)

    def spend(self, result: TrialResult) -> None:
        earlier = self.study.user_attrs.get("cpu_seconds", 0)
        self.study.set_user_attr("cpu_seconds", earlier + result.cpu_seconds)
        self.study.set_user_attr("seconds", time.time() - self.began)

    def result(self) -> Tuning:
        kept, complete = self.study.user_attrs, self.count(TrialState.COMPLETE)
        better = complete and self.study.best_value > kept["untuned"]
        return Tuning(
            changes=to_settings(self.study.best_params, self.settings) if better else {},
            macro_f1=self.study.best_value if better else kept["untuned"],
            untuned_macro_f1=kept["untuned"],
            validation_rows=len(self.rows.validation.labels),
            trials=complete + self.count(TrialState.PRUNED),
            pruned=self.count(TrialState.PRUNED),
            seconds=kept["seconds"],
            cpu_seconds=kept["cpu_seconds"],
        )
