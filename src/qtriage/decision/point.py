"""An operating point as the user asks for it."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from msgspec import Struct

from qtriage.decision.alarms import lowest_budget
from qtriage.decision.policy import Policy
from qtriage.errors import SettingsError
from qtriage.schema.labels import label_keys
from qtriage.wording import percent

Costs = dict[str, dict[str, float]]

_LARGEST_COST = 1e9


class OperatingPoint(Struct, frozen=True, omit_defaults=True):
    benign: str | None = None
    max_false_alarms: float | None = None
    costs: Costs | None = None
    abstain: bool = False

    @classmethod
    def configure(
        cls,
        benign: Any = None,
        max_false_alarms: Any = None,
        costs: Any = None,
        abstain: Any = False,
    ) -> "OperatingPoint":
        """Raises SettingsError."""
        if (benign is None) != (max_false_alarms is None):
            raise SettingsError(
                "A false-alarm budget needs both its class and its rate, as in "
                "--benign normal --max-false-alarms 0.1%."
            )
        if abstain not in (True, False, None):
            raise SettingsError(f"abstain is True or False, not {abstain!r}.")
        return cls(
            None if benign is None else str(benign),
            None if max_false_alarms is None else _rate(max_false_alarms),
            None if costs is None else _costs(costs),
            bool(abstain),
        )

    def __bool__(self) -> bool:
        return bool(self.benign is not None or self.costs or self.abstain)

    @property
    def needs_scores(self) -> bool:
        return self.benign is not None or self.abstain

    def benign_number(self, classes: Sequence[object]) -> int | None:
        return None if self.benign is None else class_number(self.benign, classes)

    def check(self, classes: Sequence[object]) -> None:
        """Refuse a name that is no class: it would be ignored in silence."""
        if len(classes) == 1 and (self.benign is not None or self.costs):
            raise SettingsError(
                f"Costs and a false-alarm budget weigh classes against each other, and the data "
                f"has one class, {classes[0]!r}."
            )
        named = [] if self.benign is None else [("The benign class is", self.benign)]
        for true, row in (self.costs or {}).items():
            named += [("The costs name", name) for name in (true, *row)]
        for role, name in dict.fromkeys(named):
            if class_number(name, classes) is None:
                raise SettingsError(
                    f"{role} {name!r}, but the classes are {', '.join(map(repr, classes))}."
                )

    def check_kept(self, policy: Policy) -> None:
        """Refuse a budget that the benign rows are too few to vouch for."""
        if shortfall := self.shortfall(policy):
            raise SettingsError(f"{shortfall} Raise the budget, or add benign rows.")

    def shortfall(self, policy: Policy) -> str | None:
        if self.max_false_alarms is None:
            return None
        asked = f"a false-alarm rate of {percent(self.max_false_alarms)}"
        if not policy.alarm:
            return f"No held-out row is {self.benign!r}, so nothing supports {asked}."
        if (reached := policy.alarm.reached).within_budget:
            return None
        return (
            f"{reached.rows:,} held-out {self.benign!r} rows are too few for {asked}. The lowest "
            f"rate that they support is {percent(lowest_budget(reached.rows))}."
        )


def cost_rewards(costs: Costs, classes: Sequence[object]) -> np.ndarray:
    """Minus ``costs[true][predicted]``. Where unlisted, a miss costs 1 and a hit nothing."""
    table = np.eye(len(classes)) - 1
    for true, row in costs.items():
        for predicted, cost in row.items():
            cell = class_number(true, classes), class_number(predicted, classes)
            if None not in cell:  # Such a class has been forgotten.
                table[cell] = -cost
    return table


def class_number(name: str, classes: Sequence[object]) -> int | None:
    """The class of that name, or else the only one that differs from it in spelling alone.

    >>> class_number("Benign", ["dos", "BENIGN"]), class_number("1", [0.0, 1.0])
    (1, 1)
    """
    names = [str(label) for label in classes]
    if name in names:
        return names.index(name)
    *keys, key = label_keys(pl.Series([*names, name]))
    return keys.index(key) if keys.count(key) == 1 else None


def _rate(given: Any) -> float:
    """
    >>> _rate("0.1%"), _rate(0.02)
    (0.001, 0.02)
    """
    text = str(given).strip()
    rate = _number(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    if not 0 < rate < 1:
        raise SettingsError(
            f"The false-alarm rate is above 0 and under 1, such as 0.1% or 0.001, not {given!r}."
        )
    return float(f"{rate:.12g}")


def _costs(given: Any) -> Costs:
    if not isinstance(given, Mapping) or not all(isinstance(r, Mapping) for r in given.values()):
        raise SettingsError("costs map each true class to a mapping of verdicts to their cost.")
    costs: Costs = {}
    for true in sorted(given, key=str):
        for verdict in sorted(given[true], key=str):
            if not abs(cost := _number(given[true][verdict])) <= _LARGEST_COST:
                raise SettingsError(
                    f"The cost of taking {true!r} for {verdict!r} is {given[true][verdict]!r}, "
                    "not a number of at most a billion."
                )
            costs.setdefault(str(true), {})[str(verdict)] = cost
    return costs


def _number(given: Any) -> float:
    try:
        return float(given)
    except (TypeError, ValueError):
        return math.nan
