"""`bisect`: the first release at which a check or a metric changes."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from packaging.version import Version

from ckptbench.analysis.comparison.metrics import CHECKS, COMPARED, OTHER_STATE, STATE, Exact
from ckptbench.backends.cleanup import scratch_folder
from ckptbench.commands.bisect import BisectOptions
from ckptbench.commands.compare import CompareOptions
from ckptbench.commands.compare.pipeline import measure_releases
from ckptbench.engine.checking.running import run_checks
from ckptbench.engine.context import RunContext
from ckptbench.engine.environments import index
from ckptbench.engine.environments.releases import parse_release
from ckptbench.engine.measuring.schedule import Sampling
from ckptbench.engine.planning.interpreters import start_environments
from ckptbench.engine.recording import manifest_of
from ckptbench.engine.rounds import SAMPLING
from ckptbench.report.bisect.result import Boundary
from ckptbench.report.compare.result import Comparison
from ckptbench.report.naming import names, times
from ckptbench.results.bisect_tables import BisectRow
from ckptbench.results.cells import write_rows
from ckptbench.results.folder import new_folder, require_unused
from ckptbench.results.tables import FAILED
from ckptbench.support.errors import InputError
from ckptbench.support.progress import announce

Probe = Callable[[str], BisectRow]
"""Says whether a release is still like the first one."""


def bisect(old: str, new: str, *scenarios: str | Path, **options: Any) -> Boundary:
    """Assumes that there is one such change between the two.

    >>> ckptbench.bisect("1.2.0", "1.3.6", check="delta_fork").first_new
    """
    given = BisectOptions.of(options)
    if bool(given.check) == bool(given.fail_on):
        raise InputError("bisect needs one of --check NAME and --fail-on METRIC:PERCENT")
    if CHECKS in given.fail_on:
        raise InputError("to bisect by a check, name it with --check")
    if STATE in given.fail_on:
        raise InputError("to bisect by the state, use a size, as in --fail-on logical_bytes:5%")
    require_unused(given.out)
    first, last = _version(old), _version(new)
    if Version(first) >= Version(last):
        raise InputError(f"{old} is not older than {new}")
    releases = index.releases(first, last)
    probe = _by_check(first, given) if given.check else _by_metric(first, scenarios, given)
    rows = search(releases, probe)
    folder = new_folder(given.out, "bisect")
    manifest_of("bisect", [first, last, *scenarios], given).write(folder)
    write_rows(rows, BisectRow, folder / "bisect.csv")
    result = Boundary(folder)
    result.write_report()
    return result


def search(releases: Sequence[str], probe: Probe) -> list[BisectRow]:
    """The releases that were tried, oldest first."""
    low, high = 0, len(releases) - 1
    tried = {low: probe(releases[low]), high: probe(releases[high])}
    while tried[high].side == "new" and high - low > 1:
        middle = (low + high) // 2
        tried[middle] = probe(releases[middle])
        low, high = (low, middle) if tried[middle].side == "new" else (middle, high)
    return [tried[position] for position in sorted(tried)]


def _version(text: str) -> str:
    release = parse_release(index.newest("langgraph").version if text == "latest" else text)
    if not release.version or release.pins or release.checkouts:
        raise InputError(
            f"bisect takes two langgraph versions, such as 1.2.0 and latest, not {text}"
        )
    return release.version


def _by_check(first: str, options: BisectOptions) -> Probe:
    seen: dict[str, list[str]] = {}

    def probe(release: str) -> BisectRow:
        with RunContext(options) as context:
            start_environments(context, [release])
            rows = run_checks(dict.fromkeys(context.backends(), options.check), context)
        seen[release] = [row.status for row in rows]
        detail = "; ".join(f"{row.check} on {row.backend}: {row.status}" for row in rows)
        meaning = " ".join(dict.fromkeys(row.meaning for row in rows))
        return BisectRow(release, "old" if seen[release] == seen[first] else "new", detail, meaning)

    return probe


def _by_metric(first: str, scenarios: Sequence[str | Path], options: BisectOptions) -> Probe:
    limits = options.fail_on
    exact = all(isinstance(COMPARED[metric], Exact) for metric in limits)
    shared = {**options.typed, "no_checks": True, "quiet": True, "rounds": 1 if exact else None}

    def probe(release: str) -> BisectRow:
        if release == first:
            return BisectRow(release, "old", "")
        announce(f"Measuring {release} against {first}", options.quiet)
        with scratch_folder() as out:
            given, sampling = (
                CompareOptions.among(shared | {"out": out}),
                Sampling(1, 1) if exact else SAMPLING,
            )
            rows = Comparison(
                measure_releases([first, release], list(map(str, scenarios)), given, sampling)
            ).table
        rows["case"] = names(rows, always=["reducer", "backend"])
        for row in rows[rows[["old_status", "new_status"]].isin(FAILED).any(axis=1)].itertuples():
            raise InputError(f"cannot compare {first} with {release}: {row.case!s}: {row.detail!s}")
        if not rows["metric"].isin(limits).any():
            raise InputError(f"no case gives {', '.join(limits)} on both {first} and {release}")
        moved = rows[
            (rows["verdict"].isin(["better", "worse"]) | (rows["detail"] == OTHER_STATE))
            & ((rows["ratio"] - 1).abs() > rows["metric"].map(limits))
        ]
        if moved.empty:
            return BisectRow(release, "old", "within the limit")
        most = max(moved.to_dict("records"), key=lambda row: abs(row["ratio"] - 1))
        return BisectRow(
            release, "new", f"{most['metric']} of {most['case']} is {times(most['ratio'])}"
        )

    return probe
