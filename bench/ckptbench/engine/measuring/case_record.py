"""What has been measured of one case, as its store grows."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ckptbench.analysis.store.accounting.causes import causes_of
from ckptbench.backends import backend_named
from ckptbench.backends.scratch import DiskUse, Scratch, TurnRow
from ckptbench.engine.measuring.attribution import RowAttribution
from ckptbench.engine.measuring.limits import DiskLimit
from ckptbench.engine.measuring.schedule import Step
from ckptbench.engine.measuring.spec import CaseSpec
from ckptbench.engine.measuring.summary import (
    Reading,
    blank_row,
    coverage_rows,
    held_against,
    incomplete,
    remarks,
    size_rows,
    with_bytes,
    with_timings,
)
from ckptbench.engine.measuring.unwritten import UnwrittenValues, with_whole_rows
from ckptbench.model.jobs import Interpreter
from ckptbench.model.observations import Coverage, Milestone, Timing, Turn
from ckptbench.results.tables import (
    CaseCauseRow,
    CaseClassRow,
    Measurement,
    SampleRow,
    SkippedRow,
    SummaryRow,
)
from ckptbench.support.errors import Failure


class CaseRecord:
    """A case record follows one case's scratch store, and makes the case's measurement."""

    store: Scratch

    def __init__(self, case_id: str, spec: CaseSpec, interpreter: Interpreter) -> None:
        self.id, self.spec, self._interpreter = case_id, spec, interpreter
        self.attribution = RowAttribution(spec.case.threads)
        self.limit = DiskLimit(spec.disk_budget)
        self.found = Measurement()
        self._coverage = Coverage()
        self._fault: str | None = None
        self._snapshots = 0
        self._unwritten = UnwrittenValues()
        self._merged_commits = 0

    def begin(self) -> None:
        """The saver has made its tables."""
        self.store.begin()

    def note(self, step: Step, turn: Turn) -> None:
        self.store.count(turn.rows, turn.dropped)
        self.limit.note(self.store.end_turn())
        self.attribution.note(step.turn, step.thread, turn)
        self._fault = self._fault or turn.fault
        self._snapshots += turn.snapshots.total()
        self._unwritten.note(turn.unwritten)
        self._merged_commits = turn.merged_commits

    def read(self, rows: Iterable[TurnRow]) -> DiskUse:
        """Take in the store's new rows."""
        use, model = self.store.disk_use(), backend_named(self.spec.case.backend).disk_model()
        if self._unwritten and model:
            stored = list(rows)
            rows = self._unwritten.completed(stored, "blobs" in self.store.tables)
            use = with_whole_rows(use, model, stored, rows)
        if model and use.wal_bytes:
            use = replace(
                use, wal_bytes=use.wal_bytes + model.logged_by_commit * self._merged_commits
            )
        self.attribution.add(rows)
        return use

    def keep(
        self, turns: int, step: Step, timings: Sequence[Timing], paired: bool, busy: bool
    ) -> None:
        """`turns` is the row of the summary that they count towards."""
        self.found.samples.extend(
            SampleRow(self.id, turns, step.turn, step.thread, *timing, int(paired), int(busy))
            for timing in timings
        )

    def summarize(
        self, turns: int, milestone: Milestone, disk_use: DiskUse, restore_memory: int | None
    ) -> None:
        """Every row up to this turn count has been attributed."""
        found = self.found
        self._fault, self._coverage = self._fault or milestone.fault, milestone.coverage
        found.channels.extend(self.attribution.channels(self.id, turns, milestone))
        if self.spec.lengths:  # They may have been stopped short of the turn count.
            found.samples[:] = [sample._replace(turns=turns) for sample in found.samples]
        has_delta = any(channel.kind == "delta" for channel in milestone.channels)
        self.attribution.note_size(milestone.store_bytes)
        reading = Reading(
            self.attribution.totals(),
            disk_use if milestone.store_bytes is None else DiskUse(milestone.store_bytes),
            milestone.state_bytes,
            self.store.tables,
            self._snapshots if has_delta else None,
            restore_memory,
        )
        row = replace(self._blank(turns), detail=remarks(milestone))
        if skipped := milestone.coverage.skipped:
            row = incomplete(row, skipped)
        row = with_bytes(row, reading, found.summary[-1] if found.summary else None)
        found.summary.append(with_timings(row, [s for s in found.samples if s.turns == turns]))

    def account(self) -> None:
        """Its threads have been grown, and its store is still open."""
        breakdowns = self.attribution.breakdowns(self.store.payloads)
        self.found.classes[:] = [
            CaseClassRow(self.id, *e, n) for e, n in breakdowns.classes.items()
        ]
        self.found.causes[:] = [
            CaseCauseRow(self.id, *(getattr(cause, name) for name in CaseCauseRow._fields[1:]))
            for cause in causes_of(breakdowns)
        ]

    def measurement(self, failure: Failure | None) -> Measurement:
        """The turn counts that were reached keep their figures, and the rest say why not."""
        found, case = self.found, self.spec.case
        done, last = len(found.summary), found.summary[-1].turns if found.summary else 0
        unreached = [turns for turns in case.turns if turns > last] if failure else []
        rows = found.summary + [self._blank(turns) for turns in unreached]
        if self._fault:  # It comes first, and may well be the cause of a later failure.
            failure = Failure("wrong_state", self._fault)
        if failure:
            spoilt = 0 if failure.status == "wrong_state" or done == len(rows) else done
            rows[spoilt:] = [
                replace(row, status=failure.status, detail=failure.detail) for row in rows[spoilt:]
            ]
        model = backend_named(case.backend).disk_model()
        found = replace(
            found,
            channels=[row for row in found.channels if row.turns <= last],
            growth=list(self.attribution.growth(self.id, model, last)),
            coverage=coverage_rows(self.id, self._coverage),
            skipped=[SkippedRow(self.id, *skip) for skip in dict.fromkeys(self._coverage.skipped)],
            nodes=list(self.attribution.nodes(self.id)),
            sizes=size_rows(self.id, self._coverage),
            summary=rows,
            written=self._coverage.written,
        )
        # Threads of given lengths may be one batch of several, which are judged together.
        return found if self.spec.lengths else held_against(found, case.workload.profile.store)

    def _blank(self, turns: int) -> SummaryRow:
        row = blank_row(self.id, self.spec.case, self._interpreter, turns)
        path = "sized" if self._unwritten else "fast" if self.spec.shortcuts else "slow"
        return replace(row, path=path)
