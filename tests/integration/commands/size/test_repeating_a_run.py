"""`size` and `--resume` repeat the workload of a run, and heed how it went."""

import pytest
from conftest import INPUTS

import ckptbench
from ckptbench import InputError
from ckptbench.commands.run import RunOptions, pipeline
from ckptbench.engine.measuring import attempt
from ckptbench.engine.measuring.schedule import Sampling

KEY, PASSWORD = "zk9-Qw7rT2", "pw8Xv3mN"

PROFILE = "user_bytes = {}"

LOAD = {"threads_per_day": 20_000, "lengths": 4, "retention": "30d", "quiet": True}


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch, no_reports, no_pilot):
    monkeypatch.chdir(tmp_path)


def resume(folder, **options):
    given = RunOptions.of({"out": folder, "quiet": True, "resume": True, **options})
    return pipeline.measure([], given, Sampling(2, 2))


def record_jobs(monkeypatch):
    """What each worker is told from now on."""
    jobs, job = [], attempt.Job
    monkeypatch.setattr(attempt, "Job", lambda *a, **k: jobs.append(job(*a, **k)) or jobs[-1])
    return jobs


def saved(folder):
    return "".join(f.read_text(errors="ignore") for f in folder.rglob("*") if f.is_file())


def test_a_repeat_gets_the_true_values_or_refuses(measure, write_graph, monkeypatch):
    file = write_graph(
        after=f"""
        def scenario(route='/api/v1', url='db://me:{PASSWORD}@h'):
            assert (route, url) == ('/api/v1', 'db://me:{PASSWORD}@h') or url == 'db://me:no9@h'
            return graph
        """
    )
    url = f"url=db://me:{PASSWORD}@h"
    run = measure(file, turns=4, reducer="as-is", set=["route=/api/v1", url])
    for repeat in (
        lambda **typed: resume(run.folder, **typed),
        lambda **typed: ckptbench.size(run, **LOAD, verify=True, **typed),
    ):
        with pytest.raises(InputError, match="add --set url=VALUE"):
            repeat()
        with pytest.raises(InputError, match="same value as then"):
            repeat(set="url=db://me:no9@h")
    assert list(resume(run.folder, set=url).summary["status"]) == ["ok"]

    jobs = record_jobs(monkeypatch)
    again = {"set": url, "no_shortcuts": True, "allow_network": True, "out": "size"}
    sized = ckptbench.size(run, **LOAD, verify=True, verify_threads=2, **again)
    (made,) = jobs
    assert dict(made.case.workload.params) == {"route": "/api/v1", "url": url[4:]}
    assert not made.shortcuts and made.case.workload.allow_network
    assert PASSWORD not in saved(sized.folder) + saved(run.folder)


@pytest.mark.sweep
def test_a_delta_that_crashes_late_is_not_advised(measure):
    run = measure(INPUTS / "faults" / "late_error.py", turns="30,75", reducer="as-is,delta:1000")
    sized = ckptbench.size(run, **LOAD | {"lengths": 60})
    assert list(sized.table["status"]) == ["ok", "error"]
    assert list(sized.advice["reducer"]) == ["as-is"] and "Use delta" not in repr(sized)


def test_size_says_the_runs_caveats_first_and_repeats_its_profile_and_stream(
    write_graph, tmp_path, monkeypatch
):
    file = write_graph(after="graph.add_node('idle', node)")
    (tmp_path / "p.toml").write_text(PROFILE.format(300))
    jobs = record_jobs(monkeypatch)
    grid = {"turns": 4, "threads": 1, "reducer": "as-is", "backend": "sqlite", "stream": "values"}
    sized = ckptbench.size(file, **LOAD, **grid, profile="p.toml", verify=True, verify_threads=2)
    assert "idle" in ckptbench.load(sized.folder).findings["evidence"][0]
    assert jobs[-1].case.threads == 2
    workload = jobs[-1].case.workload
    assert (workload.stream, workload.profile.user_bytes.mean) == (("values",), 300)

    (tmp_path / "p.toml").write_text(PROFILE.format(900))
    with pytest.raises(InputError, match="profile has changed"):
        ckptbench.size(sized.folder / "run", **LOAD, verify=True)
