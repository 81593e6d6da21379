"""What a kind of model provides: a learner, and the scorer that it fits."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from qtriage.data.examples import Examples, Label
from qtriage.data.sampling import MAX_ROWS
from qtriage.decision.fitting import Evidence
from qtriage.decision.scores import Scores
from qtriage.encoders.hashing import mix
from qtriage.encoders.table import TableEncoder
from qtriage.errors import SettingsError
from qtriage.models.settings import given_settings
from qtriage.progress import Progress
from qtriage.readers.table import Kind


class Scorer:
    """Fitted state. A subclass is also a Struct of plain values and arrays, tagged by its kind."""

    __slots__ = ()

    def score(self, features: pl.DataFrame) -> Scores:
        raise NotImplementedError

    def score_stages(self, features: pl.DataFrame, stages: int) -> list[Scores]:
        """For a boosted model, the scores after each of `stages` equal shares of its rounds."""
        return [self.score(features)]

    def staged_probabilities(self, features: pl.DataFrame, stages: int) -> np.ndarray:
        return np.stack([each.probabilities for each in self.score_stages(features, stages)])

    def leaves(self) -> list["Scorer"]:
        """The scorers that read the features themselves: those of every shard, member and fold."""
        return [self]

    def encoders(self) -> list[TableEncoder]:
        """Each leaf has one, as its `encoder`."""
        leaves: list[Any] = self.leaves()
        return [leaf.encoder for leaf in leaves]

    def columns(self) -> set[str]:
        """The named columns that it reads."""
        return {name for encoder in self.encoders() for name in encoder.columns}


class Fitted(NamedTuple):
    scorer: Scorer
    evidence: Evidence
    notes: list[str]


class Learner(Struct, frozen=True):
    """Settings and a seed. What it fits is a function of those and of the set of examples."""

    model: str
    """Its name in the registry."""
    given: dict[str, Any]
    preset: str | None = None
    seed: int = 0
    jobs: int | None = None
    """Worker processes; None is one for each core. It changes no result."""

    @classmethod
    def configure(
        cls,
        model: str,
        preset: str | None = None,
        seed: int = 0,
        jobs: int | None = None,
        **settings: Any,
    ) -> Self:
        """Raises SettingsError."""
        if not 0 <= seed < 2**63:
            raise SettingsError(f"The seed must be from 0 to 2**63 - 1, not {seed}.")
        learner = cls(model, given_settings(settings), preset, int(seed), jobs)
        learner.check_settings()
        return learner

    def check_settings(self) -> None:
        """Refuse a setting that is unknown, out of range or without effect."""
        raise NotImplementedError

    def check(self, kinds: Mapping[str, Kind], classes: list[Label]) -> None:
        """Refuse settings that do not fit these columns and classes."""

    def fit(self, examples: Examples, progress: Progress | None = None) -> Fitted:
        raise NotImplementedError

    def fit_holding_out(
        self, examples: Examples, held: np.ndarray, stages: int, progress: Progress | None = None
    ) -> tuple[Fitted, np.ndarray]:
        """Fit, and give the `held` rows' probabilities from before they were trained on.

        `examples` stand in random order, and the result's shape is (stages, rows, classes). A
        learner that can go on training overrides this, and learns from those rows in the end.
        """
        return self.fit_without(examples, held, stages, progress)

    def fit_without(
        self, examples: Examples, held: np.ndarray, stages: int, progress: Progress | None = None
    ) -> tuple[Fitted, np.ndarray]:
        """If all rows are `held`, it trains on them too."""
        rest = examples if held.all() else examples.take(np.flatnonzero(~held))
        fitted = self.fit(rest, progress)
        return fitted, fitted.scorer.staged_probabilities(examples.features.filter(held), stages)

    def describe(self) -> dict[str, Any]:
        """The arguments of `configure`, as JSON values."""
        return {"model": self.model, "preset": self.preset, "seed": self.seed, **self.given}

    def changed(self, changes: Mapping[str, Any]) -> Self:
        settings = self.given | dict(changes)
        return self.configure(self.model, self.preset, self.seed, self.jobs, **settings)

    def reseeded(self, *salts: int, bits: int = 63) -> Self:
        seed = np.array([self.seed], np.uint64)
        for salt in salts:
            seed = mix(seed, salt)
        return replace(self, seed=int(seed[0] >> (64 - bits)))

    @property
    def max_rows(self) -> int:
        """Past this, the command samples while it reads."""
        return int(self.given.get("max_rows", MAX_ROWS))

    def for_shard(self, shards: int) -> Self:
        """As one of so many shards, whose vote may make up for less training."""
        return self

    def shortened(self, share: float, rows: int, kinds: list[Kind], classes: int) -> Self | None:
        """For tuning: about `share` of its work on all the rows. None asks for fewer rows."""
        return None
