"""Which way of combining a fusion keeps: the vote, unless held-out rows show a better one."""

from collections.abc import Mapping
from functools import reduce
from typing import NamedTuple

import numpy as np

from qtriage.data.examples import Examples
from qtriage.encoders.hashing import mix
from qtriage.models.calibration import LEAST_PROBABILITY
from qtriage.models.fusion.scorer import Candidate
from qtriage.statistics import f1_scores, macro_f1

VOTE, COMBINER = "weighted vote", "DQN combiner"

_RESAMPLES = 100
_STANDARD_ERRORS = 3.0
"""With several candidates, one of them often leads by two standard errors through chance."""


class Entry(NamedTuple):
    """A candidate's answers on the held-out rows."""

    probabilities: np.ndarray
    verdicts: np.ndarray


class Comparison(NamedTuple):
    kept: str
    candidates: list[Candidate]
    note: str


def compare(entries: Mapping[str, Entry], scored: Examples) -> Comparison:
    """A rival of the vote must lead beyond noise, and give up no class that the vote detects.

    The combiner may lead in the likelihood of the labels instead, if it does not trail in macro-F1.
    """
    candidates, vote = _candidates(entries, scored), entries[VOTE]
    detected = set(_detected(vote.verdicts, scored))

    def is_better(name: str) -> bool:
        entry = entries[name]
        if name == VOTE or not detected <= set(_detected(entry.verdicts, scored)):
            return False
        if name == COMBINER and _foretells_better(entry, vote, scored):
            return not leads(vote.verdicts, entry.verdicts, scored)
        return leads(entry.verdicts, vote.verdicts, scored)

    better = [each for each in candidates if is_better(each.name)]
    kept = max(better, key=lambda each: each.macro_f1).name if better else VOTE
    why = "it beats the vote beyond noise" if better else "nothing beats it beyond noise"
    scores = ", ".join(f"{each.name} {each.macro_f1:.4f}" for each in candidates)
    note = (
        f"Kept the {kept if kept in (VOTE, COMBINER) else f'member {kept} alone'}: {why}. "
        f"Macro F1 on {len(scored):,} held-out training rows: {scores}."
    )
    return Comparison(kept, candidates, note)


def errs_in_a_pattern(votes: np.ndarray, verdicts: np.ndarray, scored: Examples) -> bool:
    """Whether a combiner has anything to learn, which is far cheaper to ask than to train one.

    Each row gets the commonest label of the other rows on which the voters named the same classes
    and the vote gave the same verdict. If that beats the vote, its mistakes can be foreseen.
    """
    group = _groups(np.vstack([votes.argmax(axis=2), verdicts]))[1]
    labels, rows = scored.labels, np.arange(len(scored))
    seen = np.zeros((group.max() + 1, len(scored.classes)), np.float32)
    np.add.at(seen, (group, labels), 1)
    others = seen[group]
    others[rows, labels] -= 1
    others[rows, verdicts] += 0.5
    return leads(others.argmax(axis=1), verdicts, scored)


def leads(one: np.ndarray, other: np.ndarray, scored: Examples) -> bool:
    """Whether these verdicts have a higher macro-F1 than those, by more than luck in the rows."""
    first, group = _groups(np.stack([scored.labels, one, other]))
    sizes, classes = np.bincount(group), len(scored.classes)
    # Poisson's bootstrap can lose a row, so a lead that rests on a few does not count.
    drawn = np.random.default_rng(0).poisson(sizes, (_RESAMPLES, len(sizes)))
    draws = drawn * (np.bincount(group, scored.weights) / sizes)
    true, *verdicts = (
        each[first, None] == np.arange(classes) for each in (scored.labels, one, other)
    )
    ours, theirs = (f1_scores(draws @ (true & own), draws @ true, draws @ own) for own in verdicts)
    lead = (ours - theirs).sum(axis=1)
    return bool(lead.mean() > _STANDARD_ERRORS * lead.std())


def _groups(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first of each set of rows that agree in all of these, and each row's set."""
    keys = reduce(mix, columns, np.zeros(columns.shape[1], np.uint64))
    _, first, group = np.unique(keys, return_index=True, return_inverse=True)
    return first, group


def _candidates(entries: Mapping[str, Entry], scored: Examples) -> list[Candidate]:
    detected = {name: set(_detected(entry.verdicts, scored)) for name, entry in entries.items()}
    by_members = set[int]().union(*(detected[name] for name in entries.keys() - {VOTE, COMBINER}))
    return [
        Candidate(
            name,
            macro_f1(scored.labels, entry.verdicts, scored.weights),
            [str(scored.classes[number]) for number in sorted(by_members - detected[name])],
        )
        for name, entry in entries.items()
    ]


def _detected(verdicts: np.ndarray, scored: Examples) -> list[int]:
    return list(np.flatnonzero(np.bincount(verdicts[verdicts == scored.labels])))


def _foretells_better(one: Entry, other: Entry, scored: Examples) -> bool:
    """By log-likelihood, which rests on every row, where macro-F1 rests on a few rare ones."""
    truth = np.arange(len(scored)), scored.labels
    ours, theirs = (each.probabilities[truth] + LEAST_PROBABILITY for each in (one, other))
    gains = scored.weights * np.log(ours / theirs)
    return bool(gains.mean() > _STANDARD_ERRORS * gains.std() / len(gains) ** 0.5)
