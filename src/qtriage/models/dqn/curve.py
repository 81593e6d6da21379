"""The learning curve: how a network did at fixed steps of its training."""

from dataclasses import dataclass, field

import numpy as np

from qtriage.data.sampling import places_in_class
from qtriage.models.dqn.scorer import LearningCurve, Network
from qtriage.qlearning.network import Weights, forward, mean_weights
from qtriage.qlearning.states import EncodedRows

_MARKS = np.array([1, 2, 4, 8, 14, 20, 26, 32]) / 32
_TRAINED_FOR_EACH_SCORED = 400
"""Keeps the curve's cost near a hundredth of training's."""


@dataclass
class Snapshots:
    """The weights at some steps. Scoring waits for the end, so as not to disturb JAX's threads."""

    steps: int
    weights: dict[int, Weights] = field(default_factory=dict)

    @property
    def marks(self) -> list[int]:
        return sorted(set(np.ceil(_MARKS * self.steps).astype(int).tolist()))

    def curve(
        self,
        network: Network,
        rows: EncodedRows,
        labels: np.ndarray,
        validation: np.ndarray,
        held_until: int,
        batch_size: int,
    ) -> LearningCurve:
        """The rows stand in random order. After `held_until` steps, all of them were trained on."""
        size = int(np.clip(self.steps * batch_size // _TRAINED_FOR_EACH_SCORED, 64, 1024))

        def recalls(side: np.ndarray, steps: list[int]) -> list[float]:
            if not side.any():
                return []
            chosen = np.flatnonzero(side)
            each = max(1, size // np.count_nonzero(np.bincount(labels[chosen])))
            chosen = chosen[places_in_class(labels[chosen]) < each]
            chosen = chosen[np.argsort(labels[chosen], kind="stable")]
            inputs, truth = network.encoder.inputs(rows, chosen), labels[chosen]
            shares = 1 / np.bincount(truth)[truth]
            outputs = (
                forward(network.architecture, mean_weights(self.weights[step]), inputs)
                for step in steps
            )
            hits = (output.argmax(axis=1) == truth for output in outputs)
            return [round(float(np.average(hit, weights=shares)), 4) for hit in hits]

        steps = sorted(self.weights)
        held = [step for step in steps if step <= held_until]
        return LearningCurve(steps, recalls(~validation, steps), recalls(validation, held))
