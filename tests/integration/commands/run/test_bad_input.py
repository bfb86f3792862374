"""Bad input is refused before any work, and defaults are stated."""

import pandas as pd
import pytest
from typer.testing import CliRunner

import ckptbench
from ckptbench.cli.commands import app


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("caht", "did you mean chat?"),
        ("gone.py", "no file gone.py"),
        ("--turns 0", "--turns: '0'"),
        ("--turns 1e9", "--turns: '1e9'"),
        ("--turns 1000000", "limit of 100,000"),
        ("--reducer delta:x", "delta:K"),
        ("--durability never", "sync, async, exit"),
        ("--set sise=3", "no parameter 'sise'; there are size"),
        ("--set payload=prose", "text, filler, random"),
        ("append --set size=-5", "--set size"),
        ("--timeout 0", "more than zero"),
        ("--rtt 2", "no unit"),
        ("--timeout soon", "--timeout"),
        ("--backend sqlite --compression lz4", "applies to a database server"),
        ("--backend nowhere:saver", "no module named 'nowhere'"),
        ("--with numpy", "--release"),
        ("--resume", "no run"),
    ],
)
def test_bad_input_fails_before_any_work(tmp_path, arguments, cause):
    error = CliRunner().invoke(app, ["run", *arguments.split()]).exception
    assert isinstance(error, ckptbench.InputError) and cause in str(error)
    assert not list(tmp_path.iterdir())


def test_an_unknown_option_is_a_usage_error(cli):
    assert "No such option" in cli("run", "--bogus", status=2).stderr


@pytest.mark.parametrize("command", ["run", "check", "capacity"])
def test_a_graph_is_refused_in_place_of_its_name(command):
    with pytest.raises(ckptbench.InputError, match="named by its file or module"):
        getattr(ckptbench, command)(object())


def test_earlier_results_are_never_overwritten(cli, tmp_path):
    (tmp_path / "r").mkdir()
    (tmp_path / "r" / "summary.csv").write_text("mine")
    assert "never overwritten" in cli("run", "--out=r", status=2).stderr
    assert (tmp_path / "r" / "summary.csv").read_text() == "mine"


def test_without_postgres_the_default_grid_is_sqlite_and_says_so(cli, tmp_path):
    bare = {"CKPTBENCH_POSTGRES_BIN": str(tmp_path)}
    said = cli("run", "--turns=2", "--reducer=plain", "--out=r", env=bare).stdout
    assert len([line for line in said.splitlines() if "Postgres was left out" in line]) == 1
    assert list(pd.read_csv(tmp_path / "r" / "summary.csv")["backend"]) == ["sqlite"]
    assert "--postgres-url" in cli("run", "--backend=postgres", env=bare, status=2).stderr


def test_the_default_reducers_are_as_is_and_delta(write_graph):
    arguments = ["run", str(write_graph()), "--dry-run", "--backend=sqlite"]
    lines = CliRunner().invoke(app, arguments).stdout.splitlines()
    assert [line.split()[2] for line in lines] == ["as-is", "delta:100", "delta:1000"]
