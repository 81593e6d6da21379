"""From labelled rows and the user's plan to the score of each model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from qtriage.errors import DataError, SettingsError
from qtriage.models.dqn.estimator import DQNClassifier
from qtriage.readers import Table
from qtriage.studies.report import Report
from qtriage.studies.runner import Study
from qtriage.studies.sinner.entries import Entry, baseline_entries, control_entries, dqn_entries
from qtriage.studies.sinner.holdout import Holdout, hold_out
from qtriage.studies.sinner.published import PaperSet, preset_of
from qtriage.studies.sinner.report import write_up
from qtriage.studies.sinner.trial import run_trial, score

QUICK_ROWS = 600
QUICK_SETTINGS: dict[str, dict[str, object]] = {
    "preset": {"steps": 2000, "hidden": [32, 32], "epsilon_steps": 200, "target_period": 100},
    "control": {"passes": 10, "hidden": [32, 32]},
    "recurrent": {"epochs": 2},
    "tabnet": {"epochs": 5},
    "rtf": {"members": 2, "epochs": 1, "max_tokens": 128},
}
QUICK_SETTINGS["grid"] = QUICK_SETTINGS["preset"]

_FIXED = "preset", "reward", "double", "dueling", "replay", "exploration"


@dataclass(frozen=True)
class Plan:
    paper: PaperSet | None = None
    noisy: bool = False
    baselines: bool = False
    rows: int | None = None
    settings: Mapping[str, object] = field(default_factory=dict)
    """Under names such as ``grid.steps``."""
    only: Sequence[str] = ()
    skip: Sequence[str] = ()


def reproduce_sinner(rows: Table, plan: Plan, study: Study) -> Report:
    subset = plan.rows or (QUICK_ROWS if study.quick else None)
    holdout = hold_out(rows, plan.paper, subset, study.seed)
    entries = _entries(holdout, plan, study.seed)
    given = _by_family(plan.settings, entries)
    entries = _selected(entries, plan)
    changes = {entry.name: _change(entry, given.get(entry.family, {}), study) for entry in entries}
    # The preset is also a cell of the grid: at equal settings, it is trained once.
    firsts: dict[str, Entry] = {}
    same = [firsts.setdefault(str(entry.estimator.get_params()), entry).name for entry in entries]
    trials = study.run(
        {
            entry.name: partial(run_trial, entry.estimator, holdout.X, holdout.y, holdout.X_test)
            for entry in firsts.values()
        }
    )
    scores = {e.name: score(trials[name], holdout) for e, name in zip(entries, same, strict=True)}
    return write_up(holdout, plan.paper, entries, changes, scores, study)


def _entries(holdout: Holdout, plan: Plan, seed: int) -> list[Entry]:
    sinner = DQNClassifier(
        preset=preset_of(plan.paper), kinds=holdout.kinds, keep=[*holdout.kinds], random_state=seed
    )
    entries = list(dqn_entries(sinner, plan.noisy))
    if not plan.baselines:
        return entries
    if "calls" not in holdout.kinds.values():
        raise DataError("The baselines read a column of calls, and the data has none.")
    return [*entries, *control_entries(sinner), *baseline_entries(plan.paper, seed)]


def _by_family(settings: Mapping[str, object], entries: list[Entry]) -> dict[str, dict[str, Any]]:
    known = {entry.family: entry.estimator.get_params() for entry in entries}
    given: dict[str, dict[str, Any]] = {}
    for dotted, value in settings.items():
        family, _, name = dotted.partition(".")
        if family not in known:
            raise SettingsError(
                f"--set takes FAMILY.NAME=VALUE, and {family!r} is no family of this study. "
                f"They are {', '.join(known)}."
            )
        if name not in known[family]:
            names = ", ".join(known[family])
            raise SettingsError(f"{family} has no setting {name!r}. It has {names}.")
        if family in ("preset", "grid") and name in _FIXED:
            raise SettingsError(f"{dotted} cannot be set: it tells the study's models apart.")
        given.setdefault(family, {})[name] = value
    return given


def _selected(entries: list[Entry], plan: Plan) -> list[Entry]:
    def matches(entry: Entry, text: str) -> bool:
        return text.lower() == entry.family or text in entry.name

    for text in (*plan.only, *plan.skip):
        if not any(matches(entry, text) for entry in entries):
            names = "; ".join(entry.name for entry in entries)
            raise SettingsError(f"{text!r} is no family, and no part of a model's name: {names}.")
    selected = [
        entry
        for entry in entries
        if (not plan.only or any(matches(entry, text) for text in plan.only))
        and not any(matches(entry, text) for text in plan.skip)
    ]
    if not selected:
        raise SettingsError("--only and --skip leave no model to run.")
    return selected


def _change(entry: Entry, given: dict[str, Any], study: Study) -> dict[str, Any]:
    """Apply the quick settings and the user's, and refuse a bad one before anything runs."""
    changes = dict(QUICK_SETTINGS.get(entry.family, {})) if study.quick else {}
    if getattr(entry.estimator, "exploration", None) == "noisy":
        changes.pop("epsilon_steps", None)
    if study.quick and entry.family == "rtf":
        from qtriage.baselines import TOY_TRANSFORMER

        changes |= {"model": TOY_TRANSFORMER, "learning_rate": 1e-3}
    changes |= given
    estimator = entry.estimator.set_params(**changes)
    if isinstance(model := changes.get("model"), str) and Path(model).is_dir():
        estimator.model = Path(model)  # As a path, the state of its files is in the run's key.
    if isinstance(estimator, DQNClassifier):
        estimator.learner()
    else:
        estimator.check()
    return changes
