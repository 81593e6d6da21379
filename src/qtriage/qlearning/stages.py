"""Training in stages, each of which goes on from the parameters that the last one left."""

from typing import NamedTuple

import numpy as np


class Stage(NamedTuple):
    """One of `total` equal parts of the schedules. It starts with an empty replay buffer."""

    number: int = 0
    total: int = 1


WHOLE = Stage()


class Parameters(NamedTuple):
    """All that the next stage needs: its random numbers follow from the seed and its number."""

    weights: dict[str, np.ndarray]
    optimiser: list[np.ndarray]
