"""The unlearning paper's protocol: DQN and DDQN, alone, in five shards, and after a deletion."""

import warnings
from dataclasses import dataclass
from functools import partial
from statistics import fmean

import numpy as np
import polars as pl
from msgspec import Struct
from sklearn.base import clone
from sklearn.metrics import confusion_matrix, f1_score, roc_auc_score

from qtriage.data.roles import infer_columns
from qtriage.errors import DataError
from qtriage.estimators.base import Classifier
from qtriage.evaluation import plots
from qtriage.evaluation.metrics import Confusion
from qtriage.evaluation.rankings import Ranking
from qtriage.evaluation.splits import Fold, group_folds
from qtriage.models.dqn.estimator import DQNClassifier
from qtriage.models.presets import UNLEARNING_PAPER
from qtriage.models.sharded.estimator import ShardedClassifier
from qtriage.qlearning.rewards import HARMLESS
from qtriage.readers import Table
from qtriage.schema.labels import class_counts
from qtriage.studies.report import Report
from qtriage.studies.runner import Study, cpu_clock
from qtriage.wording import listed

FOLDS, DELETED_SHARE = 5, 0.05
CLASSES = ["benign", "ransomware"]
OURS = "Default DQN"
_QUICK_FOLDS, _QUICK_STEPS = 2, 200

# From the paper's prose, on its own private data.
_PUBLISHED_DETECTION = [
    ("DQN, in the paper", "over 0.99", None, "over 0.998", None, None),
    ("DDQN, in the paper", "over 0.99", None, "0.998", "0.993", "0.992"),
]
_PUBLISHED_CHANGE = [
    ("DQN, in the paper", None, None, "0.05%"),
    ("DDQN, in the paper", None, None, "0.00%"),
]
_PUBLISHED_TIMES = ("DDQN, in the paper", "mean", "about 25", "about 5 times that", "22 to 24")


class Run(Struct, frozen=True):
    """One agent on one fold. F1 is that of the class ransomware, and times are CPU seconds."""

    q_scores: list[float]
    f1: float
    f1_sharded: float
    f1_unlearned: float
    deleted: int
    shards_retrained: int
    training: float
    training_sharded: float
    unlearning: float
    inference: float
    inference_sharded: float


def run_fold(agent: DQNClassifier, X: pl.DataFrame, y: np.ndarray, fold: Fold) -> Run:
    train, test, ids = (X[fold.train], y[fold.train]), X[fold.test], fold.train
    # One step each compiles the loop, which is then no part of the times.
    brief = clone(agent).set_params(steps=1)
    brief.fit(*train)
    ShardedClassifier(brief, random_state=agent.random_state).fit(*train, ids=ids)

    def tested(model: Classifier) -> tuple[float, float]:
        with cpu_clock() as clock:
            verdicts = model.predict(test)
        return float(f1_score(y[fold.test], verdicts, zero_division=0)), clock.seconds

    with cpu_clock() as training:
        agent.fit(*train)
    with cpu_clock() as training_sharded:
        sharded = ShardedClassifier(agent, random_state=agent.random_state).fit(*train, ids=ids)
    (f1, inference), (f1_sharded, inference_sharded) = tested(agent), tested(sharded)
    homes = sharded.shard_of(ids)
    shard = ids[homes == homes.min()]
    count = max(1, round(DELETED_SHARE * len(shard)))
    deleted = np.random.default_rng(agent.random_state).choice(shard, count, replace=False)
    with warnings.catch_warnings(action="ignore"), cpu_clock() as unlearning:
        receipt = sharded.forget(deleted)  # It would warn of the duplicates that remain.
    return Run(
        agent.decision_function(test).tolist(),
        f1,
        f1_sharded,
        tested(sharded)[0],
        receipt.rows,
        len(receipt.retrained),
        training.seconds,
        training_sharded.seconds,
        unlearning.seconds,
        inference,
        inference_sharded,
    )


@dataclass(frozen=True)
class Findings:
    runs: dict[str, list[Run]]
    """For each agent, by fold."""
    truth: np.ndarray
    """Whether each row is ransomware, in the order of the folds' test rows."""

    def q_scores(self, agent: str) -> np.ndarray:
        return np.concatenate([run.q_scores for run in self.runs[agent]])

    def confusion(self, agent: str) -> np.ndarray:
        return np.asarray(confusion_matrix(self.truth, self.q_scores(agent) > 0))


def reproduce_unlearning(rows: Table, benign: str | None, study: Study) -> Report:
    """Every class but `benign` counts as ransomware."""
    counts = class_counts(rows.labels)
    benign = _benign_class(list(counts), benign)
    y, found = (rows.labels != benign).to_numpy(), infer_columns(rows)
    count = _QUICK_FOLDS if study.quick else FOLDS
    if min(y.sum(), (~y).sum()) < 2 * count:
        raise DataError(f"The study needs {2 * count} benign rows and as many others, or more.")
    folds = group_folds(pl.Series(y), np.arange(len(y)), count, study.seed)
    shared: dict[str, object] = {"kinds": found.schema.kinds, "keep": found.features.columns}
    shared |= {"random_state": study.seed, "steps": _QUICK_STEPS if study.quick else None}
    agents = {
        "DQN": DQNClassifier(preset=UNLEARNING_PAPER, double=False).set_params(**shared),
        "DDQN": DQNClassifier(preset=UNLEARNING_PAPER).set_params(**shared),
        OURS: DQNClassifier().set_params(**shared),
    }
    calls = {
        f"{name}, fold {number}": partial(run_fold, agent, found.features, y, fold)
        for name, agent in agents.items()
        for number, fold in enumerate(folds, 1)
    }
    results = iter(study.run(calls).values())
    runs = {name: [next(results) for _ in folds] for name in agents}
    report = Report("Machine unlearning with SISA for ransomware detection", study.quick)
    report.say(
        f"{len(y):,} rows with {found.features.width:,} features, in {count} stratified folds: "
        f"{counts[benign]:,} benign ({benign!r}) and {y.sum():,} ransomware "
        f"({listed([name for name in counts if name != benign])}). The paper's figures come from "
        "its own private data and machine, so they are a reference and not a target."
    )
    findings = Findings(runs, np.concatenate([y[fold.test] for fold in folds]))
    for section in (_detection, _unlearning, _times):
        section(report, findings)
    for note in rows.notes:
        report.say(note)
    report.results["runs"] = runs
    return report


def _benign_class(classes: list[str], asked: str | None) -> str:
    wanted = (asked.strip().lower(),) if asked else HARMLESS
    found = [name for name in classes if name.lower() in wanted]
    if len(found) != 1:
        raise DataError(f"Name the benign class with --benign: one of {listed(classes)}.")
    return found[0]


def _detection(report: Report, findings: Findings) -> None:
    def summary(agent: str) -> list[object]:
        f1, counts = [run.f1 for run in findings.runs[agent]], findings.confusion(agent)
        area = roc_auc_score(findings.truth, findings.q_scores(agent))
        recalls = counts.diagonal() / counts.sum(axis=1)
        return [agent, *(f"{value:.4f}" for value in (fmean(f1), min(f1), area, *recalls))]

    header = ["Agent", "Mean F1", "Worst fold", "Q-score AUC", "Benign recall", "Ransomware recall"]
    rows = [*map(summary, findings.runs), *_PUBLISHED_DETECTION]
    report.table("Detection by one agent", header, rows)
    for agent in ("DQN", "DDQN"):
        matrix = Confusion(CLASSES, CLASSES, findings.confusion(agent).tolist())
        caption = f"Out-of-fold confusion matrix of {agent}"
        report.figure(f"confusion-{agent.lower()}", caption, plots.confusion_matrix(matrix, agent))
        report.results[f"confusion_{agent.lower()}"] = matrix
    curves = {agent: Ranking(findings.truth, findings.q_scores(agent)) for agent in findings.runs}
    report.figure("roc", "Out-of-fold ROC curves of the Q-score", plots.roc_curves(curves))


def _unlearning(report: Report, findings: Findings) -> None:
    rows = [
        (
            agent,
            f"{fmean(run.f1_sharded for run in runs):.4f}",
            f"{fmean(run.f1_unlearned for run in runs):.4f}",
            f"{fmean(abs(run.f1_sharded - run.f1_unlearned) for run in runs):.2%}",
        )
        for agent, runs in findings.runs.items()
    ]
    header = ["Agent", "F1 before", "F1 after", "Mean absolute change"]
    title = f"Five shards, before and after deleting {DELETED_SHARE:.0%} of one"
    report.table(title, header, [*rows, *_PUBLISHED_CHANGE])
    report.say(
        "DQN and DDQN follow the paper: disjoint shards, a majority vote, and the same steps for "
        f"every agent. {OURS} has qtriage's own settings, which copy a rare class's rows."
    )


def _times(report: Report, findings: Findings) -> None:
    times = {
        "Training": "training",
        "Training, 5 shards": "training_sharded",
        "Unlearning": "unlearning",
        "Inference": "inference",
        "Inference, 5 shards": "inference_sharded",
    }
    rows: list[tuple[object, ...]] = []
    for agent, runs in findings.runs.items():
        seconds = [[getattr(run, field) for field in times.values()] for run in runs]
        rows += [(agent, number, *own) for number, own in enumerate(seconds, 1)]
        rows.append((agent, "mean", *map(fmean, zip(*seconds, strict=True))))
    rows.append((*_PUBLISHED_TIMES, None, None))
    report.table("CPU seconds on one thread, compilation apart", ["Agent", "Fold", *times], rows)
    panels = {
        f"{agent} (seconds)": {
            title: [getattr(run, field) for run in findings.runs[agent]]
            for title, field in list(times.items())[:3]
        }
        for agent in ("DDQN", OURS)
    }
    folds = [f"Fold {number + 1}" for number in range(len(findings.runs[OURS]))]
    report.figure("times", "Training and unlearning by fold", plots.grouped_bars(folds, panels))
