"""`git:REF`, where neither side needs other packages than this environment's."""

import json
import os
import subprocess
import sys

import pytest

import ckptbench
from ckptbench import InputError
from ckptbench.engine.environments.repository import Repository
from ckptbench.report.run.result import Run

pytestmark = pytest.mark.usefixtures("no_pilot")
GRID = {"turns": 1, "reducer": "as-is", "backend": "sqlite", "rounds": 1, "jobs": 2, "quiet": True}
TYPED = """
    from pydantic import BaseModel
    class State(BaseModel):
        log: Annotated[list, operator.add]
        plan: {kind}
    def node(state):
        return {{"log": ["x"], "plan": {value}}}
    def turn_input(turn, seed):
        return {{"log": []}} if turn else {{"log": [], "plan": {value}}}
"""
PADDED = """
    import os, sizes
    def node(state):
        length = sizes.LENGTH * int(os.environ["TIMES"]) + len(open("local.txt").read())
        return {"log": ["x" * length]}
"""


def git(*words):
    settings = ("user.name=test", "user.email=test@localhost", "protocol.file.allow=always")
    options = [word for setting in settings for word in ("-c", setting)]
    subprocess.run(["git", *options, *words], check=True, capture_output=True)


def commit():
    git("add", ".")
    git("commit", "-m", "An edit")


def everything_in(folder):
    files = (file for file in folder.rglob("*") if file.is_file())
    return {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in files}


@pytest.fixture
def repository(tmp_path, monkeypatch):
    (folder := tmp_path / "repo").mkdir()
    monkeypatch.chdir(folder)
    git("init", "-b", "main")
    return folder


def test_a_changed_type_fails_the_gate_in_words(repository, write_graph, tmp_path, no_reports):
    write_graph(TYPED.format(kind="str", value="'a'"), "repo/agent.py")
    commit()
    write_graph(TYPED.format(kind="list[str]", value="['a']"), "repo/agent.py")
    result = ckptbench.compare(
        "git:main", "current", "agent.py", **GRID, fail_on="checks", out=tmp_path / "out"
    )
    assert result.tripped == ["checks"] and result.page().title == "From `git:main` to `current`"
    assert result.checks[["check", "old", "new"]].values.tolist() == [
        ["upgrade", "", "fail"],
        ["rollback", "", "fail"],
    ]
    first = result.page().findings[0].evidence
    assert first.startswith("The change breaks existing threads, on SQLite.")
    assert "a finished thread raises when it goes on" in first and "value of `plan`" in first


@pytest.mark.sweep
def test_each_side_has_its_own_files_and_both_have_the_local_ones(
    repository, write_graph, tmp_path, monkeypatch, no_reports
):
    app = write_graph(PADDED, "repo/apps/desk/old.py").parent
    manifest = {"graphs": {"desk": "./old.py:graph"}, "env": ".env"}
    (app / "langgraph.json").write_text(json.dumps(manifest))
    (library := repository / "library").mkdir()
    (library / "sizes.py").write_text("LENGTH = 1000")
    (repository / ".gitignore").write_text("local.txt")
    (repository / ".gitattributes").write_text("library export-ignore")
    commit()
    git("mv", "apps/desk/old.py", "apps/desk/new.py")
    (app / "langgraph.json").write_text(json.dumps(manifest).replace("old", "new"))
    (library / "sizes.py").write_text("LENGTH = 3000")
    (app / ".env").write_text("TIMES=2")
    (app / "local.txt").write_text("x" * 500)
    monkeypatch.setenv("PYTHONPATH", str(library))  # As an editable install leads there.
    monkeypatch.chdir(app)
    before = everything_in(repository)

    result = ckptbench.compare(
        "git:HEAD", "current", "desk", **GRID, fail_on="checks", out=tmp_path / "out"
    )
    run = Run(result.folder)
    assert dict(run.summary.set_index("environment")["state_bytes"]) == {
        "git:HEAD": pytest.approx(2500, abs=30),
        "current": pytest.approx(6500, abs=30),
    }
    assert set(run.samples["paired"]) == {1} and set(result.checks["new"]) == {"pass"}
    assert not result.failed and result.caveats[0].kind == "code_changed"
    assert "Existing threads go on after the change, and again" in result.markdown()
    assert everything_in(repository) == before
    assert "ckptbench-" not in (result.folder / "run.json").read_text()


def test_a_new_serializer_is_paired_and_cannot_be_taken_back(
    repository, write_graph, tmp_path, no_reports
):
    (repository / "requirements.txt").write_text("a-package-that-no-index-has")
    write_graph(name="repo/agent.py")
    commit()
    encrypted = """
        from langgraph.checkpoint.memory import InMemorySaver
        from langgraph.checkpoint.serde.encrypted import EncryptedSerializer as Serializer
        graph = graph.compile(InMemorySaver(serde=Serializer.from_pycryptodome_aes(key=b"k" * 16)))
    """
    write_graph(name="repo/agent.py", after=encrypted)
    result = ckptbench.compare(
        "git:main", "current", "agent.py", **GRID, python=sys.executable, out=tmp_path / "out"
    )
    assert result.table.set_index("metric")["verdict"]["logical_bytes"] == "worse"
    assert list(result.checks["new"]) == ["pass", "fail"]
    assert result.page().findings[0].evidence.startswith("Taking the change back breaks threads")


def test_copies_have_submodules_links_and_the_right_untracked_files(
    repository, tmp_path, monkeypatch
):
    def write(**texts):
        for name, text in texts.items():
            (repository / name).write_text(text)

    def copied(copy, name):
        (folder := tmp_path / name).mkdir()
        copy(folder)
        found.link_local_files(folder)
        names = ("kept", "link", "deleted", "new", "ignored", ".env", "inner/kept", "__pycache__/a")
        return {name: (folder / name).read_text() for name in names if (folder / name).exists()}

    write(kept="first", deleted="old", **{".gitignore": "ignored\n__pycache__"})
    (repository / "link").symlink_to("kept")
    commit()
    git("submodule", "add", str(repository), "inner")
    commit()
    (repository / "deleted").unlink()
    (repository / "__pycache__").mkdir()
    write(kept="second", new="new", ignored="local")
    write(**{".env": "A=1", "inner/kept": "third", "__pycache__/a": ""})
    monkeypatch.setenv("GIT_INDEX_FILE", ".git/index")  # As in a pre-commit hook.
    before, found = everything_in(repository), Repository.around(repository / "no" / "file.py")

    local = {"ignored": "local", ".env": "A=1"}
    assert copied(lambda folder: found.copy_commit(found.commit("main"), folder), "old") == {
        "kept": "first", "link": "first", "deleted": "old", "inner/kept": "first", **local,
    }  # fmt: skip
    assert copied(found.copy_working_tree, "new") == {
        "kept": "second", "link": "second", "new": "new", "inner/kept": "third", **local,
    }  # fmt: skip
    assert everything_in(repository) == before


def test_an_import_from_the_working_tree_is_refused(repository, write_graph):
    write_graph(f"import sys; sys.path[:0] = ['{repository}']; import sizes", "repo/agent.py")
    (repository / "sizes.py").touch()
    commit()
    with pytest.raises(
        InputError, match=r"at git:main: the app imports sizes\.py from the working"
    ):
        ckptbench.compare("git:main", "current", "agent.py", **GRID)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["git:mian", "current", "agent.py"], "git:mian names no commit of the repository repo"),
        (["git:--all", "current", "agent.py"], "git:--all names no commit"),
        (["git:", "current", "agent.py"], "git: names no commit"),
        (["git:main", "current", "new.py"], "at git:main: there is no new.py; compare with a"),
        (["git:main", "current", "../outside.py"], "needs the app to be in a git repository"),
        (["git:main", "current", "desk"], "at git:main: cannot read langgraph.json"),
        (["git:main", "current"], "needs an app of yours"),
    ],
)
def test_bad_input_is_refused_before_any_work(repository, write_graph, arguments, cause):
    write_graph(name="repo/agent.py")
    commit()
    write_graph(name="repo/new.py"), write_graph(name="outside.py")
    with pytest.raises(InputError, match=cause):
        ckptbench.compare(*arguments, quiet=True)
    assert sorted(os.listdir()) == [".git", "agent.py", "new.py"]  # noqa: PTH208


def test_other_commands_say_that_they_take_no_commit_and_no_rehearsal():
    with pytest.raises(InputError, match="can only be a side of `compare`"):
        ckptbench.check(release="git:main")
    with pytest.raises(InputError, match="needs two sides"):
        ckptbench.check(check="upgrade", backend="sqlite")
