"""A reducer or serializer that changes the state is named."""

import pytest
from conftest import FAULTS, assert_ok

import ckptbench

pytestmark = pytest.mark.usefixtures("no_pilot")
LATE_MESSAGE_EDIT = """
    from langchain_core.messages import AIMessage
    State = MessagesState
    def turn_input(turn, seed):
        return {"messages": [AIMessage("a", id=str(turn))]}
    def node(state):
        if len(state["messages"]) == 13:
            state["messages"][0].content = "redacted"
        return {"messages": []}
"""

LOSES_ITS_BOUND = """
    from collections import deque
    def keep(old, new):
        old = deque(old, maxlen=old.maxlen if old else 3)
        old.extend(new)
        return old
    class State(TypedDict):
        log: Annotated[deque, keep]
"""


@pytest.mark.parametrize("no_shortcuts", [False, pytest.param(True, marks=pytest.mark.sweep)])
def test_a_swap_that_changes_the_state_is_wrong_state(measure, write_graph, no_shortcuts):
    files = [write_graph(LATE_MESSAGE_EDIT, "late.py"), write_graph(LOSES_ITS_BOUND, "bound.py")]
    grid = {"turns": 16, "reducer": "as-is,delta:1000", "no_shortcuts": no_shortcuts}
    rows = measure(FAULTS / "edits_in_place.py", *files, **grid).summary
    assert list(rows["status"]) == ["ok", "wrong_state"] * 3
    assert "`tasks`" in rows["detail"][1] and "in place" in rows["detail"][1]


def test_the_fixture_and_check_fail_on_an_edit_in_place(storage_budget, tmp_path, no_reports):
    with pytest.raises(pytest.fail.Exception, match="wrong_state"):
        storage_budget(FAULTS / "edits_in_place.py", turns=6, reducer="delta:100")
    checks = ckptbench.check(FAULTS / "edits_in_place.py", out=tmp_path / "c", quiet=True).checks
    failed = checks.query("status == 'fail'")
    assert list(failed["check"]) == ["writes_only:edits_in_place.py:tasks"]


@pytest.mark.sweep
def test_a_value_that_the_serializer_changes_is_named(measure, tmp_path, no_reports):
    changes = {
        "pairs": "a set comes back as a list",
        "dataclass": "a Box comes back as a dict",
        "enum": "a Job.Stage comes back as a str",
        "counter": "a Counter comes back as a dict",
        "deque": "a deque comes back without its maxlen",
    }
    file = FAULTS / "changed_types.py"
    run = measure(file, turns=3, reducer="as-is", set={"kind": [*changes, "nul"]})
    assert_ok(run)
    said = [f"The serializer changes `extra`: {how}." for how in changes.values()]
    assert list(run.summary["detail"]) == [*said, ""]
    assert list(run.findings.query("kind == 'changed_value'")["subject"]) == ["extra"] * 5
    checks = ckptbench.check(file, out=tmp_path / "c", quiet=True).checks
    assert list(checks.query("status == 'fail'")["detail"]) == [changes["pairs"]]


def test_a_message_that_replaces_another_is_tried_again(measure, write_graph):
    file = write_graph("""
        from langchain_core.messages import AIMessage
        State = MessagesState
        def turn_input(turn, seed):
            extra = {"span": (1, 2)} if turn else {}
            return {"messages": [AIMessage("a", id="only", additional_kwargs=extra)]}
        def node(state):
            return {"messages": []}
    """)
    (detail,) = measure(file, turns=2, reducer="as-is", no_shortcuts=True).summary["detail"]
    assert detail.endswith("inside an AIMessage, a tuple comes back as a list.")


def test_a_delta_that_ignores_remove_all_is_the_wrong_one(measure, tmp_path):
    """As `_messages_delta_reducer` does in langgraph 1.2.8."""
    older = (
        "real = _messages_delta_reducer\n"
        "def _messages_delta_reducer(state, writes):\n"
        "    return real(state, [[m for m in w if m.id != REMOVE_ALL_MESSAGES] for w in writes])\n"
    )
    file = tmp_path / "old.py"
    file.write_text(
        (FAULTS / "compacting_delta.py").read_text().replace("class S", older + "class S")
    )
    rows = measure(file, FAULTS / "compacting_delta.py", turns=12, reducer="as-is,plain").summary
    assert list(rows["status"]) == ["wrong_state", "ok", "ok", "ok"]
