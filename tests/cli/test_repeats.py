import pytest
import typer

from qtriage.cli.app import app_for


def single_options(command, words=()):
    for name, each in getattr(command, "commands", {}).items():
        yield from single_options(each, (*words, name))
    for option in command.params:
        if option.param_type_name == "option" and not (option.multiple or option.is_flag):
            yield words, option.opts


def test_no_command_keeps_the_last_of_two_values(qtriage):
    options = list(single_options(typer.main.get_command(app_for([]))))
    assert {("train",), ("serve",), ("reproduce", "sinner")} <= {words for words, _ in options}
    for words, names in dict(options).items():
        told = qtriage(*words, "absent", names[0], "1", f"{names[0]}=2", status=2).err
        assert f"{names[0]} takes one value, and was given 2 times" in told


def test_two_spellings_are_one_option(qtriage):
    assert "--output takes one" in qtriage("extract", "x", "-oa", "--output", "b", status=2).err


@pytest.mark.parametrize(
    "arguments",
    [
        "train x -o m --set batch_size=8 --set batch-size=16",
        "train x -o m --set device=cpu --device cpu",
        "reproduce sinner x -o s --set grid.steps=1 --set grid.steps=2",
    ],
)
def test_a_setting_is_given_once(qtriage, arguments):
    assert "was given twice" in qtriage(*arguments.split(), status=2).err


def test_repeatable_options_flags_and_values_that_look_like_options_pass(qtriage, saved, flows):
    path = saved(flows.with_columns(**{"--target": flows["label"]}).drop("label"))
    drops = "--drop", "packets", "--drop", "duration"
    told = qtriage("inspect", path, *drops, "--json", "--json", "--target", "--target").out
    assert "benign" in told
