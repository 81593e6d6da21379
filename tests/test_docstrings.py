"""Every public callable describes each of its parameters, with its real default."""

import ast
import inspect
import re
from importlib import import_module
from importlib.util import find_spec

import msgspec
import pytest
import typer

import qtriage
from qtriage.cli.app import app_for
from qtriage.cli.options import _reading
from qtriage.models.dqn import settings as dqn
from qtriage.models.fusion.settings import FusionSettings
from qtriage.models.sharded.settings import Sharding
from qtriage.models.trees import settings as trees

PACKAGES = [qtriage, *([import_module("qtriage.baselines")] if find_spec("torch") else [])]
NAMED = [getattr(package, name) for package in PACKAGES for name in package.__all__]
PUBLIC = [each for each in NAMED if callable(each) and each is not qtriage.QtriageError]


def entries(thing, title):
    """The type and the description of each name in a section of a numpydoc docstring."""
    section = rf"^{title}\n-+\n(.*?)(?=^\w[\w ]*\n-{{3,}}$|\Z)"
    text = re.search(section, inspect.getdoc(thing) or "", re.M | re.S)
    found = re.findall(r"^\**(\S.*?)(?: : (.*))?\n((?:    .*\n?)+)", text[1] if text else "", re.M)
    return {name: (kind, description.strip()) for name, kind, description in found}


def methods(estimator):
    for name, member in inspect.getmembers(estimator):
        is_ours = inspect.isfunction(member) and member.__module__.startswith("qtriage")
        is_hidden = name.startswith("_") or name.endswith("_request")
        if not is_hidden and is_ours and ":meta private:" not in (inspect.getdoc(member) or ""):
            yield member


METHODS = dict.fromkeys(each for kind in PUBLIC if isinstance(kind, type) for each in methods(kind))


@pytest.mark.parametrize(
    "thing", [*PUBLIC, *METHODS, trees.TreeSettings], ids=lambda thing: thing.__qualname__
)
def test_every_parameter_is_described(thing):
    parameters = dict(inspect.signature(thing).parameters)
    parameters.pop("self", None)
    described = entries(thing, "Parameters")
    assert sorted(described) == sorted(parameters)
    for name, (kind, description) in described.items():
        assert description.endswith("."), name
        default = parameters[name].default
        if default not in (None, (), inspect.Parameter.empty) and thing is not trees.TreeSettings:
            assert stated(kind) == default, name
    assert thing not in PUBLIC or ">>> " in thing.__doc__
    if not isinstance(thing, type) and inspect.signature(thing).return_annotation is not None:
        assert entries(thing, "Returns")


def stated(kind):
    return ast.literal_eval(kind.rpartition(", default ")[2]) if ", default " in kind else None


REAL_DEFAULTS = {
    qtriage.DQNClassifier: msgspec.structs.asdict(dqn.resolve({}, None)),
    qtriage.FusionClassifier: msgspec.structs.asdict(FusionSettings()),
    qtriage.ShardedClassifier: {
        {"shards": "n_shards", "slices": "n_slices"}.get(name, name): value
        for name, value in msgspec.structs.asdict(Sharding()).items()
    },
    trees.TreeSettings: trees.defaults(rows=1000, inputs=10, filled=10, classes=2),
}


@pytest.mark.parametrize("thing", REAL_DEFAULTS, ids=lambda thing: thing.__name__)
def test_a_default_that_none_stands_for_is_the_real_one(thing):
    told = {name: stated(kind) for name, (kind, _) in entries(thing, "Parameters").items()}
    real = {name: value for name, value in REAL_DEFAULTS[thing].items() if name in told}
    real = {name: value for name, value in real.items() if told[name] is not None}
    assert len(real) > 3
    assert real == {name: told[name] for name in real}


def test_read_describes_the_options_that_the_command_has():
    options = set(inspect.signature(_reading).parameters)
    assert set(entries(qtriage.read, "Other Parameters")) == options


def test_every_option_of_every_command_has_help():
    def bare(command):
        yield from (f"{command.name} {each.name}" for each in command.params if not each.help)
        for inner in getattr(command, "commands", {}).values():
            yield from bare(inner)

    assert list(bare(typer.main.get_command(app_for([])))) == []
