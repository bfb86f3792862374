"""Which reducer to propose for each scenario and backend, and what a trial makes of that."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from ckptbench.analysis.forecast.fleet import Fleet
from ckptbench.analysis.forecast.forecast import Forecast
from ckptbench.analysis.forecast.growth import Growth, family
from ckptbench.analysis.forecast.history import Place
from ckptbench.analysis.forecast.latency import restore_p95
from ckptbench.analysis.forecast.lengths import Lengths
from ckptbench.analysis.forecast.thread_model import ThreadModel
from ckptbench.analysis.frequency import ALIKE, lowest_good_frequency
from ckptbench.model import verdicts
from ckptbench.model.reducer import AS_IS, PLAIN, Reducer
from ckptbench.results.manifest import Manifest
from ckptbench.results.tables import FAILED, WITH_FIGURES, CaseCauseRow, SummaryRow

FREQUENCIES = (10, 20, 30, 50, 75, 100, 150, 200, 300, 500, 750, 1000, 2000, 5000)
# A change must save this much to be worth a beta feature.
WORTH_SHARE, WORTH_BYTES = 0.25, 1e9
_TODAY = (AS_IS, PLAIN)
_FAULTS = ("wrong_state", "error")
"""With one snapshot frequency, these speak against all. A limit of time or disk does not."""
_MEASURED_CAUSES = ("growing", "snapshots", "overhead")
"""The cases with `delta` and with `exit` measure the remedies of these."""
_USUAL_DURABILITIES = ("async", "sync", "exit")

Verdict = Literal[
    "change", "saves_little", "unproven",  # Of a candidate.
    "failed", "no_baseline", "trial_failed", "trial_short",  # Of a failure.
    "search", "too_slow", "too_busy",  # Of the search for a frequency within the budget.
    "no_reducers", "no_delta_case", "no_delta_channel", "saver_fault",
]  # fmt: skip


class Edits(NamedTuple):
    """Edits are what a user changes to follow advice, with the channels that stay as they are."""

    code: str
    missed: Collection[Place]
    patch: str = ""
    untried_because: str = ""
    sources: Mapping[str, bytes] = {}
    """The text of each edited file."""


@dataclass(frozen=True, eq=False)
class Choice:
    """A choice is one measured reducer, with what the fleet would take under it."""

    model: ThreadModel
    size: float
    p95: float | None
    """None if it was timed on a busy machine."""
    exit_size: float | None = None
    """Under `exit` durability, where that was measured."""
    no_repeats_size: float | None = None
    """Without the writes that change nothing, likewise."""
    with_bloat: float = 1.0
    """The factor from each of these sizes to that of the database's files."""

    @property
    def frequency(self) -> int:
        return self.model.reducer.frequency or max(self.model.frequencies.values(), default=0)

    def size_as(self, lone: ThreadModel, lengths: Lengths) -> float:
        """Under another setting, for which only the first of its threads was run."""
        return self.size * lone.mean_bytes(lengths) / self.model.first_thread().mean_bytes(lengths)


@dataclass(frozen=True)
class Advice:
    """Advice is what to do in one setting, with its evidence. Until confirmed, it is a proposal."""

    case: SummaryRow
    """One of the setting's."""
    verdict: Verdict
    today: Choice | None = None
    candidate: Choice | None = None
    failure: SummaryRow | None = None
    edits: Edits | None = None
    edited_size: float | None = None
    """With those edits alone, which is more than the candidate's if they miss a channel."""
    rehearsal: Sequence[verdicts.Verdict] = ()
    """Of the change on existing threads, forward and back."""
    deltas: Sequence[Choice] = ()
    barred: Collection[Reducer] = ()
    causes: Sequence[CaseCauseRow] = ()
    """Those of today's case that are worth mending, and that no other reducer would mend."""
    may_exit: bool = True
    """False if a run under `exit` durability failed."""
    against_delta: str | None = None
    """As `Manifest.against_delta` gives it."""

    @property
    def chosen(self) -> Choice | None:
        return self.candidate if self.verdict == "change" else self.today

    @property
    def lacked_time(self) -> bool:
        """Whether more time, or a quieter machine, could make a change of it."""
        if self.failure and self.verdict in ("failed", "trial_failed"):
            return self.failure.status == "timeout"
        return self.verdict in ("unproven", "trial_short", "too_busy")

    @property
    def choices(self) -> list[Choice]:
        """Today's, and the one that is advised in its place."""
        return list(dict.fromkeys(filter(None, [self.today, self.chosen])))

    @property
    def repeats(self) -> CaseCauseRow | None:
        return next((cause for cause in self.causes if cause.kind == "repeats"), None)

    @property
    def exit_choices(self) -> list[Choice]:
        """Those whose size under `exit` is worth giving."""
        return [c for c in self.choices if self.may_exit and c.model.case.durability != "exit"]

    @property
    def exit_saves_as_much(self) -> bool:
        """Whether today's reducer under `exit` would do as well as the change that is advised."""
        today, candidate = self.today, self.candidate
        if not (self.verdict == "change" and today and candidate and today in self.exit_choices):
            return False
        edited = self.edited_size or candidate.size
        return bool(today.exit_size and today.exit_size <= ALIKE * edited)


def propose(growth: Growth, forecasts: Sequence[Forecast], fleet: Fleet) -> Iterator[Advice]:
    """For each setting that was run, at the durability that it would usually have."""
    choices, settings = _choices(forecasts, fleet.lengths), dict[object, list[SummaryRow]]()
    for case in growth.cases:
        if case.durability:  # A store's is not known.
            settings.setdefault(family(case, "reducer", "durability"), []).append(case)
    for cases in settings.values():
        usual = min((case.durability for case in cases), key=_USUAL_DURABILITIES.index)
        own = [choices[c.case_id] for c in cases if c.durability == usual and c.case_id in choices]
        if own:
            failures = _failures(growth.cases, cases)
            advice = _proposal(own, failures, fleet, growth.manifest)
            may_exit = all(case.durability != "exit" for case in failures)
            yield replace(
                advice,
                may_exit=may_exit,
                causes=_other_causes(advice.today, growth),
                against_delta=growth.manifest.against_delta(cases[0].backend, cases[0].release),
            )


def _other_causes(today: Choice | None, growth: Growth) -> list[CaseCauseRow]:
    return [
        cause
        for cause in growth.causes
        if today
        and cause.case_id == today.model.case.case_id
        and cause.kind not in _MEASURED_CAUSES
        and cause.logical_bytes >= WORTH_SHARE * (today.model.case.logical_bytes or math.inf)
    ]


def _choices(forecasts: Sequence[Forecast], lengths: Lengths) -> Mapping[str, Choice]:
    sizes = {f.model: f.live_threads * f.model.mean_bytes(lengths) for f in forecasts if f.model}
    at_exit = {
        family(model.case, "durability"): size
        for model, size in sizes.items()
        if model.case.durability == "exit"
    }
    return {
        row.case_id: Choice(
            model,
            sizes[model],
            None if row.busy else row.restore_p95_ms,
            at_exit.get(family(model.case, "durability")),
            with_bloat=row.total_bytes / row.disk_bytes
            if row.total_bytes and row.disk_bytes
            else 1,
        )
        for row, _, model, _ in forecasts
        if model
    }


def _failures(every: Sequence[SummaryRow], own: Sequence[SummaryRow]) -> list[SummaryRow]:
    """A setting's own, and its graph's faults on any other backend or setting."""
    graph = (own[0].scenario, own[0].params, own[0].environment)
    return [
        case
        for case in every
        if (case in own and case.status in FAILED and case.status not in WITH_FIGURES)
        or ((case.scenario, case.params, case.environment) == graph and case.status in _FAULTS)
    ]


def _proposal(
    choices: Sequence[Choice], failures: Sequence[SummaryRow], fleet: Fleet, manifest: Manifest
) -> Advice:
    case = choices[0].model.case
    faults = [f for f in failures if Reducer.parse(f.reducer).is_delta and f.status in _FAULTS]
    # A failure under another durability says nothing against the reducer that the app has.
    barred = {Reducer.parse(failure.reducer) for failure in failures} - set(_TODAY)
    if faults:
        barred |= {choice.model.reducer for choice in choices if choice.model.reducer.is_delta}
    if not (usable := [choice for choice in choices if choice.model.reducer not in barred]):
        return Advice(case, "failed", failure=failures[0])
    today = next((choice for choice in usable if choice.model.reducer in _TODAY), usable[0])
    baseline = next((f for f in failures if Reducer.parse(f.reducer) in _TODAY), None)
    if baseline and today.model.reducer not in _TODAY:
        return Advice(case, "no_baseline", failure=baseline)
    if deltas := [c for c in usable if c.model.reducer.is_delta and c.model.has_reducers]:
        if manifest.against_delta(case.backend, case.release):
            return Advice(case, "saver_fault", today)
        advice = Advice(case, "search", today, deltas=deltas, barred=barred)
        proven = [choice for choice in deltas if _is_proven(choice.model, fleet)]
        if fleet.budget_ms:
            return advice
        options = {choice: (choice.size, choice.frequency) for choice in proven or deltas}
        return weighed(advice, lowest_good_frequency(options, today.size), fleet)
    if failures:
        return Advice(case, "failed", today, failure=(faults or failures)[0])
    if not today.model.has_reducers:
        return Advice(case, "no_reducers", today)
    has_delta_channel = manifest.environments[case.environment].default_snapshot_frequency
    return Advice(case, "no_delta_case" if has_delta_channel else "no_delta_channel", today)


def weighed(advice: Advice, candidate: Choice, fleet: Fleet) -> Advice:
    """Only what was run to the longest length is recommended."""
    today = advice.today
    assert today
    is_worth = today.size - candidate.size >= max(WORTH_SHARE * today.size, WORTH_BYTES)
    verdict: Verdict = "change" if _is_proven(candidate.model, fleet) else "unproven"
    if not (is_worth or fleet.is_over_budget(today.p95)):
        verdict = "saves_little"
    return replace(advice, verdict=verdict, candidate=candidate)


def _is_proven(model: ThreadModel, fleet: Fleet) -> bool:
    return model.case.turns >= fleet.lengths.longest_to_run


def with_edits(advice: Advice, edits: Edits, fleet: Fleet) -> Advice:
    """The verdict stands on what was measured, whether or not the edits reach every channel."""
    today, candidate, lengths = advice.today, advice.candidate, fleet.lengths
    assert today and candidate
    if not edits.missed:
        return replace(advice, edits=edits, edited_size=candidate.size)

    def missed(choice: Choice) -> float:
        whole = choice.model.mean_bytes(lengths)
        return choice.size * choice.model.mean_bytes(lengths, only=edits.missed) / whole

    size = candidate.size - missed(candidate) + missed(today)
    return replace(advice, edits=edits, edited_size=size)


def longest_delta(advice: Advice) -> Choice:
    """The case from which other frequencies are worked out."""
    return max(advice.deltas, key=lambda choice: choice.model.history.turns)


def reducer_to_try(advice: Advice, tried: Sequence[ThreadModel], fleet: Fleet) -> Reducer | None:
    """The one that should store least within the budget. Those `tried` were too slow."""
    measured, lengths = longest_delta(advice).model, fleet.lengths
    timed, pool = (tried[-1] if tried else measured), [*(c.model for c in advice.deltas), *tried]
    below = min((model.reducer.frequency or 0 for model in tried), default=math.inf)
    sizes = {
        frequency: measured.mean_bytes(lengths, frequency)
        for frequency in FREQUENCIES
        if frequency < below
        and Reducer("delta", frequency) not in advice.barred
        and not fleet.is_over_budget(restore_p95(timed, lengths, frequency, pool))
    }
    alike = [frequency for frequency, size in sizes.items() if size <= ALIKE * min(sizes.values())]
    return Reducer("delta", min(alike)) if alike else None


def after_trial(advice: Advice, trial: Growth, fleet: Fleet) -> Advice:
    """The search goes on only if the frequency that was run is too slow on a quiet machine."""
    (case,) = trial.cases
    if (model := trial.models.get(case.case_id)) is None:
        return replace(advice, verdict="trial_failed", failure=case)
    if not _is_proven(model, fleet):
        return replace(advice, verdict="trial_short", failure=case)
    # A busy machine only adds time, so a figure that is within the budget still proves it.
    if fleet.is_over_budget(p95 := restore_p95(model, fleet.lengths)):
        return replace(advice, verdict="too_busy") if case.busy else advice
    known = longest_delta(advice)
    size, timed = known.size_as(model, fleet.lengths), None if case.busy else p95
    return weighed(advice, Choice(model, size, timed, with_bloat=known.with_bloat), fleet)


def with_no_repeats_sizes(
    advice: Advice, runs: Collection[ThreadModel], lengths: Lengths
) -> Advice:
    """`runs` grew each choice's first thread again, without the writes that change nothing."""
    twins = {family(model.case, "rtt_ms"): model for model in runs}

    def sized(choice: Choice | None) -> Choice | None:
        twin = twins.get(family(choice.model.case, "rtt_ms")) if choice else None
        if choice and twin:
            return replace(choice, no_repeats_size=choice.size_as(twin, lengths))
        return choice

    return replace(advice, today=sized(advice.today), candidate=sized(advice.candidate))


def with_exit_sizes(advice: Advice, exits: Collection[ThreadModel], lengths: Lengths) -> Advice:
    """`exits` ran one thread each."""
    twins = {family(model.case, "durability"): model for model in exits}

    def sized(choice: Choice | None) -> Choice | None:
        twin = twins.get(family(choice.model.case, "durability")) if choice else None
        if choice and twin and twin.case.turns >= choice.model.case.turns:
            return replace(choice, exit_size=choice.size_as(twin, lengths))
        return choice

    return replace(advice, today=sized(advice.today), candidate=sized(advice.candidate))
