"""A period of load, as a row of capacity.csv."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ckptbench.analysis.capacity.arrivals import Schedule
from ckptbench.analysis.percentiles import percentiles
from ckptbench.backends.activity import StoreActivity
from ckptbench.model.load import MachineUse, Meters, Played, TurnTimes
from ckptbench.results.capacity_tables import CapacityRow, OfferedTurnRow

_SHORTFALL = 0.05
"""A setup that does less than it is offered by this share, with a growing backlog, is behind."""
_CHANCE = 0.6
"""Of n random arrivals, about this many times the root of n are in a queue by chance alone."""
_BACKLOG_MOMENTS = 300


@dataclass(frozen=True)
class LoadPeriod:
    """A load period is all that was observed while one schedule was offered."""

    schedule: Schedule
    played: list[Played]
    """By process."""
    store: StoreActivity
    machine: MachineUse


def measured_turns(period: LoadPeriod) -> list[TurnTimes]:
    first, last = period.schedule.measured_from, period.schedule.measured_to
    return sorted(
        (turn for each in period.played for turn in each.turns if first <= turn.due < last),
        key=lambda turn: turn.due,
    )


def turn_rows(row: CapacityRow, period: LoadPeriod) -> list[OfferedTurnRow]:
    return [
        OfferedTurnRow(
            row.setup,
            period.schedule.rate,
            turn.due - period.schedule.measured_from,
            (turn.restored - turn.due) * 1000,
            (turn.ended - turn.due) * 1000,
            turn.thread_turns,
            turn.error,
        )
        for turn in measured_turns(period)
    ]


def with_figures(row: CapacityRow, period: LoadPeriod, budget_seconds: float | None) -> CapacityRow:
    schedule, store, turns = period.schedule, period.store, measured_turns(period)
    started = [t for each in period.played for t in each.turns if t.thread_turns is not None]
    errors = Counter(turn.error for turn in started if turn.error)
    given_up = sum(turn.thread_turns is None for turn in turns)
    throughput = _throughput(started, schedule)
    tolerated = max(_SHORTFALL, _CHANCE / math.sqrt(len(started) or 1))
    behind = bool(given_up) or (
        throughput < (1 - tolerated) * schedule.rate and _backlog_grows(started, schedule)
    )
    succeeded = statistics.fmean(not turn.error for turn in turns)
    done = succeeded * (min(throughput, schedule.rate) if behind else schedule.rate)
    # A turn that fails at once is no quick turn.
    timed = [turn for turn in turns if not turn.error] or turns
    turn_p50, turn_p95 = percentiles([[(turn.ended - turn.due) * 1000] for turn in timed])
    restore_p50, restore_p95 = percentiles([[(turn.restored - turn.due) * 1000] for turn in timed])
    slow = budget_seconds is not None and restore_p95.value > budget_seconds * 1000
    lengths = [turn.thread_turns for turn in turns if turn.thread_turns is not None]
    wal_a_turn = _ratio(store.wal_bytes, len(started))
    row = replace(
        row,
        rate=schedule.rate,
        turns_per_second=done,
        turn_p50_ms=turn_p50.value,
        turn_p95_ms=turn_p95.value,
        restore_p50_ms=restore_p50.value,
        restore_p95_ms=restore_p95.value,
        commits_per_turn=_ratio(store.commits, len(started)),
        wal_bytes_per_second=wal_a_turn and wal_a_turn * done,
        connections=store.connections,
        outcome="behind" if behind else "errors" if errors else "slow" if slow else "served",
        detail="; ".join(f"{count:,} of {error}" for error, count in errors.most_common(3)),
        turns=len(turns),
        errors=errors.total(),
        given_up=given_up,
        thread_turns_p50=statistics.median(lengths) if lengths else None,
        seconds=schedule.seconds,
        busy=int(period.machine.busy),
    )
    return _with_shares(row, period, len(started))


def _throughput(started: Sequence[TurnTimes], schedule: Schedule) -> float:
    """Turns a second, from the start until the backlog was worked off, less one turn's own time.

    Counting the turns that end in the measured time would give too few: while a queue builds, the
    store's work goes into turns that are half done.
    """
    seconds = max((turn.ended for turn in started), default=0) - schedule.turn_seconds
    return len(started) / max(seconds, schedule.measured_to)


def _backlog_grows(started: Sequence[TurnTimes], schedule: Schedule) -> bool:
    """Behind by some share, that share of the turns that come is added to those in progress.

    Waits would not show it. Turns that share a store call by call all end at about the same time.
    """
    due, ended = np.sort([[turn.due for turn in started], [turn.ended for turn in started]])
    moments = np.linspace(schedule.measured_from, schedule.measured_to, _BACKLOG_MOMENTS)
    early, _, late = np.split(np.searchsorted(due, moments) - np.searchsorted(ended, moments), 3)
    return bool(late.mean() - early.mean() > _SHORTFALL * schedule.rate * schedule.seconds * 2 / 3)


def _with_shares(row: CapacityRow, period: LoadPeriod, started: int) -> CapacityRow:
    each = [played.while_measured for played in period.played]
    total = Meters.total(each)
    # The mean number of connections that a saver had in use, over all processes.
    in_use = max(total.lock_held, total.pool_held) / total.elapsed * row.processes

    def share_of_use(connections: float | None) -> float | None:
        share = _ratio(connections, in_use)
        return share and min(share, 1.0)

    def wait_ms(seconds: float) -> float | None:
        return _ratio(seconds * 1000, started)

    return replace(
        row,
        cpu_share=max(period.machine.own_process, *(m.cpu / m.elapsed for m in each)),
        machine_share=period.machine.all_cores,
        lock_share=total.lock_held / total.elapsed,
        lock_wait_ms=wait_ms(sum(played.throughout.lock_awaited for played in period.played)),
        pool_share=_ratio(total.pool_held, total.elapsed * row.pool),
        pool_wait_ms=wait_ms(sum(played.throughout.pool_awaited for played in period.played))
        if row.pool
        else None,
        saver_share=_ratio(min(total.in_saver, total.in_turns), total.in_turns),
        database_share=share_of_use(period.store.working),
        blocked_share=share_of_use(period.store.blocked),
    )


def _ratio(part: float | None, whole: float) -> float | None:
    return part / whole if part is not None and whole else None
