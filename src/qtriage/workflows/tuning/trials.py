"""One trial: fit a learner, in full or as a cheap preview, and score it on the held-out rows."""

import math
import time
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from sklearn.metrics import f1_score

from qtriage.errors import SettingsError
from qtriage.learners.dqn import DQNLearner
from qtriage.learners.dqn_settings import resolve
from qtriage.learners.examples import Examples, Learner
from qtriage.learners.sampling import within_budget

_COUNTED_IN_STEPS = ("steps", "learning_starts", "target_period", "epsilon_steps")
_LEAST_ROWS = 500


class Holdout(NamedTuple):
    train: Examples
    validation: Examples


class Outcome(NamedTuple):
    macro_f1: float | None
    """None if the time ran out."""
    cpu_seconds: float


def run_trial(learner: Learner, rows: Holdout, share: float, deadline: float) -> Outcome:
    """Spend about `share` of a full fit's work, and stop at the `deadline` of `time.time`."""

    def watch(done: int, total: int) -> None:
        if time.time() > deadline:
            raise TimeoutError

    began, (train, validation) = time.process_time(), rows
    if share < 1:
        learner, train = _preview(learner, train, share)
    try:
        verdicts = learner.fit(train, watch).scorer.score(validation.features).values.argmax(axis=1)
    except TimeoutError:
        return Outcome(None, time.process_time() - began)
    except SettingsError:  # The settings were checked, so training diverged.
        return Outcome(0.0, time.process_time() - began)
    present = np.unique(validation.labels)
    score = f1_score(validation.labels, verdicts, labels=present, average="macro")
    return Outcome(float(score), time.process_time() - began)


def _preview(learner: Learner, train: Examples, share: float) -> tuple[Learner, Examples]:
    """A DQN's whole schedule in fewer steps; for any other learner, fewer rows."""
    if not isinstance(learner, DQNLearner):
        budget = max(_LEAST_ROWS, round(share * len(train)))
        return learner, within_budget(train, train.keys(0), budget)[0]
    settings = resolve(
        learner.given, learner.preset, len(train), train.kinds.values(), classes=len(train.classes)
    )
    idle = {name for names, _ in settings.idle() for name in names.split()} - {"steps"}
    shortened = {
        name: math.ceil(getattr(settings, name) * share)
        for name in _COUNTED_IN_STEPS
        if name not in idle and getattr(settings, name)
    }
    given = {name: value for name, value in learner.given.items() if name != "passes"}
    return replace(learner, given=given | shortened), train
