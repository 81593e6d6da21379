"""The DQN learner: encode, train, then calibrate on held-out rows."""

import math
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from qtriage.blas import one_blas_thread
from qtriage.data.examples import Examples, Label
from qtriage.data.sampling import (
    MAX_VALIDATION_ROWS,
    budget_note,
    held_out,
    within_budget,
)
from qtriage.decision.fitting import Evidence
from qtriage.decision.point import OperatingPoint
from qtriage.decision.reward import Reward
from qtriage.decision.scores import HeldOut
from qtriage.encoders.table import TableEncoder
from qtriage.errors import SettingsError
from qtriage.models.calibration import Calibration, fit_calibration, fit_decoder
from qtriage.models.dqn.curve import Snapshots
from qtriage.models.dqn.scorer import DQNScorer, Network
from qtriage.models.dqn.settings import DQNSettings, resolve
from qtriage.models.protocol import Fitted, Learner
from qtriage.progress import Progress
from qtriage.qlearning.network import mean_weights
from qtriage.qlearning.padding import padded_rows
from qtriage.qlearning.stages import WHOLE, Parameters, Stage
from qtriage.qlearning.states import EncodedRows
from qtriage.readers.table import Kind

LEAST_EFFORT = 0.3
_COUNTED_IN_STEPS = ("steps", "learning_starts", "target_period", "epsilon_steps")


class Checkpoint(Struct, frozen=True):
    """What one stage of training hands to the next."""

    encoder: TableEncoder
    parameters: Parameters


class DQNLearner(Learner, frozen=True):
    effort: float = 1.0
    """The part of the default steps to take. The default network narrows with it."""

    def check_settings(self) -> None:
        resolve(self.given, self.preset)

    def check(self, kinds: Mapping[str, Kind], classes: list[Label]) -> None:
        OperatingPoint(costs=self.given.get("costs")).check(classes)
        for_calls = {"calls", "max_calls"} & self.given.keys()
        if for_calls and "calls" not in kinds.values():
            raise SettingsError(f"{min(for_calls)} has no effect here: it needs a column of calls.")

    def for_shard(self, shards: int) -> Self:
        return replace(self, effort=max(LEAST_EFFORT, shards**-0.75))

    def shortened(self, share: float, rows: int, kinds: list[Kind], classes: int) -> Self:
        """The whole schedule, in fewer steps."""
        settings = resolve(self.given, self.preset, rows, kinds, classes=classes)
        idle = {name for names, _ in settings.idle() for name in names.split()} - {"steps"}
        shortened = {
            name: math.ceil(getattr(settings, name) * share)
            for name in _COUNTED_IN_STEPS
            if name not in idle and getattr(settings, name)
        }
        return self.changed(shortened | {"passes": None})

    def fit(self, examples: Examples, progress: Progress | None = None) -> Fitted:
        return self.start(examples, WHOLE, None).finish(progress)

    def fit_holding_out(
        self, examples: Examples, held: np.ndarray, stages: int, progress: Progress | None = None
    ) -> tuple[Fitted, np.ndarray]:
        if len(examples) > self.max_rows or "validation_fraction" in self.given:
            return self.fit_without(examples, held, stages, progress)
        training = self._training(examples, examples.hashes, WHOLE, None)
        fitted = training._replace(validation=held).finish(progress)
        scores, nothing = fitted.evidence.held_out, np.zeros((0, len(examples.classes)))
        return fitted, (scores.probabilities if scores else nothing)[None]

    def start(self, examples: Examples, stage: Stage, previous: Checkpoint | None) -> "Training":
        """Get ready for one stage's share of the steps. The first stage also fits the encoder."""
        sample, keys = within_budget(examples, self.seed, self.max_rows)
        training = self._training(sample, keys, stage, previous)
        if len(sample) < len(examples):
            training.notes.insert(0, budget_note(len(sample), len(examples)))
        return training

    def _training(
        self, examples: Examples, keys: np.ndarray, stage: Stage, previous: Checkpoint | None
    ) -> "Training":
        shape = len(examples), examples.kinds.values(), self.effort, len(examples.classes)
        settings = resolve(self.given, self.preset, *shape)
        encoder, rows = _encoded(examples, settings, previous)
        return Training(
            examples=examples,
            keys=keys,
            rows=padded_rows(rows),
            validation=held_out(examples.labels, settings.validation_fraction),
            encoder=encoder,
            settings=replace(settings, steps=max(1, settings.steps // stage.total)),
            seed=self.seed,
            stage=stage,
            parameters=previous.parameters if previous else None,
            notes=encoder.omissions(examples.kinds),
        )


class Training(NamedTuple):
    """One stage of a DQN's training. The examples stand in the order of their keys."""

    examples: Examples
    keys: np.ndarray
    rows: EncodedRows
    validation: np.ndarray
    encoder: TableEncoder
    settings: DQNSettings
    seed: int
    stage: Stage
    parameters: Parameters | None
    notes: list[str]

    def checkpoint(self) -> Checkpoint:
        """Train as a stage that is not the last."""
        weights, steps = np.where(self.validation, 0, self.examples.weights), self.settings.steps
        return Checkpoint(self.encoder, self._train(weights, range(steps), self.parameters))

    def finish(self, progress: Progress | None = None) -> Fitted:
        """Train, calibrate on the validation rows, and then train on those too."""
        settings, examples, validation = self.settings, self.examples, self.validation
        steps, snapshots = settings.steps, Snapshots(settings.steps)
        held_until = steps - int(steps * settings.validation_rejoins) if validation.any() else steps
        weights = np.where(validation, 0, examples.weights)
        parameters = self._train(weights, range(held_until), self.parameters, snapshots, progress)
        network = Network(self.encoder, settings.architecture, mean_weights(parameters.weights))
        with one_blas_thread():  # Its threads would spin on through the rest of training.
            calibration, scores = self._calibrated(network)
        if held_until < steps:
            # The validation rows come late, so they are met twice as often as the others.
            weights, rest = examples.weights * (1 + validation), range(held_until, steps)
            parameters = self._train(weights, rest, parameters, snapshots, progress)
            network = replace(network, weights=mean_weights(parameters.weights))
        curve = snapshots.curve(
            network, self.rows, examples.labels, validation, held_until, settings.batch_size
        )
        scorer = DQNScorer(network, calibration, curve)
        reward = None if scorer.learns_q_values else self.reward
        evidence = Evidence(reward, scores, held_keys=self.keys[validation])
        return Fitted(scorer, evidence, self.notes)

    @property
    def reward(self) -> Reward:
        return Reward(self.settings.reward, self.settings.reward_exponent, self.settings.costs)

    def _train(
        self,
        weights: np.ndarray,
        part: range,
        start: Parameters | None,
        snapshots: Snapshots | None = None,
        progress: Progress | None = None,
    ) -> Parameters:
        from qtriage.qlearning.engine import Problem, train  # JAX is slow to import.

        problem = Problem(
            rows=self.rows,
            labels=self.examples.labels,
            rewards=self.reward.table(self.examples.counts, self.examples.classes),
            weights=weights,
            expansion=self.encoder.expansion,
            sparse_width=self.encoder.sparse_width,
        )
        return train(
            problem,
            self.settings,
            self.seed,
            stage=self.stage,
            part=part,
            start=start,
            progress=progress,
            marks=snapshots.marks if snapshots else (),
            at_mark=snapshots.weights.__setitem__ if snapshots else None,
        )

    def _calibrated(self, network: Network) -> tuple[Calibration, HeldOut | None]:
        """The calibration, and the scores of the validation rows."""
        examples, any_held = self.examples, self.validation.any()

        def scored(chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            weights = examples.weights[chosen] / examples.weights.mean()
            return network.outputs(self.rows, chosen), examples.labels[chosen], weights

        outputs, labels, weights = held = scored(np.flatnonzero(self.validation))
        if self.settings.loss == "cross_entropy":
            calibration = fit_calibration(*held, examples.counts, self.settings.balance)
        else:
            sample = scored(np.arange(min(len(examples), MAX_VALIDATION_ROWS)))
            known = held if any_held else sample
            calibration = fit_calibration(*known, examples.counts, decoder=fit_decoder(*sample))
        scores = HeldOut(calibration.probabilities(outputs), labels, weights) if any_held else None
        return calibration, scores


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


LEARNER = DQNLearner
