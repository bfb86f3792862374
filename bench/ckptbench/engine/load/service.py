"""One setup, running: its scratch store, its worker processes and their live threads."""

import contextlib
import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from ckptbench.analysis.capacity.arrivals import Pace, Schedule, live_thread, new_lengths
from ckptbench.analysis.capacity.figures import LoadPeriod
from ckptbench.analysis.forecast.lengths import Lengths
from ckptbench.backends.scratch import Scratch
from ckptbench.engine import remote
from ckptbench.engine.context import RunContext
from ckptbench.engine.load.setups import Setup
from ckptbench.engine.measuring.contention import watching_machine
from ckptbench.engine.measuring.limits import DiskLimit
from ckptbench.engine.options import GridOptions
from ckptbench.model.jobs import Job
from ckptbench.model.load import Meters, Offer, Played
from ckptbench.model.observations import Coverage
from ckptbench.support.errors import Failure
from ckptbench.support.progress import Progress

Result = TypeVar("Result")
_SEEDS_A_PROCESS = 10**8
_FEWEST_THREADS, _SPARE_THREADS, _MOST_THREADS = 16, 8, 2000
_HEADROOM = 2
"""There are threads enough for turns to take this many times as long as on an idle store."""
_FILL_SECONDS, _START_SECONDS = 0.5, 0.1
_MUCH_MORE = 1.4
_FIRST_TURNS = 3
_LIGHT_USE, _LIGHT_WAIT = 0.6, 0.25
"""Under these shares, of any resource's time and of a turn's spent saving, little queues."""


class Service:
    """A service is a setup's processes on their store. A failure of either raises Failure."""

    def __init__(
        self,
        setup: Setup,
        store: Scratch,
        lengths: Lengths,
        options: GridOptions,
        context: RunContext,
    ) -> None:
        self._setup, self._store, self._lengths = setup, store, lengths
        self._options, self._context = options, context
        self._monitor = store.monitor(setup.processes)
        self._limit = DiskLimit(options.disk_budget)
        self._sessions: list[remote.load.LoadSession] = []
        self._threads = self._turns = 0
        self._turn_seconds = 0.0
        """What a turn takes on the idle store."""
        self.likely_rate = 0.0
        """The rate at which the turns so far suggest that something would be fully used."""

    def start(self, stack: contextlib.ExitStack, load_seconds: float) -> None:
        setup, case = self._setup, self._setup.case
        wanted, spare = setup.processes * (setup.pool + 1), self._monitor.spare_connections()
        if spare is not None and wanted > spare:
            raise Failure(
                "error",
                f"it needs {wanted} connections, and the server admits {spare} more; "
                "lower --pool or --processes",
            )
        # With two threads, the worker checks that each seed gets a thread of its own.
        job = Job(replace(case, threads=2), self._monitor.address, aes_key=os.urandom(16))
        launcher = self._context.launchers[case.environment]
        self._store.delay(False)
        for number in range(setup.processes):
            worker = stack.enter_context(launcher.worker(self._options.timeout + load_seconds))
            first = case.seed + number * _SEEDS_A_PROCESS
            seeds, lengths = (
                range(first, first + _SEEDS_A_PROCESS),
                new_lengths(self._lengths, first),
            )
            self._sessions.append(
                worker.keep(remote.load.LoadSession, job, setup.pool, seeds, lengths)
            )
        self._store.begin()
        self._fill(_FEWEST_THREADS)
        self._try_first_turns()

    def offer(self, rate: float, pace: Pace) -> LoadPeriod:
        """Once more, if turns prove so long that the threads, and nothing else, ran short."""
        period = self._play(rate, pace)
        ran_short = self._threads_for(rate) > _MUCH_MORE * self._threads
        return self._play(rate, pace) if ran_short else period

    def verify(self) -> int:
        self._store.delay(False)
        return sum(self._each(lambda n: self._sessions[n].verify()))

    def coverage(self) -> Coverage:
        total = Coverage()
        for own in (session.coverage() for session in self._sessions):
            total.usage.add(own.usage)
            total.skipped += own.skipped
        return total

    def _try_first_turns(self) -> None:
        self._store.analyze()
        self._store.delay(True)
        played: list[Played] = []
        while len(played) < _FIRST_TURNS or sum(p.throughout.elapsed for p in played) < 1:
            alone = Offer(time.monotonic(), (0,), 0, 0, math.inf)
            played.append(self._sessions[0].play(alone, self._setup.model_seconds))
        errors = [turn.error for each in played for turn in each.turns]
        if all(errors):
            raise Failure("error", errors[0])
        total = Meters.total(each.throughout for each in played)
        self._turn_seconds = total.in_turns / len(played)
        self.likely_rate = self._setup.processes * len(played) / self._fullest(total)

    def _learn(self, played: Sequence[Played]) -> None:
        """A light load says better than the first few turns what one turn needs."""
        total = Meters.total(each.throughout for each in played)
        turns = sum(turn.thread_turns is not None for each in played for turn in each.turns)
        if self._fullest(total) < _LIGHT_USE * total.elapsed:
            self.likely_rate = self._setup.processes * turns / self._fullest(total)
            if total.in_saver < _LIGHT_WAIT * total.in_turns:
                self._turn_seconds = total.in_turns / turns

    def _fullest(self, meters: Meters) -> float:
        """The seconds for which the most used of the CPU, the lock and the pool was in use."""
        return max(meters.cpu, meters.lock_held, meters.pool_held / max(self._setup.pool, 1))

    def _threads_for(self, rate: float) -> float:
        """Far past the limit, more threads would only wait beside the others."""
        at_once = min(rate, _HEADROOM * self.likely_rate) * self._turn_seconds
        return min(_HEADROOM * at_once + _SPARE_THREADS, _MOST_THREADS)

    def _fill(self, threads: float) -> None:
        processes = self._setup.processes
        each = max(math.ceil(threads / processes), _SPARE_THREADS)
        added = [live_thread(self._lengths, n) for n in range(self._threads, each * processes)]
        self._threads += len(added)
        for number, session in enumerate(self._sessions):
            session.add(added[number::processes])
        self._store.delay(False)
        left = sum(thread.played + 1 for thread in added)
        with Progress(left, self._options.quiet) as progress:
            while left:
                jobs = 1 if self._setup.backend.has_one_writer else processes
                now = sum(self._each(lambda n: self._sessions[n].fill(_FILL_SECONDS), jobs))
                progress.advance(left - now, f"filling {self._threads:,} threads")
                self._note(left - now)
                self._require_room()
                left = now

    def _play(self, rate: float, pace: Pace) -> LoadPeriod:
        self._fill(self._threads_for(rate))
        self._require_room()
        setup = self._setup
        schedule = Schedule(rate, self._turn_seconds, pace.seconds(rate), pace.patience)
        self._store.analyze()
        self._store.delay(True)
        with watching_machine() as machine:
            start = time.monotonic() + _START_SECONDS
            offers = schedule.offers(start, setup.processes, setup.case.seed)
            measured = (start + schedule.measured_from, start + schedule.measured_to)
            with self._monitor.watching(*measured) as activity:
                played = self._each(
                    lambda n: self._sessions[n].play(offers[n], setup.model_seconds)
                )
        if self._monitor.commits_each_write:
            activity.commits = sum(each.saver_writes for each in played)
        self._note(sum(len(each.turns) for each in played))
        self._learn(played)
        return LoadPeriod(schedule, played, activity, machine)

    def _note(self, turns: int) -> None:
        self._turns += turns
        self._limit.note(self._store.used_bytes())

    def _require_room(self) -> None:
        if over := self._limit.before(self._turns + 1, self._store.room()):
            raise over

    def _each(self, work: Callable[[int], Result], jobs: int | None = None) -> list[Result]:
        """For every process at once. A failure ends this setup, and not the whole command."""

        def caught(number: int) -> Result | Exception:
            try:
                return work(number)
            except Exception as error:
                return error

        count, results = len(self._sessions), []
        for result in self._context.each(caught, range(count), jobs or count):
            if isinstance(result, Exception):
                raise result
            results.append(result)
        return results


@contextlib.contextmanager
def running(
    setup: Setup,
    lengths: Lengths,
    options: GridOptions,
    context: RunContext,
    load_seconds: float,
) -> Iterator[Service]:
    """`load_seconds` is the longest that the load may last, which --timeout does not count."""
    with contextlib.ExitStack() as stack:
        store = stack.enter_context(context.stores(setup.case.backend).open(setup.case))
        service = Service(setup, store, lengths, options, context)
        service.start(stack, load_seconds)
        yield service
