import re

import pytest
from typer.testing import CliRunner

from ckptbench import COMMANDS
from ckptbench.cli.commands import app
from ckptbench.commands import command_named
from ckptbench.model.option import flag


def shown(*words):
    return CliRunner().invoke(app, words, terminal_width=80).stdout


def groups(name, asked="--help"):
    text = shown(name, asked)
    parts = re.findall(r"^(\w[^:\n]*):\n((?: .*\n)+)", text, re.M)
    return {title: re.findall(r"^  (--[\w-]+)", body, re.M) for title, body in parts}


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_is_listed_once_and_the_common_ones_first(name):
    command, found = command_named(name), groups(name)
    declared = {
        flag(option) for option in command.options.declared() if option not in command.without
    }
    listed = [option for options in found.values() for option in options if option != "--dry-run"]
    assert sorted(listed) == sorted(declared)
    assert list(found)[:2] == ["Arguments", "Common options"]


@pytest.mark.parametrize("name", COMMANDS)
def test_short_help_has_the_common_options_alone_and_fits_a_screen(name):
    assert groups(name, "-h") == dict(list(groups(name).items())[:2])
    lines = shown(name, "-h").splitlines()
    assert len(lines) <= 30 and max(map(len, lines)) <= 80
    assert "--help` shows every option" in lines[-1]


def test_the_list_of_scenarios_fits_a_screen():
    lines = shown("list").splitlines()
    assert len(lines) <= 32 and max(map(len, lines)) <= 80


def test_what_a_first_run_needs_is_common():
    assert {"--turns", "--reducer", "--python"} <= set(groups("run")["Common options"])
    assert groups("size")["Common options"][0] == "--threads-per-day"
    assert "--serde" not in groups("run")["Common options"]
