"""The order in which two releases are measured."""

from types import SimpleNamespace

from ckptbench.engine.rounds import _twins
from ckptbench.model.case import Case, Workload
from ckptbench.model.source import Source


def test_the_releases_take_turns_to_go_first():
    workload = Workload(Source("a.py", "/a.py"))
    sides = ("old", "new")
    cases = [Case(workload, (2,), environment=e, round=n) for n in (1, 2, 3) for e in sides]
    twins = _twins(SimpleNamespace(cases=cases, interpreters=sides))
    assert [[(case.round, case.environment) for case in two] for two in twins] == [
        [(1, "old"), (1, "new")],
        [(2, "new"), (2, "old")],
        [(3, "old"), (3, "new")],
    ]
