"""The search, for labelled files and the options of `train`."""

from dataclasses import replace
from pathlib import Path

from qtriage.learners.examples import Progress
from qtriage.learners.training import to_examples
from qtriage.workflows.labelled import Rows
from qtriage.workflows.recipe import Recipe
from qtriage.workflows.tuning.search import Budget, Tuning, search


def tune_rows(
    rows: Rows,
    recipe: Recipe,
    space: str,
    budget: Budget,
    folder: Path,
    progress: Progress | None = None,
) -> Tuning:
    found = rows.infer_schema()
    unsharded = Recipe(recipe.preset, recipe.seed, recipe.settings, model=recipe.model)
    return search(
        lambda changes: replace(recipe, settings={**recipe.settings, **changes}).learner(),
        unsharded.learner().describe(),
        to_examples(found.features, rows.labels, found.schema, ids=rows.ids),
        space,
        budget,
        folder=folder,
        jobs=recipe.jobs,
        progress=progress,
    )
