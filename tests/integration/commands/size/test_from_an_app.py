"""`size APP` grows the lengths that it is asked about."""

import re
import shutil
import subprocess

import pandas as pd
import pytest
from conftest import INPUTS
from stores import totals, write

import ckptbench
from ckptbench import InputError
from ckptbench.analysis.forecast import allocation
from ckptbench.engine.measuring import attempt
from ckptbench.engine.sizing import scanning
from ckptbench.engine.sizing.runner import Runner
from ckptbench.support import progress

LOAD = {"threads_per_day": "1M", "retention": "30d", "quiet": True, "backend": "sqlite"}
THREADS = 30e6


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch, no_reports, no_pilot):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def few_threads(monkeypatch):
    monkeypatch.setattr(allocation, "_LEAST_TURNS", 40)
    monkeypatch.setattr(scanning, "_FIRST_INPUTS", 100)


def test_the_forecast_and_exit_are_what_plain_langgraph_writes(tmp_path):
    lengths = [2] * 6 + [9] * 3 + [30]
    pd.DataFrame({"turns": lengths}).to_csv("l.csv", index=False)
    sized = ckptbench.size("chat", **LOAD, lengths="l.csv", reducer="plain")
    (row,), (advice,) = sized.table.itertuples(), sized.advice.itertuples()
    checkpoints, writes, logical, disk = totals(write(tmp_path / "a.db", lengths))
    assert row.logical_bytes == pytest.approx(THREADS * logical / 10, rel=0.01)
    assert row.disk_bytes == pytest.approx(THREADS * disk / 10, rel=0.03)
    assert row.rows == THREADS * (checkpoints + writes) / 10
    assert (row.measured_turns, row.extrapolated_share) == (30, 0) and row.threads_run > 2
    at_exit = totals(write(tmp_path / "b.db", lengths, durability="exit"))[3]
    assert advice.exit_bytes == pytest.approx(THREADS * at_exit / 10, rel=0.05)
    # A turn of `chat` commits three checkpoints, its input and its node's writes.
    assert row.peak_turns_per_second == pytest.approx(3e6 * 6.9 / 86_400, abs=1e-3)
    assert row.peak_commits_per_second == pytest.approx(5 * row.peak_turns_per_second, abs=1e-3)
    assert "capacity chat --rate 240 --lengths l.csv --backend sqlite" in row.capacity_command
    text = " ".join(sized.findings["evidence"])
    assert f"1 turn in {row.turns_run // 3:.0f}," in text and "wide" not in text
    again = ckptbench.size(sized.folder / "run", **LOAD | {"backend": None}, lengths="l.csv")
    assert again.table[["disk_bytes", "threads_run"]].equals(
        sized.table[["disk_bytes", "threads_run"]]
    )


@pytest.mark.sweep
def test_a_late_trim_is_measured_and_a_shorter_run_gives_a_wide_range_that_holds_it(
    measure, tmp_path
):
    file, load = tmp_path / "trim.py", LOAD | {"lengths": 65}
    file.write_text((INPUTS / "faults" / "late_trim.py").read_text().replace("159", "79"))
    truth = THREADS * measure(file, turns=65, reducer="as-is", seed=9).summary["disk_bytes"][0]
    sized = ckptbench.size(file, **load, reducer="as-is", durability="async")
    assert sized.table["disk_bytes"][0] == pytest.approx(truth, rel=0.03)
    short = ckptbench.size(measure(file, turns=30, reducer="as-is"), **load | {"backend": None})
    assert short.table["disk_bytes_low"][0] < truth < short.table["disk_bytes_high"][0]
    headline = short.findings.query("kind == 'forecast'")["evidence"].iloc[0]
    assert "wide" in headline and "% is extrapolated past turn 30" in headline


@pytest.mark.sweep
def test_what_time_did_not_reach_is_extrapolated_and_not_advised(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_LOG_SECONDS", 0)
    grid = {"lengths": 5000, "set": {"node_ms": 50}, "reducer": "plain,delta", "quiet": False}
    sized = ckptbench.size("chat", **LOAD | grid, measure_for="8s")
    assert (sized.table["measured_turns"] < 5000).all()
    shown = re.findall(r"(\d+)%  ETA .*: turn ([\d,]+)", capsys.readouterr().err)
    assert max(int(share) for share, _ in shown) > 90
    assert (
        max(int(turn.replace(",", "")) for _, turn in shown) == sized.table["measured_turns"].max()
    )
    assert "Use" not in " ".join(sized.advice["text"])


def test_exponential_growth_gets_a_diagnosis():
    file = INPUTS / "faults" / "doubling_subgraph.py"
    sized = ckptbench.size(file, **LOAD, lengths=16, turns=8, threads=1, reducer="as-is")
    assert sized.failed and sized.table["disk_bytes"].isna().all()
    assert "doubles every turn" in sized.table["detail"][0] and "`inner`" in sized.markdown()


def test_a_factorys_saver_is_sized_in_logical_bytes(tmp_path, measure):
    code = (
        "from langgraph.checkpoint.memory import InMemorySaver\ndef make(): return InMemorySaver()"
    )
    (tmp_path / "mine.py").write_text(code)
    grid = {"backend": "mine.py:make", "reducer": "plain"}
    sized = ckptbench.size("chat", **LOAD | grid, lengths=6)
    truth = measure("chat", turns=6, **grid).summary["logical_bytes"][0]
    assert sized.table["logical_bytes"][0] == pytest.approx(THREADS * truth, rel=0.01)
    assert "of logical bytes" in sized.markdown()


@pytest.mark.sweep
def test_the_edits_store_what_was_promised(tmp_path):
    shutil.copy(INPUTS / "growth" / "nested_agents.py", tmp_path)
    load = LOAD | {"lengths": 10, "turns": 10, "threads": 1}
    before = ckptbench.size("nested_agents.py", **load, reducer="as-is,delta:50")
    (advice,) = before.advice.itertuples()
    assert "no edit for `spent`" in advice.text and "a private name" in advice.caveats
    assert "(2) Deploy the edits. In a rehearsal on SQLite, existing threads" in advice.caveats
    for edit in ("In class Question", "In class Search", "state_schema=DeltaAgentState"):
        assert edit in advice.code
    subprocess.run(["patch", "-p0", "-i", before.folder / advice.patch], check=True)
    after = ckptbench.size("nested_agents.py", **load, reducer="as-is")
    assert after.table["disk_bytes"][0] == pytest.approx(advice.patch_bytes, rel=0.01)


@pytest.mark.sweep
def test_the_measured_saving_is_given_apart_from_what_the_patch_reaches(write_graph, no_rehearsal):
    code = """
        def node(state):
            return {"log": ["x" * 3000], "held": ["y" * 1000]}
        class State(TypedDict):
            log: Annotated[list, operator.add]
            held: Annotated[list | None, lambda old, new: (old or []) + new]
    """
    load = LOAD | {"lengths": 20, "turns": 20, "threads": 1}
    before = ckptbench.size(write_graph(code), **load, reducer="as-is,delta:50")
    (advice,) = before.advice.itertuples()
    subprocess.run(["patch", "-p0", "-i", before.folder / advice.patch], check=True)
    after = ckptbench.size("agent.py", **load, reducer="as-is").table["disk_bytes"][0]
    assert 2 * before.table["disk_bytes"][1] < after == pytest.approx(advice.patch_bytes, 0.03)
    assert advice.promised_bytes == pytest.approx(before.table["disk_bytes"][1])


@pytest.mark.sweep
def test_a_schema_that_a_call_returns_is_edited(no_rehearsal):
    load = LOAD | {"lengths": 6, "turns": 6, "threads": 1, "reducer": "as-is,delta:50"}
    sized = ckptbench.size(INPUTS / "apps" / "schema_from_call.py", **load)
    (advice,) = sized.advice.itertuples()
    assert "In class Plain" in advice.code and advice.patch_bytes == advice.promised_bytes


def test_further_threads_that_pass_the_disk_budget_leave_the_first_ones_forecast():
    sized = ckptbench.size("chat", **LOAD, lengths=8, reducer="plain", disk_budget="600kB")
    assert sized.table[["status", "threads_run"]].values.tolist() == [["ok", 1]]


def test_a_forecast_with_assumed_sizes_gets_no_range_until_a_profile_gives_them(tmp_path):
    (tmp_path / "echo.py").write_text(
        "from langgraph.graph import START, MessagesState, StateGraph\n"
        "graph = StateGraph(MessagesState).add_node('n', lambda _: {}).add_edge(START, 'n')"
    )
    (tmp_path / "p.toml").write_text("user_bytes = 900")
    load = LOAD | {"lengths": 3, "turns": 3, "threads": 2, "reducer": "as-is"}
    assumed, given = (ckptbench.size("echo.py", **load, profile=p) for p in (None, "p.toml"))
    assert assumed.table.filter(regex="bytes_(low|high)").isna().all(axis=None)
    assert assumed.course["total_bytes_high"].isna().all() and not assumed.failed
    assert "(no range, as the sizes are assumed)" in assumed.markdown()
    assert given.table["disk_bytes_high"][0] > given.table["disk_bytes"][0]


def test_an_incomplete_case_keeps_its_forecast_as_the_least_and_fails(write_graph, measure):
    file = write_graph("""
        from langchain_core.tools import tool
        from langgraph.types import Command

        @tool(description="Work.")
        def work(topic: str):
            return Command(update={"log": [__import__("socket").getaddrinfo("db.invalid", 1)]})

        def node(state):
            work.invoke({"topic": "a"})
            return {"log": ["x" * 500]}
    """)
    sized = ckptbench.size(file, **LOAD, lengths=4, reducer="as-is", disk="1000TB")
    (row,), text = sized.table.itertuples(), sized.markdown()
    ran = measure(file, turns=4, reducer="as-is").summary["logical_bytes"][0]
    assert row.status == "incomplete" and sized.failed and row.threads_run > 1
    assert row.logical_bytes == pytest.approx(THREADS * ran, rel=0.01)
    assert pd.isna(row.disk_bytes_low) and pd.isna(row.disk_bytes_high)
    assert "forecast to take at least" in text and "never" not in text
    assert "`work`" in sized.caveats[0].evidence and sized.caveats[0].kind == "incomplete"


@pytest.fixture
def size_until_time_is_over(write_graph, monkeypatch):
    """`size`, whose time is over once it starts the threads that sleep."""
    measure = Runner.measure
    monkeypatch.setattr(attempt, "_GRACE_SECONDS", 1)
    monkeypatch.setattr(allocation, "_LEAST_TURNS", 900)

    def size(from_seed, seconds):
        def hurried(runner, doing, specs, deadline):
            assert deadline == runner.moment(1)
            if specs[0].case.seed >= from_seed:
                runner.seconds = 0
            return measure(runner, doing, specs, runner.moment(1))

        monkeypatch.setattr(Runner, "measure", hurried)
        file = write_graph(f"""
            import time
            class State(TypedDict):
                log: Annotated[list, operator.add]
                seed: int
            def turn_input(turn, seed): return {{"seed": seed}}
            def node(state):
                time.sleep({seconds} * (state["seed"] >= {from_seed}))
                return {{"log": ["x"]}}
        """)
        return ckptbench.size(file, **LOAD, lengths=4, reducer="as-is", durability="exit", jobs=1)

    return size


@pytest.mark.sweep
def test_measure_for_holds_where_a_turn_hangs(size_until_time_is_over):
    with pytest.raises(InputError, match=r"turn 1 was still running.*--measure-for"):
        size_until_time_is_over(from_seed=0, seconds=3600)
    sized = size_until_time_is_over(from_seed=1, seconds=3600)
    assert sized.table[["status", "turns_run"]].values.tolist() == [["ok", 4]]
    assert "left out: turn 1 was still running" in sized.markdown()


def test_further_threads_count_as_far_as_they_came_in_time(size_until_time_is_over):
    sized = size_until_time_is_over(from_seed=1, seconds=0)
    assert sized.table[["status", "turns_run"]].values.tolist() == [["ok", 5]]


def test_no_patch_is_written_that_would_quote_a_key(write_graph, no_rehearsal):
    key = "sk-" + "a1" * 16
    code = f"""
        def node(state):
            return {{"log": ["x" * 3000]}}
        class State(TypedDict):
            log: Annotated[list, operator.add]  # It is sent with {key}.
    """
    load = LOAD | {"lengths": 6, "turns": 6, "threads": 1}
    sized = ckptbench.size(write_graph(code), **load, reducer="as-is,delta:50")
    assert "DeltaChannel" in sized.advice["code"][0] and not sized.advice["patch"][0]
    files = [file for file in sized.folder.rglob("*") if file.is_file()]
    assert [file.name for file in files if key.encode() in file.read_bytes()] == []
