"""Run an app's cases for `size`, within its time."""

import contextlib
import math
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import is_dataclass, replace
from pathlib import Path
from typing import Any

from ckptbench.analysis.forecast.lengths import Lengths
from ckptbench.commands.size import SizeOptions
from ckptbench.engine.context import RunContext
from ckptbench.engine.executor import LocalExecutor, measure_each
from ckptbench.engine.measuring.schedule import Sampling
from ckptbench.engine.measuring.spec import CaseSpec
from ckptbench.engine.options import GridOptions
from ckptbench.engine.planning.grid import plan
from ckptbench.engine.planning.manifest import grid_manifest
from ckptbench.engine.recording import SECRET_DIFFERS, recorded_options
from ckptbench.model.case import Case
from ckptbench.report.run.result import Run
from ckptbench.results.folder import writing
from ckptbench.results.profile_file import read_profile, write_profile
from ckptbench.results.tables import Measurement
from ckptbench.support.errors import InputError
from ckptbench.support.masking import MARK, mask
from ckptbench.support.progress import announce

_SIDE_BY_SIDE = 6
"""The default grid at once, so that time which a quick case does not need goes to a slow one."""
_TIMED_DIVISORS = (32, 8, 4, 2, 1)
"""The longest thread is timed on the way to each of these fractions of its length."""
_SAMPLING, _UNTIMED = Sampling(3, 9), Sampling(0, 0)


class Runner:
    """A runner holds an app's planned cases, with the workers and servers to run them."""

    def __init__(self, arguments: Sequence[str], context: RunContext, seconds: float) -> None:
        assert isinstance(context.options, GridOptions)
        self._started, self.seconds = time.monotonic(), seconds
        self._arguments, self.context, self._options = arguments, context, context.options
        self.grid = plan(arguments, self._options, context)
        self._executor = LocalExecutor(context)
        self._cases = {case.id: case for case in self.grid.cases}

    def case(self, row: Any) -> Case:
        """The one behind a row of summary.csv."""
        return replace(self._cases[row.case_id], api=row.api)

    def left(self, share: float) -> float:
        """The seconds until this share of the time is over."""
        return self._started + share * self.seconds - time.monotonic()

    def longest(self, case: Case, lengths: Lengths, timed: bool = True) -> CaseSpec:
        turns = lengths.longest_to_run
        spec = CaseSpec.of(case, self._options, _SAMPLING if timed else _UNTIMED)
        spec = spec.with_lengths([turns])
        stages = tuple(sorted({math.ceil(turns / divisor) for divisor in _TIMED_DIVISORS}))
        return replace(spec, case=replace(spec.case, turns=stages))

    def untimed(self, case: Case, lengths: Sequence[int], seeds_on: int) -> CaseSpec:
        """Other conversations than the case's own."""
        case = replace(case, seed=case.seed + seeds_on, rtt_ms=None)
        return replace(CaseSpec.of(case, self._options, _UNTIMED), measures=()).with_lengths(
            lengths
        )

    def measure(
        self, doing: str, specs: Sequence[CaseSpec], seconds: float | None = None
    ) -> list[Measurement]:
        """All stop growing within about `seconds`."""
        announce(doing, self._options.quiet)
        if seconds is not None:
            one_by_one = sum(self.context.stores(spec.case.backend).given for spec in specs)
            waves = max(math.ceil(len(specs) / self._options.jobs), one_by_one)
            specs = [replace(spec, grow_seconds=max(seconds / waves, 1)) for spec in specs]
        return measure_each(self._executor, specs)

    def save(self, found: Mapping[Case, Measurement], folder: Path) -> Run:
        """As a folder of `run`, under the ids that the cases were planned with."""
        folder.mkdir(parents=True)
        grid = replace(self.grid, cases=list(found))
        with writing(folder) as tables:
            tables.keep(())
            grid_manifest("run", self._arguments, grid, self.context).write(folder)
            write_profile(grid.cases[0].workload.profile, folder / "profile.toml")
            for case, measurement in found.items():
                tables.add(renamed(measurement, case.id))
        return Run(folder)

    def require_same_as(self, run: Run) -> None:
        then = run.manifest
        if self.grid.scenarios != then.scenarios or self._has_other_profile(run):
            raise InputError(f"the code or the profile has changed since {run.folder} was measured")
        for label, found in self.grid.interpreters.items():
            earlier = then.environments.get(mask(label))
            if earlier and found.packages["langgraph"] != earlier.packages["langgraph"]:
                raise InputError(f"{run.folder} was measured on another release of langgraph")
        if not set(then.cases) <= self._cases.keys():
            secret = MARK.search(" ".join(run.summary["params"]))
            raise InputError(
                f"some cases of {run.folder} cannot be repeated here, as a parameter has another "
                f"value, or a server is missing{SECRET_DIFFERS if secret else ''}"
            )

    def _has_other_profile(self, run: Run) -> bool:
        """Both are read back from a file, which rounds their weights."""
        if not (saved := run.folder / "profile.toml").exists():
            return False
        with tempfile.TemporaryDirectory() as folder:
            write_profile(self.grid.cases[0].workload.profile, now := Path(folder) / "now.toml")
            return read_profile(now) != read_profile(saved)


def renamed(found: Measurement, case_id: str) -> Measurement:
    def rename(row: Any) -> Any:
        return (
            replace(row, case_id=case_id)
            if is_dataclass(type(row))
            else row._replace(case_id=case_id)
        )

    return Measurement(**{name: list(map(rename, rows)) for name, rows in vars(found).items()})


def _context(typed: Mapping[str, Any]) -> RunContext:
    options = GridOptions.among(typed)
    return RunContext(options if "jobs" in options.typed else replace(options, jobs=_SIDE_BY_SIDE))


@contextlib.contextmanager
def for_app(app: str, options: SizeOptions) -> Iterator[Runner]:
    with _context(options.typed) as context:
        yield Runner([app], context, options.measure_for)


@contextlib.contextmanager
def for_folder(run: Run, options: SizeOptions) -> Iterator[Runner]:
    """With the options of the folder's run, and the same code."""
    then = run.manifest
    recorded = recorded_options(then, GridOptions.among(options.typed).typed)
    with _context(recorded | {"measure": None}) as context:
        try:
            runner = Runner(then.arguments, context, options.measure_for)
        except InputError as error:
            raise InputError(f"cannot repeat `{then.command}` from here: {error}") from None
        runner.require_same_as(run)
        yield runner
