"""The DQN learner: encode, train, then calibrate on held-out rows."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from qtriage.encoders.table import TableEncoder
from qtriage.errors import SettingsError
from qtriage.learners.calibrating import (
    fit_calibration,
    fit_decoder,
)
from qtriage.learners.checking import checked_seed
from qtriage.learners.curve import Snapshots
from qtriage.learners.dqn_settings import DQNSettings, plain, resolve
from qtriage.learners.examples import Examples, Fitted, HeldOut, Progress
from qtriage.learners.leaning import USUAL_EXPONENT, lean
from qtriage.learners.sampling import MAX_VALIDATION_ROWS, budget_note, held_out, within_budget
from qtriage.models.dqn import DQNScorer, Network
from qtriage.models.model import Label
from qtriage.qlearning import rewards
from qtriage.qlearning.network import mean_weights
from qtriage.qlearning.stages import WHOLE, Parameters, Stage
from qtriage.qlearning.states import Rows
from qtriage.readers.table import Kind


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
        from qtriage.qlearning.engine import Problem, train  # JAX takes most of a second to import.

        total = len(examples)
        settings = resolve(self.given, self.preset, total, examples.kinds.values())
        examples, keys = within_budget(examples, examples.keys(self.seed), settings.max_rows)
        kinds = examples.kinds.values()
        settings = resolve(
            self.given, self.preset, len(examples), kinds, self.effort, len(examples.classes)
        )
        encoder, rows = _encoded(examples, settings, previous)
        validation = held_out(examples.labels, keys, settings.validation_fraction)
        problem = Problem(
            rows,
            examples.labels,
            _reward_table(settings, examples.counts(), examples.classes),
            np.where(validation, 0, examples.weights),
            encoder.expansion,
            encoder.sparse_width,
        )
        steps = max(1, settings.steps // stage.total)
        seen = Snapshots(steps)
        run = partial(
            train,
            settings=replace(settings, steps=steps),
            seed=self.seed,
            stage=stage,
            progress=progress,
            marks=seen.marks,
            snapshots=seen.weights,
        )
        last = stage.number + 1 == stage.total
        shared = int(steps * settings.validation_rejoins) if last and validation.any() else 0
        start = previous.parameters if previous else None
        parameters = run(problem, part=range(steps - shared), start=start)
        if not last:
            return Staged(Checkpoint(encoder, parameters), None)

        network = Network(encoder, settings.architecture, mean_weights(parameters.weights))
        fitted = _calibrated(network, settings, examples, rows, np.flatnonzero(validation))
        if shared:
            # The validation rows come late, so they are met twice as often as the others.
            problem = problem._replace(weights=examples.weights * (1 + validation))
            parameters = run(problem, part=range(steps - shared, steps), start=parameters)
            network = replace(network, weights=mean_weights(parameters.weights))
        held = validation, steps - shared, settings.batch_size
        curve = seen.curve(network, rows, examples.labels, *held)
        fitted = fitted._replace(scorer=replace(fitted.scorer, network=network, curve=curve))
        checkpoint = Checkpoint(encoder, parameters)
        notes = fitted.notes
        if len(examples) < total:
            notes.append(budget_note(len(examples), total))
        return Staged(checkpoint, fitted._replace(notes=notes + encoder.omissions(examples.kinds)))


def _encoded(
    examples: Examples, settings: DQNSettings, previous: Checkpoint | None
) -> tuple[TableEncoder, Rows]:
    if previous:
        return previous.encoder, previous.encoder.encode(examples.features).rows
    return TableEncoder.fit(
        examples.features,
        examples.kinds,
        examples.labels,
        scaling=settings.scaling,
        bins=settings.bins,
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
    network: Network, settings: DQNSettings, examples: Examples, rows: Rows, validation: np.ndarray
) -> Fitted:
    counts = examples.counts()

    def scored(chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        weights = examples.weights[chosen] / examples.weights.mean()
        return network.outputs(rows, chosen), examples.labels[chosen], weights

    if settings.loss != "cross_entropy":
        sample = scored(np.arange(min(len(examples), MAX_VALIDATION_ROWS)))
        held = scored(validation) if len(validation) else sample
        calibration = fit_calibration(*held, counts, decoder=fit_decoder(*sample))
        scores = HeldOut(calibration.probabilities(held[0]), *held[1:])
        return Fitted(
            DQNScorer(network, calibration, None), [], scores if len(validation) else None
        )

    outputs, labels, weights = scored(validation)
    calibration = fit_calibration(outputs, labels, weights, counts, settings.balance)
    scores = HeldOut(calibration.probabilities(outputs), labels, weights)
    table, notes = choose_rewards(settings, scores, counts, examples.classes)
    return Fitted(DQNScorer(network, calibration, table), notes, scores)


def choose_rewards(
    settings: DQNSettings, scores: HeldOut, counts: np.ndarray, classes: list[Label]
) -> tuple[np.ndarray, list[str]]:
    """The table by which a categorical head decides, and notes on how it was chosen."""
    if settings.reward == "power" and settings.reward_exponent is None and len(scores.labels):
        table, note = lean(scores, counts)
        return table, [note]
    return _reward_table(settings, counts, classes), []
