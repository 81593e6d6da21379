"""Which way of deciding a fusion keeps, and why."""

from collections.abc import Mapping

import numpy as np

from qtriage.learners.calibrating import first_among_best
from qtriage.learners.examples import Examples
from qtriage.learners.leaning import Decision
from qtriage.models.fusion import Candidate

VOTE, COMBINER = "weighted vote", "DQN combiner"

_STANDARD_ERRORS = 2.0
"""With several candidates, one of them often leads by a single standard error through chance."""


def compare(decisions: Mapping[str, Decision], examples: Examples) -> tuple[str, list[Candidate]]:
    """The one to keep, and each one's record. Where noise hides the best, the first is kept.

    One that gives up a class which a member detects is out, unless all do.
    """
    members = decisions.keys() - {VOTE, COMBINER}
    detected = np.any([decisions[name].f1 > 0 for name in members], axis=0)
    classes = np.array([str(label) for label in examples.classes])
    candidates = [
        Candidate(name, decision.macro_f1, classes[detected & (decision.f1 == 0)].tolist())
        for name, decision in decisions.items()
    ]
    fewest = min(len(candidate.lost) for candidate in candidates)
    sound = [candidate.name for candidate in candidates if len(candidate.lost) == fewest]
    verdicts = [decisions[name].verdicts for name in sound]
    labels, weights = examples.labels, examples.weights
    best = first_among_best(verdicts, labels, weights, len(classes), _STANDARD_ERRORS)
    return sound[best], candidates


def explain(kept: str, candidates: list[Candidate], rows: int) -> str:
    (ours,) = (candidate for candidate in candidates if candidate.name == kept)
    reasons = [
        f"{other.name} never detects {', '.join(map(repr, other.lost))}"
        if len(other.lost) > len(ours.lost)
        else f"{other.name} leads by no more than noise"
        for other in candidates
        if other.macro_f1 > ours.macro_f1
    ]
    scores = ", ".join(f"{each.name} {each.macro_f1:.4f}" for each in candidates)
    return (
        f"Kept the {kept if kept in (VOTE, COMBINER) else f'member {kept} alone'}: "
        f"{'; '.join(reasons) or 'nothing scored higher'}. "
        f"Macro F1 on {rows:,} held-out training rows: {scores}."
    )
