"""What a comparison found, in words. It gives no single score."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from ckptbench.analysis.comparison.metrics import (
    AT_LEAST,
    CHECKS,
    COMPARED,
    DIFFERS,
    OTHER_STATE,
    STATE,
    Exact,
)
from ckptbench.analysis.comparison.rehearsal import IN_PROGRESS, USUAL
from ckptbench.model.finding import Finding
from ckptbench.model.reducer import DELTA, Reducer
from ckptbench.model.verdicts import REHEARSED, ROLLBACK, UPGRADE
from ckptbench.report.check.page import named
from ckptbench.report.compare.result import Comparison
from ckptbench.report.naming import backend_title, listing, percent, times
from ckptbench.results.verdict_tables import BAD
from ckptbench.support.units import plural

CHANGED = ("worse", "better")
_EXACT = [metric for metric, kind in COMPARED.items() if isinstance(kind, Exact)]
_NOUNS = {
    "logical_bytes": "logical bytes",
    "stored_bytes": "stored bytes",
    "disk_bytes": "disk",
    "wal_bytes": "WAL",
    "restore_p50_ms": "restore time (p50)",
    "restore_p95_ms": "restore time (p95)",
    "turn_p50_ms": "turn time (p50)",
    "turn_p95_ms": "turn time (p95)",
}

_BROKEN = {
    UPGRADE: (
        "The change breaks existing threads",
        "Make the new code accept what the old one stored, or migrate those threads, before you "
        "deploy it.",
    ),
    ROLLBACK: (
        "Taking the change back breaks threads",
        "Back up the database before you deploy, and do not run the two versions side by side.",
    ),
}


def findings(result: Comparison, rows: pd.DataFrame) -> Iterator[Finding]:
    """`rows` are compare.csv's, with `case`, `phrase`, `before` and `after` in words."""
    measured = rows[rows["metric"].isin(COMPARED) & (rows["detail"] != AT_LEAST)]
    exact = measured["metric"].isin(_EXACT)
    is_rehearsed = result.checks["check"].isin(REHEARSED)
    rehearsed = result.checks[is_rehearsed]
    yield from _broken_threads(rehearsed)
    yield from _states(rows[rows["metric"] == STATE])
    if result.tripped:
        yield Finding(
            "limit_passed",
            ", ".join(result.tripped),
            f"The comparison fails `--fail-on`: {'; '.join(map(_failure, result.tripped))}.",
        )
    yield from _without_figures(rows[rows["metric"] == "status"])
    found = [
        *_bytes(result, measured[exact]),
        *_times(measured[~exact]),
        *_sound_threads(rehearsed),
        *_checks(result.checks[~is_rehearsed]),
    ]
    sound = rows["metric"].isin(COMPARED).all() and not (rows["verdict"] == "worse").any()
    if found and sound and not result.tripped and not newly_failing(result.checks).any():
        remedy = f"Nothing that was measured speaks against the change. {found[-1].remedy}"
        found[-1] = found[-1]._replace(remedy=remedy.strip())
    yield from found


def _failure(tripped: str) -> str:
    metric, _, limit = tripped.partition(":")
    if limit:
        return f"the rise in {_NOUNS.get(metric, metric)} is more than the {limit} allowed"
    return "a check newly fails" if tripped == CHECKS else tripped


def newly_failing(checks: pd.DataFrame) -> "pd.Series[bool]":
    return ~checks["old"].isin(BAD) & checks["new"].isin(BAD)


def _broken_threads(rehearsed: pd.DataFrame) -> Iterator[Finding]:
    for check, (what, remedy) in _BROKEN.items():
        rows = rehearsed[(rehearsed["check"] == check) & rehearsed["new"].isin(BAD)]
        if len(failing := rows[rows["new"] != "incomplete"]):
            where = listing(map(backend_title, failing["backend"]))
            evidence = f"{what}, on {where}. {failing['detail'].iloc[0]}"
            yield Finding("checks_broken", check, evidence, remedy)
    if len(untested := rehearsed[rehearsed["new"] == "incomplete"]):
        evidence = f"Existing threads were not fully tested. {untested['detail'].iloc[0]}"
        yield Finding("not_compared", ", ".join(untested["check"].unique()), evidence)


def _sound_threads(rehearsed: pd.DataFrame) -> Iterator[Finding]:
    if rehearsed.empty or rehearsed["new"].isin(BAD).any():
        return
    if set(rehearsed.loc[rehearsed["new"] == "pass", "check"]) == set(REHEARSED):
        evidence = "Existing threads go on after the change, and again after it is taken back."
        but = rehearsed[[IN_PROGRESS in text or USUAL in text for text in rehearsed["detail"]]]
        if exceptions := " ".join(but.drop_duplicates("check")["detail"].unique()):
            evidence += f" There are exceptions. {exceptions}"
        yield Finding("unsure" if exceptions else "checks_pass", ", ".join(REHEARSED), evidence)
    else:
        detail = rehearsed.loc[rehearsed["new"] != "pass", "detail"].iloc[0]
        evidence = f"Existing threads could not be tested. {detail}"
        yield Finding("not_compared", ", ".join(REHEARSED), evidence)


def _states(unlike: pd.DataFrame) -> Iterator[Finding]:
    if unlike.empty:
        return
    sure = unlike[unlike["verdict"] == DIFFERS]
    rows = sure if len(sure) else unlike
    longest = rows.sort_values("turns", ascending=False, kind="stable").iloc[0]
    yield Finding(
        "other_state",
        longest["scenario"],
        f"The final states {'differ' if len(sure) else 'may differ'} in "
        f"{plural(rows['case'].nunique(), 'case')}, so smaller figures there are no gain. After "
        f"{plural(longest['turns'], 'turn')} of {longest['phrase']}, {longest['detail']}.",
        "Make sure that the new state is the one you want before you make the change."
        if len(sure)
        else "A clock or a random id would do that too; compare in two rounds or more to tell.",
    )


def _without_figures(rows: pd.DataFrame) -> Iterator[Finding]:
    if rows.empty:
        return
    lost = rows[rows["verdict"] == "worse"]
    first = (lost if len(lost) else rows).iloc[0]
    yield Finding(
        "case_broken" if len(lost) else "not_compared",
        first["scenario"],
        f"{plural(rows['case'].nunique(), 'case')} could not be compared at some turn count: "
        f"{first['phrase']} goes from `{first['old_status']}` to `{first['new_status']}`.",
        "Do not make the change until that case runs again." if len(lost) else "",
    )


def _bytes(result: Comparison, rows: pd.DataFrame) -> Iterator[Finding]:
    if rows.empty:
        return
    if not rows["verdict"].isin(CHANGED).any():
        said = f"Storage does not change in {_all_of(rows)}."
        if (rows["detail"] == OTHER_STATE).any():
            said = f"Storage is lower only where {OTHER_STATE}."
        cause, remedy = _new_frequency(result), ""
        if cause:
            remedy = "If you rely on that default, compare `--reducer delta` on longer threads."
        yield Finding("bytes_same", "storage", f"{said} {cause}".strip(), remedy)
        return
    for verdict, change in _largest_changes(
        rows, "Storage", {"worse": "grows", "better": "shrinks"}
    ):
        row, cause, remedy = change.row, "", ""
        if Reducer.parse(row["reducer"]) == DELTA and (cause := _new_frequency(result)):
            old, _ = (e.default_snapshot_frequency for e in result.manifest.environments.values())
            remedy = (
                f"To keep the old behaviour, pass `snapshot_frequency={old}` to `DeltaChannel`."
            )
        elif verdict == "worse":
            remedy = "Allow for the extra disk before you make the change."
        yield Finding(f"bytes_{verdict}", row["case"], f"{change.evidence} {cause}".strip(), remedy)


def _new_frequency(result: Comparison) -> str:
    old, new = (found.default_snapshot_frequency for found in result.manifest.environments.values())
    if old and new and old != new:
        return f"The default snapshot frequency of `DeltaChannel` goes from {old:,} to {new:,}."
    return ""


def _times(rows: pd.DataFrame) -> Iterator[Finding]:
    if rows.empty:
        return
    for verdict, change in _largest_changes(rows, "Time", {"worse": "rises", "better": "falls"}):
        remedy = "Check that your latency budget has room for it." if verdict == "worse" else ""
        yield Finding(f"time_{verdict}", change.row["case"], change.evidence, remedy)
    if rows["verdict"].isin(CHANGED).any():
        return
    if unsure := int((rows["verdict"] == "unsure").sum()):
        yield Finding(
            "time_unsure",
            "time",
            f"Whether restore or turn time changed is not known: {unsure} of {len(rows)} timings "
            "are too uncertain to tell (`unsure`).",
        )
    else:
        yield Finding(
            "time_same", "time", f"Restore and turn time do not change in {_all_of(rows)}."
        )


class Change(NamedTuple):
    """A change is the largest of those with one verdict, and the sentences that tell of it."""

    row: dict[Any, Any]
    evidence: str


def _largest_changes(
    rows: pd.DataFrame, topic: str, verbs: dict[str, str]
) -> Iterator[tuple[str, Change]]:
    for verdict in CHANGED:
        own = rows[rows["verdict"] == verdict]
        if own.empty:
            continue
        metric = next(metric for metric in COMPARED if metric in set(own["metric"]))
        row = max(own[own["metric"] == metric].to_dict("records"), key=_distance)
        count, cases = own["case"].nunique(), rows["case"].nunique()
        yield (
            verdict,
            Change(
                row,
                f"{topic} {verbs[verdict]} in {count} of {plural(cases, 'case')}. "
                f"{'The largest change is after' if count > 1 else 'After'} "
                f"{plural(row['turns'], 'turn')} of {row['phrase']}{':' if count > 1 else ','} "
                f"a thread's {_NOUNS.get(metric, metric)} {'go' if _is_plural(metric) else 'goes'} "
                f"from {row['before']} to {row['after']}{_by_how_much(row['ratio'])}.",
            ),
        )


def _is_plural(metric: str) -> bool:
    return _NOUNS.get(metric, metric).endswith("s")


def _distance(row: dict[Any, Any]) -> float:
    return abs(math.log(row["ratio"])) if row["ratio"] > 0 else math.inf


def _by_how_much(ratio: float) -> str:
    if pd.isna(ratio):
        return ""
    if ratio >= 2:
        return f", {times(ratio)} as much"
    return f", {percent(abs(ratio - 1))} {'more' if ratio > 1 else 'less'}"


def _all_of(rows: pd.DataFrame) -> str:
    count = rows["case"].nunique()
    return "the one case compared" if count == 1 else f"any of the {count} cases compared"


def _checks(checks: pd.DataFrame) -> Iterator[Finding]:
    if checks.empty:
        return
    was, broken = checks["old"].isin(BAD), checks.loc[newly_failing(checks), "check"].unique()
    fixed = checks.loc[was & (checks["new"] == "pass"), "check"].nunique()
    still = checks.loc[was & checks["new"].isin(BAD), "check"].nunique()
    parts = [
        f"newly fails {len(broken)} ({named(broken)})" if len(broken) else "newly fails none",
        f"fixes {fixed or 'none'}",
        *([f"still fails {still}"] if still else []),
    ]
    yield Finding(
        "checks_broken" if len(broken) else "checks_not_broken",
        ", ".join(broken) or "checks",
        f"Of {plural(checks['check'].nunique(), 'correctness check')}, the new release "
        f"{listing(parts)}.",
        "Do not upgrade if your app relies on what newly fails." if len(broken) else "",
    )
