"""One trial: fit a model, in full or as a cheap preview, and score it on the held-out rows."""

import dataclasses
import time
from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec.structs import replace

from qtriage.data.sampling import class_sample
from qtriage.encoders.tokens import codes_in, factorise
from qtriage.errors import SettingsError
from qtriage.models.specification import Specification
from qtriage.pipeline.fitting import fit
from qtriage.pipeline.scoring import score
from qtriage.readers import Table
from qtriage.statistics import macro_f1

_LEAST_ROWS = 500


class Holdout(NamedTuple):
    """Rows in random order, with the kinds of their columns known."""

    train: Table
    validation: Table


class TrialResult(NamedTuple):
    macro_f1: float | None
    """None if the time ran out."""
    cpu_seconds: float


def run_trial(
    specification: Specification, rows: Holdout, share: float, deadline: float
) -> TrialResult:
    """Spend about `share` of a full fit's work, and stop at the `deadline` of `time.time`."""

    def watch(done: int, total: int) -> None:
        if time.time() > deadline:
            raise TimeoutError

    began, (train, validation) = time.process_time(), rows
    if share < 1:
        specification, train = _preview(specification, train, share)
    try:
        model = fit(specification, train, watch, check_budget=False).model
    except TimeoutError:
        return TrialResult(None, time.process_time() - began)
    except SettingsError:  # The settings were checked, so training diverged.
        return TrialResult(0.0, time.process_time() - began)
    names, labels = factorise(pl.Series(list(map(str, validation.labels))))
    # A verdict that is none of these labels, such as review, gets a number of its own.
    verdicts = codes_in(names, score(model, validation).predictions) % (len(names) + 1)
    return TrialResult(macro_f1(labels, verdicts), time.process_time() - began)


def _preview(
    specification: Specification, train: Table, share: float
) -> tuple[Specification, Table]:
    rows, (classes, labels) = len(train.labels), np.unique(train.labels, return_inverse=True)
    shortened = specification.learner.shortened(share, rows, [*train.kinds.values()], len(classes))
    if shortened and not specification.sharding:
        return replace(specification, learner=shortened), train
    assert train.weights is not None
    kept, weights = class_sample(labels, train.weights, max(_LEAST_ROWS, round(share * rows)))
    return specification, dataclasses.replace(train.take(kept), weights=weights)
