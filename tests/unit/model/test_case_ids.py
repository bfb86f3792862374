"""An id depends on what was set, and not on which axes exist."""

import dataclasses

import pytest

from ckptbench.model.case import AXES, Case, Workload
from ckptbench.model.option import axis
from ckptbench.model.reducer import Reducer
from ckptbench.model.source import Source

WORKLOAD = Workload(Source("a.py", "/a.py"), (("size", 600),))
EVERY_AXIS = {
    "reducer": Reducer.parse("delta:7"),
    "durability": "exit",
    "backend": "postgres",
    "serde": "aes",
    "api": "async",
    "compression": "lz4",
    "rtt_ms": 2.0,
    "threads": 3,
    "seed": 4,
    "environment": "1.2.17",
    "round": 5,
}


def test_ids_are_those_that_the_first_release_gave():
    assert Case(WORKLOAD, (2,), backend="sqlite").id == "cabe6b64ca"
    assert Case(WORKLOAD, (2, 9), **EVERY_AXIS).id == "c047fbbf53"


@pytest.mark.parametrize("name", EVERY_AXIS)
def test_each_axis_changes_the_id(name):
    assert Case(WORKLOAD, (2,), **{name: EVERY_AXIS[name]}).id != Case(WORKLOAD, (2,)).id


def test_a_new_axis_changes_an_id_only_where_it_is_set(monkeypatch):
    @dataclasses.dataclass(frozen=True)
    class Later(Case):
        shards: int = axis(1)

    before = Case(WORKLOAD, (2,), **EVERY_AXIS)
    expected = before.id, before.label
    monkeypatch.setitem(AXES, "shards", dataclasses.fields(Later)[-1].metadata["axis"])
    unset, two, three = (Later(WORKLOAD, (2,), **EVERY_AXIS, shards=n) for n in (1, 2, 3))
    assert (unset.id, unset.label) == expected
    assert len({unset.id, two.id, three.id}) == 3 and two.label.endswith("shards=2")
