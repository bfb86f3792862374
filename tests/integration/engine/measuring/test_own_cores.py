"""What runs on which cores, as the graph and its database see it."""

import os

import pytest

from ckptbench.engine.measuring import cores, places

pytestmark = pytest.mark.skipif(not cores.divided(2), reason="needs two cores to pin")


@pytest.mark.postgres
def test_restores_are_on_own_cores_and_turns_on_all(measure, write_graph, monkeypatch):
    """Only a turn on every core sleeps, and only a pool of the right size has the graph go on."""
    everywhere, seen = os.sched_getaffinity(0), []
    file = write_graph(f"""
        import os, posix, time
        def node(state):
            assert len(os.sched_getaffinity(0)) == {len(everywhere)}
            time.sleep(0.1 * (len(posix.sched_getaffinity(0)) == {len(everywhere)}))
            return {{"log": ["x"]}}
    """)

    class Watched(places.OwnCores):
        def __init__(self, threads, cpus):
            threads = list(threads)
            seen.append((cpus, set().union(*map(os.sched_getaffinity, threads)), len(threads)))
            super().__init__(threads, cpus)

    monkeypatch.setattr(places, "OwnCores", Watched)
    run = measure(file, turns=4, reducer="as-is,delta:2", backend="postgres", jobs=2)
    assert set(run.summary["status"]) == {"ok"}
    assert (run.samples.query("metric == 'turn'")["ms"] > 100).all()
    assert seen
    for own, used, threads in seen:
        assert own == used < everywhere
        assert threads > 5  # Postgres alone has more.
