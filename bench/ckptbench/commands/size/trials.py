"""The real runs that test a forecast, a way to delete, or a piece of advice."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ckptbench.analysis.forecast.forecast import PAGE_ERROR
from ckptbench.analysis.forecast.lengths import Lengths
from ckptbench.analysis.forecast.pruning import trial_lengths
from ckptbench.analysis.forecast.thread_model import ThreadModel
from ckptbench.backends import backend_named
from ckptbench.backends.scratch import free_bytes
from ckptbench.commands.size.forecaster import Forecaster
from ckptbench.commands.size.runner import Runner
from ckptbench.engine.measuring.deletion import METHODS
from ckptbench.engine.measuring.spec import CaseSpec
from ckptbench.model.reducer import Reducer
from ckptbench.report.run.result import Run
from ckptbench.results.tables import Measurement, RetentionRow
from ckptbench.support.errors import InputError
from ckptbench.support.units import format_bytes

_OTHER_SEEDS = 1_000_000
_EXIT_BY = 0.87
"""The share of the time by which the `exit` cases stop growing."""


class Trials:
    """Trials are further runs of a forecast's cases. Those behind advice are kept in its folder."""

    def __init__(self, runner: Runner, forecaster: Forecaster, folder: Path) -> None:
        self._runner, self._forecaster, self._folder = runner, forecaster, folder
        self._lengths, self._numbers = forecaster.fleet.lengths, itertools.count(1)

    def verify(self, threads: int) -> dict[str, dict[str, Any]]:
        """By case, the `verify_` columns of a fleet that is written on other seeds."""
        sample, models = self._lengths.sample(threads), self._forecaster.models
        lengths = Lengths.of(Counter(sample))
        sizes = [threads * model.mean_bytes(lengths) for model in models]
        # A database's log takes as much again.
        if 2 * sum(sorted(sizes)[-self._runner.context.options.jobs :]) > free_bytes():
            raise InputError(
                f"--verify would write {format_bytes(max(sizes))} for one case; "
                "lower --verify-threads or the lengths"
            )
        doing = f"Writing {threads:,} threads of up to {lengths.longest:,} turns for each case"
        written = self._measure(doing, [self._fleet(model, sample) for model in models])
        return {
            model.case.case_id: _verdict(model, sample, found)
            for model, found in zip(models, written, strict=True)
        }

    def retention(self) -> list[RetentionRow]:
        models = [m for m in self._forecaster.models if backend_named(m.case.backend).is_database]
        trials, sample = list(itertools.product(models, METHODS)), trial_lengths(self._lengths)
        specs = [replace(self._fleet(model, sample), deletion=method) for model, method in trials]
        found = self._measure("Measuring each way to delete", specs)
        return [
            each.deletions[0]._replace(case_id=model.case.case_id)
            for (model, _), each in zip(trials, found, strict=True)
        ]

    def confirm(self, model: ThreadModel, reducer: Reducer) -> Run:
        """Run another reducer to the longest length."""
        case = replace(self._runner.case(model.case), reducer=reducer)
        specs = [self._runner.longest(case, self._lengths)]
        (found,) = self._runner.measure(f"Confirming {case.label}", specs, self._runner.seconds)
        return self._runner.save({case: found}, self._folder / f"confirm-{next(self._numbers)}")

    def under_exit(self, models: Sequence[ThreadModel]) -> Run | None:
        """None if there is no time left for it."""
        if not models or (seconds := self._runner.left(_EXIT_BY)) <= 0:
            return None
        cases = [replace(self._runner.case(model.case), durability="exit") for model in models]
        specs = [self._runner.longest(case, self._lengths, timed=False) for case in cases]
        found = self._runner.measure("Measuring `exit` durability", specs, seconds)
        return self._runner.save(dict(zip(cases, found, strict=True)), self._folder / "exit")

    def _fleet(self, model: ThreadModel, lengths: Sequence[int]) -> CaseSpec:
        return self._runner.untimed(self._runner.case(model.case), lengths, _OTHER_SEEDS)

    def _measure(self, doing: str, specs: Sequence[CaseSpec]) -> list[Measurement]:
        found = self._runner.measure(doing, specs)
        for row in (row for each in found for row in each.summary if row.status != "ok"):
            raise InputError(f"{doing} failed: {row.detail}")
        return found


def _verdict(model: ThreadModel, sample: Sequence[int], found: Measurement) -> dict[str, Any]:
    lengths, last = Lengths.of(Counter(sample)), found.summary[-1]
    disk_model = backend_named(model.case.backend).disk_model()
    actual = len(sample) * ((last.disk_bytes if disk_model else last.logical_bytes) or 0)
    part_filled = disk_model.empty_bytes / 2 if disk_model else 0  # Each file's last page.
    expected, low, high = (
        len(sample) * lengths.mean(added[model.metric]) + part_filled
        for added in model.turn_bytes(lengths.longest)
    )
    # This fleet is a small sample too, and its few long threads hold most of its bytes.
    effective_turns = sum(n**2 for n in sample) ** 2 / sum(n**3 for n in sample)
    both = math.sqrt(1 + model.history.lengths.sum() / effective_turns)
    margin = math.exp(both * model.sampling_error(lengths)) * (1 + PAGE_ERROR)
    return {
        "verify_disk_bytes": round(actual),
        "verify_forecast_bytes": round(expected),
        "verify_error": expected / actual - 1,
        "verify_in_range": "yes" if low / margin <= actual <= high * margin else "no",
    }
