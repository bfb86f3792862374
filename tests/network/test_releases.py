"""`compare`, `check` and `bisect`, on real releases."""

import pytest
from conftest import INPUTS, assert_ok, only_checks, run_notebook
from dask_cluster import LoopbackCluster
from published import PUBLISHED, assert_published

import ckptbench
from ckptbench import InputError

FIXED_IN_1_2_18 = {
    "error_handler_in_parallel", "error_handler_on_streams", "stream_failed_task",
    "stream_checkpoint_at_recursion_limit", "stream_checkpoint_on_interrupt",
}  # fmt: skip
FAILING_IN_1_2_11 = {
    "delta_exit_resume", "delta_failed_write", "delta_fork", "delta_old_checkpoint",
    "delta_parallel_order", "delta_paused_subgraph", "delta_read_as_plain",
}  # fmt: skip


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch, no_reports):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """`make check-table` runs every check on every release."""
    grid = {"turns": 60, "backend": "sqlite", "rounds": 1, "fail_on": "logical_bytes:5%,checks"}
    with only_checks(
        checks=[*sorted(FIXED_IN_1_2_18), "delete_thread"],
        deliveries=["node", "first_command"],
        changes=["append", "remove_all", "chunk", "remove_and_add"],
    ):
        return ckptbench.compare(
            "1.2.17", "1.2.18", **grid, out=tmp_path_factory.mktemp("pair"), quiet=True
        )


def test_1_2_18_changes_the_default_frequency_and_fixes_three_faults(pair):
    verdicts = pair.table.set_index(["metric", "reducer"])["verdict"]
    assert dict(verdicts["logical_bytes"]) == {"plain": "same", "delta": "worse"}
    assert set(verdicts["restore_p50_ms"]) == {"unsure"}  # One round is too little.
    rehearsed = pair.checks.query("old == ''")
    assert rehearsed[["check", "new"]].values.tolist() == [
        ["upgrade", "pass"],
        ["rollback", "pass"],
    ]
    changed = pair.checks.query("old != '' and old != new")
    assert set(changed["check"]) == FIXED_IN_1_2_18
    assert set(changed["new"]) == {"pass"}
    assert pair.failed and pair.tripped == ["logical_bytes:5%"]
    assert "from 1,000 to 100" in (pair.folder / "compare.md").read_text()


def test_the_differential_check_keeps_faults_apart_and_shrinks_them(pair):
    rows = pair.checks[pair.checks["check"].str.startswith("differential_")].set_index("check")
    failing = {name.removeprefix("differential_") for name in rows.query("new == 'fail'").index}
    assert failing == {"first_command", "remove_all"}
    assert set(rows.query("new == 'differs'").index) == {
        "differential_chunk", "differential_remove_and_add",
    }  # fmt: skip
    assert rows.loc["differential_first_command", "detail"] == (
        "first_command(append) under sync -> plain: restored log: ['0', '0', '1'], not ['0', '1']; "
        "delta: restored log is ['0', '1'], but live it was ['0', '0', '1']"
    )
    assert rows.loc["differential_remove_all", "detail"].startswith(
        "node(append), node(remove_all) under"
    )


def test_the_releases_notebook(pair):
    assert run_notebook("4-releases", pair.folder)


@pytest.mark.sweep
def test_1_2_11_as_it_shipped_gives_the_published_table(measure):
    grid = {"turns": list(PUBLISHED["turns"]), "reducer": "plain,delta", "set": "payload=filler"}
    run = measure("append", release="1.2.11", **grid)
    assert_published(run.summary, "delta")
    found = run.manifest.environments["1.2.11"]
    assert (found.packages["langgraph-checkpoint"], found.default_snapshot_frequency) == (
        "4.2.0",
        1000,
    )
    assert set(run.summary["saver_version"]) == {"3.1.1"}


@pytest.mark.sweep
def test_a_machine_of_a_cluster_builds_the_release(measure, pair, tmp_path):
    (tmp_path / "hidden").mkdir()
    with LoopbackCluster(tmp_path, hidden=tmp_path / "hidden") as cluster:
        cluster.add_workers(1, CKPTBENCH_CACHE=str(tmp_path / "cache"))
        run = measure(release="1.2.17", turns=60, reducer="delta", scheduler=cluster.address)
    (row,) = run.summary.itertuples()
    local = pair.table.set_index(["metric", "reducer"]).loc[("logical_bytes", "delta"), "old"]
    assert (row.release, row.logical_bytes) == ("1.2.17", pytest.approx(local, rel=0.005))
    assert list(tmp_path.glob("cache/releases/exact-*/ready"))


@pytest.mark.sweep
def test_a_feature_that_a_release_lacks_is_unsupported(measure):
    run = measure("chat", "channels", release="1.0.0,current", turns=2, reducer="plain,delta")
    statuses = run.summary.groupby("environment")["status"].agg(list)
    assert statuses["1.0.0"] == ["ok", "unsupported", "unsupported", "unsupported"]
    assert statuses["current"] == ["ok"] * 4
    assert run.plot("releases").axes


@pytest.mark.sweep
def test_a_checkout_and_added_packages(measure, write_graph, tmp_path):
    (tmp_path / "mine" / "mine").mkdir(parents=True)
    (tmp_path / "mine" / "mine" / "__init__.py").touch()
    backend = '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"'
    (tmp_path / "mine" / "pyproject.toml").write_text(
        f'{backend}\n[project]\nname = "mine"\nversion = "1"'
    )
    file = write_graph("import mine, six")
    run = measure(file, release=f"1.2.18+{tmp_path}/mine", with_="six", turns=2, reducer="plain")
    assert_ok(run)
    assert str(tmp_path) not in (run.folder / "run.json").read_text()


@pytest.mark.parametrize(
    ("release", "cause"), [("1.2.3", "not found"), ("0.6.0", "too old"), ("soon", "not a release")]
)
def test_a_release_that_does_not_exist_fails_before_any_work(tmp_path, release, cause):
    with pytest.raises(InputError, match=cause):
        ckptbench.compare("1.2.17", release)
    assert not list(tmp_path.iterdir())


@pytest.mark.sweep
@pytest.mark.postgres
def test_named_checks_tell_an_old_release_from_the_current_one():
    def checked(release, names):
        found = ckptbench.check(release=release, backend="postgres", check=names, quiet=True)
        return found.checks.set_index("check")

    old = checked("1.2.11", [*FAILING_IN_1_2_11, "prune"])
    now = checked("current", "[!d]*,delete*,delta_[!ls]*")
    assert set(now.query("status != 'pass'").index) == {"copy_thread", "delete_for_runs"}
    assert set(old.query("status == 'fail'").index) == FAILING_IN_1_2_11
    assert old.loc["prune", "status"] == "unsupported"
    assert now.loc["crash_sync", "detail"].startswith("plain: 0 of 30 steps lost, 0 run twice")
    assert now.loc["crash_exit", "detail"].startswith("plain: 30 of 30 steps lost, 30 run twice")


def test_bisect_by_a_metric():
    grid = {"turns": 55, "reducer": "delta", "backend": "sqlite", "quiet": True}
    assert (
        ckptbench.bisect("1.2.17", "1.2.18", fail_on="logical_bytes:5%", **grid).first_new
        == "1.2.18"
    )


@pytest.mark.sweep
def test_bisect_finds_where_existing_threads_stop_going_on(write_graph):
    file = write_graph("""
        from importlib.metadata import version
        def node(state):
            assert set(state["log"]) <= {version("langgraph")}
            return {"log": [version("langgraph")]}
    """)
    grid = {"turns": 1, "reducer": "as-is", "backend": "sqlite", "quiet": True}
    result = ckptbench.bisect("1.2.17", "1.2.18", file, check="upgrade", **grid)
    (found,) = result.page().findings
    assert result.first_new == "1.2.18" and "1.2.18 broke the check `upgrade`" in found.evidence
    assert "a finished thread raises when it goes on: agent.py" in found.evidence


@pytest.mark.sweep
def test_size_finds_that_its_patch_cannot_be_taken_back_on_an_old_release():
    load = {"threads_per_day": "9M", "retention": "30d", "lengths": 12, "turns": 12, "threads": 1}
    grid = {"reducer": "as-is,delta:100", "backend": "sqlite", "quiet": True}
    sized = ckptbench.size(INPUTS / "chat.py", release="1.2.11", **load, **grid)
    (advice,) = sized.advice.itertuples()
    assert advice.patch and "the edits break" not in advice.text
    # Twelve turns before the patch and two after it, of two messages each.
    assert (
        "On langgraph 1.2.11, taking the edits back breaks threads. A finished thread reads back "
        "changed, without an error: `messages` has 0 items, not 28."
    ) in advice.text
    assert "(1) Upgrade every process" in advice.caveats and "(3) Back up" in advice.caveats
