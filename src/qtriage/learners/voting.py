"""Weighted voting, and the comparison of the ways to combine a fusion's members."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from qtriage.learners.calibrating import choose_exponent, first_among_best, fit_calibration
from qtriage.learners.examples import Examples
from qtriage.models.fusion import FLOOR, Candidate, Vote, log_mean
from qtriage.qlearning import rewards

VOTE, COMBINER = "weighted vote", "DQN combiner"

_PRIOR_ROWS = 20
"""The weights start as if each voter had been right alone on this many rows."""


class Entry(NamedTuple):
    """A way to combine the members, with its reward table and its verdicts on held-out rows."""

    rewards: np.ndarray
    verdicts: np.ndarray


def voting_weights(opinions: np.ndarray, examples: Examples) -> np.ndarray:
    """The mixture that makes the labels likeliest, by EM. Rare classes' rows count for more."""
    likelihoods = opinions[:, np.arange(len(examples)), examples.labels] + FLOOR
    importance = examples.weights * examples.counts()[examples.labels] ** -0.5
    importance /= importance.mean()
    weights = np.full(len(opinions), 1 / len(opinions))
    for _ in range(30):
        shares = likelihoods * weights[:, None]
        weights = (shares * (importance / shares.sum(axis=0))).sum(axis=1) + _PRIOR_ROWS
        weights /= weights.sum()
    return weights


def fit_vote(
    weights: np.ndarray, opinions: np.ndarray, examples: Examples, exponent: float | None
) -> tuple[Vote, Entry]:
    importance = examples.weights / examples.weights.mean()
    logits = log_mean(weights, opinions)
    calibration = fit_calibration(logits, examples.labels, importance, examples.counts())
    entry = enter(calibration.probabilities(logits), examples, exponent)
    return Vote(weights, calibration, entry.rewards), entry


def enter(probabilities: np.ndarray, examples: Examples, exponent: float | None) -> Entry:
    """Decide by the power reward. Without an `exponent`, these rows choose it."""
    counts = examples.counts()
    if exponent is None:
        exponent = choose_exponent(probabilities, examples.labels, examples.weights, counts)
    table = rewards.power(counts, exponent)
    return Entry(table, (probabilities * table.diagonal()).argmax(axis=1))


def compare(entries: Mapping[str, Entry], examples: Examples) -> tuple[str, list[Candidate]]:
    """The entry to keep, and each one's record. Where noise hides the best, the first is kept.

    An entry that gives up a class which a member detects is out, unless every entry does.
    """
    f1 = {name: _f1(entry.verdicts, examples) for name, entry in entries.items()}
    detected = np.any([f1[name] > 0 for name in f1.keys() - {VOTE, COMBINER}], axis=0)
    candidates = [
        Candidate(
            name,
            float(scores[examples.counts() > 0].mean()),
            [str(examples.classes[at]) for at in np.flatnonzero(detected & (scores == 0))],
        )
        for name, scores in f1.items()
    ]
    fewest = min(len(candidate.lost) for candidate in candidates)
    sound = [candidate.name for candidate in candidates if len(candidate.lost) == fewest]
    verdicts = [entries[name].verdicts for name in sound]
    best = first_among_best(verdicts, examples.labels, examples.weights, len(examples.classes))
    return sound[best], candidates


def explain(kept: str, candidates: list[Candidate], rows: int) -> str:
    (ours,) = (candidate for candidate in candidates if candidate.name == kept)
    ahead = [other for other in candidates if other.macro_f1 > ours.macro_f1]
    reasons = [
        f"{other.name} never detects {', '.join(map(repr, other.lost))}"
        if len(other.lost) > len(ours.lost)
        else f"{other.name} leads by no more than noise"
        for other in ahead
    ]
    scores = ", ".join(f"{each.name} {each.macro_f1:.4f}" for each in candidates)
    return (
        f"Kept the {kept if kept in (VOTE, COMBINER) else f'member {kept} alone'}: "
        f"{'; '.join(reasons) or 'nothing scored higher'}. "
        f"Macro F1 on {rows:,} held-out training rows: {scores}."
    )


def _f1(verdicts: np.ndarray, examples: Examples) -> np.ndarray:
    classes, right = len(examples.classes), verdicts == examples.labels
    hits = np.bincount(examples.labels, examples.weights * right, classes)
    predicted = np.bincount(verdicts, examples.weights, classes)
    return np.asarray(2 * hits / np.maximum(predicted + examples.counts(), 1e-300))
