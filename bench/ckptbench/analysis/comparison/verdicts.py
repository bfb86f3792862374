"""Judge each metric of each case on its own."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from ckptbench.analysis.comparison import significance, states
from ckptbench.analysis.comparison.metrics import (
    AT_LEAST,
    BUSY,
    COMPARED,
    DIFFERS,
    NOT_JUDGED,
    OTHER_GUARD,
    OTHER_STATE,
    STATE,
    Exact,
    Limits,
    Noisy,
)
from ckptbench.analysis.comparison.sides import Side
from ckptbench.analysis.comparison.significance import Shift
from ckptbench.results.tables import CASE_COLUMNS, FAILED, WITH_FIGURES
from ckptbench.results.verdict_tables import CompareRow


class _Draft(NamedTuple):
    """A draft is a row that, if it has a shift, gets its verdict once all timings are known."""

    row: CompareRow
    shift: Shift | None = None


def judge(old: Side, new: Side, limits: Limits) -> list[CompareRow]:
    ours, theirs = old.cases(), new.cases()
    drafts = [
        draft
        for key in ours | theirs
        for draft in _case(old, ours.get(key), new, theirs.get(key), limits)
    ]
    passed = significance.significant([shift.p if shift else math.nan for _, shift in drafts])
    rows = [
        replace(row, verdict=significance.verdict(shift, sure, _tolerance(row.metric, limits)))
        if shift
        else row
        for (row, shift), sure in zip(drafts, passed, strict=True)
    ]
    if old.has_other_guard(new):
        return [
            row
            if row.verdict in ("same", "unsure")
            else replace(row, verdict="unsure", detail=OTHER_GUARD)
            for row in rows
        ]
    # A release that forgets part of the state stores less and restores sooner.
    unlike = {(row.case_id, row.turns) for row in rows if row.metric == STATE}
    return [
        replace(row, verdict="unsure", detail=OTHER_STATE)
        if row.verdict == "better" and (row.case_id, row.turns) in unlike
        else row
        for row in rows
    ]


def _tolerance(metric: str, limits: Limits) -> float:
    return min(COMPARED[metric].tolerance, limits.get(metric, math.inf))


def _status(rounds: pd.DataFrame | None) -> tuple[str, str]:
    """That of the first round that was not `ok`, if any was not."""
    if rounds is None:
        return "missing", ""
    worst = min(rounds.to_dict("records"), key=lambda row: row["status"] == "ok")
    return worst["status"], worst["detail"]


def _with_figures(blank: CompareRow, metric: str, before: float, after: float) -> CompareRow:
    ratio = after / before if before else None
    return replace(blank, metric=metric, old=before, new=after, ratio=ratio)


def _state_row(
    blank: CompareRow, a: pd.DataFrame, b: pd.DataFrame, found: Sequence[states.Difference]
) -> CompareRow:
    sure = [difference for difference in found if difference.sure]
    return replace(
        _with_figures(blank, STATE, a["state_bytes"].median(), b["state_bytes"].median()),
        verdict=DIFFERS if sure else "unsure",
        detail="; ".join(f"`{each.channel}` {each.evidence}" for each in sure or found),
    )


def _case(
    old: Side, a: pd.DataFrame | None, new: Side, b: pd.DataFrame | None, limits: Limits
) -> Iterator[_Draft]:
    named = next(row for side in (b, a) if side is not None for row in side.to_dict("records"))
    (was, why_old), (now, why_new) = _status(a), _status(b)
    blank = CompareRow(
        **{column: named[column] for column in (*CASE_COLUMNS, "turns")},
        old_release=old.release, new_release=new.release, metric="status",
        old=None, new=None, ratio=None, verdict="unsure",
        paired_ratio=None, paired_low=None, paired_high=None,
        old_status=was, new_status=now, detail=why_new or why_old,
    )  # fmt: skip
    if a is None or b is None or (was, now) != ("ok", "ok"):
        verdict = "same" if was == now else "unsure"
        if "ok" in (was, now) and (was in FAILED or now in FAILED):
            verdict = "better" if now == "ok" else "worse"
        detail = blank.detail or f"only in {'OLD' if b is None else 'NEW'}"
        if "incomplete" in (was, now) and verdict == "same":
            verdict = "unsure"
        yield _Draft(replace(blank, verdict=verdict, detail=detail))
        if a is None or b is None or a["too_high"].any() or b["too_high"].any():
            return
        if {was, now} <= set(WITH_FIGURES):
            least = (float(side["logical_bytes"].median()) for side in (a, b))
            yield _Draft(replace(_with_figures(blank, "logical_bytes", *least), detail=AT_LEAST))
        return
    if found := list(states.differences(old.channels(a), new.channels(b))):
        yield _Draft(_state_row(blank, a, b, found))
    for metric, kind in COMPARED.items():
        if metric == NOT_JUDGED or a[metric].isna().any() or b[metric].isna().any():
            continue
        if isinstance(kind, Exact):
            before, after = float(a[metric].median()), float(b[metric].median())
            room = max(_tolerance(metric, limits) * before, kind.slack_bytes / blank.threads)
            changed = "worse" if after > before else "better"
            verdict = changed if abs(after - before) > room else "same"
            yield _Draft(replace(_with_figures(blank, metric, before, after), verdict=verdict))
        else:
            figures = (float(_calm_if_any(side)[metric].median()) for side in (a, b))
            yield _timing(_with_figures(blank, metric, *figures), kind, old, a, new, b)


def _calm_if_any(rounds: pd.DataFrame) -> pd.DataFrame:
    return rounds if rounds["busy"].all() else rounds[rounds["busy"] == 0]


def _timing(
    row: CompareRow, kind: Noisy, old: Side, a: pd.DataFrame, new: Side, b: pd.DataFrame
) -> _Draft:
    """Timings that other processes disturbed have no part in it."""
    if old.machines(a) != new.machines(b):
        return _Draft(replace(row, detail="timed on different machines"))
    interleaved = old.manifest is new.manifest
    taken = old.samples(a, kind.sample), new.samples(b, kind.sample)
    calm = [samples[samples["busy"] == 0] for samples in taken]
    disturbed = any(samples["busy"].any() for samples in taken)
    if disturbed and any(samples.empty for samples in calm):
        return _Draft(replace(row, detail=BUSY))
    before, after = calm
    shift = significance.shift(before, after, kind.quantile, interleaved)
    detail = "not timed back to back" if interleaved and not shift.paired else ""
    if math.isnan(shift.p):
        detail = BUSY if disturbed else "too little data"
    row = replace(row, paired_ratio=shift.ratio, paired_low=shift.low, paired_high=shift.high)
    return _Draft(replace(row, detail=detail), shift)
