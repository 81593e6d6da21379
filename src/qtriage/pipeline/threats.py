"""Which verdicts are alerts, and how likely each row is to be a threat of any kind."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from qtriage.decision.point import OperatingPoint, class_number
from qtriage.models.model import Model
from qtriage.pipeline.scoring import Verdicts
from qtriage.readers.names import name_words
from qtriage.wording import listed

_HARMLESS = re.compile(
    r"(from )?(benign|normal)\b.*|good(ware)?|clean|legit(imate)?|background|harmless|safe|ok|none"
    r"|(non?|not) ?(malicious|malware|ransomware|attack|threat|anomaly|intrusion)"
)
_NO = re.compile(r"0(\.0)?|false|no|negative", re.IGNORECASE)
"""These say "no threat" only as one of two classes. Among more, 0 may be any family's number."""


@dataclass(frozen=True)
class Threats:
    classes: list[str]
    benign: list[str]
    """Empty where every class may be a threat, as malware families are."""

    @classmethod
    def of(cls, model: Model, named: Sequence[str] = ()) -> "Threats":
        """The benign classes are those named, or the model's own, or those that sound so."""
        classes = model.class_names.to_list()
        for name in named:
            OperatingPoint(benign=name).check(classes)
        numbers = [class_number(name, classes) for name in named]
        if not named and model.policy.alarm:
            numbers = [model.policy.alarm.benign]
        benign = [name for number, name in enumerate(classes) if number in numbers]
        return cls(classes, benign or harmless_names(classes))

    def scores(self, verdicts: Verdicts) -> pl.Series:
        """The probability of a threat or, with no benign class, that of the likeliest class."""
        if len(self.classes) == 1 and verdicts.novelty is not None:
            return verdicts.novelty.alias("score")
        probabilities = verdicts.probabilities
        if not self.benign:
            return pl.Series("score", probabilities.max(axis=1), pl.Float64, nan_to_null=True)
        is_benign = np.isin(self.classes, self.benign)
        threat = probabilities[:, ~is_benign].sum(axis=1, dtype=np.float64)
        harmless = probabilities[:, is_benign].sum(axis=1, dtype=np.float64)
        # Near 1 the threat's own digits have run out, and those of the benign class have not.
        return pl.Series("score", threat / (threat + harmless), nan_to_null=True)

    def alerts(self, verdicts: Verdicts) -> pl.Series:
        """A row that needs review is one. A row that could not be read is none."""
        harmless = pl.Series(self.benign, dtype=pl.String).implode()
        return ~verdicts.predictions.is_in(harmless).fill_null(True).alias("alert")

    def unknown_benign(self) -> str:
        return f"None of the classes {listed(self.classes)} is known to be benign"


def harmless_names(classes: list[str]) -> list[str]:
    """
    >>> harmless_names(["BENIGN", "NotPetya", "normal.", "0"]), harmless_names(["0", "1"])
    (['BENIGN', 'normal.'], ['0'])
    """
    if len(classes) == 1:
        return classes
    return [
        name
        for name in classes
        if _HARMLESS.fullmatch(name_words(name)) or (len(classes) == 2 and _NO.fullmatch(name))
    ]
