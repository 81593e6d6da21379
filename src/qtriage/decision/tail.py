"""How far out a value lies among those of held-out rows, also when it is beyond all of them."""

import numpy as np
from msgspec import Struct

_KNOTS, _LEAST_ROWS_BEYOND, _FITTED_SHARE = 32, 8, 0.05


class Tail(Struct, frozen=True):
    """A value's surprise: minus the logarithm of the share of rows that lie beyond it."""

    values: list[float]
    surprises: list[float]
    """At each of the values. Straight lines join them, and the last one goes on for ever."""

    @classmethod
    def fit(cls, values: np.ndarray, resolution: float) -> "Tail":
        """Values nearer than `resolution` are ties, so rounding errors decide no rank."""
        values = np.sort(np.round(values.astype(np.float64) / resolution) * resolution)
        rows = len(values)
        # Even steps through the bulk, and ever smaller ones into the tail.
        last = min(_LEAST_ROWS_BEYOND / rows, 0.5)
        shares = np.append(np.linspace(1, last, _KNOTS), np.geomspace(1, last, _KNOTS))
        knots = np.unique(values[((1 - shares) * rows).astype(int)])
        below, up_to = (np.searchsorted(values, knots, side) for side in ("left", "right"))
        surprises = -np.log(1 - (below + up_to) / (2 * rows))
        # The rest is an exponential tail, with the mean excess of the highest values.
        highest = values[-max(_LEAST_ROWS_BEYOND, int(_FITTED_SHARE * rows)) :]
        excess = max(float((highest - highest[0]).mean()), 10 * resolution)
        return cls(
            np.append(knots, knots[-1] + excess).round(9).tolist(),
            np.append(surprises, surprises[-1] + 1).round(6).tolist(),
        )

    @property
    def last_slope(self) -> float:
        return (self.surprises[-1] - self.surprises[-2]) / (self.values[-1] - self.values[-2])

    def surprise(self, values: np.ndarray) -> np.ndarray:
        beyond = np.maximum(values.astype(np.float64) - self.values[-1], 0)
        return np.asarray(np.interp(values, self.values, self.surprises) + beyond * self.last_slope)
