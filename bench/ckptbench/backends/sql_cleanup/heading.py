"""The comments at the top of a cleanup script and of its guard."""

import textwrap

from ckptbench.model.cleanup_policy import CleanupPolicy
from ckptbench.support.units import DAY, plural

LISTED_SKIPS = 20
"""A script names this many of the threads that it skips for each reason, and counts the rest."""
_ADVICE = (
    "It decides each thread inside the database as it runs, and commits in batches. It can be "
    "stopped, run again and scheduled. It leaves whole a thread whose needs it cannot tell. What "
    "it deletes cannot be brought back, so take a backup first."
)


def heading(policy: CleanupPolicy, command: str) -> str:
    paused = "even if it waits" if policy.include_paused else "unless it waits"
    parts = ["This script, from `ckptbench inspect --cleanup`, deletes:"]
    if policy.orphans:
        parts.append("- writes and blobs that no checkpoint names;")
    if policy.keep is not None:
        parts.append(
            f"- of each thread, the history before its last {plural(policy.keep, 'turn')};"
        )
    if policy.prune_after is not None:
        idle = f" idle for {policy.prune_after / DAY:g} days" if policy.prune_after else ""
        parts.append(f"- of each thread{idle}, the history that its head does not need;")
    if policy.retention is not None:
        parts.append(
            f"- each thread idle for {policy.retention / DAY:g} days, {paused} for a human;"
        )
    parts[-1] = f"{parts[-1].removesuffix(';')}."
    if policy.only or policy.excepted:
        parts.append("It is bounded by the lists of threads that it holds.")
    return _comment(*parts, _ADVICE, f"Run it with: {command}")


def guard_heading(removal: str) -> str:
    return _comment(
        "The guard makes a run fail if it starts from a checkpoint that a cleanup has deleted. "
        "Without it, such a run silently goes on with a part of the thread's state, or with none. "
        f"It stays in the database. To remove it: {removal}"
    )


def _comment(*paragraphs: str) -> str:
    return "".join(f"-- {line}\n" for each in paragraphs for line in textwrap.wrap(each, 96))
