"""How far a fusion's verdicts lean towards each class: its reward, from out-of-fold scores."""

from typing import NamedTuple

import numpy as np

from qtriage.learners.calibrating import USUAL_EXPONENT
from qtriage.learners.examples import Examples
from qtriage.qlearning import rewards

_FREE_MISTAKES, _FREE_MACRO_F1 = 0.001, 0.03
_MILD_EXPONENT = 0.125
_ROUNDS = 8


class Decision(NamedTuple):
    """A reward table, and how it did on the rows that it was fitted on."""

    rewards: np.ndarray
    verdicts: np.ndarray
    f1: np.ndarray
    """For each class."""
    macro_f1: float
    mistakes: float
    """As a share of the rows."""


def decide(probabilities: np.ndarray, examples: Examples, exponent: float | None) -> Decision:
    """The power reward of that `exponent` or, given none, the reward that suits these rows.

    Rare classes are the ones that new data shows in forms that training lacked. So the strong
    power reward stands where it costs next to nothing, as when the classes hardly overlap.
    """
    table = rewards.power(examples.counts(), USUAL_EXPONENT if exponent is None else exponent)
    strong = _decision(table, probabilities, examples)
    if exponent is not None:
        return strong
    fitted = _by_difficulty(probabilities, examples)
    free = strong.mistakes <= fitted.mistakes + _FREE_MISTAKES
    margin = _FREE_MACRO_F1 if free else 0
    return strong if strong.macro_f1 + margin >= fitted.macro_f1 else fitted


def _by_difficulty(probabilities: np.ndarray, examples: Examples) -> Decision:
    """A mild power reward, raised for the classes whose F1 is low.

    A class's F1 peaks where it is named at odds of F1 / (2 - F1) or better. The root of that
    holds up better on new rows. The reward moves F1 in turn, so this seeks a fixed point.
    """
    counts = examples.counts()
    mild = rewards.power(counts, _MILD_EXPONENT)
    decision, f1 = _decision(mild, probabilities, examples), np.zeros(len(counts))
    rows = np.bincount(examples.labels, minlength=len(counts))
    for done in range(_ROUNDS):
        f1 += (decision.f1 - f1) / (done + 1)
        smoothed = (f1 * rows + 2) / (rows + 2)  # A few rows say little of a class's difficulty.
        table = mild * np.sqrt((2 - smoothed) / smoothed)[:, None]
        decision = _decision(table / np.linalg.norm(table.diagonal()), probabilities, examples)
    return decision


def _decision(table: np.ndarray, probabilities: np.ndarray, examples: Examples) -> Decision:
    verdicts, counts = (probabilities * table.diagonal()).argmax(axis=1), examples.counts()
    right = examples.weights * (verdicts == examples.labels)
    hits = np.bincount(examples.labels, right, len(counts))
    named = np.bincount(verdicts, examples.weights, len(counts))
    f1 = 2 * hits / np.where(counts > 0, named + counts, 1)
    mistakes = 1 - hits.sum() / counts.sum()
    return Decision(table, verdicts, f1, float(f1[counts > 0].mean()), float(mistakes))
