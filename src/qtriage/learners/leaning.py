"""How far verdicts lean towards each class: a reward that is chosen on held-out scores.

Rare classes are the ones that new data shows in forms that training lacked. So where the classes
hardly overlap, and leaning costs next to nothing, a strong power reward stands. Elsewhere the
reward is the one that suits macro-F1.
"""

from typing import NamedTuple

import numpy as np

from qtriage.learners.examples import Examples, HeldOut
from qtriage.qlearning import rewards

USUAL_EXPONENT = 0.5
EVEN_RATIO = 1.25
RARE_SHARE = 0.01
FEW_MISTAKES = 0.005
"""As a share of the rows."""

_STRONG_EXPONENTS = (1.0, 0.875, 0.75, 0.625, 0.5)
_MILD_EXPONENT = 0.125
_FREE_MISTAKES, _FREE_MACRO_F1 = 0.001, 0.03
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


class _Evidence(NamedTuple):
    probabilities: np.ndarray
    outcomes: np.ndarray
    """(rows, classes): each row's true class as a 1, or the probabilities in its place."""
    weights: np.ndarray
    counts: np.ndarray
    """Of all training rows."""

    def judge(self, table: np.ndarray) -> Decision:
        verdicts, classes = (self.probabilities * table.diagonal()).argmax(axis=1), len(table)
        right = self.weights * self.outcomes[np.arange(len(verdicts)), verdicts]
        hits = np.bincount(verdicts, right, classes)
        total = np.bincount(verdicts, self.weights, classes) + self.weights @ self.outcomes
        f1 = 2 * hits / np.maximum(total, 1e-12)
        mistakes = 1 - hits.sum() / self.weights.sum()
        return Decision(table, verdicts, f1, float(f1[self.counts > 0].mean()), float(mistakes))

    def by_power(self, exponent: float) -> Decision:
        return self.judge(rewards.power(self.counts, exponent))

    def by_difficulty(self) -> Decision:
        """A mild power reward, raised for the classes whose F1 is low.

        A class's F1 peaks where it is named at odds of F1 / (2 - F1) or better. The root of that
        holds up better on new rows. The reward moves F1 in turn, so this seeks a fixed point.
        """
        mild = decision = self.by_power(_MILD_EXPONENT)
        f1, rows = np.zeros(len(self.counts)), self.outcomes.sum(axis=0)
        for done in range(_ROUNDS):
            f1 += (decision.f1 - f1) / (done + 1)
            smoothed = (f1 * rows + 2) / (rows + 2)  # A few rows say little of a class.
            table = mild.rewards * np.sqrt((2 - smoothed) / smoothed)[:, None]
            decision = self.judge(table / np.linalg.norm(table.diagonal()))
        return decision


def decide(probabilities: np.ndarray, examples: Examples, exponent: float | None) -> Decision:
    """From out-of-fold scores: the power reward of `exponent`, or one that suits the rows."""
    counts = examples.counts()
    outcomes = examples.labels[:, None] == np.arange(len(counts))
    evidence = _Evidence(probabilities, outcomes.astype(np.float64), examples.weights, counts)
    strong = evidence.by_power(USUAL_EXPONENT if exponent is None else exponent)
    if exponent is not None:
        return strong
    fitted = evidence.by_difficulty()
    free = strong.mistakes <= fitted.mistakes + _FREE_MISTAKES
    margin = _FREE_MACRO_F1 if free else 0
    return strong if strong.macro_f1 + margin >= fitted.macro_f1 else fitted


def lean(scores: HeldOut, counts: np.ndarray) -> tuple[np.ndarray, str]:
    """For a network's validation rows: a reward table, and a note on it.

    These rows have too few labels of a rare class to choose by, so the outcomes are those that the
    calibrated probabilities expect. A lone network is surer of itself than a fusion, and needs a
    higher exponent to lean as far.
    """
    if counts.max() <= EVEN_RATIO * counts[counts > 0].min():
        return rewards.power(
            counts, 0
        ), "The classes are even, so a verdict is the likeliest class."
    evidence = _Evidence(scores.probabilities, scores.probabilities, scores.weights, counts)
    fitted, rows = evidence.by_difficulty(), f"{len(scores.labels):,} validation rows"
    if fitted.mistakes <= FEW_MISTAKES and counts[counts > 0].min() < RARE_SHARE * counts.sum():
        for exponent in _STRONG_EXPONENTS:
            if (strong := evidence.by_power(exponent)).mistakes <= fitted.mistakes + FEW_MISTAKES:
                return strong.rewards, (
                    f"The classes hardly overlap on {rows}, so verdicts lean far towards the rare "
                    f"ones: reward_exponent={exponent:g}. A lower one gives fewer false alarms."
                )
    return fitted.rewards, f"Each class's reward was fitted for macro-F1 on {rows}."
