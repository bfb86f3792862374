"""Environments built from the real index: the user's packages, with only LangGraph changed."""

import json
from pathlib import Path

import pytest
from conftest import INPUTS, assert_ok
from shared_bytecode import site_of, users_environment, uv

import ckptbench
from ckptbench import InputError

SMALL = {"turns": 2, "reducer": "as-is"}


def files_of(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and file.suffix != ".pyc")
    return {file: file.stat().st_mtime_ns for file in files}


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch, no_reports, no_pilot):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    """A user's environment with no saver, and with a package that no index has."""
    packages = ("langgraph==1.3.6", "langchain==1.7.1", "six==1.15.0", "aiosqlite==0.21.0")
    site = site_of(folder := users_environment(tmp_path_factory.mktemp("user") / "venv", *packages))
    (site / "in_house.py").touch()
    (site / "in_house-1.dist-info").mkdir()
    (site / "in_house-1.dist-info" / "METADATA").write_text("Name: in-house\nVersion: 1\n")
    return folder


@pytest.mark.postgres
def test_missing_savers_are_supplied_and_hide_nothing(measure, venv, write_graph):
    before = files_of(venv)
    file = write_graph("import importlib.util\nassert not importlib.util.find_spec('pandas')")
    grid = {"backend": "sqlite,postgres", "serde": "aes", "api": "async"}
    run = measure(file, python=venv, **grid, **SMALL)
    assert_ok(run)
    found = run.manifest.environments["own"].packages
    assert (found["langgraph"], found["aiosqlite"]) == ("1.3.6", "0.21.0")
    (note,) = (note for note in run.manifest.notes if "supplied" in note)
    assert f"langgraph-checkpoint-sqlite {found['langgraph-checkpoint-sqlite']}," in note
    assert f"pycryptodome {found['pycryptodome']}," in note and "aiosqlite" not in note
    assert files_of(venv) == before


@pytest.mark.sweep
def test_python_with_a_release_keeps_the_users_other_packages(venv, write_graph):
    before = files_of(venv)
    file = write_graph("import in_house, six, langchain.agents")
    grid = {"backend": "sqlite", "rounds": 1, "no_checks": True, "quiet": True}
    result = ckptbench.compare("1.2.11", "current", file, python=venv, **grid, **SMALL)
    assert not result.failed
    old, new = (found.packages for found in result.manifest.environments.values())
    shipped = ("langgraph", "langgraph-checkpoint", "langgraph-checkpoint-sqlite")
    assert [old[name] for name in shipped] == ["1.2.11", "4.2.0", "3.1.1"]
    assert (new["langgraph"], old["six"], old["in-house"]) == ("1.3.6", "1.15.0", "1")
    assert f"langchain 1.7.1 to {old['langchain']}" in " ".join(result.manifest.notes)
    assert files_of(venv) == before


@pytest.mark.sweep
def test_a_requirements_files_pins_do_not_change_the_release(measure, write_graph):
    Path("more.txt").write_text("six==1.14.0  # An old one.\n")
    Path("requirements.txt").write_text(
        "-r more.txt\r\nLangGraph==1.3.6\r\nlanggraph_checkpoint_sqlite==3.2.0\r\n",
        encoding="utf-8-sig",
    )
    run = measure(write_graph("import six"), release="1.2.11", with_="requirements.txt", **SMALL)
    assert_ok(run)
    assert set(zip(run.summary["release"], run.summary["saver_version"], strict=True)) == {
        ("1.2.11", "3.1.1")
    }
    assert run.manifest.environments["1.2.11"].packages["six"] == "1.14.0"
    assert "1.2.11 in place of your 1.3.6" in " ".join(run.manifest.notes)


@pytest.mark.sweep
def test_an_apps_declared_dependencies_are_installed(write_graph):
    write_graph("import six", name="src/agent.py")
    manifest = {"dependencies": ["./src"], "graphs": {"agent": "./src/agent.py:graph"}}
    Path("langgraph.json").write_text(json.dumps(manifest))
    Path("pyproject.toml").write_text(
        '[project]\nname = "app"\nversion = "1"\ndependencies = ["six", "langgraph>=1.3"]'
    )
    grid = {"backend": "sqlite", "rounds": 1, "no_checks": True, "quiet": True}
    result = ckptbench.compare("1.2.11", "1.2.11", "langgraph.json", **grid, **SMALL)
    assert not result.failed and set(result.table["new_release"]) == {"1.2.11"}


@pytest.mark.sweep
def test_uv_settings_do_not_change_the_release(measure, tmp_path, monkeypatch):
    monkeypatch.setenv("CKPTBENCH_CACHE", str(tmp_path / "cache"))
    Path("pyproject.toml").write_text(
        '[tool.uv]\noverride-dependencies = ["langgraph==1.2.17"]\n'
        'constraint-dependencies = ["langgraph-checkpoint-sqlite<3.1"]'
    )
    Path("overrides.txt").write_text("langgraph==1.2.17")
    monkeypatch.setenv("UV_OVERRIDE", "overrides.txt")

    def versions():
        (row,) = measure("append", release="1.2.11", **SMALL).summary.itertuples()
        return row.release, row.saver_version

    assert versions() == ("1.2.11", "3.1.1")
    (cached,) = tmp_path.glob("cache/releases/1.2.11-*/bin/python")
    uv("pip", "install", "--python", cached, "langgraph==1.2.17")
    with Path("pyproject.toml").open("a") as settings:
        settings.write('\nexclude-newer = "2025-01-01"')
    assert versions() == ("1.2.11", "3.1.1")


def test_the_users_index_settings_are_followed(measure):
    Path("uv.toml").write_text('no-index = true\nfind-links = ["."]')
    with pytest.raises(InputError, match="not found"):
        measure("append", release="1.2.9", **SMALL)


@pytest.mark.sweep
def test_forgetting_state_is_the_headline_and_no_gain():
    grid = {"turns": 20, "backend": "sqlite", "reducer": "as-is", "rounds": 1, "no_checks": True}
    file = INPUTS / "faults" / "child_graph.py"
    result = ckptbench.compare("1.2.2", "1.2.4", file, **grid, fail_on="writes:5%", quiet=True)
    rows = result.table.set_index("metric")
    assert rows.loc["logical_bytes", "ratio"] < 0.5 and "better" not in set(rows["verdict"])
    assert rows.loc["state", "verdict"] == "differs"
    headline = result.page().findings[0].evidence
    assert headline.startswith("The final states differ in 1 case")
    assert "`recalled` goes from 6." in headline
    assert "the final states differ" in result.tripped
