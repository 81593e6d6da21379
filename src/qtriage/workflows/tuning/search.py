"""The search: TPE draws the trials, and successive halving prunes them."""

import json
import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from hashlib import blake2b
from pathlib import Path
from typing import Any, NamedTuple, cast

import msgspec
import numpy as np
import optuna
import polars as pl
from optuna.trial import TrialState

from qtriage.errors import DataError, SettingsError
from qtriage.evaluation.splits import group_folds
from qtriage.files import replacing
from qtriage.learners.examples import Examples, Learner, Progress
from qtriage.learners.fusion import FusionLearner
from qtriage.learners.fusion_settings import resolve
from qtriage.workers import run_all, run_calls
from qtriage.workflows.recipe import SETTINGS_FILE
from qtriage.workflows.tuning.journal import RUNGS, open_study
from qtriage.workflows.tuning.spaces import Space, distributions, highest, named_space, to_settings
from qtriage.workflows.tuning.trials import Holdout, Outcome, run_trial

Build = Callable[[Mapping[str, Any]], Learner]
"""The learner under tuning, with these settings changed."""

USUAL_TRIALS = 50


@dataclass(frozen=True)
class Budget:
    """Both limits count a resumed search's earlier runs. Without either, it has 50 trials."""

    trials: int | None = None
    seconds: float | None = None

    def __post_init__(self) -> None:
        if not all(limit is None or limit > 0 for limit in (self.trials, self.seconds)):
            raise SettingsError("A budget of trials or of time must be above 0.")

    @classmethod
    def of_minutes(cls, trials: int | None, minutes: float | None) -> "Budget":
        return cls(trials, None if minutes is None else 60 * minutes)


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
    build: Build,
    settings: Mapping[str, Any],
    examples: Examples,
    space: str | Space,
    budget: Budget,
    *,
    folder: Path | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Tuning:
    """Find the changes to `settings`, a learner's description, that score best on a fifth."""
    space = named_space(space, settings) if isinstance(space, str) else space
    drawable, seed = distributions(space), settings["seed"]
    learner = build({})
    # A space that does not suit the learner is refused before it leaves its mark on the folder.
    build(to_settings(highest(drawable), settings)).check(examples.kinds, examples.classes)
    keys = examples.keys(seed)
    fingerprint = blake2b(f"{learner.describe()}{drawable}".encode() + np.sort(keys).tobytes())
    with open_study(folder, fingerprint.hexdigest(), seed) as study:
        rows = _holdout(examples.take(np.argsort(keys)), seed)
        build, rows = _combiner_alone(build, space, rows) or (build, rows)
        run = _Run(study, build, settings, drawable, rows, budget, progress)
        result = run.finish(jobs)
        if folder:
            _write_settings({**settings, **result.changes}, folder)
    return result


def _holdout(examples: Examples, seed: int) -> Holdout:
    (fold,) = group_folds(pl.Series(examples.labels), np.arange(len(examples)), None, seed)
    if len(np.unique(examples.labels[fold.test])) < 2:
        raise DataError(f"{len(examples):,} rows are too few to hold two classes out for tuning.")
    return Holdout(examples.take(fold.train), examples.take(fold.test))


def _combiner_alone(build: Build, space: Space, rows: Holdout) -> tuple[Build, Holdout] | None:
    """Where only a fusion's deciding DQN varies, its members are fitted once for all trials."""
    fusion = build({})
    if (
        not isinstance(fusion, FusionLearner)
        or resolve(fusion.given, fusion.preset).combine != "dqn"
    ):
        return None
    if not all(name.startswith("combiner.") for name in space):
        return None
    consulted = fusion.consult(rows.train)
    states = Holdout(consulted.states(), consulted.states(rows.validation))
    return lambda changes: cast(FusionLearner, build(changes)).combiner(), states


def _write_settings(settings: Mapping[str, Any], folder: Path) -> None:
    portable = {name: value for name, value in settings.items() if name != "seed"}
    with replacing(folder / SETTINGS_FILE) as file:
        file.write(json.dumps(portable, indent=2).encode() + b"\n")


class _Step(NamedTuple):
    trial: optuna.Trial
    rung: int


class _Run:
    """One sitting of a search."""

    def __init__(
        self,
        study: optuna.Study,
        build: Build,
        settings: Mapping[str, Any],
        drawable: dict[str, optuna.distributions.BaseDistribution],
        rows: Holdout,
        budget: Budget,
        progress: Progress | None,
    ) -> None:
        self.study, self.build, self.settings = study, build, settings
        self.drawable, self.rows, self.progress = drawable, rows, progress
        self.limit = budget.trials or (math.inf if budget.seconds else USUAL_TRIALS)
        self.began = time.time() - study.user_attrs.get("seconds", 0)
        self.seconds = budget.seconds or math.inf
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
            for position, outcome in run_calls(self.calls(steps), jobs):
                self.record(steps[position], outcome)
        return self.result()

    def has_work(self) -> bool:
        in_time = time.time() < self.began + self.seconds
        return in_time and bool(self.promoted or self.started < self.limit)

    def calls(self, steps: list[_Step]) -> Iterator[partial[Outcome]]:
        """Made as workers fall free, so that each draw knows of all results so far."""
        while self.has_work():
            if not self.promoted:
                self.promoted.append(_Step(self.study.ask(self.drawable), 0))
                self.started += 1
            steps.append(step := self.promoted.popleft())
            learner = self.build(to_settings(step.trial.params, self.settings))
            share = RUNGS[step.rung] / RUNGS[-1]
            yield partial(run_trial, learner, self.rows, share, self.began + self.seconds)

    def record(self, step: _Step, outcome: Outcome) -> None:
        trial, rung = step
        self.spend(outcome)
        if outcome.macro_f1 is None:
            self.study.tell(trial, state=TrialState.FAIL)
        elif rung + 1 == len(RUNGS):
            self.study.tell(trial, outcome.macro_f1)
        else:
            trial.report(outcome.macro_f1, RUNGS[rung])
            if trial.should_prune():
                self.study.tell(trial, state=TrialState.PRUNED)
            else:
                self.promoted.append(_Step(trial, rung + 1))
        if self.progress:
            done = self.count(TrialState.COMPLETE, TrialState.PRUNED) / self.limit
            self.progress(round(1000 * max(done, (time.time() - self.began) / self.seconds)), 1000)

    def spend(self, outcome: Outcome) -> None:
        earlier = self.study.user_attrs.get("cpu_seconds", 0)
        self.study.set_user_attr("cpu_seconds", earlier + outcome.cpu_seconds)
        self.study.set_user_attr("seconds", time.time() - self.began)

    def result(self) -> Tuning:
        kept, complete = self.study.user_attrs, self.count(TrialState.COMPLETE)
        better = complete and self.study.best_value > kept["untuned"]
        return Tuning(
            changes=to_settings(self.study.best_params, self.settings) if better else {},
            macro_f1=self.study.best_value if better else kept["untuned"],
            untuned_macro_f1=kept["untuned"],
            validation_rows=len(self.rows.validation),
            trials=complete + self.count(TrialState.PRUNED),
            pruned=self.count(TrialState.PRUNED),
            seconds=kept["seconds"],
            cpu_seconds=kept["cpu_seconds"],
        )
