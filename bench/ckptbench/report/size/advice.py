"""Advice in words, as rows of advice.csv."""

import shlex
from collections.abc import Iterator

from ckptbench.analysis.forecast.advice import WORTH_SHARE, Advice, Choice
from ckptbench.analysis.forecast.fleet import Fleet
from ckptbench.analysis.store.accounting.wording import allowed_remedy
from ckptbench.model.edit import PRIVATE_REDUCER
from ckptbench.model.finding import code
from ckptbench.model.rows import qualified
from ckptbench.report.causes import writers
from ckptbench.report.delta_risks import risks, savers_fault
from ckptbench.report.naming import percent
from ckptbench.report.size import rollout
from ckptbench.results.size_tables import AT_LEAST, AdviceRow
from ckptbench.support.units import format_bytes, format_ms, plural

_EXIT_COST = "a crash then loses the whole turn"


def advice_row(advice: Advice, fleet: Fleet, setting: str, app: str, patch: str) -> AdviceRow:
    """`app` is as it would be typed, and `patch` is the file that holds its edits."""
    chosen, edits = advice.chosen, advice.edits if advice.verdict == "change" else None
    exit_size = chosen.exit_size if chosen and chosen in advice.exit_choices else None
    return AdviceRow(
        setting,
        str(chosen.model.reducer) if chosen else "",
        " ".join([*_causes(advice), _text(advice, fleet, app)]),
        edits.code if edits else "",
        "\n".join(_caveats(advice, app)),
        round(chosen.size) if chosen else None,
        round(exit_size) if exit_size else None,
        patch,
        round(advice.edited_size) if patch and advice.edited_size else None,
        round(chosen.no_repeats_size) if chosen and chosen.no_repeats_size else None,
    )


def _causes(advice: Advice) -> Iterator[str]:
    """What no reducer mends. Only repeated writes can be left out from outside, and so measured."""
    if not (today := advice.today):
        return
    fault = savers_fault(advice.against_delta, advice.case.backend)
    for cause in dict.fromkeys(filter(None, [*advice.causes[:1], advice.repeats])):
        where = f" in {code(cause.subject)}" if cause.subject else ""
        by = f", from {writers(cause.nodes)}" if cause.nodes else ""
        remedy = allowed_remedy(cause.kind, cause.remedy, fault)
        yield f"Mend this{where}: {cause.cause}{by}. {remedy}"
        if cause.kind == "repeats" and today.no_repeats_size:
            sizes = [
                f"{_size(each, each.no_repeats_size)} in place of {_size(each, each.size)} with "
                f"{_name(each)}"
                for each in advice.choices
                if each.no_repeats_size
            ]
            yield f"Measured without those writes, it takes {', and '.join(sizes)}."
        else:
            share = percent(cause.logical_bytes / (today.model.case.logical_bytes or 1))
            turns = plural(today.model.case.turns, "turn")
            yield f"Its rows show that this saves {share} of the logical bytes at {turns}."


def _text(advice: Advice, fleet: Fleet, app: str) -> str:
    today, candidate = advice.today, advice.candidate
    if today is None:
        return f"No advice: {_why_not(advice, fleet, app)}."
    if advice.verdict == "no_delta_channel":
        return (
            f"Upgrade LangGraph: {advice.case.release} has no `DeltaChannel`, which would stop "
            "each step from saving whole values. Then run `size` again, to measure the saving."
        )
    if advice.lacked_time or advice.verdict == "no_delta_case":
        best = candidate or min(advice.deltas, key=lambda each: each.size, default=None)
        if best is None or best.size >= today.size:
            return f"No advice on reducers: {_why_not(advice, fleet, app)}."
        return (
            f"{_name(best)} is forecast to take {_size(best, best.size)}, against "
            f"{_size(today, today.size)} with {_name(today)}. That was not confirmed: "
            f"{_why_not(advice, fleet, app)}."
        )
    if advice.verdict != "change" or not candidate:
        verb = "As to reducers, keep" if advice.causes else "Stay with"
        text = f"{verb} {_name(today)}: {_why_not(advice, fleet, app)}."
        is_too_slow = fleet.is_over_budget(today.p95)
        return f"{text} It misses the budget of {_budget(fleet)}." if is_too_slow else text
    said = [
        f"Use {_name(candidate)}: {_figures(candidate)}, against {_figures(today)} with "
        f"{_name(today)}."
    ]
    if fleet.budget_ms:
        reached = plural(candidate.model.case.turns, "turn")
        said.append(f"A real run to {reached} confirms that it is within {_budget(fleet)}.")
    if missed := _missed(advice):
        said.append(f"ckptbench has no edit for {missed}, so make that `DeltaChannel` by hand.")
        if advice.edits and advice.edits.code and advice.edited_size:
            said.append(f"The edits below alone give {_size(candidate, advice.edited_size)}.")
    if advice.exit_saves_as_much and today.exit_size:
        both = f", or {_size(candidate, size)} with both" if (size := candidate.exit_size) else ""
        saves = "more" if today.exit_size < candidate.size else "as much"
        said.append(
            f'`durability="exit"` alone saves {saves} ({_size(today, today.exit_size)}{both}), '
            f"but {_EXIT_COST}."
        )
    return " ".join([*said, *rollout.warnings(advice)])


def _why_not(advice: Advice, fleet: Fleet, app: str) -> str:
    today, candidate = advice.today, advice.candidate
    if failure := advice.failure:
        name, turns = code(failure.reducer), plural(failure.turns, "turn")
        what = (
            "restored the wrong state"
            if failure.status == "wrong_state"
            else f"ended in {failure.status}"
        )
        return {
            "failed": f"{name} {what} in the run to {turns}",
            "no_baseline": f"{name} {what} in the run to {turns}, so nothing can be set against it",
            "trial_failed": f"a real run of {name} ended in {failure.status} ({failure.detail})",
            "trial_short": f"a real run of {name} reached only {turns}; raise `--measure-for`",
        }[advice.verdict]
    if today and candidate and advice.verdict == "saves_little":
        return _saving(today, candidate)
    if candidate:
        command = code(f"ckptbench size {shlex.quote(app)}")
        return (
            f"it was run to {candidate.model.case.turns:,} of "
            f"{plural(fleet.lengths.longest_to_run, 'turn')}; {command} with a longer "
            "`--measure-for` runs it that far"
        )
    return {
        "too_slow": f"no snapshot frequency was found to restore within {_budget(fleet)}",
        "too_busy": f"the machine was too busy to tell what restores within {_budget(fleet)}",
        "no_reducers": "the graph updates no channel that has a reducer, so there is none to swap",
        "saver_fault": savers_fault(advice.against_delta, advice.case.backend),
        "no_delta_case": "no delta case was measured far enough for a forecast",
    }[advice.verdict]


def _saving(today: Choice, candidate: Choice) -> str:
    saving = today.size - candidate.size
    if saving <= 0:
        return "no other reducer stores less"
    if saving < WORTH_SHARE * today.size:
        return f"{_name(candidate)} would save only {percent(saving / today.size)}"
    return f"{_name(candidate)} would save only {_bytes(today, saving)} at this load"


def _caveats(advice: Advice, app: str) -> Iterator[str]:
    if advice.today and advice.today.model.doubt == "incomplete":
        yield "This advice rests on the work that ran. What was skipped may change it."
    if advice.verdict == "change":
        if advice.edits and (cause := advice.edits.untried_because):
            yield f"These lines are untried, and cover the root graph alone: {cause}."
        if advice.edits and PRIVATE_REDUCER in advice.edits.code:
            name, release = code(PRIVATE_REDUCER), advice.case.release
            yield f"The edits import {name}, a private name: pin langgraph {release}."
        yield f"DeltaChannel is in beta. {risks(advice.case.release, advice.case.backend)}"
        yield rollout.steps(advice, app)
    choices = [] if advice.exit_saves_as_much else advice.exit_choices
    if sizes := [f"{_size(c, c.exit_size)} with {_name(c)}" for c in choices if c.exit_size]:
        yield f'Under `durability="exit"` it takes {" and ".join(sizes)}, but {_EXIT_COST}.'
    elif choices:
        yield "`exit` durability was not measured; `--durability async,exit` measures it."


def _name(choice: Choice) -> str:
    return code(choice.model.reducer)


def _size(choice: Choice, size: float) -> str:
    return f"{'at least ' if choice.model.doubt in AT_LEAST else ''}{_bytes(choice, size)}"


def _bytes(choice: Choice, size: float) -> str:
    """With bloat, as every size on the page is."""
    return format_bytes(size * choice.with_bloat)


def _figures(choice: Choice) -> str:
    timing = "" if choice.p95 is None else f" and a restore p95 of {format_ms(choice.p95)}"
    return _size(choice, choice.size) + timing


def _missed(advice: Advice) -> str:
    places = advice.edits.missed if advice.edits else ()
    return ", ".join(sorted(code(qualified(*place)) for place in places))


def _budget(fleet: Fleet) -> str:
    return format_ms(fleet.budget_ms or 0)
