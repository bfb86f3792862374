"""Choose among reducers by their disk and their restore time."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from ckptbench.analysis.forecast.lengths import Lengths
from ckptbench.analysis.forecast.thread_model import ThreadModel
from ckptbench.commands.size.cases import outcomes
from ckptbench.commands.size.forecaster import Forecaster, is_busy
from ckptbench.model.reducer import Reducer
from ckptbench.report.naming import percent
from ckptbench.report.run.result import Run
from ckptbench.support.units import format_bytes, format_ms, plural

FREQUENCIES = (10, 20, 30, 50, 75, 100, 150, 200, 300, 500, 750, 1000, 2000, 5000)
# A change must save this much to be worth a beta feature.
_WORTH_SHARE, _WORTH_BYTES = 0.25, 1e9
_ALIKE = 1.1
"""Of options within this factor of the least disk, the quickest is taken."""
_TRIES = 3
Confirm = Callable[[ThreadModel, Reducer], Run]


@dataclass(frozen=True)
class Choice:
    """A choice is one measured reducer, with what the fleet would take under it."""

    model: ThreadModel
    size: float
    p95: float | None
    """None if it was timed on a busy machine."""

    @property
    def frequency(self) -> int:
        return self.model.reducer.frequency or max(self.model.frequencies.values(), default=0)

    @property
    def figures(self) -> str:
        timing = "" if self.p95 is None else f" and a restore p95 of {format_ms(self.p95)}"
        return format_bytes(self.size) + timing


def choice_of(forecaster: Forecaster, model: ThreadModel, size: float | None = None) -> Choice:
    size = size or forecaster.live_threads(model) * model.mean_bytes(forecaster.fleet.lengths)
    return Choice(model, size, None if is_busy(model) else forecaster.p95(model))


def quickest_of_smallest(choices: Sequence[Choice]) -> Choice:
    """Without sound timings, the lowest frequency is the quickest, as it replays least."""
    least = min(choice.size for choice in choices)
    alike = [choice for choice in choices if choice.size <= _ALIKE * least]
    if any(choice.p95 is None for choice in alike):
        return min(alike, key=lambda choice: choice.frequency)
    return min(alike, key=lambda choice: choice.p95 or math.inf)


def not_worth(today: Choice, best: Choice) -> str:
    """Why not, or nothing if the change is worth making."""
    saving, name = today.size - best.size, f"`{best.model.reducer}`"
    if saving <= 0:
        return "no other reducer stores less"
    if saving < _WORTH_SHARE * today.size:
        return f"{name} would save only {percent(saving / today.size)}"
    if saving < _WORTH_BYTES:
        return f"{name} would save only {format_bytes(saving)} at this load"
    return ""


def scaled_like(reference: ThreadModel, lone: ThreadModel, lengths: Lengths) -> float:
    """A thread's mean bytes under `lone`, which ran only the first of the reference's threads."""
    typical = reference.mean_bytes(lengths) / reference.first_thread().mean_bytes(lengths)
    return lone.mean_bytes(lengths) * typical


def search(
    forecaster: Forecaster,
    deltas: Sequence[ThreadModel],
    confirm: Confirm,
    barred: Collection[Reducer],
) -> tuple[Choice | None, str]:
    """The frequency that stores least within the budget, once a real run agrees, and why."""
    lengths, budget = forecaster.fleet.lengths, forecaster.fleet.budget_ms or 0
    measured = timed = max(deltas, key=lambda model: model.history.turns)
    sizes = {
        k: measured.mean_bytes(lengths, k) for k in FREQUENCIES if Reducer("delta", k) not in barred
    }
    for _ in range(_TRIES):
        fast = {
            k: size
            for k, size in sizes.items()
            if (forecaster.p95(timed, frequency=k) or 0) <= budget
        }
        if not fast:
            break
        frequency = min(k for k, size in fast.items() if size <= _ALIKE * min(fast.values()))
        reducer = Reducer("delta", frequency)
        run = confirm(measured, reducer)
        if (last := outcomes(run).iloc[0])["status"] != "ok":
            return None, f"a real run of `{reducer}` ended in {last['status']} ({last['detail']})"
        (timed,) = forecaster.add(run)
        reached = plural(timed.history.turns, "turn")
        if timed.history.turns < lengths.longest_to_run:
            return None, f"a real run of `{reducer}` reached only {reached}; raise `--measure-for`"
        # A busy machine only adds time, so a figure that is within the budget still proves it.
        if (forecaster.p95(timed) or 0) <= budget:
            size = forecaster.live_threads(measured) * scaled_like(measured, timed, lengths)
            why = f"A real run to {reached} confirms that it is within {format_ms(budget)}."
            return choice_of(forecaster, timed, size), why
        if is_busy(timed):
            break
        sizes = {k: size for k, size in sizes.items() if k < frequency}
    if is_busy(timed):
        return None, f"the machine was too busy to tell what restores within {format_ms(budget)}"
    return None, f"no snapshot frequency was found to restore within {format_ms(budget)}"
