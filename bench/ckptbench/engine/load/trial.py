"""Put one setup under load, at the rates that were given or in search of its highest."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from ckptbench.analysis.capacity import search
from ckptbench.analysis.capacity.arrivals import Pace
from ckptbench.analysis.capacity.figures import turn_rows, with_figures
from ckptbench.analysis.capacity.limits import limit_of
from ckptbench.analysis.forecast.lengths import Lengths
from ckptbench.commands.capacity import CapacityOptions
from ckptbench.engine.context import RunContext
from ckptbench.engine.load.service import Service, running
from ckptbench.engine.load.setups import Setup
from ckptbench.engine.measuring.summary import case_columns
from ckptbench.model.finding import in_words
from ckptbench.model.usage import Usage
from ckptbench.results.capacity_tables import CapacityRow, OfferedTurnRow
from ckptbench.support.errors import AsyncOnly, Failure, InputError
from ckptbench.support.progress import announce
from ckptbench.support.units import format_ms, format_number

_GIVEN_PACE = Pace(None, longest=15, patience=10)
_SEARCH_PACE = Pace(None, longest=8, patience=3)
"""A search takes several steps, and needs to know only that there is a backlog."""


@dataclass
class Trial:
    """A trial is what one setup did at each rate. A failure is its last row."""

    setup: Setup
    rows: list[CapacityRow] = field(default_factory=list)
    turns: list[OfferedTurnRow] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    executor_overrun: bool = False

    def row_at(self, rate: float) -> CapacityRow | None:
        return next((row for row in self.rows if row.rate == rate), None)


@dataclass(frozen=True)
class LoadTester:
    """A load tester runs the trials of one command, one at a time."""

    lengths: Lengths
    options: CapacityOptions
    context: RunContext

    def run(
        self, setup: Setup, number: int, rates: Sequence[float], save: Callable[[Trial], None]
    ) -> Trial:
        """Without `rates` it searches. `save` is called whenever the trial has a new row."""
        trial, case = Trial(setup), setup.case
        announce(f"Filling the store for {setup.label}", self.options.quiet)
        planned = rates or [1.0] * search.MOST_STEPS
        load_seconds = sum(self._pace.seconds(rate) + self._pace.patience for rate in planned)
        stores = self.context.stores(case.backend)
        store_errors: tuple[type[Exception], ...] = (OSError, InputError, *stores.errors)
        try:
            with running(setup, self.lengths, self.options, self.context, load_seconds) as service:
                for rate in sorted(rates) or _searched(trial, service):
                    self._step(trial, self._blank(setup, number), service, rate)
                    save(trial)
                coverage = service.coverage()
            trial.usage = coverage.usage
            if coverage.skipped:
                detail = in_words(coverage.skipped)
                trial.rows[:] = [replace(r, status="incomplete", detail=detail) for r in trial.rows]
            return trial
        except AsyncOnly:
            if not case.api:
                return self.run(
                    replace(setup, case=replace(case, api="async")), number, rates, save
                )
            failure = Failure("unsupported", "the graph has async-only parts; use --api async")
        except Failure as error:
            failure = error
        except store_errors as error:
            cause = str(error).strip().partition("\n")[0]
            failure = Failure("error", f"the store failed: {cause}")
        if failure.status == "wrong_state":  # Speed is worth nothing then, at any rate.
            trial.rows[:] = [
                replace(r, status=failure.status, detail=failure.detail) for r in trial.rows
            ]
        if failure.status != "wrong_state" or not trial.rows:
            blank = self._blank(setup, number)
            trial.rows.append(replace(blank, status=failure.status, detail=failure.detail))
        return trial

    @property
    def _pace(self) -> Pace:
        usual = _GIVEN_PACE if self.options.rate else _SEARCH_PACE
        return usual._replace(asked=self.options.duration)

    def _step(self, trial: Trial, blank: CapacityRow, service: Service, rate: float) -> None:
        options = self.options
        spell = service.offer(rate, self._pace)
        row = with_figures(blank, spell, options.restore_p95)
        trial.rows.append(replace(row, limit=limit_of(row, trial.setup.backend.has_one_writer)))
        trial.turns += turn_rows(row, spell)
        trial.executor_overrun |= any(played.executor_overrun for played in spell.played)
        announce(
            f"  {rate:g} turns a second offered, {format_number(row.turns_per_second or 0)} done, "
            f"restore p95 {format_ms(row.restore_p95_ms or 0)}",
            options.quiet,
        )
        trial.rows[-1] = replace(trial.rows[-1], verified_threads=service.verify())

    def _blank(self, setup: Setup, number: int) -> CapacityRow:
        columns = case_columns(setup.case, self.context.interpreters[setup.case.environment])
        return CapacityRow(
            **columns,
            pool=setup.pool,
            processes=setup.processes,
            model_ms=setup.model_seconds * 1000,
            setup=number,
        )


def _searched(trial: Trial, service: Service) -> Iterator[float]:
    while rate := search.next_rate(trial.rows, service.likely_rate):
        yield rate
