"""Grow one thread of the longest length, then shorter ones until the mean is known well enough."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ckptbench.analysis.forecast import allocation, rare_inputs
from ckptbench.analysis.forecast.growth import outcome
from ckptbench.analysis.forecast.history import History, growth_frame
from ckptbench.analysis.forecast.lengths import Floats, Lengths
from ckptbench.engine.measuring.spec import CaseSpec
from ckptbench.engine.sizing import scanning
from ckptbench.engine.sizing.runner import Runner
from ckptbench.model.case import Case
from ckptbench.results.size_tables import GrownRun, LargeInputRow
from ckptbench.results.tables import WITH_FIGURES, Measurement
from ckptbench.support.units import plural

# The shares of the time by which each stage ends. The rest is for reading and verifying the
# threads, and for the trials behind the advice.
_FIRST_SCAN_BY, _LONGEST_BY, _RARE_BY, _FURTHER_BY = 0.05, 0.6, 0.7, 0.78
_MOST_SCANNING = 0.35
"""The share of the time that may go to the rate of large inputs, if the threads leave so much."""
_PLANNED_SHARE = 0.7
"""Of the time that is left. A batch runs to its end, and may be slower than the last."""
_SHORTEST_BATCH_SECONDS = 3
_LIMITS = ("over_budget", "timeout", "too_large")
"""A further batch that meets one of these is left out. It says nothing against its case."""


def grow_grid(runner: Runner, within_time: bool) -> GrownRun:
    """The turn counts and threads of the options, as `run` would grow them."""
    cases = runner.grid.cases
    specs = [CaseSpec.of(case, runner.options) for case in cases]
    found = runner.measure("Growing each case", specs, runner.moment(1) if within_time else None)
    return runner.save(dict(zip(cases, found, strict=True)), "run")


def grow_fleet(runner: Runner, lengths: Lengths) -> GrownRun:
    threads = _Threads(runner, lengths)
    seconds = threads.grow_longest()
    threads.grow_after_large_inputs()
    threads.grow_further(seconds)
    return threads.save()


class _Threads:
    """The threads that have been grown so far, for each case of a grid."""

    def __init__(self, runner: Runner, lengths: Lengths) -> None:
        self._runner, self._lengths = runner, lengths
        self._found: dict[Case, Measurement] = {}
        self._counts = Counter[Case]()
        self._large: list[LargeInputRow] = []
        workloads = {case.workload: case for case in runner.grid.cases}
        seconds = _FIRST_SCAN_BY * runner.seconds / len(workloads)
        scans = (scanning.first_scan(runner, c, lengths, seconds) for c in workloads.values())
        self._scans = {scan.case.workload: scan for scan in scans if scan}

    def grow_longest(self) -> float:
        """Gives the seconds that it took."""
        runner, cases, start = self._runner, self._runner.grid.cases, time.monotonic()
        specs = [runner.longest(case, self._lengths) for case in cases]
        doing = f"Growing a thread of {plural(self._lengths.longest_to_run, 'turn')} for each case"
        self._grow(doing, cases, runner.sharing(specs, runner.left(_LONGEST_BY)), ends_by=1)
        return time.monotonic() - start

    def grow_after_large_inputs(self) -> None:
        """And a long thread without any, if the first one had some."""
        cases, specs = [], []
        for case in self._going():
            if not ((scan := self._scans.get(case.workload)) and scan.repeats):
                continue
            wanted = rare_inputs.threads_to_follow(scan.sizes, scan.limits, len(scan.limits))
            if any(row.case_id == case.id for row in self._large):
                wanted = rare_inputs.longest_ordinary(scan.sizes, scan.limits) | wanted
            for thread, turns in wanted.items():
                cases.append(case)
                specs.append(self._runner.untimed(case, [turns], scanning.SCANNED_SEEDS + thread))
        if specs and self._runner.left(_RARE_BY) > 0:
            self._grow("Growing threads that get a large input", cases, specs, _RARE_BY)

    def grow_further(self, seconds: float) -> None:
        """In batches. `seconds` went to the first thread."""
        runner, spent, threads = self._runner, 0.0, 1
        while going := self._going():
            histories = [self._ordinary(case) for case in going]
            costs = _costs(going, min(history.turns for history in histories))
            spent = spent or float(costs.sum())
            left = _PLANNED_SHARE * runner.left(_FURTHER_BY)
            affordable = left * spent / seconds if left > _SHORTEST_BATCH_SECONDS else 0
            further = allocation.next_batch(histories, self._lengths, costs, spent, affordable)
            if not further:
                return
            start, specs = time.monotonic(), [runner.untimed(c, further, threads) for c in going]
            doing = f"Growing {plural(len(further), 'more thread')} for each case"
            if not self._grow(doing, going, specs, ends_by=1):
                return
            # The first thread's time included its timings, so later batches show the pace better.
            cost = float(sum(costs[:n].sum() for n in further))
            spent, threads = spent + cost, threads + len(further)
            seconds = (time.monotonic() - start) * spent / cost

    def save(self) -> GrownRun:
        runner, large = self._runner, list(self._large)
        seconds = min(runner.left(_FURTHER_BY), _MOST_SCANNING * runner.seconds)
        for workload, first in self._scans.items():
            scan = scanning.scan_further(runner, first, self._lengths, seconds / len(self._scans))
            for case in (case for case in self._found if case.workload == workload):
                large += rare_inputs.scanned_rows(case.id, scan.sizes, scan.limits)
        return runner.save(self._found, "run", large)

    def _going(self) -> list[Case]:
        return [
            case for case, found in self._found.items() if outcome(found).status in WITH_FIGURES
        ]

    def _ordinary(self, case: Case) -> History:
        large = [row for row in self._large if row.case_id == case.id]
        return rare_inputs.set_apart(growth_frame(self._found[case].growth), large)[0]

    def _grow(
        self, doing: str, cases: Sequence[Case], specs: Sequence[CaseSpec], ends_by: float
    ) -> bool:
        """Add each spec's threads to those of its case. Gives whether none met a limit."""
        batches, kept = self._runner.measure(doing, specs, self._runner.moment(ends_by)), 0
        known: dict[object, list[rare_inputs.LargeInput]] = {}
        for case, spec, batch in zip(cases, specs, batches, strict=True):
            earlier, offset = self._found.get(case), self._counts[case]
            if earlier and (last := outcome(batch)).status in _LIMITS:
                self._runner.context.notes.append(
                    f"Further threads of {case.label} were left out: {last.detail}."
                )
                continue
            self._found[case] = _with_batch(earlier, batch, offset) if earlier else batch
            self._counts[case] += len(spec.lengths)
            kept += 1
            if scan := self._scans.get(case.workload):
                threads = tuple(enumerate(spec.lengths, spec.case.seed - case.seed))
                if (scan, threads) not in known:
                    known[scan, threads] = scanning.large_in(self._runner, scan, threads)
                self._large += [
                    LargeInputRow(case.id, each.turn, each.bytes, offset + each.thread, None)
                    for each in known[scan, threads]
                ]
        return kept == len(specs)


def _costs(cases: Sequence[Case], turns: int) -> Floats:
    """Of each turn, for all the cases together, as a multiple of the first."""
    specs = [CaseSpec(replace(case, turns=()), math.inf) for case in cases]
    costs = np.diff([sum(spec.effort(n) for spec in specs) for n in range(turns + 1)])
    return np.asarray(costs / costs[0])


def _with_batch(first: Measurement, batch: Measurement, threads: int) -> Measurement:
    """A measurement of so many threads, with a later batch's threads, failure and coverage."""
    summary, last = first.summary, outcome(batch)
    if last.status != "ok" and outcome(first).status in WITH_FIGURES:
        summary = [
            replace(row, status=last.status, detail=last.detail)
            if row.status in WITH_FIGURES
            else row
            for row in summary
        ]
    coverage = {(row.kind, row.name): row for row in first.coverage}
    for row in batch.coverage:
        known = coverage.get((row.kind, row.name), row._replace(calls=0, stood_in=0))
        coverage[row.kind, row.name] = max(known, row, key=lambda each: each.stood_in)._replace(
            calls=known.calls + row.calls, stood_in=known.stood_in + row.stood_in
        )
    return replace(
        first,
        summary=summary + [row for row in batch.summary if row.status == "too_large"],
        growth=first.growth + [row._replace(thread=threads + row.thread) for row in batch.growth],
        coverage=list(coverage.values()),
        written=first.written + batch.written,
        skipped=list({row.evidence: row for row in first.skipped + batch.skipped}.values()),
        sizes=list({(row.size, row.source): row for row in batch.sizes + first.sizes}.values()),
    )
