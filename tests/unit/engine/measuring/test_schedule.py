from collections import Counter
from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from ckptbench.engine.measuring.schedule import Sampling, windows
from ckptbench.engine.measuring.shared_run import together
from ckptbench.engine.measuring.spec import CaseSpec
from ckptbench.model.case import Case, Workload
from ckptbench.model.reducer import PLAIN
from ckptbench.model.source import Source

COUNTS = st.sets(st.integers(1, 400), min_size=1, max_size=4).map(sorted).map(tuple)
CASE = Case(Workload(Source("chat", "chat")), (100,), backend="sqlite")


def spec(**changes):
    return CaseSpec(replace(CASE, **changes), seconds=1)


@given(COUNTS, st.integers(0, 9))
def test_each_turn_count_has_sixty_restores_in_its_second_half(counts, seed):
    for window in windows(counts, seed, Sampling()):
        assert len(set(window.positions)) == min(20, window.turns - window.turns // 2)
        assert all(window.turns / 2 < at <= window.turns for at in window.positions)
        assert len(window.positions) * window.restores_each >= 60


def test_overlapping_windows_share_positions():
    shorter, longer = windows((900, 1000), 0, Sampling())
    assert len(set(shorter.positions) & set(longer.positions)) >= 13


@given(COUNTS, st.integers(1, 3))
def test_every_thread_plays_every_turn_once_and_a_lone_store_is_always_timed(counts, threads):
    own = spec(turns=counts, threads=threads)
    steps = list(own.steps())
    assert Counter(step.thread for step in steps) == dict.fromkeys(range(threads), counts[-1])
    assert [step.turn for step in steps if step.completes] == list(counts)
    assert own.can_time(1)


@given(st.lists(st.integers(1, 30), min_size=1, max_size=40))
def test_a_fleet_gives_each_thread_its_length_in_order(lengths):
    steps = list(spec().with_lengths(lengths).steps())
    for thread, length in enumerate(lengths):
        assert [step.turn for step in steps if step.thread == thread] == [*range(1, length + 1)]
    assert [step.completes for step in steps] == [*[False] * (sum(lengths) - 1), True]


def batches(specs, given_server=False):
    found = together([[each] for each in specs], lambda _: given_server)
    return [[specs.index(group[0]) for group in batch] for batch in found]


def test_only_cases_that_differ_in_storage_alone_share_a_run():
    pglz, lz4 = (spec(backend="postgres", compression=name) for name in ("pglz", "lz4"))
    others = [spec(reducer=PLAIN), spec(durability="exit"), spec(backend="memory")]
    assert batches([pglz, spec(), lz4, *others]) == [[1, 0, 2], [3], [4], [5]]
    assert batches([pglz, spec(), lz4], given_server=True) == [[1, 0], [2]]
    assert batches([spec(turns=(1,)), spec(turns=(1,), backend="postgres")]) == [[0], [1]]
