"""Which way of deciding a fusion keeps, and why."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from qtriage.learners.calibrating import first_among_best
from qtriage.learners.examples import Examples
from qtriage.learners.leaning import FEW_MISTAKES, Decision
from qtriage.models.fusion import Candidate

VOTE, COMBINER = "weighted vote", "DQN combiner"

_STANDARD_ERRORS = 2.0
"""With several candidates, one of them often leads by a single standard error through chance."""
_FLEETING_LEAD = 0.05
"""Where the vote hardly errs, a lead up to this rests on a few rows, and drift undoes it."""


class Comparison(NamedTuple):
    kept: str
    candidates: list[Candidate]
    note: str


def compare(decisions: Mapping[str, Decision], examples: Examples) -> Comparison:
    """Keep the best. Where noise hides it, keep the first.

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
        verdicts = [decisions[name].verdicts for name in sound]
        rows = examples.labels, examples.weights, len(examples.classes)
        kept = sound[first_among_best(verdicts, *rows, _STANDARD_ERRORS)]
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
