"""Optuna's study, kept in a folder so that a search can stop at any moment and go on."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import optuna
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend
from optuna.trial import TrialState

from qtriage.errors import SettingsError
from qtriage.files import locking

RUNGS = (1, 4, 16)
"""A trial's work, in sixteenths of a full fit. About one trial in four goes on to the next."""


class _Held:
    """The folder's lock covers the journal. Optuna's own lock file would outlive a kill."""

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        return None


@contextmanager
def open_study(folder: Path | None, fingerprint: str, seed: int) -> Iterator[optuna.Study]:
    """The folder's study, or a new one. `fingerprint` stands for the rows, model and space."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with _storage(folder) as storage:
            study = optuna.create_study(
                storage=storage,
                study_name="qtriage",
                direction="maximize",
                load_if_exists=True,
                pruner=optuna.pruners.SuccessiveHalvingPruner(RUNGS[0], RUNGS[1] // RUNGS[0]),
            )
            if study.user_attrs.get("fingerprint", fingerprint) != fingerprint:
                raise SettingsError(
                    f"{folder} holds a search of other rows, settings or another space. "
                    "Give a new folder."
                )
            study.set_user_attr("fingerprint", fingerprint)
            for trial in study.get_trials(states=[TrialState.RUNNING]):
                study.tell(trial.number, state=TrialState.FAIL)
            # Under its first seed, a resumed search would draw its first trials again.
            study.sampler = optuna.samplers.TPESampler(seed=(seed + len(study.trials)) % 2**32)
            yield study
    finally:
        optuna.logging.set_verbosity(verbosity)


@contextmanager
def _storage(folder: Path | None) -> Iterator[JournalStorage | None]:
    if folder is None:
        yield None
        return
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(locking(folder / ".lock", timeout=0))
        except TimeoutError:
            raise SettingsError(f"Another search is running in {folder}.") from None
        journal = folder / "trials.jsonl"
        if journal.exists():
            with journal.open("r+b") as file:  # A kill may have left half a line.
                file.truncate(file.read().rfind(b"\n") + 1)
        yield JournalStorage(JournalFileBackend(str(journal), _Held()))  # type: ignore[arg-type]
