"""The models of the study, as unfitted estimators."""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

from sklearn.base import clone

from qtriage.models.dqn.estimator import DQNClassifier
from qtriage.models.dqn.settings import resolve
from qtriage.studies.sinner.published import NETWORKS, WEIGHTINGS, PaperSet

REWARDS = {"eq7": "Eq. 7", "eq11": "Eq. 11"}


class Entry(NamedTuple):
    family: str
    """The entries that one `--set FAMILY.NAME=VALUE` changes."""
    name: str
    estimator: Any


class Variant(NamedTuple):
    double: bool
    dueling: bool
    prioritised: bool
    noisy: bool = False

    @classmethod
    def of(cls, preset: str | None) -> "Variant":
        """
        >>> str(Variant.of("sinner-virussample"))
        'dueling DQN + PER'
        """
        settings = resolve({}, preset)
        return cls(settings.double, settings.dueling, settings.replay != "uniform")

    def __str__(self) -> str:
        name = "dueling " * self.dueling + ("DDQN" if self.double else "DQN")
        return name + " + PER" * self.prioritised + " + NoisyNet" * self.noisy

    def settings(self) -> dict[str, object]:
        return {
            "double": self.double,
            "dueling": self.dueling,
            "conv_filters": None if self.dueling else 0,  # The Conv1D is in the dueling part.
            "replay": "proportional" if self.prioritised else "uniform",
            "exploration": "noisy" if self.noisy else None,
        }


def variants(noisy: bool) -> list[Variant]:
    switches = product((False, True)[: 1 + noisy], *[(False, True)] * 3)
    return [Variant(*reversed(each)) for each in switches]


def dqn_entries(sinner: DQNClassifier, noisy: bool) -> Iterator[Entry]:
    """Table 3's variant and the grid around it, under both rewards, and qtriage's default."""
    named = [("preset", "SINNER", Variant.of(sinner.preset))]
    named += [("grid", str(variant), variant) for variant in variants(noisy)]
    for (family, name, variant), reward in product(named, reversed(REWARDS)):
        estimator = _changed(sinner, reward=reward, **variant.settings())
        yield Entry(family, f"{name}, {REWARDS[reward]}", estimator)
    yield Entry("default", "qtriage default", _changed(sinner, preset=None))


def control_entries(sinner: DQNClassifier) -> Iterator[Entry]:
    """Our engine as plain supervised learning: cross-entropy, and the largest output decides.

    `balance` draws each class as if its rows had the weight count ** -balance. Without validation
    rows, calibration takes out just that, and a reward exponent of the same value puts it back.
    """
    supervised = {"feedback": "all", "loss": "cross_entropy", "validation_fraction": 0.0}
    supervised |= {"reward": "power", "balance": 1.0, "reward_exponent": 1.0}
    like_sinner = _changed(
        sinner,
        **supervised,
        passes=50,
        discount=0.0,
        dueling=False,
        # What the defaults for cross-entropy add, and SINNER lacks.
        bins=0,
        splits=0,
        dropout=0.0,
        input_dropout=0.0,
        weight_decay=0.0,
        l1_decay=0.0,
        label_smoothing=0.0,
        schedule="constant",
        adam_b2=0.999,
    )
    unweighted = _changed(like_sinner, balance=0.0, reward_exponent=0.0)
    like_default = _changed(sinner, preset=None, **supervised)
    yield Entry("control", "SINNER's network, supervised, weighted", like_sinner)
    yield Entry("control", "SINNER's network, supervised, unweighted", unweighted)
    yield Entry("default", "default network, supervised, weighted", like_default)


def baseline_entries(paper: PaperSet | None, seed: int) -> Iterator[Entry]:
    """Section 5.1's systems, and weighted XGBoost."""
    from qtriage import baselines

    shared: dict[str, Any] = {"random_state": seed}
    networks = (
        ("recurrent", baselines.RecurrentClassifier(**shared)),
        ("recurrent", baselines.RecurrentClassifier(bidirectional=True, batch_size=64, **shared)),
        (
            "recurrent",
            baselines.RecurrentClassifier(
                cell="gru", bidirectional=True, batch_size=64, dropout=0.3, **shared
            ),
        ),
        ("tabnet", baselines.TabNetClassifier(**shared)),
    )
    for weighting, weights in WEIGHTINGS.items():
        for name, (family, network) in zip(NETWORKS, networks, strict=True):
            yield Entry(family, f"{name}, {weights}", _changed(network, weighting=weighting))
    forest = baselines.TransformerForestClassifier(**shared)
    yield Entry("rtf", "RTF", _changed(forest, **(paper.transformer if paper else {})))
    yield Entry("xgboost", "XGBoost, weighted", baselines.WeightedXGBoostClassifier(**shared))


def _changed(estimator: Any, **settings: object) -> Any:
    return clone(estimator).set_params(**settings)
