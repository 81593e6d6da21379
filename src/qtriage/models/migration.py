"""The content of an older model file, as JSON values, brought to the present format."""

from typing import Any

from qtriage.readers.published import cicflowmeter

Content = dict[str, Any]


def from_format_1(model: Content) -> Content:
    """Format 1 kept the rewards in the scorers, and took both CICFlowMeters for one."""
    policy = model["policy"] or {}
    rewards = _without_rewards(model["scorer"], len(model["classes"]))
    if alarm := policy.get("alarm"):
        alarm["miss_costs"] = alarm.pop("stakes")
    policy["rewards"] = policy.get("rewards") or rewards  # An array stands here as its name.
    if model["source"].get("format") == "cicflowmeter":
        model["source"]["sensor"] = cicflowmeter.tool_by_order(model["schema"]["kinds"])
    return model | {"policy": policy, "origin": model["source"]}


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
