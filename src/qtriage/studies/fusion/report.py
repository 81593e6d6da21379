"""The fusion study's tables, tests and confusion matrices, beside the paper's figures."""

import json
from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

import numpy as np

from qtriage.evaluation.metrics import Metrics
from qtriage.evaluation.plots import confusion_matrix
from qtriage.evaluation.statistics import compare_paired
from qtriage.studies.fusion.published import MEASURES, Published
from qtriage.studies.report import Report
from qtriage.tuning.search import Tuning

BASE, FUSED = "XGBoost", "DQN on XGBoost"
STAGES = 4

Scores = dict[str, dict[str, list[float]]]
"""For each system and measure, a score for each seed."""


class Findings(NamedTuple):
    training_rows: int
    seeds: list[int]
    search: Tuning
    metrics: dict[str, list[Metrics]]
    """For each system, those of each seed."""
    published: Published | None
    notes: list[str]


def write_report(found: Findings, quick: bool) -> Report:
    report = Report("Fusing an ensemble with a DQN", quick)
    _describe(report, found)
    scores: Scores = {
        name: {measure: [getattr(run, measure) for run in runs] for measure in MEASURES}
        for name, runs in found.metrics.items()
    }
    pairs = [(name, BASE) for name in scores if name != BASE]
    pairs += [(name, other) for name in scores for other in scores if _rivals(name, other)]
    if found.published:
        base, fused = f"Paper: {BASE}", f"Paper: {FUSED}"
        scores |= {base: found.published.base, fused: found.published.fused}
        pairs.append((fused, base))
    for measure, title in MEASURES.items():
        rows = ([name, *each[measure], fmean(each[measure])] for name, each in scores.items())
        report.table(f"{title} by seed", ["System", *map(str, found.seeds), "Mean"], rows)
    header = [
        "Comparison",
        "Measure",
        "Difference",
        "t",
        "p",
        "Lilliefors p",
        "Lilliefors p, other",
    ]
    report.table("Paired t-tests", header, _tests(scores, pairs))
    _classes(report, found)
    report.results |= {"seeds": found.seeds, "tuning": found.search, "metrics": found.metrics}
    return report


def _rivals(name: str, other: str) -> bool:
    return name.startswith("DQN") and other.startswith("Weighted vote")


def _describe(report: Report, found: Findings) -> None:
    search, sizes = found.search, f"{found.training_rows:,} training rows"
    sizes += f" and {found.metrics[BASE][0].rows:,} test rows"
    if found.published:
        report.say(f"{found.published.name}'s official split: {sizes}.")
    else:
        report.say(f"{sizes}. They are no split of the paper's, so its figures are left out.")
    for note in dict.fromkeys(found.notes):
        report.say(note)
    report.say(
        f"Each seed fits every system on its own 80% of the training rows. The stages are the "
        f"booster's probabilities after each of {STAGES} equal shares of its rounds."
    )
    report.say(
        f"The DQN was tuned once, on the training rows alone, over the paper's Table 1. Trials: "
        f"{search.trials:,} ({search.pruned:,} pruned), in {search.seconds / 60:,.1f} minutes, "
        f"with {search.cpu_seconds / 60:,.1f} minutes of CPU time. The paper ran 1,000 for each "
        f"seed. Validation macro F1: {search.untuned_macro_f1:.4f} untuned, {search.macro_f1:.4f} "
        "at best."
    )
    if search.changes:
        changes = ((name, json.dumps(value)) for name, value in search.changes.items())
        report.table("The tuned settings", ["Setting", "Value"], changes)


def _tests(scores: Scores, pairs: list[tuple[str, str]]) -> Iterator[list[object]]:
    for name, other in pairs:
        for measure, title in MEASURES.items():
            test = compare_paired(scores[other][measure], scores[name][measure])
            p = None if test.p is None else f"{test.p:.4f}"
            yield [
                f"{name} against {other}",
                title,
                test.difference,
                test.t,
                p,
                *test.normality[::-1],
            ]


def _classes(report: Report, found: Findings) -> None:
    classes = list(found.metrics[BASE][0].per_class)
    recalls = (
        [name, *(fmean(run.per_class[each].recall for run in runs) for each in classes)]
        for name, runs in found.metrics.items()
    )
    report.table("Mean recall by class", ["System", *classes], recalls)
    # The paper shows the seed at which its fusion did best.
    best = int(np.argmax([run.macro_f1 for run in found.metrics[FUSED]]))
    for file, name in (("base", BASE), ("fused", FUSED)):
        confusion = found.metrics[name][best].confusion
        title = f"{name}, seed {found.seeds[best]} (the DQN's best)"
        rows = zip(confusion.labels, confusion.counts, strict=True)
        shares = ([label, *(count / sum(row) for count in row)] for label, row in rows)
        report.table(f"Normalised confusion: {title}", ["True class", *confusion.verdicts], shares)
        report.figure(f"confusion-{file}", f"Confusion: {title}", confusion_matrix(confusion, name))
