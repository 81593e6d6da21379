"""The paper's protocol: tune the DQN once, then fit and test every system under five seeds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.base import clone

from qtriage.data.roles import ColumnChoice, infer_columns, read_training_table
from qtriage.errors import SettingsError
from qtriage.estimators.base import Classifier
from qtriage.evaluation.metrics import Metrics, Outcomes, measure
from qtriage.evaluation.splits import group_folds
from qtriage.models.fusion.estimator import FusionClassifier
from qtriage.models.presets import FUSION_PAPER
from qtriage.readers import ReadOptions, Table
from qtriage.schema.conform import conform
from qtriage.schema.labels import align_labels, class_counts
from qtriage.studies.fusion.published import SEEDS, Published, published_for
from qtriage.studies.fusion.report import BASE, FUSED, STAGES, Findings, write_report
from qtriage.studies.report import Report
from qtriage.studies.runner import Study
from qtriage.tuning.estimator import tune
from qtriage.tuning.search import SearchLimits

_QUICK_ROWS, _QUICK_TRIALS = 2000, 3


@dataclass(frozen=True)
class Split:
    train: Table
    test: Table
    published: Published | None


def read_split(
    paths: Sequence[Path], reading: ReadOptions, choice: ColumnChoice, study: Study
) -> Split:
    """A training file and a test file, or one file from which a fifth is held out."""
    if len(paths) > 2:
        raise SettingsError("Give a training file and a test file, or one file to split.")
    parts = [read_training_table([path], reading, choice) for path in paths]
    if len(parts) == 1:
        fold = _fifth(parts[0].labels, study.seed)
        return Split(parts[0].take(fold[0]), parts[0].take(fold[1]), None)
    # Mirrors of UNSW-NB15 swap the files' names, so an official split is taken in either order.
    for train, test in (parts, parts[::-1]):
        if published := published_for(len(train.labels), [*class_counts(test.labels).values()]):
            return Split(train, test, published)
    return Split(parts[0], parts[1], None)


def reproduce_fusion(split: Split, budget: SearchLimits, study: Study) -> Report:
    if study.quick:
        split = Split(_few(split.train, study.seed), _few(split.test, study.seed), None)
        budget = replace(budget, trials=min(budget.trials or _QUICK_TRIALS, _QUICK_TRIALS))
    found, y = infer_columns(split.train), split.train.labels
    X, X_test = found.features, conform(split.test.cells, found.schema, split.test.separator)
    y_test, notes = align_labels(split.test.labels, list(class_counts(y)))
    seeds = [seed + study.seed for seed in SEEDS]
    ours = FusionClassifier(kinds=found.schema.kinds, keep=X.columns, random_state=seeds[0])

    study.tell("Tuning the DQN on a split of the training rows.")
    tuned, search = tune(
        clone(ours).set_params(preset=FUSION_PAPER, n_jobs=study.jobs),
        X,
        y,
        trials=budget.trials,
        seconds=budget.seconds,
        folder=study.folder / ("quick-tuning" if study.quick else "tuning"),
        n_jobs=study.jobs,
    )
    systems = _systems(tuned.set_params(n_jobs=None), ours)
    runs = study.run(
        {
            f"{name}, seed {seed}": partial(fit_and_test, system, name, seed, X, y, X_test, y_test)
            for name, system in systems.items()
            for seed in seeds
        }
    )
    scores: dict[str, list[Metrics]] = {}
    for run in runs.values():
        for name, metrics in run.items():
            scores.setdefault(name, []).append(metrics)
    notes = [*split.train.notes, *split.test.notes, *notes]
    return write_report(
        Findings(len(y), seeds, search, scores, split.published, notes), study.quick
    )


def _systems(tuned: Classifier, ours: Classifier) -> dict[str, Classifier]:
    staged = clone(tuned).set_params(stages=STAGES)
    return {
        FUSED: tuned,
        "DQN on stages": staged,
        "Weighted vote of stages": clone(staged).set_params(combine="vote", combiner=None),
        "qtriage's default fusion": ours,
        "qtriage's default, reward_exponent=1": clone(ours).set_params(reward_exponent=1),
    }


def fit_and_test(
    system: Classifier,
    name: str,
    seed: int,
    X: pl.DataFrame,
    y: pl.Series,
    X_test: pl.DataFrame,
    y_test: pl.Series,
) -> dict[str, Metrics]:
    """Fit on the seed's own 80% of the rows: XGBoost would not vary with the seed otherwise."""
    rows, _ = _fifth(y, seed)
    model = clone(system).set_params(random_state=seed).fit(X[rows], y.gather(rows))

    def scored(probabilities: np.ndarray, values: np.ndarray) -> Metrics:
        verdicts = pl.Series(model.classes_[values.argmax(axis=1)])
        return measure(Outcomes(y_test, verdicts, model.classes_.tolist(), probabilities))

    fused = {name: scored(model.predict_proba(X_test), model.q_values(X_test))}
    if name != FUSED:
        return fused
    (base,) = model.member_probabilities(X_test).values()
    return {BASE: scored(base, base)} | fused


def _fifth(labels: pl.Series, seed: int) -> tuple[np.ndarray, np.ndarray]:
    return group_folds(labels, np.arange(len(labels)), None, seed)[0]


def _few(rows: Table, seed: int) -> Table:
    return rows.take(np.random.default_rng(seed).permutation(len(rows.labels))[:_QUICK_ROWS])
