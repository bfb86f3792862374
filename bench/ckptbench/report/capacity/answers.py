"""What a load found, in sentences."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from ckptbench.analysis.capacity import limits
from ckptbench.backends import backend_named
from ckptbench.model.finding import Finding, code
from ckptbench.model.load import LARGER_EXECUTOR
from ckptbench.model.usage import Usage
from ckptbench.report.naming import listing, percent
from ckptbench.report.run.caveats import USE_REAL_LENGTHS
from ckptbench.support.units import format_ms, format_number, plural

Row = Mapping[Any, Any]
LIMIT_TITLES = {
    limits.NONE: "",
    limits.UNKNOWN: "not known",
    limits.LOCK: "the saver's lock",
    limits.POOL: "the pool",
    limits.DATABASE: "the database",
    limits.ONE_WRITER: "the one writer",
    limits.CPU: "the generator's CPU",
}
_ENDINGS = {
    "wrong_state": "restored a wrong state",
    "incomplete": "skipped work, so a turn takes at least the times that are shown",
}


def caveats_of(usages: Sequence[Usage], executor_overrun: bool) -> Iterator[Finding]:
    """What was under load in place of production's own."""
    if tools := sorted({name for usage in usages for name in +usage.stood_in}):
        yield Finding(
            "tool_stood_in",
            "tools",
            f"Made-up text replaced the results of {listing(map(code, tools))}, at no delay.",
        )
    if any(usage.assumed.total() for usage in usages):
        yield Finding(
            "sizes_assumed",
            "messages",
            "The lengths of messages are assumed, not yours.",
            USE_REAL_LENGTHS,
        )
    if executor_overrun:
        yield Finding(
            "executor_enlarged",
            "async",
            "Sync nodes got more threads than asyncio has by default, one for each model call.",
            LARGER_EXECUTOR,
        )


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
        said = evidence(worst, backend_named(worst["backend"]).title)
        advice = _advice(worst, remedies)
        if version := limits.saver_that_lifts_lock(worst):
            advice = _upgrade(worst, version) + (
                f" If you cannot upgrade: {advice}" if advice else ""
            )
        yield Finding(f"limit_{worst['limit']}", name, said, advice)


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


def _upgrade(row: Row, version: str) -> str:
    return (
        f"Upgrade the saver from {row['saver_version']} to {version} or later, whose async form "
        "takes no lock on a pool. `--release latest --api async --pool 16` measures that."
    )


def _advice(before: Row, remedies: pd.DataFrame) -> str:
    if remedies.empty:
        return ""
    ran = remedies[remedies["status"] == "ok"].to_dict("records")
    better = [row for row in ran if limits.helps(before, row)]
    if not better:
        return f"Trying {' and '.join(remedies['change'])} did not lift it here."
    best = max(better, key=lambda row: (row["outcome"] == "served", row["turns_per_second"]))
    effect = (
        f"offered {before['rate']:g} a second, it did {format_number(best['turns_per_second'])} "
        f"rather than {format_number(before['turns_per_second'])}"
    )
    if not best["given_up"]:  # A lower bound cannot show a gain.
        effect += f", with a restore p95 of {_p95(best)} rather than {_p95(before)}"
    if best["busy"] or before["busy"]:
        return f"Confirm `{best['options']}` on a quiet machine. Here, {effect}."
    return f"Use {best['change']}: {effect}. {best['condition']}".strip()


def evidence(row: Row, database: str) -> str:
    """The sentences that name the limit of a row of capacity.csv. `database` is its title."""
    if row["limit"] == limits.LOCK:
        unused = f", so its pool of {row['pool']} goes unused" if row["pool"] > 1 else ""
        return (
            f"The limit is the saver's lock, which admits one call at a time{unused}. It was held "
            f"{percent(row['lock_share'])} of the time, and a turn's calls waited "
            f"{format_ms(row['lock_wait_ms'])} for it."
        )
    if row["limit"] == limits.ONE_WRITER:
        return (
            f"The limit is {database}'s one writer. A process was writing, reading or waiting for "
            f"the file {percent(row['lock_share'])} of the time."
        )
    if row["limit"] == limits.POOL:
        return (
            f"The limit is the pool of {row['pool']}. It was {percent(row['pool_share'])} in use, "
            f"and a turn's calls waited {format_ms(row['pool_wait_ms'])} for a connection."
        )
    if row["limit"] == limits.CPU:
        machine = row["machine_share"] > limits.FULL and not row["busy"]
        return (
            "The limit is the load generator's own CPU, so for the store this figure is a lower "
            f"bound. Its busiest process used {percent(row['cpu_share'])} of a core"
            + (f", and the machine {percent(row['machine_share'])} of all." if machine else ".")
        )
    if row["limit"] == limits.DATABASE:
        return f"The limit is the database. {_in_database(row)}"
    return "No limit can be named, as neither the CPU, the saver's lock nor the pool was half used."


def _in_database(row: Row) -> str:
    if row["blocked_share"] > limits.STALLED:
        return (
            "Statements stood still on its locks, or it did not answer, for "
            f"{percent(row['blocked_share'])} of their time."
        )
    if row["database_share"] > limits.MOST:
        return f"Calls spent {percent(row['database_share'])} of their time inside the server."
    return f"Turns spent {percent(row['saver_share'])} of their time in the saver's calls."
