"""Which reducer to use, for each scenario and backend."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd
from packaging.version import Version

from ckptbench.analysis.forecast.thread_model import ThreadModel
from ckptbench.commands.size import choosing
from ckptbench.commands.size.cases import outcomes
from ckptbench.commands.size.choosing import Choice, Confirm, choice_of
from ckptbench.commands.size.edits import Edits
from ckptbench.commands.size.forecaster import Forecaster
from ckptbench.commands.size.peak import app_of
from ckptbench.model.reducer import AS_IS, PLAIN, Reducer
from ckptbench.model.rows import qualified
from ckptbench.report.naming import names
from ckptbench.report.spans import code
from ckptbench.results.tables import FAILED
from ckptbench.support.units import format_bytes, format_ms, plural

_TODAY = (AS_IS, PLAIN)
_FAULTS = ("wrong_state", "error")
"""With one snapshot frequency, these speak against all. A limit of time or disk does not."""
_USUAL_DURABILITIES = ("async", "sync", "exit")
_SOUND_DELTA_RELEASE = "1.2.16"
"""Before it, DeltaChannel loses or misreads writes in several of the checks."""
FindEdits = Callable[[ThreadModel, int], Edits]


@dataclass(frozen=True)
class Advice:
    """Advice is the reducer to use in one setting, with the reason in words."""

    setting: str
    text: str
    today: Choice | None = None
    best: Choice | None = None
    """None unless a change is advised."""
    edits: Edits | None = None
    may_exit: bool = True
    """False if a run under `exit` durability failed."""


class Adviser:
    """An adviser recommends only what was run to the longest length, and restored correctly."""

    def __init__(self, forecaster: Forecaster, confirm: Confirm | None, edits: FindEdits) -> None:
        self._forecaster, self._confirm, self._find_edits = forecaster, confirm, edits
        self._lengths, self._run = forecaster.fleet.lengths, forecaster.run

    def advise(self) -> Iterator[Advice]:
        """At the durability that each setting would usually have."""
        cases = outcomes(self._run)
        settings = names(cases, without=["reducer", "durability"], always=["scenario", "backend"])
        for setting, group in cases.groupby(settings, sort=False):
            usual = min(group["durability"], key=_USUAL_DURABILITIES.index)
            ids = set(group.loc[group["durability"] == usual, "case_id"])
            if models := [m for m in self._forecaster.models if m.case.case_id in ids]:
                failed = _failed(cases, group)
                advice = self._advise(str(setting), models, failed)
                yield replace(advice, may_exit=not failed["durability"].eq("exit").any())

    def _advise(self, setting: str, models: list[ThreadModel], failed: pd.DataFrame) -> Advice:
        reducers = failed["reducer"].astype(object).map(Reducer.parse)
        faults = failed[
            reducers.map(lambda r: r.is_delta).astype(bool) & failed["status"].isin(_FAULTS)
        ]
        # A failure under another durability says nothing against the reducer that the app has.
        barred = set(reducers) - set(_TODAY)
        if len(faults):
            barred |= {model.reducer for model in models if model.reducer.is_delta}
        if not (usable := [model for model in models if model.reducer not in barred]):
            return Advice(setting, f"No advice: {_failure(failed)}.")
        present = next((model for model in usable if model.reducer in _TODAY), usable[0])
        if len(baseline := failed[reducers.isin(_TODAY)]) and present.reducer not in _TODAY:
            text = f"No advice: {_failure(baseline)}, so nothing can be set against it."
            return Advice(setting, text)
        today = choice_of(self._forecaster, present)
        deltas = [m for m in usable if m.reducer.is_delta and _has_reducers(m)]
        if deltas:
            return self._weigh(setting, today, deltas, barred)
        if len(failed):
            return self._stay(setting, today, _failure(faults if len(faults) else failed))
        if not _has_reducers(present):
            why = "the graph updates no channel that has a reducer, so there is none to swap"
            return self._stay(setting, today, why)
        if self._run.manifest.environments[present.case.environment].default_snapshot_frequency:
            return self._stay(setting, today, "no delta case was measured to set against it")
        text = (
            f"Upgrade LangGraph: {present.case.release} has no `DeltaChannel`, which would stop "
            "each step from saving whole values. Then run `size` again, to measure the saving."
        )
        return Advice(setting, text, today)

    def _weigh(
        self, setting: str, today: Choice, deltas: Sequence[ThreadModel], barred: set[Reducer]
    ) -> Advice:
        budget, longest = self._forecaster.fleet.budget_ms, self._lengths.longest_to_run
        if self._confirm:
            best, why = choosing.search(self._forecaster, deltas, self._confirm, barred)
            if best is None:
                return self._stay(setting, today, why)
        else:
            proven = [model for model in deltas if model.history.turns >= longest]
            choices = [choice_of(self._forecaster, model) for model in proven or deltas]
            best, why = choosing.quickest_of_smallest(choices), ""
        is_too_slow = budget is not None and (today.p95 or 0) > budget
        if not is_too_slow and (why_not := choosing.not_worth(today, best)):
            return self._stay(setting, today, why_not)
        if best.model.history.turns < longest:
            return self._stay(setting, today, self._unproven(best))
        # A frequency that was only confirmed swaps the same channels as any other.
        model = best.model if best.model in deltas else deltas[0]
        edits = self._find_edits(model, best.frequency)
        if edits.missed:
            best = self._with_only_edits(today, best, edits)
            left = ", ".join(sorted(code(qualified(*place)) for place in edits.missed))
            if not is_too_slow and (why_not := choosing.not_worth(today, best)):
                return self._stay(setting, today, f"no edit reaches {left}, and so {why_not}")
            why = f"{why} No edit reaches {left}, which is counted as it is today."
        text = (
            f"Use `{best.model.reducer}`: {best.figures}, against {today.figures} with "
            f"`{today.model.reducer}`. {why.strip()}"
        )
        if Version(model.case.release) < Version(_SOUND_DELTA_RELEASE):
            text = f"{text.strip()} Upgrade to langgraph {_SOUND_DELTA_RELEASE} or later first."
        return Advice(setting, text.strip(), today, best, edits)

    def _with_only_edits(self, today: Choice, best: Choice, edits: Edits) -> Choice:
        def part(choice: Choice) -> float:
            whole = choice.model.mean_bytes(self._lengths)
            return choice.size * choice.model.mean_bytes(self._lengths, only=edits.missed) / whole

        return replace(best, size=best.size - part(best) + part(today))

    def _unproven(self, best: Choice) -> str:
        app = shlex.quote(app_of(self._run.manifest, best.model.case.scenario))
        remedy = f"{code(f'ckptbench size {app}')} runs it that far, if `--measure-for` allows"
        return (
            f"`{best.model.reducer}` may take only {format_bytes(best.size)}, but it was run to "
            f"{best.model.history.turns:,} of {plural(self._lengths.longest_to_run, 'turn')}; "
            f"{remedy}"
        )

    def _stay(self, setting: str, today: Choice, why: str) -> Advice:
        text = f"Stay with `{today.model.reducer}`: {why}."
        if (budget := self._forecaster.fleet.budget_ms) and (today.p95 or 0) > budget:
            text += f" It misses the budget of {format_ms(budget)}."
        return Advice(setting, text, today)


def _has_reducers(model: ThreadModel) -> bool:
    return bool(model.history.growth["updates"].any())


def _failed(cases: pd.DataFrame, group: pd.DataFrame) -> pd.DataFrame:
    """The group's failures, and its graph's faults on any other backend or setting."""
    graph = ["scenario", "params", "environment"]
    same = (cases[graph] == group[graph].iloc[0]).all(axis=1)
    own = cases.index.isin(group.index) & cases["status"].isin(FAILED)
    return cases[own | (same & cases["status"].isin(_FAULTS))]


def _failure(failed: pd.DataFrame) -> str:
    first = failed.iloc[0]
    what = "restored the wrong state"
    if first["status"] != "wrong_state":
        what = f"ended in {first['status']}"
    return f"`{first['reducer']}` {what} in the run to {plural(first['turns'], 'turn')}"
