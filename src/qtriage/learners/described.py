"""From what `Learner.describe` returns, back to the learner."""

from collections.abc import Mapping
from typing import Any

from qtriage.decision.point import OperatingPoint
from qtriage.learners.examples import Learner
from qtriage.learners.fusion import FusionLearner
from qtriage.learners.members import configure_member
from qtriage.learners.operating import POINT
from qtriage.learners.sharded import ShardedLearner, operating_at


def learner_for(settings: Mapping[str, Any], jobs: int | None = None) -> Learner:
    """Raises SettingsError."""
    if POINT in settings:
        rest = {name: value for name, value in settings.items() if name != POINT}
        return operating_at(learner_for(rest, jobs), OperatingPoint.configure(**settings[POINT]))
    if settings["model"] == "fusion":
        given = {name: value for name, value in settings.items() if name != "model"}
        return FusionLearner.configure(jobs=jobs, **given)
    if settings["model"] == "sharded":
        given = {name: value for name, value in settings.items() if name not in ("model", "base")}
        return ShardedLearner.configure(learner_for(settings["base"]), jobs, **given)
    return configure_member(settings)
