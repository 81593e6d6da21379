"""Frames as notebooks have them: numbered columns, a named index, and labels that are no text."""

import numpy as np
import pandas as pd
import pytest

from qtriage import DQNClassifier, evaluate, read, validate

SHORT = DQNClassifier(steps=100)


@pytest.fixture
def numbered():
    generator = np.random.default_rng(1)
    frame = pd.DataFrame({0: generator.choice(["http", "smtp"], 400), 1: generator.random(400)})
    frame[2] = generator.integers(40, size=400)
    frame[3] = generator.random(400) < 0.1 + 0.8 * (frame[1] > 0.5)
    return frame


def test_numbered_columns_of_numbers_are_no_calls_and_are_named_by_number(numbered):
    data = read(numbered, target=3, drop=[2])
    assert data.kinds == {"0": "category", "1": "number"}
    assert validate(SHORT, numbered, target=3, groups=2).metrics.macro_f1 > 0.7


def test_padded_lists_of_names_are_still_calls():
    rows = [["NtOpenFile", "NtClose", "0", "0"], ["socket", "connect", "send", "0"]] * 5
    assert read(pd.DataFrame(rows)).kinds == {"api": "calls"}


@pytest.mark.parametrize("dtype", [bool, int, float])
def test_predictions_have_the_type_of_the_frames_labels(numbered, dtype):
    frame = numbered.astype({3: dtype}).rename(columns={3: "label"}).rename(columns=str)
    data = read(frame)
    model = SHORT.fit(data.X, data.y)
    assert (model.predict(frame) == frame["label"]).mean() > 0.7
    assert evaluate(model, data).metrics.macro_f1 == evaluate(model, frame).metrics.macro_f1 > 0.7


def test_a_named_index_serves_wherever_it_is_asked_for(numbered):
    frame = numbered.set_axis(["service", "size", "site", "label"], axis=1)
    indexed = frame.set_index(["service", "site"])
    data = read(indexed)
    model, X = SHORT.fit(data.X, data.y), indexed.drop(columns="label")
    assert model.predict(indexed).tolist() == model.predict(frame).tolist()
    by_y = evaluate(model, X, indexed["label"]).metrics.macro_f1
    assert by_y == evaluate(model, frame).metrics.macro_f1
    assert validate(SHORT, X, indexed["label"], groups="site").metrics.macro_f1 > 0.7
