"""The content of an older model file, as JSON values, brought to the present format."""

from typing import Any

from qtriage.decision.novelty import STRANGE_SURPRISE
from qtriage.readers.published import cicflowmeter

Content = dict[str, Any]


def from_format_1(model: Content) -> Content:
    """Format 1 kept the rewards in the scorers, and took both CICFlowMeters for one."""
    policy = model["policy"] or {}
    rewards = _without_rewards(model["scorer"], len(model["classes"]))
    if alarm := policy.get("alarm"):
        alarm["miss_costs"] = alarm.pop("stakes")
    if abstention := policy.get("abstention"):
        policy["novelties"] = [_as_novelty(each) for each in abstention.pop("novelties")]
    policy["rewards"] = policy.get("rewards") or rewards  # An array stands here as its name.
    if model["source"].get("format") == "cicflowmeter":
        model["source"]["sensor"] = cicflowmeter.tool_by_order(model["schema"]["kinds"])
    return model | {"policy": policy, "origin": model["source"]}


def _as_novelty(old: Content) -> Content:
    """A row was strange past a limit on its distance, in a space of standardised inputs."""
    return {
        "space": {"encoder": old["encoder"], "spherical": False},
        "centres": old["centres"],
        "distance": {"values": [0, old["limit"]], "surprises": [0, STRANGE_SURPRISE]},
    }


def _without_rewards(scorer: Content, classes: int) -> str | None:
    """Take the rewards out of a scorer and all its parts, and return those that it decided by."""
    match scorer["type"]:
        case "fusion":
            for member in scorer["ensemble"]["members"]:
                for fold in member["folds"]:
                    _without_rewards(fold, classes)
            return _without_rewards(scorer["combiner"], classes)
        case "sharded":
            scorer["shard_rewards"] = [_without_rewards(each, classes) for each in scorer["shards"]]
        case "trees":
            scorer["classes"] = classes
    rewards: str | None = scorer.pop("rewards")
    return rewards
