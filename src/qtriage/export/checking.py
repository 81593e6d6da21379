"""An export that onnxruntime has been seen to score as we do."""

from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime
import polars as pl

from qtriage.errors import ModelError
from qtriage.export.translation import to_onnx
from qtriage.models.model import Model
from qtriage.pipeline.scoring import Verdicts

TOLERANCE = 1e-5
_ROWS, _ODD_SHARE = 512, 0.02
_ODD_NUMBERS = np.array([np.nan, np.inf, -np.inf, -1, 0, 1e30], np.float32)


class Exported(NamedTuple):
    data: bytes
    rows: int
    difference: float
    """The largest between a probability of onnxruntime's and ours."""


def checked_export(model: Model) -> Exported:
    graph = to_onnx(model)
    onnx.checker.check_model(graph)
    data, features = graph.SerializeToString(), _made_up_rows(model)
    verdicts, probabilities, _ = run(data, features)
    found = Verdicts.of(model, features)
    ours, expected = found.scores, found.predictions
    difference = float(np.abs(probabilities - ours.probabilities).max())
    ranked = np.sort(ours.values, axis=1)
    differing = (verdicts != expected.to_numpy()) & (ranked[:, -1] - ranked[:, -2] > TOLERANCE)
    if not difference <= TOLERANCE or differing.any():
        raise ModelError(
            f"Nothing was written: onnxruntime differs from us in {differing.sum()} verdicts, and "
            f"in probability by up to {difference:.1e}. The limit is {TOLERANCE:.0e}."
        )
    return Exported(data, features.height, difference)


def run(data: bytes, features: pl.DataFrame) -> list[np.ndarray]:
    """The graph's outputs for conformed features."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(data, options, ["CPUExecutionProvider"])
    columns = features.with_columns(pl.col(pl.String).fill_null(""))
    pairs = zip(session.get_inputs(), columns, strict=True)
    return list(session.run(None, {input.name: cells.to_numpy() for input, cells in pairs}))


def _made_up_rows(model: Model) -> pl.DataFrame:
    """A model holds no row, so these come from its profile, with some missing and extreme cells."""
    generator, profile = np.random.default_rng(0), model.profiles[0]
    deciles = dict(zip(profile.number_columns, profile.edges, strict=True))
    names = {tokens.column: tokens.names for tokens in profile.categories}
    columns = []
    for column, kind in model.schema.kinds.items():
        if kind == "category":
            values = pl.Series(column, [*names[column], None, "never seen"], pl.String)
            columns.append(values[generator.integers(len(values), size=_ROWS)])
            continue
        edges = deciles.get(column, np.zeros(1))
        usual = np.interp(generator.random(_ROWS), np.linspace(0, 1, len(edges)), edges)
        odd = generator.random(_ROWS) < _ODD_SHARE
        cells = np.where(odd, generator.choice(_ODD_NUMBERS, _ROWS), usual)
        columns.append(pl.Series(column, cells, pl.Float32).fill_nan(None))
    return pl.DataFrame(columns)
