"""`bisect`: the first release at which a check or a metric changes."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from packaging.version import Version

from ckptbench.analysis.comparison.bisection import Probe, moved, search
from ckptbench.analysis.comparison.metrics import CHECKS, COMPARED, ROUNDS, STATE, Exact
from ckptbench.analysis.comparison.verdicts import judge
from ckptbench.backends.cleanup import scratch_folder
from ckptbench.commands.bisect import COMMAND, BisectOptions
from ckptbench.engine.checking.existing_threads import check_existing_threads
from ckptbench.engine.checking.running import run_checks
from ckptbench.engine.context import RunContext
from ckptbench.engine.environments import index
from ckptbench.engine.environments.releases import parse_release
from ckptbench.engine.executor import LocalExecutor
from ckptbench.engine.measuring.schedule import Sampling
from ckptbench.engine.planning.interpreters import start_environments
from ckptbench.engine.rounds import SAMPLING, measure_rounds, plan_rounds
from ckptbench.engine.typed_command import as_typed, manifest_of
from ckptbench.model.verdicts import REHEARSED
from ckptbench.report.bisect.page import Boundary
from ckptbench.report.naming import names, times
from ckptbench.report.run.result import Run
from ckptbench.results.cells import as_frame, write_rows
from ckptbench.results.folder import new_folder, require_unused
from ckptbench.results.tables import FAILED
from ckptbench.results.verdict_tables import BAD, BisectRow, CheckRow, CompareRow
from ckptbench.support.errors import InputError
from ckptbench.support.progress import announce


def bisect(old: str, new: str, *scenarios: str | Path, **options: Any) -> Boundary:
    """Assumes that there is one such change between the two.

    >>> ckptbench.bisect("1.2.0", "1.3.6", check="delta_fork").first_new
    """
    given, typed = BisectOptions.of(options), as_typed(scenarios)
    COMMAND.refuse_unused(given)
    _require_one_question(given)
    require_unused(given.out)
    first, last = _version(old), _version(new)
    if Version(first) >= Version(last):
        raise InputError(f"{old} is not older than {new}")
    probe = _by_check(first, typed, given) if given.check else _by_metric(first, typed, given)
    rows = search(index.releases(first, last), probe)
    folder = new_folder(given.out, "bisect")
    manifest_of("bisect", [first, last, *typed], given).write(folder)
    write_rows(rows, BisectRow, folder / "bisect.csv")
    return Boundary.with_report(folder)


def _require_one_question(options: BisectOptions) -> None:
    if bool(options.check) == bool(options.fail_on):
        raise InputError("bisect needs one of --check NAME and --fail-on METRIC:PERCENT")
    if CHECKS in options.fail_on:
        raise InputError("to bisect by a check, name it with --check")
    if STATE in options.fail_on:
        raise InputError("to bisect by the state, use a size, as in --fail-on logical_bytes:5%")


def _version(text: str) -> str:
    release = parse_release(index.newest("langgraph").version if text == "latest" else text)
    if not release.version or release.pins or release.checkouts:
        raise InputError(
            f"bisect takes two langgraph versions, such as 1.2.0 and latest, not {text}"
        )
    return release.version


def _by_check(first: str, scenarios: Sequence[str], options: BisectOptions) -> Probe:
    seen: dict[str, list[str]] = {}

    def probe(release: str) -> BisectRow:
        rows = [*_checked(release, options), *_rehearsed([first, release], scenarios, options)]
        seen[release] = [row.status for row in rows]
        detail = "; ".join(f"{row.check} on {row.backend}: {row.status}" for row in rows)
        meaning = " ".join(dict.fromkeys(row.meaning for row in rows))
        side = "old" if seen[release] == seen[first] else "new"
        failure = next((row.detail for row in rows if row.status in BAD), "")
        return BisectRow(release, side, detail, meaning, failure)

    return probe


def _checked(release: str, options: BisectOptions) -> list[CheckRow]:
    if not (patterns := [name for name in options.check if name not in REHEARSED]):
        return []
    with RunContext(options) as context:
        start_environments(context, [release])
        return run_checks(dict.fromkeys(context.backends(), patterns), context)


def _rehearsed(
    pair: Sequence[str], scenarios: Sequence[str], options: BisectOptions
) -> list[CheckRow]:
    if REHEARSED.keys().isdisjoint(options.check):
        return []
    with RunContext(options) as context:
        twins = plan_rounds(pair, scenarios, options, 1, context).twins
        rows = check_existing_threads(twins, (), options.timeout, LocalExecutor(context))
    return [row for row in rows if row.check in options.check]


def _by_metric(first: str, scenarios: Sequence[str], options: BisectOptions) -> Probe:
    limits = options.fail_on

    def probe(release: str) -> BisectRow:
        if release == first:
            return BisectRow(release, "old", "")
        announce(f"Measuring {release} against {first}", options.quiet)
        rows = _compared([first, release], scenarios, options)
        rows["case"] = names(rows, always=["reducer", "backend"])
        for row in rows[rows[["old_status", "new_status"]].isin(FAILED).any(axis=1)].itertuples():
            raise InputError(f"cannot compare {first} with {release}: {row.case!s}: {row.detail!s}")
        if not rows["metric"].isin(limits).any():
            raise InputError(f"no case gives {', '.join(limits)} on both {first} and {release}")
        for most in moved(rows, limits).to_dict("records"):
            detail = f"{most['metric']} of {most['case']} is {times(most['ratio'])}"
            return BisectRow(release, "new", detail)
        return BisectRow(release, "old", "within the limit")

    return probe


def _compared(
    pair: Sequence[str], scenarios: Sequence[str], options: BisectOptions
) -> pd.DataFrame:
    """The rows that `compare` would give. Bytes alone need one round, and hardly a timing."""
    exact = all(isinstance(COMPARED[metric], Exact) for metric in options.fail_on)
    count, sampling = (1, Sampling(1, 1)) if exact else (ROUNDS, SAMPLING)
    with scratch_folder() as out:
        options = replace(options, out=out, quiet=True)
        with RunContext(options) as context:
            rounds = plan_rounds(pair, scenarios, options, count, context)
            run = Run(measure_rounds(pair, rounds, sampling, LocalExecutor(context), context))
        old, new = run.sides()
        return as_frame(judge(old, new, options.fail_on), CompareRow)
