"""Hold measured cases against the limit on the size of a row."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from ckptbench.analysis.forecast.growth import measured_models
from ckptbench.analysis.forecast.lengths import Lengths
from ckptbench.analysis.forecast.row_limit import has_row_sizes, row_limit_of
from ckptbench.analysis.forecast.thread_model import ThreadModel
from ckptbench.backends import backend_named
from ckptbench.engine.context import RunContext
from ckptbench.engine.executor import LocalExecutor, measure_each
from ckptbench.engine.measuring.schedule import Sampling
from ckptbench.engine.measuring.spec import CaseSpec
from ckptbench.engine.options import GridOptions
from ckptbench.model.case import Case
from ckptbench.results.grown_run import read_grown_run
from ckptbench.results.manifest import Manifest, read_manifest
from ckptbench.results.row_limit_table import RowLimitRow
from ckptbench.results.size_tables import GrownRun
from ckptbench.results.tables import WITH_FIGURES
from ckptbench.support.errors import InputError
from ckptbench.support.progress import announce

_TURNS = 50
"""Of the thread that a command grows for this alone."""


def row_limits(
    models: Iterable[ThreadModel],
    given: int | None,
    lengths: Lengths | None = None,
    advised: Collection[str] = (),
) -> list[RowLimitRow]:
    """For each case that a limit applies to. `advised` are case ids."""
    rows = []
    for model in (model for model in models if model.case.round == 1):
        if given and not has_row_sizes(model):
            raise InputError(
                "--row-limit needs the sizes of rows, which an earlier ckptbench did not record "
                "in that folder; measure it again"
            )
        if (limit := backend_named(model.case.backend).row_limit(given)) and has_row_sizes(model):
            row = row_limit_of(model, limit, lengths)
            rows.append(replace(row, advised=int(row.case_id in advised)))
    return rows


def row_limits_in(folder: Path, given: int | None) -> list[RowLimitRow]:
    """Of a folder of measured cases."""
    return row_limits(measured_models(read_grown_run(folder, read_manifest(folder))), given)


def measure_row_limits(
    cases: Sequence[Case], manifest: Manifest, context: RunContext, lengths: Lengths | None = None
) -> list[RowLimitRow]:
    """For a command that grows no thread of its own to size its rows."""
    options = context.options
    assert isinstance(options, GridOptions)
    turns = min(_TURNS, lengths.longest) if lengths else _TURNS
    specs = [
        CaseSpec.of(replace(case, rtt_ms=None), options, Sampling(0, 0)).with_lengths([turns])
        for case in cases
        if options.limits_rows([case.backend])
    ]
    if not specs:
        return []
    announce("Growing a thread of each case, to size its rows", options.quiet)
    found = measure_each(LocalExecutor(context), specs)
    for spec, first in zip(specs, (each.summary[0] for each in found), strict=True):
        if first.status not in WITH_FIGURES:
            context.notes.append(f"The rows of {spec.case.label} were not sized: {first.detail}")
    return row_limits(measured_models(GrownRun(manifest, found)), options.row_limit, lengths)
