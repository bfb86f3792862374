"""Edits to an app, rehearsed on the threads that it had written before."""

from dataclasses import replace

import pytest

from ckptbench.engine.checking.existing_threads import Change, rehearse
from ckptbench.engine.context import RunContext
from ckptbench.engine.options import GridOptions
from ckptbench.engine.planning.interpreters import start_environments
from ckptbench.engine.planning.sources import find_scenarios
from ckptbench.model.case import Case, Workload
from ckptbench.model.reducer import DELTA

APP = """
import operator
from typing import Annotated, TypedDict
from pydantic import BaseModel
from langgraph.channels.delta import DeltaChannel
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

class Plan(BaseModel):
    text: str

class State(TypedDict, total=False):
    log: Annotated[list, operator.add]
    plan: Plan

def draft(state):
    return {"log": ["draft"], "plan": Plan(text="a")}

def send(state):
    return {"log": ["sent"]}

def build(*nodes):
    return StateGraph(State).add_sequence(nodes).add_edge(START, nodes[0].__name__)

def turn_input(turn, seed):
    return {"log": [turn]}

graph = build(draft, send)
"""
PAUSING = APP.replace('["sent"]', '[interrupt("Send it?")]')
NESTED = PAUSING.replace(
    "graph = build(draft, send)",
    "inner = {'hidden': build(send).compile()}\n"
    "def call(state): return {'log': inner['hidden'].invoke({})['log']}\n"
    "graph = build(draft, call)",
)


@pytest.fixture(scope="module")
def context():
    with RunContext(GridOptions.of({"backend": "sqlite", "quiet": True})) as context:
        start_environments(context)
        yield context


@pytest.fixture
def verdicts(context, tmp_path):
    def verdicts(old, edits, **axes):
        new, cases = old, []
        for before, after in edits.items():
            assert before in new
            new = new.replace(before, after)
        for name, text in (("old", old), ("new", new)):
            (file := tmp_path / name / "app.py").parent.mkdir()
            file.write_text(text)
            case = Case(Workload(*find_scenarios([str(file)])), (3,), backend="sqlite")
            cases.append(replace(case, **axes))
        found = rehearse(Change(*cases, other_code=True), context, 120)
        assert [verdict.check for verdict in found] == ["upgrade", "rollback"]
        return [f"{verdict.status}: {verdict.detail}" for verdict in found]

    return verdicts


def test_added_fields_and_nodes_and_other_replies_are_harmless(verdicts):
    edits = {
        "    text: str": "    text: str\n    owner: str = 'me'",
        "    plan: Plan": "    plan: Plan\n    count: int",
        '["draft"]': '["outline"], "count": state.get("count", 0) + 1',
        "graph = build(draft, send)": "def file(state): pass\ngraph = build(draft, send, file)",
        "def draft": "async def draft",
    }
    upgrade, rollback = verdicts(PAUSING, edits)
    # Paused in the first turn and in a later one, two finished, and one stopped before `draft`.
    assert upgrade == "pass: 5 threads went on, 3 of them from a pause."
    assert rollback.startswith("pass: 10 threads went on, 3 of them from a pause.")


def test_a_renamed_field_loses_its_value(verdicts):
    upgrade, _ = verdicts(APP, {"    plan:": "    steps:", '"plan"': '"steps"'})
    assert upgrade.startswith("fail: A finished thread loses what it holds in `plan`")


def test_a_renamed_class_comes_back_as_a_dict(verdicts):
    upgrade, rollback = verdicts(APP, {"Plan": "Steps"})
    assert "reads back changed, without an error: `plan` is of type dict, not Plan" in upgrade
    assert "`plan` is of type dict, not Steps" in rollback


def test_a_renamed_node_drops_the_threads_that_wait_at_it(verdicts):
    upgrade, _ = verdicts(PAUSING, {"send": "post"})
    assert upgrade.startswith("fail: A thread paused at `send` no longer waits there")
    assert upgrade.endswith("2 of 5 threads broke.")


def test_so_does_one_in_a_graph_that_cannot_be_seen_from_outside(verdicts):
    upgrade, _ = verdicts(NESTED, {"send": "post"})
    assert upgrade.startswith("fail: A thread paused at `call`, `call/send` is resumed without")


def test_where_the_app_never_pauses_a_renamed_node_is_only_told_of(verdicts):
    upgrade, _ = verdicts(APP, {"send": "post"})
    assert upgrade.startswith("pass: 3 threads went on, 1 of them from a pause. Let the runs")
    assert "A run that was stopped before `send` no longer waits there" in upgrade


def test_a_changed_reducer_rewrites_a_delta_threads_past(verdicts):
    upgrade, _ = verdicts(APP, {"operator.add": "lambda a, b: (a + b)[-2:]"}, reducer=DELTA)
    assert "`log` has 2 items, not 9" in upgrade


def test_what_any_restart_breaks_is_not_put_down_to_the_change(verdicts):
    in_memory = APP.replace(
        "def draft(state):",
        "seen = set()\ndef draft(state):\n    seen.add(state['log'][-1])\n    assert 0 in seen",
    )
    upgrade, _ = verdicts(in_memory, {"import operator": "\n\nimport operator"})
    assert upgrade.startswith("unsupported: 0 threads went on")
    assert "A restart without the change breaks the others too" in upgrade


def test_a_store_in_memory_cannot_be_rehearsed(verdicts):
    assert set(verdicts(APP, {}, backend="memory")) == {
        "unsupported: Each process that opens this saver gets an empty store."
    }
