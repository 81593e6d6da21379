"""All that says how a model is trained, whether the command, Python or a search asks for it."""

from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from qtriage.decision.point import OperatingPoint
from qtriage.models.protocol import Learner
from qtriage.models.registry import learner_for
from qtriage.models.sharded.settings import Sharding
from qtriage.readers.table import Kind


class Specification(Struct, frozen=True):
    learner: Learner
    sharding: Sharding | None = None
    point: OperatingPoint = OperatingPoint()
    kinds: dict[str, Kind] = {}
    """For columns whose values would mislead."""
    keep: tuple[str, ...] = ()
    """Columns to learn from even if they look like leaks."""

    def describe(self) -> dict[str, Any]:
        """As JSON values, which a model keeps as its settings."""
        settings = self.learner.describe()
        if self.sharding:
            settings = {"model": "sharded", **asdict(self.sharding), "base": settings}
        point = msgspec.to_builtins(self.point)
        rest = {"operating_point": point, "kinds": self.kinds, "keep": list(self.keep)}
        return settings | {name: value for name, value in rest.items() if value}

    @classmethod
    def described_by(cls, settings: Mapping[str, Any], jobs: int | None = None) -> "Specification":
        settings, sharding = dict(settings), None
        point = OperatingPoint.configure(**settings.pop("operating_point", {}))
        kinds, keep = settings.pop("kinds", {}), tuple(settings.pop("keep", ()))
        if settings["model"] == "sharded":
            sharding = Sharding(**{name: settings[name] for name in Sharding.__struct_fields__})
            settings = settings["base"]
        return cls(learner_for(settings, jobs), sharding, point, kinds, keep)
