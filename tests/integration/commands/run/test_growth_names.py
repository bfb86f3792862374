"""Growth is called by its right name, however fast or slight."""

import re

import pytest
from conftest import FAULTS

from ckptbench.support.units import format_bytes

pytestmark = pytest.mark.usefixtures("no_pilot")


def test_exponential_growth_is_named_and_stopped(measure):
    run = measure(FAULTS / "doubling_subgraph.py", turns="5,10,50", reducer="as-is")
    assert list(run.summary["status"]) == ["ok", "ok", "over_budget"]
    assert "`notes` is exponential: its value doubles every turn" in run.summary["detail"][2]
    assert "subgraph `inner`" in run.findings.set_index("kind")["evidence"]["runaway_growth"]
    assert "exponential" in (said := " ".join(run.findings["evidence"])) and "quadratic" not in said


def test_cubic_growth_is_named(measure, write_graph):
    file = write_graph("""
        State = MessagesState
        def node(state): return {}
        def turn_input(turn, seed):
            return {"messages": [("user", "q" * 900)] * (turn + 1)}
    """)
    findings = measure(file, turns="12,24", reducer="as-is").findings
    said = " ".join(findings["evidence"] + " " + findings["remedy"])
    assert "cubic" in said and "quadratic" not in said
    assert "`messages` grows as the turns to the power 1.9" in said and "without ids" in said


@pytest.mark.parametrize("turns", [3, 4])
def test_a_store_that_has_not_grown_a_page_is_reported_by_its_payload(measure, turns):
    run = measure("append", turns=turns, durability="exit", reducer="plain,delta:100")
    assert run.summary["disk_bytes"].min() == 0
    said = " ".join(run.findings["evidence"])
    assert format_bytes(run.summary["logical_bytes"][0]) in said
    assert not re.search(r"(?<![\d.,])0 B", said)
