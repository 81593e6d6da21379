"""The study's report: the paper's Tables 4 to 7 and Figures 1, 3, 4 and 5, from our runs."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from qtriage.evaluation.plots import grouped_bars
from qtriage.qlearning.rewards import OF_COUNTS
from qtriage.schema.labels import class_counts
from qtriage.studies.report import Report
from qtriage.studies.runner import Study
from qtriage.studies.sinner.entries import REWARDS, Entry, Variant, variants
from qtriage.studies.sinner.holdout import Holdout
from qtriage.studies.sinner.published import PaperSet, preset_of
from qtriage.studies.sinner.trial import Score
from qtriage.wording import counted

Scores = Mapping[str, Score]
Pair = dict[str, Score]
"""One variant's score under each reward, by the reward's name."""

_MEASURES = "Macro-F1", "AUC, verdicts", "AUC, probabilities", "Unseen F1", "Train s", "Infer s"
_OLD, _NEW = REWARDS.values()


def write_up(
    holdout: Holdout,
    paper: PaperSet | None,
    entries: list[Entry],
    changes: Mapping[str, Mapping[str, Any]],
    scores: Scores,
    study: Study,
) -> Report:
    report = Report(f"SINNER on {paper.name if paper else 'your data'}", study.quick)
    _describe_data(report, holdout, paper, study.seed)
    _describe_runs(report, paper, entries, changes)
    grid = {entry.name: scores[entry.name] for entry in entries if entry.family == "grid"}
    compared = {name: score for name, score in scores.items() if name not in grid}
    if compared:
        _compare(report, compared, paper)
    if grid:
        rows = [(name, *_measures(score)) for name, score in grid.items()]
        report.table("The grid", ["Variant", *_MEASURES], rows)
    _plot_classes(report, holdout)
    _compare_rewards(report, scores)
    classes = list(next(iter(scores.values())).metrics.per_class)
    report.table(
        "F1 by class",
        ["Model", *classes],
        [(name, *(c.f1 for c in s.metrics.per_class.values())) for name, s in scores.items()],
    )
    report.results |= {"seed": study.seed, "duplicate_share": float(holdout.seen.mean())}
    report.results |= {"differences": holdout.differences, "changes": changes, "models": scores}
    return report


def _describe_data(report: Report, holdout: Holdout, paper: PaperSet | None, seed: int) -> None:
    split = (
        f"One stratified holdout with seed {seed}: {counted(len(holdout.y), 'row')} to train and "
        f"{len(holdout.y_test):,} to test, in {holdout.y.n_unique()} classes."
    )
    report.say(" ".join([split, *holdout.notes]))
    report.say(
        f"{holdout.seen.mean():.1%} of the test rows have an identical training row. Unseen F1 is "
        f"the macro-F1 on the other {counted(int((~holdout.seen).sum()), 'row')} alone."
    )
    if paper is None:
        opening = "The data is not taken as one of the paper's sets (--like), so none of its "
        opening += "figures are shown."
    elif holdout.differences:
        opening = f"This is not the paper's {paper.name} data, so its figures are no reproduction."
    else:
        opening = f"The data is taken as the paper's {paper.name}, but our split is not its split."
    report.say(" ".join([opening, *holdout.differences]))


def _describe_runs(
    report: Report,
    paper: PaperSet | None,
    entries: list[Entry],
    changes: Mapping[str, Mapping[str, Any]],
) -> None:
    preset = preset_of(paper)
    report.say(
        f"SINNER is the preset {preset}: {Variant.of(preset)}. Times are CPU seconds on one core, "
        "encoding and any compilation included. Both AUCs are macro means of each class against "
        "the rest: of the hard verdicts, which is how we read the paper's, and of probabilities."
    )
    changed = dict.fromkeys(
        f"{entry.family}.{name}={value}"
        for entry in entries
        for name, value in changes[entry.name].items()
    )
    if changed:
        report.say(f"Changed from the full study's settings: {', '.join(changed)}.")


def _measures(score: Score) -> tuple[float | None, ...]:
    quality = score.metrics.macro_f1, score.macro_verdict_auc, score.metrics.roc_auc
    return *quality, score.unseen_macro_f1, score.training_seconds, score.inference_seconds


def _compare(report: Report, scores: Scores, paper: PaperSet | None) -> None:
    rows = [(name, *_measures(score)) for name, score in scores.items()]
    report.table("The models compared", ["Model", *_MEASURES], rows)
    if paper is None or not paper.figures.keys() & scores.keys():
        return
    beside = []
    for name, theirs in paper.figures.items():
        if ours := scores.get(name):
            auc = ours.pairwise_auc if name == "RTF" else ours.macro_verdict_auc
            times = theirs.training, theirs.inference
            beside.append((name, ours.metrics.macro_f1, theirs.f1, auc, theirs.auc, *times))
    header = "Our F1", "Paper's F1", "Our AUC", "Paper's AUC", "Paper's train s", "Paper's infer s"
    report.table(f"Beside the paper's Table {paper.table}", ["Model", *header], beside)
    report.say(
        "Our AUC here is of the hard verdicts"
        + ", but for RTF of the probabilities, one class against one" * ("RTF" in scores)
        + ". The paper's times are from a machine with two GPUs."
    )


def _plot_classes(report: Report, holdout: Holdout) -> None:
    train, test = class_counts(holdout.y), class_counts(holdout.y_test)
    sides = {"Train": list(train.values()), "Test": [test.get(name, 0) for name in train]}
    figure = grouped_bars(list(train), {"Rows": sides}, digits=0)
    report.figure("figure-1-classes", "Figure 1: rows by class", figure)
    tables = {name: OF_COUNTS[key](np.array(sides["Train"])) for key, name in REWARDS.items()}
    # Every miss on a class earns the same, so any other column will do.
    hits = {name: table.diagonal().tolist() for name, table in tables.items()}
    misses = {name: np.roll(table, 1, axis=1).diagonal().tolist() for name, table in tables.items()}
    figure = grouped_bars(list(train), {"Reward for a hit": hits, "Reward for a miss": misses})
    report.figure("figure-3-rewards", "Figure 3: both rewards by class", figure)


def _compare_rewards(report: Report, scores: Scores) -> None:
    grid = _pairs(scores, [str(variant) for variant in variants(noisy=True)])
    if grid:
        _plot_best_variants(report, grid)
    if best := _pairs(scores, ["SINNER"]) or _ranked(grid):
        _plot_by_class(report, *next(iter(best.items())))


def _pairs(scores: Scores, names: list[str]) -> dict[str, Pair]:
    """Of these variants, the ones that ran under both rewards."""
    return {
        name: {reward: scores[f"{name}, {reward}"] for reward in REWARDS.values()}
        for name in names
        if all(f"{name}, {reward}" in scores for reward in REWARDS.values())
    }


def _ranked(pairs: dict[str, Pair]) -> dict[str, Pair]:
    best = {name: max(s.metrics.macro_f1 for s in pair.values()) for name, pair in pairs.items()}
    return {name: pairs[name] for name in sorted(pairs, key=lambda name: -best[name])}


def _plot_best_variants(report: Report, grid: dict[str, Pair]) -> None:
    top = dict(list(_ranked(grid).items())[:3])
    panels = {
        measure: {
            reward: [_measures(pair[reward])[at] for pair in top.values()]
            for reward in REWARDS.values()
        }
        for at, measure in enumerate(_MEASURES[:2])
    }
    caption = "Figure 4: the best variants of the grid, under both rewards"
    report.figure("figure-4-best-variants", caption, grouped_bars(list(top), panels, digits=3))
    gains = [pair[_NEW].metrics.macro_f1 - pair[_OLD].metrics.macro_f1 for pair in grid.values()]
    report.say(
        f"In the grid, {_NEW} has the higher macro-F1 in {sum(gain > 0 for gain in gains)} of "
        f"{counted(len(gains), 'variant')}. The mean difference is {np.mean(gains):+.3f}."
    )


def _plot_by_class(report: Report, name: str, pair: Pair) -> None:
    f1 = {reward: [c.f1 for c in s.metrics.per_class.values()] for reward, s in pair.items()}
    auc = {reward: list(score.verdict_auc.values()) for reward, score in pair.items()}
    classes = list(pair[_NEW].verdict_auc)
    figure = grouped_bars(classes, {"F1": f1, "AUC, verdicts": auc})
    report.figure("figure-5-by-class", f"Figure 5: {name} by class, under both rewards", figure)
    f1_wins, auc_wins = (int(np.greater(of[_NEW], of[_OLD]).sum()) for of in (f1, auc))
    report.say(
        f"For {name}, {_NEW} beats {_OLD} on F1 in {f1_wins} of {len(classes)} classes, and on AUC "
        f"in {auc_wins}. Over its four data sets, the paper has 30 of 31 on F1, and 58% on AUC."
    )
