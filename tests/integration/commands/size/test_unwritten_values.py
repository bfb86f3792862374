"""Sizing most large values gives the rows that writing them all does."""

from dataclasses import replace

import pandas as pd
import pytest

from ckptbench.engine.planning.lengths import read_lengths
from ckptbench.engine.sizing.runner import Runner

GROWING = """
    from ckptbench import Rewind, Text, Update
    text = Text()
    class State(TypedDict):
        log: Annotated[list, operator.add]
        manual: dict
        now_and_then: Annotated[list, operator.add]
    def node(state):
        turn = len(state["log"])
        written = {"log": [text(turn, 700 if turn else 30_000)]}
        if turn % 5 == 0:
            written["now_and_then"] = [text((turn,), 200 if turn else 20_000)]
        return written if turn else written | {"manual": {"page": text("manual", 20_000)}}
"""


@pytest.fixture
def grown(write_graph, tmp_path):
    """For each backend, a timed thread that is sized, and the same one that is written."""

    def grown(code="", timed=True, **options):
        options = {"reducer": "as-is", "backend": "sqlite", "quiet": True} | options
        with Runner([str(write_graph(GROWING + code))], options, 600, tmp_path) as runner:
            sized = [runner.longest(case, read_lengths("20"), timed) for case in runner.grid.cases]
            written = [replace(spec, needs_storage=True) for spec in sized]
            found = [runner.measure("", specs, None) for specs in (sized, written)]
        return list(zip(*found, strict=True))

    return grown


def by_turn(found):
    return pd.DataFrame(found.growth).groupby(["turn", "table", "channel"]).sum(numeric_only=True)


@pytest.mark.postgres
@pytest.mark.parametrize("api", ["sync", pytest.param("async", marks=pytest.mark.sweep)])
def test_every_figure_is_that_of_the_written_thread(grown, api):
    code = "def turn_input(turn, seed): return Update({'log': ['edit']}) if turn == 14 else {}"
    for sized, written in grown(f"    {code}", backend="sqlite,postgres", api=api):
        (ours,), (truth,) = sized.summary, written.summary
        assert (ours.status, ours.path, truth.path) == ("ok", "sized", "fast")
        for figure, error in {"logical": 0.001, "stored": 0.01, "largest_row": 0.001}.items():
            name = f"{figure}_bytes"
            assert getattr(ours, name) == pytest.approx(getattr(truth, name), rel=error)
        # A second connection leaves a page of each table part-filled.
        assert ours.disk_bytes == pytest.approx(truth.disk_bytes, abs=8 * 8192)
        assert (ours.wal_bytes or 0) == pytest.approx(truth.wal_bytes or 0, rel=0.05)
        rows, true_rows = by_turn(sized), by_turn(written)
        assert rows["rows"].equals(true_rows["rows"])
        # The versions in a checkpoint's own fields hold random numbers.
        values = rows.index.get_level_values("channel") != "(checkpoint)"
        assert rows["logical_bytes"][values].equals(true_rows["logical_bytes"][values])
        assert rows["page_bytes"].sum() == pytest.approx(true_rows["page_bytes"].sum(), rel=0.01)
        causes = [{row.kind: row.logical_bytes for row in each.causes} for each in (sized, written)]
        assert causes[0] == pytest.approx(causes[1], rel=0.01)


@pytest.mark.sweep
@pytest.mark.postgres
def test_a_turns_writes_in_one_commit_log_as_much_as_the_savers_own_commits(grown):
    small = "    def node(state): return {'log': ['line']}"
    ((sized, written),) = grown(small, backend="postgres", reducer="delta:8")
    (ours,), (truth,) = sized.summary, written.summary
    assert (ours.status, ours.path, ours.writes) == ("ok", "fast", truth.writes)
    assert ours.logical_bytes == pytest.approx(truth.logical_bytes, rel=0.005)
    assert ours.wal_bytes == pytest.approx(truth.wal_bytes, rel=0.01)


@pytest.mark.postgres
def test_text_that_follows_a_repetitive_upload_compresses_as_text_does(grown):
    code = """
    def node(state):
        table = "".join(f"{row},active,eu-west-1,unassigned,standard\\n" for row in range(5000))
        return {"log": [text(len(state["log"]), 900) if state["log"] else table]}
    """
    ((sized, written),) = grown(code, backend="postgres", timed=False)
    (ours,), (truth,) = sized.summary, written.summary
    assert (ours.path, truth.path) == ("sized", "fast")
    assert ours.stored_bytes == pytest.approx(truth.stored_bytes, rel=0.01)


def test_an_app_that_goes_back_to_an_older_checkpoint_has_everything_written(grown):
    code = "def turn_input(turn, seed): return Rewind(1, {}) if turn % 3 == 2 else {}"
    ((sized, written),) = grown(f"    {code}")
    assert (sized.summary[0].status, sized.summary[0].path) == ("ok", "fast")
    assert sized.summary[0].logical_bytes == pytest.approx(written.summary[0].logical_bytes, 0.001)
