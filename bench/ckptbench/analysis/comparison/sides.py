"""The two sides of a comparison, and which of their cases belong together."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from ckptbench.analysis.comparison.metrics import CODE_CHANGED
from ckptbench.model.case import AXES
from ckptbench.model.finding import Finding
from ckptbench.model.jobs import Interpreter
from ckptbench.model.profile import Profile
from ckptbench.results.manifest import Manifest
from ckptbench.support.errors import InputError

KEY = ("scenario", "params", *(a for a in AXES if a not in ("seed", "environment")), "turns")
"""The columns in which two cases must agree to be compared."""
_SET_BY_THE_APP = ("durability", "serde", "api")
"""What a change to an app may change along with its code."""


@dataclass(frozen=True)
class Side:
    """A side is the cases that one results folder holds of one environment."""

    manifest: Manifest
    """The two sides of one run share theirs."""
    interpreter: Interpreter
    profile: Profile
    rows: pd.DataFrame
    """Its own, of summary.csv."""
    all_samples: pd.DataFrame
    all_channels: pd.DataFrame
    key: tuple[str, ...] = KEY
    """Without the columns that changed along with the app."""

    def without(self, columns: Collection[str]) -> "Side":
        """Its cases are then paired whatever they have in these columns."""
        return replace(self, key=tuple(column for column in self.key if column not in columns))

    @property
    def release(self) -> str:
        return self.interpreter.packages["langgraph"]

    def has_other_guard(self, other: "Side") -> bool:
        """Landlock only backs a guard up, and the first folders do not say which held."""
        guards = {side.interpreter.guard.partition("+")[0] for side in (self, other)}
        return len(guards - {""}) > 1

    def values(self, column: str) -> list[str]:
        return sorted({str(value) for value in self.rows[column].astype(object).fillna("")})

    def cases(self) -> dict[Any, pd.DataFrame]:
        """For each case and turn count, its row in every round."""
        columns = [self.rows[column].astype(object).fillna("") for column in self.key]
        return dict(list(self.rows.groupby(columns, sort=False)))

    def machines(self, rounds: pd.DataFrame) -> set[str]:
        return {machine or self.manifest.machine.id for machine in rounds["machine"]}

    def samples(self, rounds: pd.DataFrame, metric: str) -> pd.DataFrame:
        samples = self.all_samples.merge(rounds[["case_id", "turns", "round"]])
        return samples[samples["metric"] == metric]

    def channels(self, rounds: pd.DataFrame) -> pd.DataFrame:
        return self.all_channels.merge(rounds[["case_id", "turns"]])


def match(old: Side, new: Side, built_in: Collection[str]) -> tuple[Side, Side, list[Finding]]:
    """Two folders' sides, ready to be judged, and what differs in their workloads.

    An app may have changed between them. The conversations that it was given may not.
    """
    a, b = old.manifest, new.manifest
    if a.seed != b.seed:
        raise InputError(f"unlike workloads: the seeds are {a.seed} and {b.seed}")
    if a.recording != b.recording:
        raise InputError("unlike workloads: the two runs have different recordings")
    free = [column for column in _may_differ(old, new, built_in) if _is_replaced(old, new, column)]
    former = {name: min(a.scenarios) if "scenario" in free else name for name in b.scenarios}
    changed = [n for n, code in b.scenarios.items() if a.scenarios.get(former[n], code) != code]
    found = {*a.found_choices, *b.found_choices}  # They follow from the code.
    if changed and old.profile.without_choices(found) != new.profile.without_choices(found):
        raise InputError("unlike workloads: the two runs have different profiles")
    for name in (name for name in changed if name in built_in):
        raise InputError(f"unlike workloads: the two runs have different versions of {name}")
    old, new = old.without(free), new.without(free)
    _require_a_common_case(old, new)
    findings = [code_changed(name, "runs") for name in changed]
    for column in free:
        was, now = (min(side.values(column)) or "none" for side in (old, new))
        evidence = f"The cases are compared although `{column}` goes from {was} to {now}."
        findings.append(Finding("paired_across", column, evidence))
    if old.has_other_guard(new):
        evidence = (
            f"The sandbox's guard was `{old.interpreter.guard}` for OLD and "
            f"`{new.interpreter.guard}` for NEW. They let an app do different things, so no change "
            "is put down to the app."
        )
        findings.append(Finding("other_guard", "", evidence, "Measure both on one machine."))
    return old, new, findings


def code_changed(scenario: str, between: str) -> Finding:
    return Finding(
        CODE_CHANGED,
        scenario,
        f"The code of {scenario} changed between the two {between}, so the figures show the effect "
        "of that change too.",
    )


def _may_differ(old: Side, new: Side, built_in: Collection[str]) -> list[str]:
    a, b = old.manifest, new.manifest
    columns = list(_SET_BY_THE_APP)
    if not {*a.scenarios, *b.scenarios} & set(built_in):
        columns.append("scenario")  # As for agent.py and its edited copy.
        typed = ("set", "channel", "stream", "conversation")
        same_typed = all(a.settings.get(name) == b.settings.get(name) for name in typed)
        if same_typed and set(a.scenarios.values()) != set(b.scenarios.values()):
            columns.append("params")  # Only the code's own defaults can differ.
    return columns


def _is_replaced(old: Side, new: Side, column: str) -> bool:
    """Whether each side has one value, and not the same, so that there is one way to pair them."""
    was, now = old.values(column), new.values(column)
    return len(was) == len(now) == 1 and was != now


def _require_a_common_case(old: Side, new: Side) -> None:
    if old.cases().keys() & new.cases().keys():
        return
    for column in old.key:
        was, now = old.values(column), new.values(column)
        if not set(was) & set(now):
            shown = " against ".join("; ".join(side) or "none" for side in (was, now))
            raise InputError(f"unlike workloads: they differ in {column} ({shown})")
    raise InputError("unlike workloads: no case is in both runs")
