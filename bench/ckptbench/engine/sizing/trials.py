"""The real runs that test a forecast, a way to delete, or a proposal."""

import itertools
import operator
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from ckptbench.analysis.forecast import advice as advising
from ckptbench.analysis.forecast.advice import Advice
from ckptbench.analysis.forecast.fleet import Fleet
from ckptbench.analysis.forecast.forecast import Forecast, verified
from ckptbench.analysis.forecast.growth import Growth, growth_of
from ckptbench.analysis.forecast.lengths import Lengths
from ckptbench.analysis.forecast.pruning import trial_lengths
from ckptbench.analysis.forecast.thread_model import ThreadModel
from ckptbench.backends import backend_named
from ckptbench.backends.scratch import free_bytes
from ckptbench.engine.checking.existing_threads import Change, rehearse
from ckptbench.engine.measuring.deletion import METHODS
from ckptbench.engine.measuring.spec import CaseSpec
from ckptbench.engine.sizing.edits import edits_for
from ckptbench.engine.sizing.runner import Runner
from ckptbench.model.verdicts import REHEARSED, Verdict
from ckptbench.results.tables import WITH_FIGURES, Measurement, RetentionRow
from ckptbench.support.errors import InputError
from ckptbench.support.units import format_bytes

_OTHER_SEEDS = 1_000_000
_MOST_FREQUENCIES_TRIED = 3
_REHEARSAL_SECONDS = 120
_NO_REPEATS_SHARE = 0.1
"""The least share of the time that the cases without repeated writes get."""
_EXIT_BY = 0.87
"""The share of the time by which the `exit` cases stop growing."""


def confirm(proposals: Iterable[Advice], runner: Runner, fleet: Fleet) -> list[Advice]:
    """Search for a frequency where there is a budget, and try each change's edits."""
    folders = (f"confirm-{number}" for number in itertools.count(1))
    confirmed, edits = [], dict[object, advising.Edits]()
    for advice in proposals:
        if advice.verdict == "search":
            advice = _search(advice, runner, fleet, folders)
        if advice.verdict == "change" and (candidate := advice.candidate):
            # Every frequency swaps the same channels, on every backend.
            case, frequency = advice.case, candidate.frequency
            key = (case.scenario, case.params, case.environment, frequency)
            if key not in edits:
                edits[key] = edits_for(runner, advising.longest_delta(advice).model, frequency)
            advice = advising.with_edits(advice, edits[key], fleet)
        confirmed.append(advice)
    return confirmed


def rehearse_beside(
    advice: list[Advice], runner: Runner, trials: Callable[[], list[Advice]]
) -> list[Advice]:
    """What the `trials` make of the advice, with each change rehearsed meanwhile. None is timed."""
    changed = {at: each for at, each in enumerate(advice) if each.verdict == "change"}
    if not changed:
        return trials()
    rehearsals = [_rehearsal(each, runner) for each in changed.values()]
    # A user's server, or a factory's, may hold only one store at a time.
    backends = [backend_named(each.case.backend) for each in advice]
    are_private = all(b.is_database and not runner.context.stores(b.name).given for b in backends)
    works: list[Callable[[], Any]] = [trials, *rehearsals]
    jobs = runner.options.jobs if are_private else 1
    tried, *verdicts = runner.context.each(operator.call, works, jobs)
    rehearsed = dict(zip(changed, verdicts, strict=True))
    return [replace(each, rehearsal=rehearsed.get(at, ())) for at, each in enumerate(tried)]


def _rehearsal(advice: Advice, runner: Runner) -> Callable[[], list[Verdict]]:
    """The patch itself, with the reducers swapped that it leaves to be edited by hand."""
    assert advice.today and advice.candidate and advice.edits
    try:
        case = runner.case(advice.today.model.case)
    except InputError:
        said = "The app cannot be run here."
        return lambda: [Verdict(check, "unsupported", said) for check in REHEARSED]
    workload = replace(case.workload, allow_network=False)
    old = replace(case, workload=workload, turns=(advice.today.model.case.turns,))
    new = replace(old, reducer=advice.candidate.model.reducer)
    change = Change(old, new, edited=advice.edits.sources)
    return lambda: rehearse(change, runner.context, _REHEARSAL_SECONDS)


def _search(advice: Advice, runner: Runner, fleet: Fleet, folders: Iterator[str]) -> Advice:
    """Each frequency is run to the longest length, with the whole time to itself."""
    measured, tried = advising.longest_delta(advice).model.case, list[ThreadModel]()
    for _ in range(_MOST_FREQUENCIES_TRIED):
        if (reducer := advising.reducer_to_try(advice, tried, fleet)) is None:
            break
        case = replace(runner.case(measured), reducer=reducer)
        specs, deadline = [runner.longest(case, fleet.lengths)], time.monotonic() + runner.seconds
        (found,) = runner.measure(f"Confirming {case.label}", specs, deadline)
        trial = growth_of(runner.save({case: found}, next(folders)))
        if (advice := advising.after_trial(advice, trial, fleet)).verdict != "search":
            return advice
        tried += trial.models.values()
    return replace(advice, verdict="too_busy" if measured.busy and not tried else "too_slow")


def measure_exit(advice: list[Advice], runner: Runner, fleet: Fleet) -> list[Advice]:
    """With the sizes under `exit` durability, if time is left after the longest threads."""
    wanted = [
        choice.model.case
        for each in advice
        for choice in each.exit_choices
        if choice.exit_size is None and choice in (each.today, *each.deltas)
        if not each.lacked_time and choice.model.case.turns >= fleet.lengths.longest_to_run
    ]
    # How much of it pruning would leave was not measured.
    if not wanted or fleet.prune_after_days or (seconds := runner.left(_EXIT_BY)) <= 0:
        return advice
    cases = [replace(runner.case(row), durability="exit") for row in wanted]
    specs = runner.sharing([runner.longest(c, fleet.lengths, timed=False) for c in cases], seconds)
    found = runner.measure("Measuring `exit` durability", specs, runner.moment(1))
    exits = growth_of(runner.save(dict(zip(cases, found, strict=True)), "exit")).models.values()
    return [advising.with_exit_sizes(each, exits, fleet.lengths) for each in advice]


def measure_no_repeats(advice: list[Advice], runner: Runner, fleet: Fleet) -> list[Advice]:
    """With the sizes without the writes that change nothing, where those are a large cause."""
    rows = [
        choice.model.case
        for each in advice
        for choice in each.choices
        # A frequency that the search found is not one of the runner's cases.
        if each.repeats and choice.model in [c.model for c in (each.today, *each.deltas) if c]
    ]
    try:
        cases = [replace(runner.case(row), drops_repeats=True) for row in rows]
    except InputError:  # The app cannot be loaded from here.
        return advice
    if not cases:
        return advice
    seconds = max(runner.left(_EXIT_BY), _NO_REPEATS_SHARE * runner.seconds)
    specs = [runner.untimed(case, [row.turns], 0) for case, row in zip(cases, rows, strict=True)]
    doing, deadline = "Measuring without the writes that change nothing", time.monotonic() + seconds
    found = runner.measure(doing, runner.sharing(specs, seconds), deadline)
    growth = growth_of(runner.save(dict(zip(cases, found, strict=True)), "no-repeats"))
    runs = growth.up_to(fleet.lengths.longest).models.values()
    return [advising.with_no_repeats_sizes(each, runs, fleet.lengths) for each in advice]


def measure_retention(growth: Growth, runner: Runner, fleet: Fleet) -> list[RetentionRow]:
    models = [m for m in growth.models.values() if backend_named(m.case.backend).is_database]
    trials, sample = list(itertools.product(models, METHODS)), trial_lengths(fleet.lengths)
    specs = [replace(_fleet(runner, model, sample), deletion=method) for model, method in trials]
    found = _measure_all(runner, "Measuring each way to delete", specs)
    return [
        each.deletions[0]._replace(case_id=model.case.case_id)
        for (model, _), each in zip(trials, found, strict=True)
    ]


def verify(forecasts: Sequence[Forecast], runner: Runner, sample: Sequence[int]) -> list[Forecast]:
    """Write a fleet of these lengths on other seeds, and hold each forecast against it."""
    lengths, models = Lengths.of(Counter(sample)), [each.model for each in forecasts if each.model]
    sizes = [len(sample) * model.mean_bytes(lengths) for model in models]
    # A database's log takes as much again.
    if 2 * sum(sorted(sizes)[-runner.options.jobs :]) > free_bytes():
        raise InputError(
            f"--verify would write {format_bytes(max(sizes))} for one case; "
            "lower --verify-threads or the lengths"
        )
    doing = f"Writing {len(sample):,} threads of up to {lengths.longest:,} turns for each case"
    found = _measure_all(runner, doing, [_fleet(runner, model, sample) for model in models])
    written = {model: each.summary[-1] for model, each in zip(models, found, strict=True)}
    return [verified(f, sample, written[f.model]) if f.model else f for f in forecasts]


def _fleet(runner: Runner, model: ThreadModel, lengths: Sequence[int]) -> CaseSpec:
    spec = runner.untimed(runner.case(model.case), lengths, _OTHER_SEEDS)
    return replace(spec, needs_storage=True)


def _measure_all(runner: Runner, doing: str, specs: Sequence[CaseSpec]) -> list[Measurement]:
    """Whole, however long it takes."""
    found = runner.measure(doing, specs, None) if specs else []
    for row in (row for each in found for row in each.summary if row.status not in WITH_FIGURES):
        raise InputError(f"{doing} failed: {row.detail}")
    return found
