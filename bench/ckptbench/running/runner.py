"""Run the cases of a grid side by side, and save each as it ends."""

from collections.abc import Sequence
from pathlib import Path

from ckptbench.case import Case
from ckptbench.launching.lab import Lab
from ckptbench.options import LabOptions, RunOptions
from ckptbench.planning.grid import Grid
from ckptbench.progress import Progress
from ckptbench.results.command import manifest_of
from ckptbench.results.folder import Tables
from ckptbench.results.manifest import Manifest, cores
from ckptbench.results.tables import FAILED
from ckptbench.running.driver import Bench, measure
from ckptbench.running.gate import Gate
from ckptbench.running.schedule import Sampling, effort
from ckptbench.stores.scratch import free_bytes
from ckptbench.units import parse_bytes, parse_count, parse_seconds


def jobs_of(options: LabOptions) -> int:
    # Past four, cases mostly wait for each other's timings.
    return min(cores(), 4) if options.jobs is None else parse_count(str(options.jobs), "--jobs", 64)


class Runner:
    def __init__(self, grid: Grid, options: RunOptions, lab: Lab, sampling: Sampling) -> None:
        self._grid, self._options, self._jobs = grid, options, jobs_of(options)
        budget = options.disk_budget
        self._bench = Bench(
            lab,
            Gate(),
            grid.interpreters,
            grid.measures,
            sampling,
            seconds=parse_seconds(str(options.timeout), "--timeout"),
            disk_budget=parse_bytes(str(budget), "--disk-budget") if budget else free_bytes() // 2,
            shortcuts=not options.no_shortcuts,
            allow_network=options.allow_network,
        )

    def manifest(self, verb: str, arguments: Sequence[str | Path]) -> Manifest:
        grid = self._grid
        return manifest_of(
            verb,
            arguments,
            self._options,
            seed=grid.cases[0].seed,
            postgres=grid.server,
            environments=grid.interpreters,
            scenarios=grid.scenarios,
            cases=[case.id for case in grid.cases],
            notes=self._bench.lab.notes,
        )

    def run(self, cases: Sequence[Case], tables: Tables) -> None:
        """Cases start in the order given."""
        total = sum(effort(case, case.turns[-1]) for case in cases)
        with Progress(total, self._options.quiet) as progress:

            def one(case: Case) -> None:
                done = 0.0

                def reached(turn: int) -> None:
                    nonlocal done
                    before, done = done, effort(case, turn)
                    progress.advance(done - before, f"{case.label}: turn {turn:,}")

                measurement = measure(case, self._bench, reached)
                with self._bench.gate.shared():
                    tables.add(measurement)
                reached(case.turns[-1])
                if (last := measurement.summary[-1]).status in FAILED:
                    progress.say(f"{case.label}: {last.status}: {last.detail}")

            self._bench.lab.each(one, cases, self._jobs)


def longest_first(cases: Sequence[Case]) -> list[Case]:
    return sorted(cases, key=lambda case: -effort(case, case.turns[-1]))
