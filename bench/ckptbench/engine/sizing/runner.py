"""Run an app's cases for `size`, within its time."""

import contextlib
import math
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import is_dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ckptbench.analysis.forecast.lengths import Lengths
from ckptbench.engine.checking.savers import delta_verdicts
from ckptbench.engine.context import RunContext
from ckptbench.engine.executor import LocalExecutor, measure_each
from ckptbench.engine.measuring.schedule import Sampling
from ckptbench.engine.measuring.spec import CaseSpec
from ckptbench.engine.measuring.summary import held_against
from ckptbench.engine.options import GridOptions
from ckptbench.engine.planning.grid import Grid, grid_manifest, plan
from ckptbench.engine.typed_command import SECRET_DIFFERS, recorded_options
from ckptbench.model.case import Case
from ckptbench.model.verdicts import DeltaVerdict
from ckptbench.results.grown_run import write_grown_run
from ckptbench.results.profile_file import read_profile
from ckptbench.results.profile_writing import write_profile
from ckptbench.results.size_tables import GrownRun, LargeInputRow
from ckptbench.results.tables import Measurement, SummaryRow
from ckptbench.support.errors import InputError
from ckptbench.support.masking import MARK, mask
from ckptbench.support.progress import announce

_SIDE_BY_SIDE = 6
"""The default grid at once, so that time which a quick case does not need goes to a slow one."""
_TIMED_DIVISORS = (32, 8, 4, 2, 1)
"""The longest thread is timed on the way to each of these fractions of its length."""
_SAMPLING, _UNTIMED = Sampling(3, 9), Sampling(0, 0)


class Runner(contextlib.ExitStack):
    """A runner runs an app's cases into a results folder. It starts nothing until it is asked."""

    def __init__(
        self, arguments: Sequence[str], typed: Mapping[str, Any], seconds: float, folder: Path
    ) -> None:
        super().__init__()
        self.arguments, self._typed, self._folder = arguments, typed, folder
        self._started, self.seconds = time.monotonic(), seconds

    @cached_property
    def options(self) -> GridOptions:
        return _side_by_side(self._typed)

    @cached_property
    def context(self) -> RunContext:
        return self.enter_context(RunContext(self.options))

    @cached_property
    def grid(self) -> Grid:
        return plan(self.arguments, self.options, self.context)

    @cached_property
    def _delta_verdicts(self) -> list[DeltaVerdict]:
        return delta_verdicts(self.grid.cases, LocalExecutor(self.context))

    def case(self, row: SummaryRow) -> Case:
        return replace(next(c for c in self.grid.cases if c.id == row.case_id), api=row.api)

    def moment(self, share: float) -> float:
        """When this share of the time is over, by `time.monotonic`."""
        return self._started + share * self.seconds

    def left(self, share: float) -> float:
        return self.moment(share) - time.monotonic()

    def longest(self, case: Case, lengths: Lengths, timed: bool = True) -> CaseSpec:
        turns = lengths.longest_to_run
        spec = CaseSpec.of(case, self.options, _SAMPLING if timed else _UNTIMED)
        spec = spec.with_lengths([turns])
        stages = tuple(sorted({math.ceil(turns / divisor) for divisor in _TIMED_DIVISORS}))
        return replace(spec, case=replace(spec.case, turns=stages), needs_storage=False)

    def untimed(self, case: Case, lengths: Sequence[int], seeds_on: int) -> CaseSpec:
        """Other conversations than the case's own."""
        case = replace(case, seed=case.seed + seeds_on, rtt_ms=None)
        spec = CaseSpec.of(case, self.options, _UNTIMED)
        return replace(spec, measures=(), needs_storage=False).with_lengths(lengths)

    def sharing(self, specs: Sequence[CaseSpec], seconds: float) -> list[CaseSpec]:
        """Each stops growing in time for all to have had their turn within about `seconds`."""
        one_by_one = sum(self.context.stores(spec.case.backend).given for spec in specs)
        waves = max(math.ceil(len(specs) / self.options.jobs), one_by_one)
        return [replace(spec, grow_seconds=max(seconds / waves, 1)) for spec in specs]

    def measure(
        self, doing: str, specs: Sequence[CaseSpec], deadline: float | None
    ) -> list[Measurement]:
        announce(doing, self.options.quiet)
        specs = [replace(spec, deadline=deadline) for spec in specs]
        return measure_each(LocalExecutor(self.context), specs)

    def run_of(self, found: Mapping[Case, Measurement], large: Sequence[LargeInputRow]) -> GrownRun:
        """Under the ids that the cases were planned with."""
        grid = replace(self.grid, cases=list(found))
        manifest = grid_manifest("run", self.arguments, grid, self.context)
        manifest = replace(manifest, delta_verdicts=self._delta_verdicts)
        judged = [_renamed(_judged(found[case], case, large), case.id) for case in found]
        return GrownRun(manifest, judged, large)

    def save(
        self, found: Mapping[Case, Measurement], name: str, large: Sequence[LargeInputRow] = ()
    ) -> GrownRun:
        """As a folder of `run`."""
        write_grown_run(run := self.run_of(found, large), self._folder / name)
        write_profile(self.grid.profile, self._folder / name / "profile.toml")
        return run


class Repeater(Runner):
    """A repeater runs the cases of an earlier run, with its options and only with the same code."""

    def __init__(
        self, run: GrownRun, source: Path, typed: Mapping[str, Any], seconds: float, folder: Path
    ) -> None:
        super().__init__(run.manifest.arguments, typed, seconds, folder)
        self._run, self._source = run, source

    @cached_property
    def options(self) -> GridOptions:
        recorded = recorded_options(self._run.manifest, GridOptions.among(self._typed).typed)
        return _side_by_side(recorded | {"measure": None})

    @cached_property
    def grid(self) -> Grid:
        then, options = self._run.manifest, self.options
        try:
            grid = plan(self.arguments, options, self.context)
        except InputError as error:
            raise InputError(f"cannot repeat `{then.command}` from here: {error}") from None
        if grid.scenarios != then.scenarios or self._has_other_profile(grid):
            raise InputError(
                f"the code or the profile has changed since {self._source} was measured"
            )
        if (now := grid.cases[0].workload.recording) and now.facts != then.recording:
            raise InputError(f"the recording has changed since {self._source} was measured")
        for label, found in grid.interpreters.items():
            earlier = then.environments.get(mask(label))
            if earlier and found.packages["langgraph"] != earlier.packages["langgraph"]:
                raise InputError(f"{self._source} was measured on another release of langgraph")
        if not set(then.cases) <= {case.id for case in grid.cases}:
            secret = any(MARK.search(each.summary[0].params) for each in self._run.measurements)
            raise InputError(
                f"some cases of {self._source} cannot be repeated here, as a parameter has another "
                f"value, or a server is missing{SECRET_DIFFERS if secret else ''}"
            )
        return grid

    def _has_other_profile(self, grid: Grid) -> bool:
        """Both are read back from a file, which rounds their weights."""
        if not (saved := self._source / "profile.toml").exists():
            return False
        with tempfile.TemporaryDirectory() as folder:
            write_profile(grid.profile, now := Path(folder) / "now.toml")
            return read_profile(now) != read_profile(saved)


def _side_by_side(typed: Mapping[str, Any]) -> GridOptions:
    options = GridOptions.among(typed)
    return options if "jobs" in options.typed else replace(options, jobs=_SIDE_BY_SIDE)


def _judged(found: Measurement, case: Case, large: Sequence[LargeInputRow]) -> Measurement:
    store = case.workload.profile.store
    if store and any(row.case_id == case.id for row in large):
        store = replace(store, at_least=True)  # Some threads were picked for their large inputs.
    return held_against(found, store)


def _renamed(found: Measurement, case_id: str) -> Measurement:
    def rename(row: Any) -> Any:
        if is_dataclass(type(row)):
            return replace(row, case_id=case_id)
        return row._replace(case_id=case_id)

    return Measurement(**{name: list(map(rename, rows)) for name, rows in vars(found).items()})
