"""Which way of deciding a fusion keeps, and why."""

from collections.abc import Mapping
from functools import reduce
from typing import NamedTuple

import numpy as np

from qtriage.data.examples import Examples
from qtriage.decision.class_weights import FEW_MISTAKES, Decision
from qtriage.encoders.hashing import mix
from qtriage.models.calibration import LEAST_PROBABILITY
from qtriage.models.fusion.scorer import Candidate
from qtriage.statistics import f1_scores

VOTE, COMBINER = "weighted vote", "DQN combiner"

_RESAMPLES = 100
_STANDARD_ERRORS = 2.0
"""With several candidates, one of them often leads by a single standard error through chance."""
_LIKELIHOOD_ERRORS = 4.0
_FLEETING_LEAD = 0.05
"""Where the vote hardly errs, a lead up to this rests on a few rows, and drift undoes it."""


class Comparison(NamedTuple):
    kept: str
    candidates: list[Candidate]
    note: str


def compare(decisions: Mapping[str, Decision], examples: Examples) -> Comparison:
    """Keep the best. Where noise hides it, keep the first, or a combiner that knows more.

    One that gives up a class which a member detects is out, unless all do.
    """
    candidates = _records(decisions, examples)
    fewest = min(len(candidate.lost) for candidate in candidates)
    sound = [candidate.name for candidate in candidates if len(candidate.lost) == fewest]
    vote, highest = decisions[VOTE], max(decisions[name].macro_f1 for name in sound)
    if (
        VOTE in sound
        and vote.mistakes <= FEW_MISTAKES
        and highest <= vote.macro_f1 + _FLEETING_LEAD
    ):
        kept, excuse = VOTE, f"leads on too few rows, as the vote errs on {vote.mistakes:.2%}"
    else:
        if _foretells_better(decisions[COMBINER], vote, examples):
            sound.sort(key=lambda name: name != COMBINER)
        kept = sound[_first_among_best([decisions[name].verdicts for name in sound], examples)]
        excuse = "leads by no more than noise"
    return Comparison(kept, candidates, _explained(kept, candidates, excuse, len(examples)))


def _records(decisions: Mapping[str, Decision], examples: Examples) -> list[Candidate]:
    members = decisions.keys() - {VOTE, COMBINER}
    detected = np.any([decisions[name].f1 > 0 for name in members], axis=0)
    classes = np.array([str(label) for label in examples.classes])
    return [
        Candidate(name, decision.macro_f1, classes[detected & (decision.f1 == 0)].tolist())
        for name, decision in decisions.items()
    ]


def _explained(kept: str, candidates: list[Candidate], excuse: str, rows: int) -> str:
    (ours,) = (candidate for candidate in candidates if candidate.name == kept)
    reasons = [
        f"{other.name} never detects {', '.join(map(repr, other.lost))}"
        if len(other.lost) > len(ours.lost)
        else f"{other.name} {excuse}"
        for other in candidates
        if other.macro_f1 > ours.macro_f1
    ]
    scores = ", ".join(f"{each.name} {each.macro_f1:.4f}" for each in candidates)
    return (
        f"Kept the {kept if kept in (VOTE, COMBINER) else f'member {kept} alone'}: "
        f"{'; '.join(reasons) or 'nothing scored higher'}. "
        f"Macro F1 on {rows:,} held-out training rows: {scores}."
    )


def _foretells_better(one: Decision, other: Decision, examples: Examples) -> bool:
    """By log-likelihood, which rests on every row, where macro-F1 rests on a few rare ones."""
    truth = np.arange(len(examples)), examples.labels
    odds = (one.probabilities[truth] + LEAST_PROBABILITY) / (
        other.probabilities[truth] + LEAST_PROBABILITY
    )
    leads = examples.weights * np.log(odds)
    return bool(leads.mean() > _LIKELIHOOD_ERRORS * leads.std() / len(leads) ** 0.5)


def _first_among_best(decisions: list[np.ndarray], examples: Examples) -> int:
    """The first of `decisions` whose macro-F1 is within noise of the highest."""
    labels, weights = examples.labels, examples.weights
    rng, outcomes = np.random.default_rng(0), np.stack([labels, *decisions])
    # Rows with the same label and decisions are resampled as one group.
    keys = reduce(mix, outcomes, np.zeros(len(labels), np.uint64))
    _, first, group = np.unique(keys, return_index=True, return_inverse=True)
    groups = outcomes[:, first]
    sizes = np.bincount(group)
    draws = rng.gamma(sizes, np.bincount(group, weights) / sizes, (_RESAMPLES, len(sizes)))
    true, *predicted = np.eye(len(examples.classes))[groups]
    scores = np.stack([_macro_f1(draws, true, decided) for decided in predicted])
    shortfall = scores[scores.mean(axis=1).argmax()] - scores
    return int(np.argmax(shortfall.mean(axis=1) <= _STANDARD_ERRORS * shortfall.std(axis=1)))


def _macro_f1(draws: np.ndarray, true: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    f1 = f1_scores(draws @ (true * predicted), draws @ true, draws @ predicted)
    return np.asarray(f1.sum(axis=1) / max(1, true.any(axis=0).sum()))
