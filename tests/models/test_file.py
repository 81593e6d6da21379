import os
import pickle

import numpy as np
import pytest
import safetensors.numpy

from qtriage import DQNClassifier
from qtriage.errors import ModelError
from qtriage.files import MODEL_FILE
from qtriage.models import file
from qtriage.models.file import read_model, to_bytes, write_model


@pytest.fixture(scope="module")
def model():
    return DQNClassifier(steps=5).fit([[0.0], [1.0]] * 5, ["a", "b"] * 5).model_


def test_a_model_comes_back_whole(model, tmp_path):
    write_model(model, tmp_path / "new")
    assert [path.name for path in (tmp_path / "new").iterdir()] == [MODEL_FILE]
    assert to_bytes(read_model(tmp_path / "new")) == to_bytes(model)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: data[:-10], "truncated"),
        (lambda data: data[:50], "truncated"),
        (lambda data: b"", "truncated"),
        (lambda data: pickle.dumps(np.ones(3)), "not a qtriage model"),
        (lambda data: safetensors.numpy.save({"w": np.ones(3)}), "not a qtriage model"),
        (lambda data: data[:-1] + bytes([data[-1] ^ 1]), "checksum"),
        (lambda data: data.replace(b'\\"a\\"', b'\\"c\\"'), "checksum"),
    ],
)
def test_a_bad_file_gets_a_clear_error(model, tmp_path, spoil, message):
    (tmp_path / MODEL_FILE).write_bytes(spoil(to_bytes(model)))
    with pytest.raises(ModelError, match=message):
        read_model(tmp_path)


def test_a_newer_format_asks_for_an_upgrade(model, tmp_path, monkeypatch):
    with monkeypatch.context() as future:
        future.setattr(file, "FORMAT_VERSION", file.FORMAT_VERSION + 1)
        write_model(model, tmp_path)
    with pytest.raises(ModelError, match="Upgrade qtriage"):
        read_model(tmp_path)


def test_a_failed_write_leaves_the_old_model_alone(model, tmp_path, monkeypatch):
    (tmp_path / MODEL_FILE).write_bytes(b"old")

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(ModelError, match="No space left"):
        write_model(model, tmp_path)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]
