"""The order in which two releases are measured."""

from types import SimpleNamespace

from ckptbench.engine.rounds import Rounds
from ckptbench.model.case import Case, Workload
from ckptbench.model.source import Source


def test_the_releases_take_turns_to_go_first():
    workload = Workload(Source("a.py", "/a.py"))
    sides = ("old", "new")
    cases = [Case(workload, (2,), environment=e) for e in sides]
    twins = Rounds(SimpleNamespace(cases=cases), 3).in_order
    assert [[(case.round, case.environment) for case in two] for two in twins] == [
        [(1, "old"), (1, "new")],
        [(2, "new"), (2, "old")],
        [(3, "old"), (3, "new")],
    ]
