"""Numeric columns: signed logarithm, standardisation and missing values.

Matrices here have one row for each column, which is how Polars lays them out.
"""

from typing import Literal

import numpy as np
from msgspec import Struct

from qtriage.qlearning.states import clip_rows

Scaling = Literal["log_range", "log", "standard", "none"]
"""`log_range` centres the logarithm and gives it a range of 2, where `log` standardises it: by its
deviation, a column that is seldom anything but 0 would outweigh all the others when it is."""


class NumberEncoder(Struct, frozen=True):
    log: bool
    lowest: np.ndarray
    highest: np.ndarray
    """Values are clipped to the finite range seen in training, so an infinity is an extreme."""
    mean: np.ndarray
    scale: np.ndarray
    flagged: np.ndarray
    """The columns that had missing cells in training. Each gets an input that says so."""

    @classmethod
    def fit(cls, cells: np.ndarray, scaling: Scaling) -> tuple["NumberEncoder", np.ndarray]:
        """The encoder, and `cells` encoded by it."""
        log = scaling in ("log", "log_range")
        values = _signed_log(cells) if log else cells.copy()
        lowest, highest = values.min(axis=1), values.max(axis=1)
        irregular = np.flatnonzero(~np.isfinite(lowest) | ~np.isfinite(highest))
        for column in irregular:
            finite = values[column, np.isfinite(values[column])]
            finite = finite if len(finite) else np.zeros(1)
            lowest[column], highest[column] = finite.min(), finite.max()
        missing = np.isnan(values)
        mean, scale = np.zeros_like(lowest), np.ones_like(lowest)
        if scaling == "log_range":
            values[irregular] = clip_rows(values[irregular], lowest[irregular], highest[irregular])
            mean, scale = _means(values, missing), 2 / np.maximum(highest - lowest, 1e-30)
        elif scaling != "none":
            mean, scale = _moments(clip_rows(values, lowest, highest).copy(), missing)
        scale[lowest == highest] = 1
        flagged = np.flatnonzero(missing.any(axis=1))
        encoder = cls(log, lowest, highest, mean, scale, flagged)
        return encoder, encoder._standardised(values, missing)

    def encode(self, cells: np.ndarray, exact: bool = False) -> np.ndarray:
        """`exact` takes longer, and rounds each logarithm correctly.

        Otherwise its last bit depends on the maths library, and a narrow bin magnifies that bit.
        """
        values = cells.astype(np.float64) if exact and self.log else cells
        values = _signed_log(values).astype(np.float32, copy=False) if self.log else values.copy()
        return self._standardised(values, np.isnan(values))

    def _standardised(self, values: np.ndarray, missing: np.ndarray) -> np.ndarray:
        clip_rows(values, self.lowest, self.highest)
        values *= self.scale[:, None]
        values -= (self.mean * self.scale)[:, None]
        np.copyto(values, 0, where=missing)
        return np.concatenate([values, missing[self.flagged]]) if len(self.flagged) else values


def _signed_log(cells: np.ndarray) -> np.ndarray:
    values = np.abs(cells)
    return np.asarray(np.copysign(np.log1p(values, out=values), cells, out=values))


def _means(values: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """Each column's mean. Overwrites the missing `values`."""
    np.copyto(values, 0, where=missing)
    return np.asarray(values.sum(axis=1, dtype=np.float64) / _present(missing), np.float32)


def _present(missing: np.ndarray) -> np.ndarray:
    return np.asarray(np.maximum(missing.shape[1] - np.count_nonzero(missing, axis=1), 1))


def _moments(values: np.ndarray, missing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean, and one over its standard deviation. Overwrites `values`."""
    mean = _means(values, missing)
    values -= mean[:, None]
    np.copyto(values, 0, where=missing)
    variance = np.einsum("ij,ij->i", values, values, dtype=np.float64) / _present(missing)
    return mean, (1 / np.maximum(np.sqrt(variance), 1e-30)).astype(np.float32)
