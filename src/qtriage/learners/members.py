"""A fusion's members: from names, saved settings or learners, to learners under unique names."""

from collections.abc import Mapping, Sequence
from typing import Any

from qtriage.errors import SettingsError
from qtriage.learners.dqn import DQNLearner
from qtriage.learners.examples import Learner
from qtriage.learners.fusion_settings import blaming, part
from qtriage.learners.trees import TreeLearner

_PART_OF = {"trees": "trees", "xgboost": "trees", "dqn": "dqn"}


def configure_member(settings: Mapping[str, Any]) -> DQNLearner | TreeLearner:
    """The DQN or the trees that describe themselves by `settings`."""
    given = dict(settings)
    model = given.pop("model", None)
    if model not in list(_PART_OF):
        raise SettingsError(f"A member is {', '.join(map(repr, _PART_OF))}, not {model!r}.")
    if model == "dqn":
        return DQNLearner.configure(**given)
    return TreeLearner.configure(model, **given)


def described(member: Any) -> Any:
    """A member as JSON values."""
    return member.describe() if hasattr(member, "describe") else member


def named_members(members: Sequence[Any], given: Mapping[str, Any]) -> dict[str, Learner]:
    """Each member's learner, under the settings that `given` has for its kind."""
    learners: dict[str, Learner] = {}
    unused = {name for name in _PART_OF.values() if part(given, name)}
    for member in members:
        settings = described(member)
        settings = settings if isinstance(settings, Mapping) else {"model": settings}
        model = name = str(settings.get("model"))
        if name in learners:
            name = f"{model} {len(learners) + 1}"
        if model in _PART_OF or not hasattr(member, "describe"):
            unused.discard(_PART_OF.get(model, ""))
            # The fusion calibrates on out-of-fold rows, so a DQN need not spare any of its own.
            usual = {"validation_fraction": 0.0} if model == "dqn" else {}
            with blaming(name):
                member = configure_member(
                    {**usual, **settings, **part(given, _PART_OF.get(model, ""))}
                )
        learners[name] = member
    for name in sorted(unused):
        raise SettingsError(f"The settings {name}.NAME have no effect here: no member is {name}.")
    return learners
