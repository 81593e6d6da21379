"""What an install brings into an environment, and what messages tell users to install."""

import re
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from qtriage import workers
from qtriage.cli.startup import needing
from qtriage.errors import SettingsError

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
EXTRAS = PROJECT["optional-dependencies"]
REQUIRED = [
    Requirement(line) for lines in (PROJECT["dependencies"], *EXTRAS.values()) for line in lines
]


def test_xgboost_comes_from_its_own_distribution_on_every_platform():
    """Others, such as xgboost-cpu, hold the same package, and pip lets them overwrite it."""
    found = [each for each in REQUIRED if "xgboost" in canonicalize_name(each.name)]
    assert [(each.name, each.marker) for each in found] == [("xgboost", None)]


def test_no_jax_with_a_broken_compilation_cache_is_admitted():
    admitted = ["0.10.1" in each.specifier for each in REQUIRED if each.name in ("jax", "jaxlib")]
    assert admitted == [False] * 3


def test_no_message_installs_qtriage_by_name_or_names_an_extra_that_does_not_exist():
    source = "".join(file.read_text("utf-8") for file in (ROOT / "src").rglob("*.py"))
    assert not re.search(r"install\W+qtriage\[|qtriage\[\{", source)
    named = re.findall(r"(?:how_to_install|needing)\([\"'](\w+)", source)
    assert {"cluster", "cuda", "serve"} <= set(named) <= set(EXTRAS)


def test_a_missing_extra_is_named_as_in_the_docs(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    hint = re.escape('pip install ".[cluster]"')
    with pytest.raises(SettingsError, match=hint), workers.cluster("tcp://127.0.0.1:0"):
        pass
    with pytest.raises(SettingsError, match=f"needs distributed.*{hint}"), needing("cluster"):
        __import__("distributed")
