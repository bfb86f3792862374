"""Where cases run. An executor takes specs, and hands back each measurement as it ends."""

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Protocol

from ckptbench.engine.context import RunContext
from ckptbench.engine.measuring.attempt import Surroundings
from ckptbench.engine.measuring.pairing import Pairing
from ckptbench.engine.measuring.places import Places
from ckptbench.engine.measuring.shared_run import run_cases, together
from ckptbench.engine.measuring.spec import CaseSpec
from ckptbench.engine.workers import Result, Stopped
from ckptbench.model.case import Workload
from ckptbench.results.manifest import Machine
from ckptbench.results.tables import FAILED, Measurement
from ckptbench.support.progress import Progress

Done = Callable[[CaseSpec, Measurement], None]


class Executor(Protocol):
    """An executor runs a command's cases, and its other work in the same environments."""

    def prepare(self, workloads: Sequence[Workload]) -> list[str]:
        """Called once the environments have started. Gives sentences on what the app will lack."""

    def run(self, groups: Sequence[Sequence[CaseSpec]], done: Done) -> None:
        """Groups start in the order given. The cases of one group run on one machine.

        A group of two is timed back to back, if it can be.
        """

    def call(
        self, work: Callable[[RunContext], list[Result]], backends: Iterable[str], together: bool
    ) -> list[Result]:
        """`work` covers the environments of the context that it is given, and can be pickled.

        Unless `together`, each environment may be on a machine of its own.
        """


class LocalExecutor:
    """A local executor runs cases side by side on this machine."""

    def __init__(self, context: RunContext) -> None:
        self._context, self._machine = context, Machine.this().id

    def prepare(self, workloads: Sequence[Workload]) -> list[str]:
        return []

    def call(
        self, work: Callable[[RunContext], list[Result]], backends: Iterable[str], together: bool
    ) -> list[Result]:
        return work(self._context)

    def run(self, groups: Sequence[Sequence[CaseSpec]], done: Done) -> None:
        context, specs = self._context, [spec for group in groups for spec in group]
        jobs = context.options.jobs
        has_given_server = any(context.stores(spec.case.backend).given for spec in specs)
        if jobs == 1 or has_given_server:
            groups = [[spec] for spec in specs]
        batches = together(groups, lambda backend: context.stores(backend).given)
        most_sides = max(map(len, groups), default=1)
        at_once = jobs // most_sides
        places = Places(sum(len(batch[0]) for batch in batches), at_once * most_sides)
        # A case that waited its turn would hold up its twin or a given server, or lose its time.
        is_hurried = any(spec.deadline or spec.grow_seconds for spec in specs)
        if places.are_divided and not (most_sides > 1 or has_given_server or is_hurried):
            at_once += 1
        with Progress(sum(spec.total_effort for spec in specs), context.options.quiet) as progress:

            def run_batch(batch: Sequence[Sequence[CaseSpec]]) -> None:
                sides = list(zip(*batch, strict=True))
                pairing = Pairing(len(sides))
                work = functools.partial(self._run_side, sides, pairing, places, done, progress)
                context.each(work, range(len(sides)), len(sides))

            context.each(run_batch, batches, at_once)

    def _run_side(
        self,
        sides: Sequence[Sequence[CaseSpec]],
        pairing: Pairing,
        places: Places,
        done: Done,
        progress: Progress,
        side: int,
    ) -> None:
        specs, counted = sides[side], 0.0
        total, label = sum(spec.total_effort for spec in specs), specs[0].case.label

        def worked(share: float, turn: int) -> None:
            nonlocal counted
            progress.advance((share - counted) * total, f"{label}: turn {turn:,}")
            counted = share
            place.has_left((1 - share) * total)

        meeting = functools.partial(pairing.meeting, side)
        try:
            with places.take(total) as place:
                if self._context.stop.is_set():  # While it waited for the place.
                    raise Stopped
                found = run_cases(specs, Surroundings(self._context, place, worked, meeting))
                for spec, measurement in zip(specs, found, strict=True):
                    rows = [replace(row, machine=self._machine) for row in measurement.summary]
                    done(spec, replace(measurement, summary=rows))
                    say_if_failed(spec, measurement, progress)
        finally:
            pairing.leave()
        progress.advance((1 - counted) * total, f"{label}: ended")


def say_if_failed(spec: CaseSpec, measurement: Measurement, progress: Progress) -> None:
    if (last := measurement.summary[-1]).status in FAILED:
        progress.say(f"{spec.case.label}: {last.status}: {last.detail}")


def measure_each(executor: Executor, specs: Sequence[CaseSpec]) -> list[Measurement]:
    """The measurement of each spec, in order."""
    found: dict[CaseSpec, Measurement] = {}
    executor.run(longest_first(specs), found.__setitem__)
    return [found[spec] for spec in specs]


def longest_first(specs: Sequence[CaseSpec]) -> list[list[CaseSpec]]:
    return [[spec] for spec in sorted(specs, key=lambda spec: -spec.total_effort)]
