"""`decision/novelty.py` in ONNX's operators, for a model that abstains."""

import numpy as np

from qtriage.decision.distance import Space
from qtriage.decision.novelty import LEAST_DOUBT, MOST_FROM_DOUBT, Novelty
from qtriage.decision.tail import Tail
from qtriage.export.graph import Tensor


def surprise(novelty: Novelty, inputs: Tensor, likeliest: Tensor) -> Tensor:
    """`inputs` are those of its encoder, and `likeliest` is each row's highest probability."""
    points, centres = _points(novelty.space, inputs), novelty.centres
    nearest = (points @ (-2 * centres.T) + (centres**2).sum(axis=1)).reduce("ReduceMin")
    far = _along(novelty.distance, (points * points).reduce("ReduceSum") + nearest)
    if novelty.doubt is None or novelty.joint is None:
        return far
    doubts = (likeliest.cast(np.float64) * -1 + (1 + LEAST_DOUBT)).op("Log")
    return _along(novelty.joint, far + _along(novelty.doubt, doubts).op("Min", MOST_FROM_DOUBT))


def _points(space: Space, inputs: Tensor) -> Tensor:
    if not space.spherical:
        return inputs
    numbers, last = np.arange(space.dense_width), np.eye(space.dimensions)[-1]
    places, signs = space.folding(numbers)
    folding = np.eye(space.dimensions)[places] * signs[:, None]
    inputs = inputs.columns(numbers)
    within = inputs.clip(0, 1)
    points: Tensor = within.op("Sqrt") @ folding + last
    lengths = (points * points).reduce("ReduceSum").op("Sqrt")
    return points.op("Div", lengths).op("Add", (inputs - within) @ folding)


def _along(tail: Tail, values: Tensor) -> Tensor:
    """The lines between the knots, as a sum of ramps of which the last has no top."""
    knots, tops = np.array(tail.values), np.append(np.ones(len(tail.values) - 2), np.inf)
    ramps = ((values.cast(np.float64) - knots[:-1]) * (1 / np.diff(knots))).clip(0, tops)
    return ramps @ np.diff(tail.surprises)[:, None] + tail.surprises[0]
