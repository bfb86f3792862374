"""Grow one thread of the longest length, then shorter ones until the mean is known well enough."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ckptbench.analysis.forecast.allocation import allocate
from ckptbench.analysis.forecast.history import History
from ckptbench.analysis.forecast.lengths import Floats, Lengths
from ckptbench.analysis.forecast.variation import sampling_error
from ckptbench.commands.size.cases import MORE_GROWTH
from ckptbench.commands.size.runner import Runner
from ckptbench.engine.measuring.spec import CaseSpec
from ckptbench.model.case import Case
from ckptbench.report.run.result import Run
from ckptbench.results.cells import as_frame, write_rows
from ckptbench.results.tables import GrowthRow, Measurement
from ckptbench.support.units import plural

# The shares of the time by which each stage stops growing threads. The rest is for reading and
# verifying them, and for the trials behind the advice.
_LONGEST_BY, _FURTHER_BY = 0.6, 0.78
_GOOD_ENOUGH = 0.02
"""Of the sampling error. The page model's own error is larger."""
_LEAST_THREADS, _LEAST_TURNS = 48, 900
"""However alike they are, the work is that of so many threads of the longest length, or turns."""
_FEWEST_LONG = 2.5
"""And at least that of so many threads of the longest length."""
_NEARLY = 0.7
"""Once this share of that is done, the rest is not worth a batch of its own."""
_MOST_RISE = 3
"""A batch costs at most this many times all before it, since few threads misjudge the spread."""
_PLANNED_SHARE = 0.7
"""Of the time that is left. A batch runs to its end, and may be slower than the last."""
_SHORTEST_BATCH_SECONDS = 3
_LIMITS = ("over_budget", "timeout")
"""A further batch that meets one of these is left out. It says nothing against its case."""


def measure_fleet(runner: Runner, lengths: Lengths, folder: Path) -> Run:
    cases = runner.grid.cases
    specs = [runner.longest(case, lengths) for case in cases]
    start = time.monotonic()
    doing = f"Growing a thread of {plural(lengths.longest_to_run, 'turn')} for each case"
    first = dict(zip(cases, runner.measure(doing, specs, runner.left(_LONGEST_BY)), strict=True))
    more: dict[Case, list[GrowthRow]] = {case: [] for case in cases}
    spent, seconds, threads = 0.0, time.monotonic() - start, 1
    while going := [case for case in cases if first[case].summary[-1].status == "ok"]:
        histories = [History.of(as_frame(first[c].growth + more[c], GrowthRow)) for c in going]
        turns = min(history.turns for history in histories)
        costs = _costs(going, turns)
        spent = spent or float(costs.sum())
        error = max(_error(history, lengths) for history in histories) if threads > 1 else 0
        effort = _wanted_effort(costs, spent, error)
        left = _PLANNED_SHARE * runner.left(_FURTHER_BY)
        effort = min(effort, left * spent / seconds) if left > _SHORTEST_BATCH_SECONDS else 0
        shares = sum(_shares(history, lengths, turns) for history in histories)
        grown = np.min([history.reached.sum(axis=0)[:turns] for history in histories], axis=0)
        if not (further := allocate(np.asarray(shares), costs, grown, effort)):
            break
        start = time.monotonic()
        specs = [runner.untimed(case, further, threads) for case in going]
        doing = f"Growing {plural(len(further), 'more thread')} for each case"
        found = runner.measure(doing, specs)
        within = {
            c: b for c, b in zip(going, found, strict=True) if b.summary[-1].status not in _LIMITS
        }
        for case, batch in within.items():
            first[case] = _with_batch(first[case], batch)
            more[case] += [
                row._replace(case_id=case.id, thread=threads + row.thread) for row in batch.growth
            ]
        if len(within) < len(going):
            break
        # The first thread's time included its timings, so later batches show the pace better.
        cost = float(sum(costs[:n].sum() for n in further))
        spent, threads = spent + cost, threads + len(further)
        seconds = (time.monotonic() - start) * spent / cost
    run = runner.save(first, folder)
    rows = (row for case in cases for row in more[case])
    write_rows(rows, GrowthRow, folder / f"{MORE_GROWTH}.csv")
    return run


def _wanted_effort(costs: Floats, spent: float, error: float) -> float:
    """For the next batch. The error falls with the square root of the effort."""
    least = max(min(_LEAST_THREADS, _LEAST_TURNS / len(costs)), _FEWEST_LONG) * float(costs.sum())
    if spent < _NEARLY * least:
        return least - spent
    if error <= _GOOD_ENOUGH:
        return 0.0
    return float(np.clip((error / _GOOD_ENOUGH) ** 2 - 1, 1 / _MOST_RISE, _MOST_RISE)) * spent


def _costs(cases: Sequence[Case], turns: int) -> Floats:
    """Of each turn, for all the cases together, as a multiple of the first."""
    specs = [CaseSpec(replace(case, turns=()), math.inf) for case in cases]
    costs = np.diff([sum(spec.effort(n) for spec in specs) for n in range(turns + 1)])
    return np.asarray(costs / costs[0])


def _bytes(history: History) -> Floats:
    paged = history.by_turn("page_bytes", history.growth)
    return paged if paged.any() else history.by_turn("logical_bytes", history.growth)


def _error(history: History, lengths: Lengths) -> float:
    return sampling_error(_bytes(history), history.reached, lengths.reaching[: history.turns])


def _shares(history: History, lengths: Lengths, turns: int) -> Floats:
    """Of the fleet's bytes, by turn. A running mean keeps one large turn from drawing threads."""
    mean = history.mean(_bytes(history))[:turns]
    weighted = lengths.reaching[:turns] * np.cumsum(mean) / np.arange(1, turns + 1)
    return np.asarray(weighted / weighted.sum())


def _with_batch(first: Measurement, batch: Measurement) -> Measurement:
    """A case's first measurement, with a later batch's failure and with what that one reached."""
    summary = first.summary
    if failed := next((row for row in batch.summary if row.status != "ok"), None):
        summary = [replace(row, status=failed.status, detail=failed.detail) for row in summary]
    calls, stood_in = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for row in first.coverage + batch.coverage:
        calls[row.kind, row.name] += row.calls
        stood_in[row.kind, row.name] += row.stood_in
    coverage = {
        (row.kind, row.name): row._replace(
            calls=calls[row.kind, row.name], stood_in=stood_in[row.kind, row.name]
        )
        for row in first.coverage + batch.coverage
    }
    return replace(first, summary=summary, coverage=list(coverage.values()))
