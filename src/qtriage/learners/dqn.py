"""The DQN learner: encode, train, then calibrate on held-out rows."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from qtriage.encoders.table import TableEncoder
from qtriage.errors import SettingsError
from qtriage.learners.calibrating import fit_calibration, fit_decoder
from qtriage.learners.checking import checked_seed
from qtriage.learners.curve import Snapshots
from qtriage.learners.dqn_settings import DQNSettings, plain, resolve
from qtriage.learners.examples import Examples, Fitted, HeldOut, Progress
from qtriage.learners.leaning import USUAL_EXPONENT, expect
from qtriage.learners.sampling import (
    MAX_VALIDATION_ROWS,
    budget_note,
    first_of_each_class,
    held_out,
    within_budget,
)
from qtriage.models.calibration import Calibration
from qtriage.models.dqn import DQNScorer, Network
from qtriage.models.model import Label
from qtriage.qlearning import rewards
from qtriage.qlearning.network import mean_weights
from qtriage.qlearning.stages import WHOLE, Parameters, Stage
from qtriage.qlearning.states import EncodedRows
from qtriage.readers.table import Kind

_REWARD_ROWS = 6000


class Checkpoint(Struct, frozen=True):
    """What one stage of training hands to the next."""

    encoder: TableEncoder
    parameters: Parameters


class Staged(NamedTuple):
    checkpoint: Checkpoint
    fitted: Fitted | None
    """None before the last stage."""


class DQNLearner(Struct, frozen=True):
    given: dict[str, Any]
    preset: str | None = None
    seed: int = 0
    effort: float = 1.0
    """The part of the default steps to take."""

    @classmethod
    def configure(
        cls, /, preset: str | None = None, seed: int = 0, **settings: Any
    ) -> "DQNLearner":
        """Check the settings, of which None means the default. Raises SettingsError."""
        given = plain({name: value for name, value in settings.items() if value is not None})
        resolve(given, preset)
        return cls(given, preset, checked_seed(seed))

    def describe(self) -> dict[str, Any]:
        return {"model": "dqn", "preset": self.preset, "seed": self.seed, **self.given}

    def check(self, kinds: Mapping[str, Kind], classes: list[Label]) -> None:
        rewards.check_costs(self.given.get("costs", {}), [str(label) for label in classes])
        if "calls" not in kinds.values():
            for name in sorted({"calls", "max_calls"} & self.given.keys()):
                raise SettingsError(f"{name} has no effect here: it needs a column of calls.")

    def fit(self, examples: Examples, progress: Progress | None = None) -> Fitted:
        fitted = self.fit_stage(examples, WHOLE, None, progress).fitted
        assert fitted is not None
        return fitted

    def fit_stage(
        self,
        examples: Examples,
        stage: Stage,
        previous: Checkpoint | None,
        progress: Progress | None = None,
    ) -> Staged:
        """Train for one stage's share of the steps. The first stage also fits the encoder."""
        from qtriage.qlearning.engine import Problem, train  # JAX is slow to import.

        total, budget = len(examples), resolve(self.given, self.preset).max_rows
        examples, keys = within_budget(examples, examples.keys(self.seed), budget)
        shape = len(examples), examples.kinds.values(), self.effort, len(examples.classes)
        settings = resolve(self.given, self.preset, *shape)
        encoder, rows = _encoded(examples, settings, previous)
        validation = held_out(examples.labels, keys, settings.validation_fraction)
        steps = max(1, settings.steps // stage.total)
        last, seen = stage.number + 1 == stage.total, Snapshots(steps)
        rejoin = int(steps * settings.validation_rejoins) if last and validation.any() else 0
        table = _reward_table(settings, examples.counts(), examples.classes)

        def run(weights: np.ndarray, part: range, start: Parameters | None) -> Parameters:
            return train(
                Problem(
                    rows, examples.labels, table, weights, encoder.expansion, encoder.sparse_width
                ),
                replace(settings, steps=steps),
                self.seed,
                stage=stage,
                part=part,
                start=start,
                progress=progress,
                marks=seen.marks,
                at_mark=seen.weights.__setitem__,
            )

        start = previous.parameters if previous else None
        parameters = run(np.where(validation, 0, examples.weights), range(steps - rejoin), start)
        if not last:
            return Staged(Checkpoint(encoder, parameters), None)
        network = Network(encoder, settings.architecture, mean_weights(parameters.weights))
        calibration, scores = _calibrated(network, settings, examples, rows, validation)
        if rejoin:
            # The validation rows come late, so they are met twice as often as the others.
            weights = examples.weights * (1 + validation)
            parameters = run(weights, range(steps - rejoin, steps), parameters)
            network = replace(network, weights=mean_weights(parameters.weights))

        held = validation, steps - rejoin, settings.batch_size
        curve = seen.curve(network, rows, examples.labels, *held)
        scorer = DQNScorer(network, calibration, None, curve)
        scorer, notes = _rewarded(scorer, settings, examples, rows, scores)
        notes += [budget_note(len(examples), total)] if len(examples) < total else []
        fitted = Fitted(scorer, notes + encoder.omissions(examples.kinds), scores)
        return Staged(Checkpoint(encoder, parameters), fitted)


def _encoded(
    examples: Examples, settings: DQNSettings, previous: Checkpoint | None
) -> tuple[TableEncoder, EncodedRows]:
    if previous:
        return previous.encoder, previous.encoder.encode(examples.features).rows
    return TableEncoder.fit(
        examples.features,
        examples.kinds,
        examples.labels,
        scaling=settings.scaling,
        bins=settings.bins,
        splits=settings.splits,
        calls=settings.calls,
        max_calls=settings.max_calls,
    )


def _reward_table(settings: DQNSettings, counts: np.ndarray, classes: list[Label]) -> np.ndarray:
    if settings.reward == "costs":
        return rewards.from_costs(settings.costs or {}, [str(label) for label in classes])
    if settings.reward == "power":
        given = settings.reward_exponent
        return rewards.power(counts, USUAL_EXPONENT if given is None else given)
    if settings.reward == "missed_threat":
        return rewards.missed_threat([str(label) for label in classes])
    return rewards.OF_COUNTS[settings.reward](counts)


def _calibrated(
    network: Network,
    settings: DQNSettings,
    examples: Examples,
    rows: EncodedRows,
    validation: np.ndarray,
) -> tuple[Calibration, HeldOut | None]:
    """The calibration, and the scores of the validation rows."""

    def scored(chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        weights = examples.weights[chosen] / examples.weights.mean()
        return network.outputs(rows, chosen), examples.labels[chosen], weights

    held, counts = scored(np.flatnonzero(validation)), examples.counts()
    if settings.loss == "cross_entropy":
        calibration = fit_calibration(*held, counts, settings.balance)
    else:
        sample = scored(np.arange(min(len(examples), MAX_VALIDATION_ROWS)))
        known = held if validation.any() else sample
        calibration = fit_calibration(*known, counts, decoder=fit_decoder(*sample))
        if not validation.any():
            return calibration, None
    return calibration, HeldOut(calibration.probabilities(held[0]), *held[1:])


def _rewarded(
    scorer: DQNScorer,
    settings: DQNSettings,
    examples: Examples,
    rows: EncodedRows,
    scores: HeldOut | None,
) -> tuple[DQNScorer, list[str]]:
    """With the table by which a categorical head decides."""
    if scores is None or settings.loss != "cross_entropy":
        return scorer, []
    trained, counts = None, examples.counts()
    if _is_chosen(settings, scores):
        chosen = np.flatnonzero(first_of_each_class(examples.labels, _REWARD_ROWS))
        labels, weights = examples.labels[chosen], examples.weights[chosen]
        weights = weights * counts[labels] / np.bincount(labels, weights)[labels]
        probabilities = scorer.calibration.probabilities(scorer.network.outputs(rows, chosen))
        trained = HeldOut(probabilities, labels, weights)
    table, notes = choose_rewards(settings, scores, counts, examples.classes, trained)
    return replace(scorer, rewards=table), notes


def _is_chosen(settings: DQNSettings, scores: HeldOut) -> bool:
    return (
        settings.reward == "power" and settings.reward_exponent is None and len(scores.labels) > 0
    )


def choose_rewards(
    settings: DQNSettings,
    scores: HeldOut,
    counts: np.ndarray,
    classes: list[Label],
    trained: HeldOut | None = None,
) -> tuple[np.ndarray, list[str]]:
    """The table by which a categorical head decides, and notes on how it was chosen."""
    if _is_chosen(settings, scores):
        decision = expect(scores, counts, trained)
        return decision.rewards, [decision.note]
    return _reward_table(settings, counts, classes), []
