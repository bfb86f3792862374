"""The GitHub workflow of docs/ci.md is valid, and its shell steps do what the page says."""

import json
import os
import re
import shlex
import shutil
import subprocess

import pytest
import yaml
from conftest import ROOT, missing

(TEXT,) = re.findall(r"^```yaml\n(.*?)^```", (ROOT / "docs/ci.md").read_text(), re.M | re.S)
STEPS = {step.get("name"): step for step in yaml.safe_load(TEXT)["jobs"]["compare"]["steps"]}
PINS = "langgraph==1.2.14\nlanggraph-checkpoint-sqlite=={}\nsix==1.16.0\n-e ./library\n"
GROWS_WITH_THE_SAVER = """
    import importlib.metadata, six, letters
    def node(state):
        patch = importlib.metadata.version("langgraph-checkpoint-sqlite")[-1]
        return {"log": [letters.X * 1000 * int(patch)]}
"""


def test_actionlint_accepts_it():
    if not shutil.which("actionlint"):
        missing("actionlint")
    subprocess.run(["actionlint", "-"], input=TEXT, text=True, check=True)


def test_it_needs_nothing_that_a_fork_lacks():
    assert not re.search(r"\b(vars|secrets)\.", TEXT)
    writing = [step for step in STEPS.values() if "github.token" in str(step)]
    assert writing and all("repo.full_name == github.repository" in s["if"] for s in writing)


@pytest.mark.sweep
def test_a_pull_request_that_changes_only_a_saver_is_caught(write_graph, cli):
    app = write_graph(GROWS_WITH_THE_SAVER).parent
    (app / "langgraph.json").write_text(json.dumps({"graphs": {"agent": "./agent.py:graph"}}))
    (app / "library").mkdir()
    (app / "library" / "pyproject.toml").write_text('[project]\nname = "letters"\nversion = "1"')
    (app / "library" / "letters.py").write_text("X = 'x'")

    def git(*words):
        author = ("-c", "user.name=test", "-c", "user.email=test@localhost")
        return subprocess.check_output(["git", *author, *words], cwd=app, text=True)

    def commit(saver):
        (app / "requirements.txt").write_text(PINS.format(saver))
        git("add", ".")
        git("commit", "-m", saver)

    git("init", "-b", "main")
    commit("3.1.1")
    git("switch", "-c", "change")
    commit("3.1.2")
    git("switch", "--detach", "main")
    git("merge", "--no-ff", "-m", "merge", "change")

    # The checks take long, and have tests of their own.
    program, *words = shlex.split(
        STEPS["Compare"]["run"].replace("\\\n", "").replace(",checks", "")
    )
    assert program == "ckptbench"
    small = ["--turns=2", "--backend=sqlite", "--rounds=1", "--reducer=as-is", "--no-checks"]
    cli(*words, *small, status=1)
    summarize = ["bash", "-ec", STEPS["Summarize"]["run"]]
    variables = os.environ | {"GITHUB_STEP_SUMMARY": "/dev/stdout"}
    summary = subprocess.check_output(summarize, cwd=app, env=variables, text=True).replace(
        "\\", ""
    )
    assert "logical bytes is more than the 5% allowed" in summary
    assert git("status", "--short", "--ignored") == "?? comparison/\n"
