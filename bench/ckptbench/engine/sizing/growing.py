"""Grow one thread of the longest length, then shorter ones until the mean is known well enough."""

import time
from collections.abc import Sequence
from dataclasses import replace

from ckptbench.analysis.forecast import allocation, rare_inputs
from ckptbench.analysis.forecast.growth import growth_of, outcome
from ckptbench.analysis.forecast.lengths import Lengths
from ckptbench.engine.measuring.spec import CaseSpec
from ckptbench.engine.sizing import scanning
from ckptbench.engine.sizing.batches import BatchPlan, turn_costs
from ckptbench.engine.sizing.runner import Runner
from ckptbench.model.case import Case
from ckptbench.results.size_tables import GrownRun, LargeInputRow
from ckptbench.results.tables import WITH_FIGURES, Measurement
from ckptbench.support.units import plural

# The shares of the time by which each stage ends. The rest is for reading and verifying the
# threads, and for the trials behind the advice.
_FIRST_SCAN_BY, _LONGEST_BY, _RARE_BY, _FURTHER_BY = 0.05, 0.7, 0.78, 0.78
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
        self._numbers: dict[int, int] = {}
        """Of each conversation, by how far its seed is past the case's."""
        self._carries = True
        """Whether further threads are mostly grown on leads alone."""
        self._leads: dict[Case, Case] = {}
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
        specs = runner.sharing(specs, runner.left(_LONGEST_BY))
        self._grow(doing, list(zip(cases, specs, strict=True)), ends_by=1)
        return time.monotonic() - start

    def grow_after_large_inputs(self) -> None:
        """And a long thread without any, if the first one had some."""
        runs = []
        for case in self._going():
            if not ((scan := self._scans.get(case.workload)) and scan.repeats):
                continue
            wanted = rare_inputs.threads_to_follow(scan.sizes, scan.limits, len(scan.limits))
            if any(row.case_id == case.id for row in self._large):
                wanted = rare_inputs.longest_ordinary(scan.sizes, scan.limits) | wanted
            for thread, turns in wanted.items():
                seeds_on = scanning.SCANNED_SEEDS + thread
                runs.append((case, self._runner.untimed(case, [turns], seeds_on)))
        if runs and self._runner.left(_RARE_BY) > 0:
            self._grow("Growing threads that get a large input", runs, _RARE_BY)

    def grow_further(self, seconds: float) -> None:
        """In batches. `seconds` went to the first thread."""
        runner, seeds_on, pace = self._runner, 1, 0.0
        while (left := _PLANNED_SHARE * runner.left(_FURTHER_BY)) > _SHORTEST_BATCH_SECONDS:
            found = growth_of(runner.run_of(self._found, self._large)).models
            if not (models := {case: found[case.id] for case in self._going()}):
                return
            self._carries &= all(allocation.carries_well(m, self._lengths) for m in models.values())
            turns = min(model.history.turns for model in models.values())
            pace = pace or seconds / turn_costs(list(models), turns).sum()
            plan = BatchPlan(runner, models, turns, self._carries)
            further = allocation.next_batch(
                list(models.values()), self._lengths, plan.costs, left / pace, self._carries
            )
            if not further:
                return
            start, cost = time.monotonic(), float(sum(plan.costs[:n].sum() for n in further))
            if not self._grow_batch(plan, further, seeds_on, pace * cost):
                return
            # The first thread's time included its timings, so later batches show the pace better.
            seeds_on, pace = seeds_on + len(further), (time.monotonic() - start) / cost

    def _grow_batch(
        self, plan: BatchPlan, lengths: list[int], seeds_on: int, seconds: float
    ) -> bool:
        doing, before = f"Growing {plural(len(lengths), 'more thread')}", self._statuses()
        self._leads |= plan.leads
        if not self._grow(doing, plan.specs(lengths, seeds_on, seconds), ends_by=1):
            return False
        after = self._statuses()
        if troubled := {lead for lead in plan.leads.values() if after[lead] != before[lead]}:
            # Only the same conversations can show whether the fault is the reducer's or the app's.
            self._carries = False
            return self._grow(doing, plan.other_specs(lengths, seeds_on, troubled), ends_by=1)
        return True

    def _statuses(self) -> dict[Case, str]:
        return {case: outcome(found).status for case, found in self._found.items()}

    def save(self) -> GrownRun:
        runner, large = self._runner, list(self._large)
        seconds = min(runner.left(_FURTHER_BY), _MOST_SCANNING * runner.seconds)
        for workload, first in self._scans.items():
            scan = scanning.scan_further(runner, first, self._lengths, seconds / len(self._scans))
            for case in (case for case in self._found if case.workload == workload):
                large += rare_inputs.scanned_rows(case.id, scan.sizes, scan.limits)
        # What the nodes wrote, and which sizes were assumed, is the same under every reducer.
        for case, lead in self._leads.items():
            if len((theirs := self._found[lead]).written) >= len(self._found[case].written):
                self._found[case] = replace(
                    self._found[case], written=theirs.written, sizes=theirs.sizes
                )
        return runner.save(self._found, "run", large)

    def _going(self) -> list[Case]:
        return [
            case for case, found in self._found.items() if outcome(found).status in WITH_FIGURES
        ]

    def _grow(self, doing: str, runs: Sequence[tuple[Case, CaseSpec]], ends_by: float) -> bool:
        """Add each spec's threads to those of its case. Gives whether none met a limit."""
        runner, kept = self._runner, 0
        batches = runner.measure(doing, [spec for _, spec in runs], runner.moment(ends_by))
        known: dict[object, list[rare_inputs.LargeInput]] = {}
        for (case, spec), batch in zip(runs, batches, strict=True):
            threads = tuple(enumerate(spec.lengths, spec.case.seed - case.seed))
            numbers = [self._numbers.setdefault(seed, len(self._numbers)) for seed, _ in threads]
            earlier = self._found.get(case)
            if earlier and (last := outcome(batch)).status in _LIMITS:
                note = f"Further threads of {case.label} were left out: {last.detail}."
                runner.context.notes += [] if note in runner.context.notes else [note]
                continue
            self._found[case] = _with_batch(earlier, batch, numbers) if earlier else batch
            kept += 1
            if scan := self._scans.get(case.workload):
                if (scan, threads) not in known:
                    known[scan, threads] = scanning.large_in(runner, scan, threads)
                self._large += [
                    LargeInputRow(case.id, each.turn, each.bytes, numbers[each.thread], None)
                    for each in known[scan, threads]
                ]
        return kept == len(runs)


def _with_batch(first: Measurement, batch: Measurement, numbers: Sequence[int]) -> Measurement:
    """With a later batch's threads, under these numbers, and its failure and coverage."""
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
        growth=first.growth + [row._replace(thread=numbers[row.thread]) for row in batch.growth],
        coverage=list(coverage.values()),
        written=first.written + batch.written,
        skipped=list({row.evidence: row for row in first.skipped + batch.skipped}.values()),
        sizes=list({(row.size, row.source): row for row in batch.sizes + first.sizes}.values()),
    )
