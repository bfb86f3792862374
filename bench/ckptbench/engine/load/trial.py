"""Put one setup under load, at the rates that were given or in search of its highest."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from ckptbench.analysis.capacity import search
from ckptbench.analysis.capacity.arrivals import Pace
from ckptbench.analysis.capacity.figures import turn_rows, with_figures
from ckptbench.analysis.capacity.limits import limit_of
from ckptbench.analysis.forecast.lengths import Lengths
from ckptbench.engine.context import RunContext
from ckptbench.engine.load.service import Service, running
from ckptbench.engine.load.setups import Setup
from ckptbench.engine.measuring.summary import case_columns
from ckptbench.engine.options import GridOptions
from ckptbench.model.finding import in_words
from ckptbench.model.usage import Usage
from ckptbench.results.capacity_tables import CapacityRow, OfferedTurnRow, RemedyRow
from ckptbench.support.errors import CASE_ERRORS, AsyncOnly, Status, failure_of
from ckptbench.support.progress import announce
from ckptbench.support.units import format_ms, format_number


@dataclass
class Trial:
    """A trial is what one setup did at each rate. A failure is its last row."""

    setup: Setup
    number: int
    rows: list[CapacityRow] = field(default_factory=list)
    turns: list[OfferedTurnRow] = field(default_factory=list)
    remedies: list[RemedyRow] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    executor_overrun: bool = False

    def row_at(self, rate: float) -> CapacityRow | None:
        return next((row for row in self.rows if row.rate == rate), None)

    def mark_every_row(self, status: Status, detail: str) -> None:
        self.rows = [replace(row, status=status, detail=detail) for row in self.rows]


@dataclass(frozen=True)
class LoadTester:
    """A load tester runs the trials of one command, one at a time."""

    lengths: Lengths
    pace: Pace
    restore_p95: float | None
    """The budget, in seconds."""
    options: GridOptions
    context: RunContext

    def run(self, trial: Trial, rates: Sequence[float], save: Callable[[], None]) -> None:
        """Without `rates` it searches. `save` is called whenever the trial has changed."""
        case = trial.setup.case
        announce(f"Filling the store for {trial.setup.label}", self.options.quiet)
        errors: tuple[type[Exception], ...] = (
            *CASE_ERRORS,
            *self.context.stores(case.backend).errors,
        )
        try:
            self._offer_each(trial, rates, save)
        except errors as error:
            if isinstance(error, AsyncOnly) and not case.api:
                trial.setup = replace(trial.setup, case=replace(case, api="async"))
                trial.rows, trial.turns = [], []
                return self.run(trial, rates, save)
            failure = failure_of(error)
            if failure.status == "wrong_state" and trial.rows:  # Speed is worth nothing then.
                trial.mark_every_row(failure.status, failure.detail)
            else:
                last = replace(self._blank(trial), status=failure.status, detail=failure.detail)
                trial.rows.append(last)
        save()

    def _offer_each(self, trial: Trial, rates: Sequence[float], save: Callable[[], None]) -> None:
        planned = rates or [1.0] * search.MOST_STEPS
        seconds = sum(self.pace.seconds(rate) + self.pace.patience for rate in planned)
        with running(trial.setup, self.lengths, self.options, self.context, seconds) as service:
            for rate in sorted(rates) or _searched(trial, service):
                self._offer(trial, service, rate)
                save()
            coverage = service.coverage()
        trial.usage = coverage.usage
        if coverage.skipped:
            trial.mark_every_row("incomplete", in_words(coverage.skipped))

    def _offer(self, trial: Trial, service: Service, rate: float) -> None:
        spell = service.offer(rate, self.pace)
        row = with_figures(self._blank(trial), spell, self.restore_p95)
        trial.rows.append(replace(row, limit=limit_of(row, trial.setup.backend.has_one_writer)))
        trial.turns += turn_rows(row, spell)
        trial.executor_overrun |= any(played.executor_overrun for played in spell.played)
        announce(
            f"  {rate:g} turns a second offered, {format_number(row.turns_per_second or 0)} done, "
            f"restore p95 {format_ms(row.restore_p95_ms or 0)}",
            self.options.quiet,
        )
        trial.rows[-1] = replace(trial.rows[-1], verified_threads=service.verify())

    def _blank(self, trial: Trial) -> CapacityRow:
        setup = trial.setup
        columns = case_columns(setup.case, self.context.interpreters[setup.case.environment])
        return CapacityRow(
            **columns,
            pool=setup.pool,
            processes=setup.processes,
            model_ms=setup.model_seconds * 1000,
            setup=trial.number,
        )


def _searched(trial: Trial, service: Service) -> Iterator[float]:
    while rate := search.next_rate(trial.rows, service.likely_rate):
        yield rate
