"""The wrong verdicts of which a model was surest, a few of each kind."""

from typing import Any

import numpy as np
import polars as pl

from qtriage.evaluation.metrics import Outcomes, class_numbers

MISTAKES, MISTAKES_OF_A_KIND = 25, 5

Mistake = dict[str, Any]


def worst_mistakes(
    so_far: list[Mistake], outcomes: Outcomes, places: pl.DataFrame
) -> list[Mistake]:
    """With those of a further batch. `places` has the `row` and `id` of each outcome."""
    verdicts = class_numbers(outcomes.verdicts, outcomes.classes)
    wrong = np.flatnonzero((outcomes.labels != outcomes.verdicts).to_numpy() & (verdicts >= 0))
    new = places[wrong].with_columns(
        label=outcomes.labels.gather(wrong),
        verdict=outcomes.verdicts.gather(wrong),
        confidence=outcomes.probabilities[wrong, verdicts[wrong]],
    )
    ranked = pl.concat([pl.DataFrame(so_far, schema=new.schema), new])
    ranked = ranked.sort("confidence", descending=True, maintain_order=True)
    few = ranked.filter(pl.int_range(pl.len()).over("label", "verdict") < MISTAKES_OF_A_KIND)
    return few.head(MISTAKES).to_dicts()
