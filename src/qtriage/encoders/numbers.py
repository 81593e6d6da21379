"""Numeric columns: signed logarithm, standardisation and missing values.

Matrices here have one row for each column, which is how Polars lays them out.
"""

from typing import Literal

import numpy as np
from msgspec import Struct

from qtriage.cores import map_in_threads
from qtriage.encoders.blocks import blocks
from qtriage.qlearning.states import clip_rows

Scaling = Literal["log_range", "log", "standard", "none"]
"""`log_range` centres the logarithm and gives it a range of 2, where `log` standardises it: by its
deviation, a column that is seldom anything but 0 would outweigh all the others when it is."""
Missing = dict[int, np.ndarray]
"""For each column that has missing cells, which rows those are in."""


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
        """The encoder, and `cells` encoded by it. Overwrites them."""
        log = scaling in ("log", "log_range")
        lowest, highest, mean, scale = np.zeros((4, len(cells)), cells.dtype)
        marks: dict[int, np.ndarray] = {}

        def fit_block(block: slice) -> None:
            values = cells[block]
            if log:
                _to_signed_log(values)
            lowest[block], highest[block], missing = _make_finite(values)
            bounds = lowest[block], highest[block]
            mean[block], scale[block] = _mean_and_scale(values, missing, *bounds, scaling)
            _standardise(values, mean[block], scale[block])
            _zero(values, missing)
            marks.update({block.start + column: rows for column, rows in missing.items()})

        map_in_threads(fit_block, blocks(*cells.shape))
        flagged = sorted(marks)
        encoder = cls(log, lowest, highest, mean, scale, np.array(flagged, np.intp))
        return encoder, np.vstack([cells, *map(marks.__getitem__, flagged)]) if marks else cells

    def encode(self, cells: np.ndarray, exact: bool = False) -> np.ndarray:
        """Overwrites `cells`. `exact` takes longer, and rounds each logarithm correctly.

        Otherwise its last bit depends on the maths library, and a narrow bin magnifies that bit.
        """
        marks = np.isnan(cells[self.flagged])
        for block in blocks(*cells.shape):
            values = cells[block]
            if self.log:
                _to_signed_log(values, np.float64 if exact else np.float32)
            clip_rows(values, self.lowest[block], self.highest[block])
            missing = np.isnan(values)
            _standardise(values, self.mean[block], self.scale[block])
            np.copyto(values, 0, where=missing)
        return np.concatenate([cells, marks]) if len(marks) else cells


def _to_signed_log(values: np.ndarray, precision: type[np.floating] = np.float32) -> None:
    logs = np.abs(values, dtype=precision)
    np.copysign(np.log1p(logs, out=logs), values, out=values)


def _make_finite(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, Missing]:
    """Each column's finite range. Infinities are clipped to it, and missing cells become 0."""
    lowest, highest, missing = values.min(axis=1), values.max(axis=1), {}
    for column in np.flatnonzero(~np.isfinite(lowest) | ~np.isfinite(highest)).tolist():
        cells = values[column]
        finite = cells[np.isfinite(cells)]
        finite = finite if len(finite) else np.zeros(1)
        lowest[column], highest[column] = finite.min(), finite.max()
        cells.clip(lowest[column], highest[column], out=cells)
        if (rows := np.isnan(cells)).any():
            missing[column] = rows
    _zero(values, missing)
    return lowest, highest, missing


def _mean_and_scale(
    values: np.ndarray, missing: Missing, lowest: np.ndarray, highest: np.ndarray, scaling: Scaling
) -> tuple[np.ndarray, np.ndarray]:
    if scaling == "none":
        return np.zeros_like(lowest), np.ones_like(lowest)
    present = np.full(len(values), values.shape[1])
    for column, rows in missing.items():
        present[column] = max(1, np.count_nonzero(~rows))
    mean = (values.sum(axis=1, dtype=np.float64) / present).astype(np.float32)
    if scaling == "log_range":
        scale = 2 / np.maximum(highest - lowest, 1e-30)
    else:
        centred = values - mean[:, None]
        _zero(centred, missing)
        variance = np.einsum("ij,ij->i", centred, centred, dtype=np.float64) / present
        scale = (1 / np.maximum(np.sqrt(variance), 1e-30)).astype(np.float32)
    scale[lowest == highest] = 1
    return mean, scale


def _standardise(values: np.ndarray, mean: np.ndarray, scale: np.ndarray) -> None:
    values *= scale[:, None]
    values -= (mean * scale)[:, None]


def _zero(values: np.ndarray, missing: Missing) -> None:
    for column, rows in missing.items():
        np.copyto(values[column], 0, where=rows)
