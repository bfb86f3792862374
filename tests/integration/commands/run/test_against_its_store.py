"""A run with a learnt profile, against the store that it was learnt from."""

import statistics

import pytest
import stores
from conftest import INPUTS, assert_ok
from langgraph.types import Command
from sized_provider import produce

import ckptbench
from ckptbench.model.profile import Choice, Distribution
from ckptbench.report.inspect.result import Inspection
from ckptbench.results.profile_file import read_profile

APP = INPUTS / "apps" / "delegating.py"
LENGTHS = [4] * 6
# Each turn of this graph writes the same bytes, so a run can be held against its store exactly.
NOTES = """
import operator
from typing import Annotated, TypedDict
from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

class State(MessagesState):
    notes: Annotated[list, operator.add]

class Draft(TypedDict):
    draft: str

def chain(state, *nodes, **options):
    graph = StateGraph(state).add_sequence(nodes)
    return graph.add_edge(START, nodes[0].__name__).compile(**options)

def scenario(size: int = 3000):
    def write(state):
        return {"draft": "a " * (size // 2)}

    saved, unsaved = chain(Draft, write), chain(Draft, write, checkpointer=False)

    def team(state):
        drafts = [graph.invoke({"draft": ""})["draft"] for graph in (saved, saved, unsaved)]
        return {"notes": [len(drafts)]}

    def answer(state):
        interrupt({"question": "Send it?"})
        return {"messages": [AIMessage("Sent.")]}

    return {"graph": chain(State, team, answer), "turn_input": lambda *_: {"messages": "Hello"}}
"""


def learnt(store, folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Inspection, "write_report", lambda _: None)
        return ckptbench.inspect(store, out=folder, quiet=True).folder / "profile.toml"


@pytest.fixture(scope="module")
def notes(tmp_path_factory):
    """The app, and the profile of its store."""
    folder, names = tmp_path_factory.mktemp("notes"), {}
    (folder / "app.py").write_text(NOTES)
    exec(NOTES, names)
    graph = names["scenario"]()["graph"]
    with stores.open_saver(folder / "store.db") as graph.checkpointer:
        for thread in "aabbbc":
            for value in ({"messages": "Hello"}, Command(resume=True)):
                graph.invoke(value, {"configurable": {"thread_id": thread}})
    return folder / "app.py", learnt(folder / "store.db", folder / "audit")


def test_a_faithful_run_is_ok_however_its_cases_differ_from_the_store(notes, measure):
    app, profile = notes
    grid = {"reducer": "delta:3", "durability": "exit", "backend": "memory", "serde": "aes"}
    assert_ok(measure(app, profile=profile, turns="1,9", threads=2, **grid))


def test_a_run_that_is_far_off_says_which_way_and_where(notes, measure):
    app, profile = notes
    run = measure(
        app, profile=profile, turns=3, reducer="as-is", durability="exit", set="size=500,18000"
    )
    low, high = run.summary.to_dict("records")
    assert (low["status"], low["too_high"], high["status"], high["too_high"]) == (
        "incomplete",
        0,
        "incomplete",
        1,
    )
    # Two of the three drafts are saved. msgpack adds 3 bytes to each, and 1 for each empty input.
    assert "the run wrote 1.01 kB a turn to `team/draft`, against 6.01 kB in" in low["detail"]
    assert "the run wrote 36.0 kB a turn to `team/draft`, against 6.01 kB in" in high["detail"]
    assert list(run.skipped["kind"]) == ["too_low", "too_high"]
    assert "set `check = false` under [store]" in high["detail"]


def test_a_run_that_is_too_high_is_not_called_at_least(notes, tmp_path, no_reports):
    app, profile = notes
    sized = ckptbench.size(
        app,
        profile=profile,
        set="size=18000",
        reducer="as-is",
        durability="exit",
        backend="sqlite",
        threads_per_day=10,
        retention="1d",
        lengths="3",
        turns=3,
        threads=1,
        out=tmp_path,
        quiet=True,
    )
    (row,) = sized.table.to_dict("records")
    assert (row["status"], row["doubt"]) == ("incomplete", "too_high")
    assert sized.failed
    for page in (sized.page(), ckptbench.load(tmp_path / "run").page()):
        words = repr((page.findings, page.caveats, page.sections))
        assert "wrote too much" in words
        assert "at least" not in words and "\N{GREATER-THAN OR EQUAL TO}" not in words


def test_a_what_if_is_ok_once_the_check_is_off(notes, measure, tmp_path):
    app, profile = notes
    (edited := tmp_path / "p.toml").write_text(
        profile.read_text().replace("check = true", "check = false")
    )
    assert_ok(measure(app, profile=edited, turns=2, reducer="as-is", set="size=18000"))


@pytest.mark.sweep
def test_an_agent_with_a_helper_is_forecast_by_its_own_profile(measure, tmp_path, no_pilot):
    sent = produce(APP, "lead", tmp_path / "store.db", LENGTHS)
    file = learnt(tmp_path / "store.db", tmp_path / "audit")
    lead = read_profile(file)
    ((name, helper),) = lead.agents
    assert name == "tools"
    assert lead.choices == (Choice("task.subagent_type", ("helper",), (1,)),)
    for kind, sizes in {
        "lead reply": lead.reply_bytes,
        "lead reasoning": lead.reasoning_bytes,
        "helper reply": helper.reply_bytes,
        "helper reasoning": helper.reasoning_bytes,
        "page": helper.tools[0].result_bytes,
    }.items():
        assert sizes.mean == pytest.approx(statistics.mean(sent[kind]), abs=1), kind
    assert lead.preamble_bytes == helper.preamble_bytes == Distribution.fixed(0)

    run = measure(f"{APP}:lead", profile=file, turns=4, threads=len(LENGTHS), reducer="as-is")
    # So few turns may be a tenth off, which the check then says. No part may be far off.
    assert all(remedy.startswith("Chance may be the cause") for remedy in run.skipped["remedy"])
    checkpoints, *_, logical, _ = stores.totals(tmp_path / "store.db")
    (row,) = run.summary.to_dict("records")
    assert row["checkpoints"] * len(LENGTHS) == pytest.approx(checkpoints, rel=0.1)
    assert row["logical_bytes"] * len(LENGTHS) == pytest.approx(logical, rel=0.15)
