"""What one setup's rows say, in sentences."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from ckptbench.analysis.capacity import limits
from ckptbench.backends import backend_named
from ckptbench.model.finding import Finding
from ckptbench.support.units import format_ms, format_number, plural

Row = Mapping[Any, Any]
_CLEAR_GAIN = 1.15
"""Two runs of one setup differ by less than this."""
_ENDINGS = {
    "wrong_state": "restored a wrong state",
    "incomplete": "skipped work, so a turn takes at least the times that are shown",
}


def findings_of(name: str, rows: pd.DataFrame, remedies: pd.DataFrame) -> Iterator[Finding]:
    """`name` is the setup's, as the subject of a sentence."""
    for row in rows[rows["status"] != "ok"].head(1).to_dict("records"):
        said = _ENDINGS.get(row["status"], "could not go on")
        yield Finding(row["status"], name, f"{name} {said}: {row['detail'].rstrip('.')}.")
    measured = rows[rows["status"] == "ok"].sort_values("rate").to_dict("records")
    if not measured:
        return
    unserved = [row for row in measured if row["outcome"] != "served"]
    further = "" if unserved else "To find the limit, run again with a higher `--rate`."
    yield Finding("capacity", name, _capacity(name, measured, unserved), further)
    for row in [row for row in measured if row["errors"]][-1:]:
        count = plural(row["errors"], "turn")
        yield Finding(
            "errors", name, f"At {row['rate']:g} a second, {count} failed: {row['detail']}."
        )
    for worst in unserved[-1:]:
        evidence = limits.evidence(worst, backend_named(worst["backend"]).title)
        yield Finding(f"limit_{worst['limit']}", name, evidence, _advice(worst, remedies))


def _capacity(name: str, measured: Sequence[Row], unserved: Sequence[Row]) -> str:
    served = [row for row in measured if row["outcome"] == "served"]
    if not served:
        return f"{name} serves none of the rates offered. {_shortfall(unserved[0])}"
    best = served[-1]
    bounded = not unserved or unserved[-1]["limit"] == limits.CPU
    said = (
        f"{name} serves {'at least ' if bounded else ''}{_turns(best['rate'])} a second, with a "
        f"restore p50 of {format_ms(best['restore_p50_ms'])} and p95 of {_p95(best)}."
    )
    if not unserved:
        return f"{said} No limit was reached."
    higher = [row for row in unserved if row["rate"] > best["rate"]]
    return f"{said} {_shortfall(higher[0] if higher else unserved[-1])}"


def _shortfall(row: Row) -> str:
    offered = f"At {row['rate']:g} a second"
    if row["outcome"] == "behind":
        done = format_number(row["turns_per_second"])
        return f"{offered} it falls behind, doing {done}, and restore p95 is {_p95(row)}."
    if row["outcome"] == "slow":
        return f"{offered} restore p95 is {_p95(row)}, which is over the budget."
    return f"{offered} turns fail."


def _turns(count: float) -> str:
    return "1 turn" if count == 1 else f"{count:,g} turns"


def _p95(row: Row) -> str:
    return ("over " if row["given_up"] else "") + format_ms(row["restore_p95_ms"])


def _advice(before: Row, remedies: pd.DataFrame) -> str:
    if remedies.empty:
        return ""
    ran = remedies[remedies["status"] == "ok"].to_dict("records")
    better = [row for row in ran if helps(before, row)]
    if not better:
        return f"Trying {' and '.join(remedies['change'])} did not lift it here."
    best = max(better, key=lambda row: (row["outcome"] == "served", row["turns_per_second"]))
    effect = (
        f"offered {before['rate']:g} a second, it did {format_number(best['turns_per_second'])} "
        f"rather than {format_number(before['turns_per_second'])}, with a restore p95 of "
        f"{_p95(best)} rather than {_p95(before)}."
    )
    if best["busy"] or before["busy"]:
        return f"Confirm `{best['options']}` on a quiet machine. Here, {effect}"
    return f"Use {best['change']}: {effect} {best['condition']}".strip()


def helps(before: Row, after: Row) -> bool:
    if after["errors"]:
        return False
    if after["turns_per_second"] > _CLEAR_GAIN * before["turns_per_second"]:
        return True
    quicker = after["restore_p95_ms"] * _CLEAR_GAIN < before["restore_p95_ms"]
    return bool(after["outcome"] == "served" and (quicker or before["outcome"] != "slow"))
