"""A row's figures, from spells whose every moment is known."""

import heapq

import numpy as np
import pytest

from ckptbench.analysis.capacity.arrivals import Schedule
from ckptbench.analysis.capacity.figures import LoadPeriod, with_figures
from ckptbench.backends.activity import StoreActivity
from ckptbench.model.load import MachineUse, Meters, Played, TurnTimes
from ckptbench.results.capacity_tables import CapacityRow
from ckptbench.results.tables import CASE_COLUMNS

BLANK = CapacityRow(**dict.fromkeys(CASE_COLUMNS, ""), pool=4, processes=1)
METERS = Meters(5, cpu=1, in_turns=20, in_saver=4, lock_held=2.5, lock_awaited=3, pool_held=2)


def queued(rate, seed=0, stall=(0, 0), budget=None, model=lambda: 0.5, fail=lambda due: ""):
    """A store that serves one turn at a time, in 20 ms, and so 50 a second."""
    schedule = Schedule(rate, turn_seconds=0.52, seconds=5, patience=100)
    [offer] = schedule.offers(0, 1, seed)
    free, turns = 0, []
    for due in offer.due:
        start = max(due, free)
        free = (stall[1] if stall[0] <= start < stall[1] else start) + 0.02
        turns.append(TurnTimes(due, free, free + model(), 3, fail(due)))
    store = StoreActivity(7 * len(turns), 1000 * len(turns), 4, working=0.25, blocked=0.05)
    period = LoadPeriod(schedule, [Played(turns, METERS, METERS, 0, False)], store, MachineUse())
    return with_figures(BLANK, period, budget), len(turns)


def test_a_light_load_gives_the_stores_own_figures():
    row, started = queued(4)
    assert (row.outcome, row.turns, row.turns_per_second) == ("served", 20, 4)
    assert (row.restore_p50_ms, row.turn_p50_ms) == pytest.approx((20, 520))
    assert (row.commits_per_turn, row.wal_bytes_per_second, row.connections) == (7, 4000, 4)
    assert (row.cpu_share, row.lock_share, row.pool_share, row.saver_share) == (0.2, 0.5, 0.1, 0.2)
    assert (row.database_share, row.blocked_share) == (0.5, 0.1)
    assert row.lock_wait_ms == pytest.approx(3000 / started)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("rate", [60, 200])
def test_an_overloaded_store_does_what_it_can_and_no_more(rate, seed):
    row, _ = queued(rate, seed)
    assert row.outcome == "behind"
    assert row.turns_per_second == pytest.approx(50, rel=0.04)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("rate", "seconds"), [(10, 5), (20, 5), (20, 1), (60, 5), (200, 5)])
def test_turns_that_share_the_store_call_by_call_give_its_full_rate(rate, seconds, seed):
    """Each turn queues seven times, for 20 ms of the store, so few end while the queue builds.

    Far past the store's rate they all end together, and the late turns wait least.
    """
    schedule = Schedule(rate, turn_seconds=0.14, seconds=seconds, patience=100)
    [offer] = schedule.offers(0, 1, seed)
    waiting, free, turns = [(due, 7, due) for due in offer.due], 0, []
    while waiting:
        asked, calls, due = heapq.heappop(waiting)
        free = max(asked, free) + 0.02
        if calls > 1:
            heapq.heappush(waiting, (free, calls - 1, due))
        else:
            turns.append(TurnTimes(due, free, free, 3))
    period = LoadPeriod(
        schedule, [Played(turns, METERS, METERS, 0, False)], StoreActivity(), MachineUse()
    )
    row = with_figures(BLANK, period, None)
    assert (row.outcome, row.turns_per_second) == ("behind", pytest.approx(1 / 0.14, rel=0.05))


@pytest.mark.parametrize("rate", [1, 3, 10, 35])
def test_turns_of_uneven_length_are_seldom_taken_for_a_backlog(rate):
    random = np.random.default_rng(0)
    rows = [queued(rate, n, model=lambda: random.choice([0.25, 0.5, 0.75]))[0] for n in range(100)]
    assert sum(row.outcome == "served" for row in rows) >= 97


def test_a_stall_of_two_seconds_is_in_both_p95s():
    row, _ = queued(20, stall=(2, 4), budget=0.05)
    assert row.restore_p95_ms > 1600 and row.turn_p95_ms > 2100
    assert row.outcome == "slow"


def test_the_budget_is_for_the_p95_and_not_the_median():
    row, _ = queued(20, stall=(2, 2.8), budget=0.2)
    assert row.restore_p50_ms < 200 < row.restore_p95_ms
    assert row.outcome == "slow"


def test_failed_turns_are_counted_and_are_not_done():
    row, _ = queued(4, fail=lambda due: "database is locked" if due > 1.52 else "")
    assert (row.outcome, row.turns_per_second, row.errors) == ("errors", 0, 22)
    assert row.detail == "22 of database is locked"
