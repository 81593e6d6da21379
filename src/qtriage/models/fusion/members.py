"""A fusion's members: from names, saved settings or learners, to learners under unique names."""

from collections.abc import Mapping, Sequence
from typing import Any

from qtriage.errors import SettingsError
from qtriage.models.fusion.settings import blaming, part
from qtriage.models.protocol import Learner
from qtriage.models.registry import learner_for

_PART_OF = {"trees": "trees", "xgboost": "trees", "dqn": "dqn"}


def described(member: Any) -> Any:
    """A member as JSON values."""
    return member.describe() if isinstance(member, Learner) else member


def named_members(
    members: Sequence[Any], given: Mapping[str, Any], folds: bool
) -> dict[str, Learner]:
    """Each member's learner, under the settings that `given` has for its kind."""
    learners: dict[str, Learner] = {}
    for member in members:
        settings = described(member)
        settings = settings if isinstance(settings, Mapping) else {"model": settings}
        model = str(settings.get("model"))
        name = f"{model} {len(learners) + 1}" if model in learners else model
        if model in _PART_OF or not isinstance(member, Learner):
            # With folds, the fusion calibrates on all rows, so a DQN need not spare any of its own.
            usual = {"validation_fraction": 0.0} if folds and model == "dqn" else {}
            with blaming(name):
                member = learner_for({**usual, **settings, **part(given, _PART_OF.get(model, ""))})
        learners[name] = member
    used = {_PART_OF.get(learner.model) for learner in learners.values()}
    for name in sorted(set(_PART_OF.values()) - used):
        if part(given, name):
            raise SettingsError(
                f"The settings {name}.NAME have no effect here: no member is {name}."
            )
    return learners
