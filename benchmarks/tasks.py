"""The 14 tasks: ``$QTRIAGE_TASKS/<task>/{train,test}.csv``, with the class in ``label``."""

import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

TASKS = ("nsl-kdd", "unsw", "cic", "mlran", "mlran-type", "catak", "oliveira")
TASKS += ("ton-iot", "kdd99", "westermo", "wsn-ds", "andmal", "malmem", "apigraph")
LARGE = ("nsl-kdd", "unsw", "ton-iot", "kdd99")
SEEDS = range(5)


class Task(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    X_test: pd.DataFrame
    y_test: np.ndarray

    def macro_f1(self, predicted: np.ndarray) -> float:
        return float(f1_score(self.y_test, predicted, average="macro"))


def task_file(name: str, part: str) -> Path:
    if "QTRIAGE_TASKS" not in os.environ:
        raise SystemExit("Set QTRIAGE_TASKS to the folder of the benchmark tasks.")
    return Path(os.environ["QTRIAGE_TASKS"]) / name / f"{part}.csv"


@cache
def load_task(name: str) -> Task:
    train, test = (
        pd.read_csv(task_file(name, part), low_memory=False) for part in ("train", "test")
    )
    y, y_test = (frame.pop("label").to_numpy() for frame in (train, test))
    return Task(train, y, test, y_test)
