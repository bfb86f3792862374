"""The row of summary.csv for one case and turn count."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ckptbench.analysis.agreement import disagreements
from ckptbench.analysis.percentiles import percentiles
from ckptbench.backends import backend_named
from ckptbench.backends.scratch import DiskUse
from ckptbench.engine.measuring.attribution import Totals
from ckptbench.model.case import AXES, Case
from ckptbench.model.finding import TOO_HIGH, Finding, in_words
from ckptbench.model.jobs import Interpreter
from ckptbench.model.observations import Coverage, Milestone
from ckptbench.model.store_figures import StoreFigures
from ckptbench.results.tables import (
    CASE_COLUMNS,
    WITH_FIGURES,
    CoverageRow,
    Measurement,
    SampleRow,
    SizeRow,
    SkippedRow,
    SummaryRow,
)


@dataclass(frozen=True)
class Reading:
    """A reading is a store as its case passes a turn count, summed over its threads."""

    totals: Totals
    disk_use: DiskUse
    state_bytes: int
    tables: Sequence[str]
    snapshots: int | None
    restore_memory: int | None


def blank_row(case_id: str, case: Case, interpreter: Interpreter, turns: int) -> SummaryRow:
    columns: dict[str, Any] = case_columns(case, interpreter) | {"case_id": case_id}
    return SummaryRow(
        **columns,
        turns=turns,
        status="ok",
        environment=case.environment,
        round=case.round,
    )


def case_columns(case: Case, interpreter: Interpreter) -> dict[str, Any]:
    saver = "" if case.factory else backend_named(case.backend).saver_package
    return {name: getattr(case, name) for name in AXES if name in CASE_COLUMNS} | {
        "case_id": case.id,
        "scenario": case.workload.source.name,
        "params": case.workload.params_text,
        "reducer": str(case.reducer),
        "api": case.api or "sync",
        "compression": case.compression or "",
        "release": interpreter.packages["langgraph"],
        "saver_version": interpreter.packages.get(saver, ""),
    }


def doubling_ratio(turns_1: float, bytes_1: float, turns_2: float, bytes_2: float) -> float:
    """2 is linear growth and 4 quadratic, whatever the gap between the turn counts."""
    return float((bytes_2 / bytes_1) ** (1 / math.log2(turns_2 / turns_1)))


def with_bytes(row: SummaryRow, reading: Reading, previous: SummaryRow | None) -> SummaryRow:
    def each(total: int | None) -> float | None:
        return None if total is None else total / row.threads

    totals, disk_use = reading.totals, reading.disk_use
    payload = (
        totals.checkpoint_bytes,
        totals.metadata_bytes,
        totals.blob_bytes,
        totals.write_bytes,
    )
    logical = sum(payload) / row.threads
    ratio = None
    if previous and previous.logical_bytes:
        ratio = doubling_ratio(previous.turns, previous.logical_bytes, row.turns, logical)
    return replace(
        row,
        checkpoints=each(totals.checkpoints),
        writes=each(totals.writes),
        state_bytes=each(reading.state_bytes),
        checkpoint_bytes=each(totals.checkpoint_bytes),
        metadata_bytes=each(totals.metadata_bytes),
        blob_bytes=each(totals.blob_bytes) if "blobs" in reading.tables else None,
        write_bytes=each(totals.write_bytes),
        logical_bytes=logical,
        bytes_per_turn=logical / row.turns,
        amplification=sum(payload) / reading.state_bytes,
        stored_bytes=each(totals.stored_bytes),
        disk_bytes=each(disk_use.disk_bytes),
        wal_bytes=each(disk_use.wal_bytes),
        wal_file_bytes=disk_use.wal_file_bytes,
        doubling_ratio=ratio,
        snapshots=each(reading.snapshots),
        peak_memory_bytes=reading.restore_memory,
        largest_row_bytes=totals.largest_row_bytes,
    )


def _undisturbed_if_enough(samples: Sequence[SampleRow]) -> list[SampleRow]:
    """For each metric, its undisturbed samples if they cover half of its positions, or else all."""
    kept: list[SampleRow] = []
    for metric in dict.fromkeys(sample.metric for sample in samples):
        every = [sample for sample in samples if sample.metric == metric]
        quiet = [sample for sample in every if not sample.busy]
        enough = 2 * len({s.turn for s in quiet}) >= len({s.turn for s in every})
        kept += quiet if enough else every
    return kept


def with_timings(row: SummaryRow, samples: Sequence[SampleRow]) -> SummaryRow:
    samples = _undisturbed_if_enough(samples)
    timings: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for sample in samples:
        timings[sample.metric][sample.turn].append(sample.ms)
    columns: dict[str, Any] = {"busy": int(any(sample.busy for sample in samples))}
    for metric, by_position in timings.items():
        if metric not in ("restore", "turn"):
            columns[f"{metric}_ms"] = statistics.median(by_position[row.turns])
            continue
        columns[f"{metric}_samples"] = sum(map(len, by_position.values()))
        p50, p95 = percentiles([*by_position.values()])
        estimates = {"p50": p50}
        # A restore's cost follows the thread's length, but any turn that was not timed may be slow.
        if metric == "restore":
            estimates["p95"] = p95
            columns |= {"timed_from": min(by_position), "timed_to": max(by_position)}
        for name, estimate in estimates.items():
            for suffix, value in zip(("", "_low", "_high"), estimate, strict=True):
                columns[f"{metric}_{name}{suffix}_ms"] = value
    if replays := [sample.replayed for sample in samples if sample.replayed is not None]:
        columns |= {"replay_mean": statistics.fmean(replays), "replay_max": max(replays)}
    return replace(row, **columns)


def remarks(milestone: Milestone) -> str:
    """The `detail` of a row whose figures are right, although the graph has a flaw."""
    said = [f"The serializer changes `{name}`: {how}." for name, how in milestone.changes.items()]
    said += [
        f"The graph changes `{name}` other than by its writes, so it cannot be a DeltaChannel."
        for name in milestone.edited
    ]
    return " ".join(said)


def incomplete(row: SummaryRow, findings: Sequence[Finding]) -> SummaryRow:
    earlier = row.detail if row.status == "incomplete" else ""
    return replace(
        row,
        status="incomplete",
        detail=f"{earlier} {in_words(findings)}".strip(),
        too_high=int(row.too_high or any(each.kind == TOO_HIGH for each in findings)),
    )


def with_findings(found: Measurement, findings: Sequence[Finding]) -> Measurement:
    """Any finding makes the case `incomplete`, at every turn count that has figures."""
    if not findings:
        return found
    rows = [incomplete(r, findings) if r.status in WITH_FIGURES else r for r in found.summary]
    skipped = [SkippedRow(rows[0].case_id, *finding) for finding in findings]
    return replace(found, summary=rows, skipped=[*skipped, *found.skipped])


def held_against(found: Measurement, store: StoreFigures | None) -> Measurement:
    """Judged by all its turns together, since the first few say little."""
    findings = disagreements(found.written, store) if store and any(found.written) else []
    return with_findings(replace(found, written=[]), findings)


def coverage_rows(case_id: str, coverage: Coverage) -> list[CoverageRow]:
    nodes = [CoverageRow(case_id, "node", name, calls, 0) for name, calls in coverage.nodes.items()]
    nodes += [
        CoverageRow(case_id, "model", node, calls, calls, "is not in the recording")
        for node, calls in coverage.usage.unrecorded.items()
    ]
    stood_in, reasons = coverage.usage.stood_in, coverage.usage.reasons
    return nodes + [
        CoverageRow(case_id, "tool", name, calls, stood_in[name], "; ".join(reasons.get(name, ())))
        for name, calls in coverage.tools.items()
    ]


def size_rows(case_id: str, coverage: Coverage) -> list[SizeRow]:
    sources = {"assumed": coverage.usage.assumed, "profile": coverage.usage.profiled}
    sources["recording"] = +Counter(turns=coverage.usage.recorded)
    return [
        SizeRow(case_id, size, source, total)
        for source, sizes in sources.items()
        for size, total in sorted(sizes.items())
    ]
