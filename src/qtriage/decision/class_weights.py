"""How far verdicts lean towards each class: a reward that is chosen on held-out scores.

The reward is the one that suits macro-F1. But rare classes are the ones that new data shows in
forms that training lacked, so where the classes hardly overlap, some F1 is spent on their recall.
"""

from typing import NamedTuple

import numpy as np

from qtriage.decision.reward import USUAL_EXPONENT
from qtriage.decision.scores import HeldOut
from qtriage.qlearning import rewards
from qtriage.statistics import f1_scores

EVEN_RATIO = 1.25
RARE_SHARE = 0.01
FEW_MISTAKES = 0.005
"""As a share of the rows."""

_SPARE_F1, _SPARE_MACRO_F1 = 0.1, 0.04
"""What leaning may cost one class, and the rare classes together."""
_AMPLE_ROWS = 300
_ROUNDS = 8
_NOTCHES = 12


class Decision(NamedTuple):
    """A reward table, and how it did on the rows that it was fitted on."""

    rewards: np.ndarray
    probabilities: np.ndarray
    verdicts: np.ndarray
    f1: np.ndarray
    """For each class."""
    macro_f1: float
    mistakes: float
    """As a share of the rows."""
    note: str = ""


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
        predicted = np.bincount(verdicts, self.weights, classes)
        f1 = f1_scores(hits, self.weights @ self.outcomes, predicted)
        mistakes = 1 - hits.sum() / self.weights.sum()
        macro_f1 = float(f1[self.counts > 0].mean())
        return Decision(table, self.probabilities, verdicts, f1, macro_f1, float(mistakes))

    def by_power(self, exponent: float) -> Decision:
        return self.judge(rewards.power(self.counts, exponent))

    def chosen(self, wider: "_Evidence | None" = None) -> Decision:
        """Where the reward leans, the scores stay those from before it did.

        Only held-out rows show whether the classes overlap. Where they do, `wider` sets the reward,
        unless it expects so few mistakes that its rows must have been learnt by heart.
        """
        present = self.counts[self.counts > 0]
        if present.max() <= EVEN_RATIO * present.min():
            note = "The classes are even, so a verdict is the likeliest class."
            return self.by_power(0)._replace(note=note)
        fitted = self.by_difficulty()
        rare = present < RARE_SHARE * present.sum()
        if fitted.mistakes > FEW_MISTAKES or not rare.any():
            if wider and (refitted := wider.by_difficulty()).mistakes > fitted.mistakes / 2:
                fitted = refitted
            return fitted._replace(note="Each class's reward was fitted for macro-F1.")
        note = (
            f"The classes hardly overlap on {len(self.weights):,} held-out rows, so verdicts lean "
            "towards the rare ones, to catch their new variants. reward_exponent=0.25 gives fewer "
            "false alarms."
        )
        spare = min(_SPARE_F1, _SPARE_MACRO_F1 / rare.mean())
        return fitted._replace(rewards=self.leaning(fitted, spare), note=note)

    def leaning(self, fitted: Decision, spare: float) -> np.ndarray:
        """Raise each class's reward towards its inverse count, until its F1 is `spare` lower."""
        worth = fitted.rewards.diagonal() / fitted.rewards.diagonal()[self.counts.argmax()]
        present = self.counts > 0
        room = np.ones(len(worth))
        room[present] = self.counts.max() / self.counts[present] / worth[present]
        notch = np.maximum(room, 1) ** (1 / _NOTCHES)
        for _ in range(_NOTCHES):
            tried = self.judge(np.diag(worth * notch))
            if tried.mistakes > fitted.mistakes + FEW_MISTAKES:
                break
            worth = np.where(tried.f1 >= fitted.f1 - spare, worth * notch, worth)
        worth = worth / np.linalg.norm(worth)
        return rewards.hit_or_miss(worth, -worth)

    def by_difficulty(self) -> Decision:
        """A reward that is raised for the classes of few rows, and for those whose F1 is low.

        A class's F1 peaks where it is named at odds of F1 / (2 - F1) or better. The root of that
        holds up better on new rows. The reward moves F1 in turn, so this seeks a fixed point.
        """
        # A learner falls back on the common classes where it has few rows of another.
        capped = self.counts * _AMPLE_ROWS / (self.counts + _AMPLE_ROWS)
        mild = decision = self.judge(rewards.power(capped, USUAL_EXPONENT))
        f1, rows = np.zeros(len(self.counts)), self.outcomes.sum(axis=0)
        for done in range(_ROUNDS):
            f1 += (decision.f1 - f1) / (done + 1)
            smoothed = (f1 * rows + 2) / (rows + 2)  # A few rows say little of a class.
            table = mild.rewards * np.sqrt((2 - smoothed) / smoothed)[:, None]
            decision = self.judge(table / np.linalg.norm(table.diagonal()))
        return decision


def decide(scores: HeldOut, counts: np.ndarray, exponent: float | None = None) -> Decision:
    """From out-of-fold scores of all rows: the power reward of `exponent`, or a fitted one."""
    outcomes = (scores.labels[:, None] == np.arange(len(counts))).astype(np.float64)
    evidence = _Evidence(scores.probabilities, outcomes, scores.weights, counts)
    return evidence.chosen() if exponent is None else evidence.by_power(exponent)


def expect(scores: HeldOut, counts: np.ndarray, trained: HeldOut | None = None) -> Decision:
    """For validation rows, which have too few labels of a rare class to choose by.

    The outcomes are those that the calibrated probabilities expect. That takes no labels, so
    scores of `trained` rows serve too: they are more, and come from the finished network.
    """

    def expected(rows: HeldOut) -> _Evidence:
        return _Evidence(rows.probabilities, rows.probabilities, rows.weights, counts)

    return expected(scores).chosen(expected(trained) if trained else None)
