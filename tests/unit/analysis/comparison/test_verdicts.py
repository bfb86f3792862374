"""Verdicts and gates, on folders whose figures are made up, so that the right answer is known."""

import itertools
from dataclasses import replace

import pytest

from ckptbench import InputError
from ckptbench.commands.compare import CompareOptions, pipeline
from ckptbench.model.jobs import Interpreter
from ckptbench.report.compare.result import Comparison
from ckptbench.results.folder import writing
from ckptbench.results.manifest import Manifest
from ckptbench.results.tables import ChannelRow, Measurement, SampleRow, SummaryRow

ROW = SummaryRow(
    case_id="c1", scenario="agent.py", params="", reducer="as-is", durability="async",
    backend="sqlite", serde="msgpack", api="sync", compression="", rtt_ms=None, threads=1,
    release="1.3.0", saver_version="3", turns=20, status="ok", environment="current",
    logical_bytes=100_000, disk_bytes=1_000_000, checkpoints=600, state_bytes=1000,
    restore_p50_ms=2.0,
)  # fmt: skip
CALM = [(2.0, 0)] * 10
"""The milliseconds of a restore at each position, and whether the machine was busy."""


@pytest.fixture
def compared(tmp_path):
    numbers = itertools.count()

    def folder(code="a", timings=CALM, seed=0, guard="seccomp+landlock", **changes):
        row, out = replace(ROW, **changes), tmp_path / str(next(numbers))
        out.mkdir()
        interpreter = Interpreter("3.11", {"langgraph": row.release}, None, guard=guard)
        Manifest(
            verb="run", command="", seed=seed, cases=["c1"], scenarios={row.scenario: code},
            environments={"current": interpreter},
        ).write(out)  # fmt: skip
        samples = [
            SampleRow("c1", 20, turn, 0, "restore", ms, None, busy=busy)
            for turn, (ms, busy) in enumerate(timings, 11)
        ]
        size = row.state_bytes
        channel = ChannelRow("c1", 20, "writes", "", "log", 1, 1, 1, "", "", "", None, size, size)
        with writing(out) as tables:
            tables.keep(())
            tables.add(Measurement(samples=samples, channels=[channel], summary=[row]))
        return str(out)

    def compared(fail_on=None, **new):
        options = CompareOptions.of({"fail_on": fail_on, "out": tmp_path / str(next(numbers))})
        return Comparison(pipeline._folders([folder(), folder(**new)], options))

    return compared


def row(result, metric):
    return result.table.set_index("metric").loc[metric]


@pytest.mark.parametrize(
    ("metric", "value", "verdict"),
    [
        ("logical_bytes", 100_400, "same"),
        ("logical_bytes", 100_600, "worse"),
        ("logical_bytes", 99_400, "better"),
        ("disk_bytes", 1_060_000, "same"),  # 6%, but less than 64 KiB.
        ("disk_bytes", 1_070_000, "worse"),
        ("checkpoints", 601, "worse"),
    ],
)
def test_exact_metrics(compared, metric, value, verdict):
    found = row(compared(**{metric: value}), metric)
    was = getattr(ROW, metric)
    assert (found["old"], found["new"], found["verdict"]) == (was, value, verdict)
    assert found["ratio"] == pytest.approx(value / was, rel=1e-4)


@pytest.mark.parametrize(
    ("limit", "value", "trips"),
    [("5%", 104_000, False), ("3%", 104_000, True), ("3%", 50_000, False), ("0.1%", 100_200, True)],
)
def test_a_limit_trips_only_when_it_is_passed(compared, limit, value, trips):
    assert compared(f"logical_bytes:{limit}", logical_bytes=value).failed == trips


def test_a_case_that_fails_or_is_gone_trips_the_gate(compared):
    broken = compared("logical_bytes:5%", status="error")
    assert row(broken, "status")["verdict"] == "worse"
    assert "could not be compared" in broken.tripped[0]


def test_a_timing_that_triples_is_worse_and_a_small_change_is_unsure(compared):
    found = row(compared(timings=[(6.0, 0)] * 10), "restore_p50_ms")
    assert (found["verdict"], found["paired_ratio"]) == ("worse", pytest.approx(3))
    assert row(compared(timings=[(2.4, 0)] * 10), "restore_p50_ms")["verdict"] == "unsure"


def test_disturbed_timings_have_no_part_in_a_verdict(compared):
    half = compared(timings=[(2.0, 0)] * 5 + [(60.0, 1)] * 5)
    assert row(half, "restore_p50_ms")["paired_ratio"] == pytest.approx(1)
    assert "disturbed 5 of 20 timings" in half.caveats[-1].evidence
    busy = compared("restore_p50_ms:10%", timings=[(60.0, 1)] * 10, restore_p50_ms=60.0, busy=1)
    found = row(busy, "restore_p50_ms")
    assert (found["verdict"], found["detail"]) == ("unsure", "the machine was busy")
    assert not busy.failed and "too few to judge 1 row" in busy.caveats[-1].evidence


def test_timings_of_two_machines_get_no_verdict(compared):
    found = row(compared(timings=[(6.0, 0)] * 10, machine="another"), "restore_p50_ms")
    assert (found["verdict"], found["detail"]) == ("unsure", "timed on different machines")


@pytest.mark.parametrize(
    ("fail_on", "changes", "trips"),
    [
        ("logical_bytes:5%", {}, True),
        ("logical_bytes:5%", {"code": "b"}, False),
        ("logical_bytes:5%,state", {"code": "b"}, True),
        ("logical_bytes:5%", {"code": "b", "release": "1.3.1"}, True),
        (None, {}, False),
    ],
)
def test_another_state_is_never_a_gain_and_trips_unless_edited(compared, fail_on, changes, trips):
    result = compared(fail_on, state_bytes=500, logical_bytes=50_000, **changes)
    assert row(result, "state")["verdict"] == "differs"
    assert row(result, "logical_bytes")["verdict"] == "unsure"
    assert result.tripped == (["the final states differ"] if trips else [])


def test_an_edited_copy_is_paired_with_its_original(compared):
    edits = {"scenario": "copy.py", "durability": "exit", "params": "window=5"}
    result = compared(code="b", logical_bytes=50_000, **edits)
    assert row(result, "logical_bytes")["verdict"] == "better"
    assert {(caveat.kind, caveat.subject) for caveat in result.caveats} == {
        ("code_changed", "copy.py"),
        *(("paired_across", column) for column in edits),
    }


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"seed": 1}, "seeds"),
        ({"params": "size=9"}, "differ in params"),
        ({"scenario": "chat"}, "differ in scenario"),
        ({"code": "b", "backend": "postgres"}, "differ in backend"),
    ],
)
def test_unlike_workloads_are_refused(compared, changes, cause):
    with pytest.raises(InputError, match=cause):
        compared(**changes)


def test_an_incomplete_side_trips_the_gate_and_its_fewer_bytes_are_no_gain(compared):
    result = compared("logical_bytes:5%", status="incomplete", logical_bytes=10_000)
    assert result.failed and result.tripped
    found = row(result, "logical_bytes")
    assert (found["new"], found["verdict"]) == (10_000, "unsure") and "at least" in found["detail"]
    assert "bytes_better" not in set(result.findings["kind"])


@pytest.mark.parametrize(
    ("guard", "verdict"),
    [("audit", "unsure"), ("none", "unsure"), ("seccomp", "worse"), ("", "worse")],
)
def test_a_difference_in_guards_is_not_put_down_to_the_app(compared, guard, verdict):
    result = compared("logical_bytes:5%", guard=guard, logical_bytes=700_000)
    assert row(result, "logical_bytes")["verdict"] == verdict
    assert row(result, "disk_bytes")["verdict"] == "same"
    assert ("other_guard" in [caveat.kind for caveat in result.caveats]) == (verdict == "unsure")
    assert ("could not be compared" in result.tripped[0]) == (verdict == "unsure")
    assert row(compared(guard=guard, status="incomplete"), "status")["verdict"] == verdict


def test_turn_p95_is_not_judged_and_a_gate_on_it_is_refused(compared, monkeypatch):
    monkeypatch.setitem(globals(), "ROW", replace(ROW, turn_p95_ms=59.0))
    assert "turn_p95_ms" not in set(compared().table["metric"])
    with pytest.raises(InputError, match="too few turns"):
        compared("turn_p95_ms:10%")
