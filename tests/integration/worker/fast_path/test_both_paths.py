"""Speed may not change what is measured. `make sweeps` crosses each graph with each setting."""

import pytest
from conftest import INPUTS, assert_ok

from ckptbench.scenarios import built_in_names

pytestmark = pytest.mark.usefixtures("no_pilot")
FEW_PAGES = 8 * 8192
SETTINGS = [("postgres", "async"), ("sqlite", "sync"), ("sqlite", "exit")]


def assert_same(fast, slow):
    assert_ok(fast)
    assert_ok(slow)
    assert set(fast.summary["path"]) == {"fast"}
    assert set(slow.summary["path"]) == {"slow"}
    for a, b in zip(fast.summary.itertuples(), slow.summary.itertuples(), strict=True):
        assert (a.case_id, a.checkpoints, a.writes) == (b.case_id, b.checkpoints, b.writes), a
        assert a.logical_bytes == pytest.approx(b.logical_bytes, rel=0.001), a
        for column in ("disk_bytes", "wal_bytes"):
            near = pytest.approx(getattr(b, column), rel=0.03, abs=FEW_PAGES, nan_ok=True)
            assert getattr(a, column) == near, (column, a)


def both(measure, *scenarios, **options):
    return measure(*scenarios, **options), measure(*scenarios, no_shortcuts=True, **options)


@pytest.mark.postgres
@pytest.mark.parametrize("number", range(len(SETTINGS)))
def test_every_scenario_is_ok_and_the_same_on_both_paths(measure, number):
    (backend, durability), names = SETTINGS[number], built_in_names()[number :: len(SETTINGS)]
    grid = {"reducer": "delta:3", "durability": durability, "backend": backend, "turns": [7]}
    if "chain" in names:
        grid |= {"turns": [7, "chain=2"], "set": "nodes=6"}
    assert_same(*both(measure, *names, **grid))


@pytest.mark.postgres
@pytest.mark.parametrize(
    ("serde", "api", "backend", "reducer"),
    [("pickle", "async", "sqlite", "plain"), ("aes", "async", "postgres", "delta:5")],
)
def test_serializers_and_apis_are_the_same_on_both_paths(measure, serde, api, backend, reducer):
    grid = {"serde": serde, "api": api, "backend": backend, "reducer": reducer}
    assert_same(*both(measure, "approval", turns=8, durability="sync", **grid))


@pytest.mark.postgres
def test_large_checkpoints_are_the_same_on_both_paths(measure):
    assert_same(
        *both(measure, "chat", turns=10, reducer="plain", backend="postgres", set="size=60kB")
    )


@pytest.mark.postgres
@pytest.mark.parametrize(
    ("shape", "backend", "durability"), [(1, "postgres", "exit"), (2, "sqlite", "async")]
)
def test_seeded_random_graphs_are_the_same_on_both_paths(measure, shape, backend, durability):
    grid = {"reducer": "as-is,delta:4", "durability": durability, "backend": backend}
    assert_same(*both(measure, INPUTS / "random_graph.py", turns=10, set={"shape": shape}, **grid))


@pytest.mark.parametrize(
    "code",
    [
        pytest.param(
            """
            State = MessagesState
            def turn_input(turn, seed):
                return {"messages": [("user", "hello")]}
            def node(state):
                if len(state["messages"]) == 21:
                    state["messages"][0].content *= 500
                return {"messages": [("ai", "hi")]}
            """,
            id="changes a message in place",
        ),
        pytest.param(
            """
            class State(TypedDict):
                log: Annotated[list, operator.add]
                last: Any
            def node(state):
                last = (1, 2) if len(state["log"]) == 10 else None
                return {"log": [type(state.get("last")).__name__ * 50], "last": last}
            """,
            id="sees that a tuple comes back as a list",
        ),
    ],
)
def test_a_graph_that_can_tell_takes_the_slow_path_by_itself(measure, write_graph, code):
    chosen, slow = both(measure, write_graph(code), turns=16, reducer="as-is", durability="sync")
    assert_ok(chosen)
    assert list(chosen.summary["path"]) == ["slow"]
    assert chosen.summary["logical_bytes"][0] == slow.summary["logical_bytes"][0]


@pytest.mark.postgres
def test_a_subclass_of_str_loses_its_class_as_it_does_on_postgres(measure, write_graph):
    file = write_graph("""
        from http import HTTPMethod
        class State(TypedDict):
            method: Any
            told: str
        def turn_input(turn, seed):
            return {"method": HTTPMethod.GET} if turn == 0 else {"told": ""}
        def node(state):
            return {"told": "" if type(state["method"]) is str else "an enum " * 2000}
    """)
    chosen, slow = both(measure, file, turns=8, reducer="as-is", backend="postgres")
    assert_ok(chosen)
    assert chosen.summary["logical_bytes"][0] == pytest.approx(
        slow.summary["logical_bytes"][0], rel=0.002
    )
