"""Hold what a run's turns wrote against what the turns of its profile's store did.

## The check against the store

`[store]` has a turn's checkpoints, and the bytes that its nodes wrote to each channel, without
`Send`s. These are the same under every reducer, durability, backend and serializer.

A case of `run`, `size` or `compare` is `incomplete` if its checkpoints or its bytes are off by a
factor of 1.1, and by more than chance explains. For a channel whose gap is a tenth of the bytes,
and for turns past `up_to_turn`, the factor is 1.5. Chance is 2.5 standard errors, and upwards the
store's largest turn too, so a longer run makes the check sharper. Chance is no excuse for a run
that has as many threads as the store, and as long, or for one with under a quarter of its figures.

A run can only be too low for turns past `up_to_turn`, and with `at_least = true`, which is set if
the store was saved with `exit` or over a tenth of its threads were pruned. If all were, there is no
check. Built-in scenarios are never checked.
"""

import bisect
import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ckptbench.model.finding import TOO_HIGH, TOO_LOW, Finding, code
from ckptbench.model.store_figures import (
    CHECKPOINTS,
    Stage,
    StoreFigures,
    Written,
)
from ckptbench.support.units import format_bytes, format_number, plural

_CLOSE = 1.1
"""The factor within which a run must come to its store's checkpoints and to all its bytes."""
_FAR = 1.5
"""The same for one channel, and for turns that the store does not have."""
_LEAST_SHARE = 0.1
"""A smaller part of all bytes does not matter, however far off it is."""
_STANDARD_ERRORS = 2.5
_HISTORY_SHORTFALL = 1 / 3
"""What a thread's history may lack, for want of the rare large turns."""
_NEVER_OK = 4
"""A run that is below its store by this factor misleads, even if chance is the cause."""
_NOT_IN_STORE = (Stage(1, 1, 0, 0, 0), Stage(2, 1, 0, 0, 0))
_ON_PURPOSE = (
    "If you changed the profile or the app on purpose, set `check = false` under [store] in the "
    "profile."
)
_STEER = (
    "Give the app what production gives it, with `ckptbench record`, a `turn_input` or the "
    f"profile's [choices]. {_ON_PURPOSE}"
)
_RUN_MORE = f"So few turns may differ by chance: raise `--turns` or `--threads`. {_ON_PURPOSE}"
_LEARN_MORE = (
    "Chance may be the cause: raise `--threads`, learn the profile from a larger store, or use "
    f"`ckptbench record`. {_ON_PURPOSE}"
)


class _Sum(NamedTuple):
    """A sum is one figure over some turns of a run, with what the store gives for such turns."""

    name: str
    turns: int
    run: float
    store: float
    below: float
    above: float
    """How far chance may take the run from the store. Long tails make it further upwards."""
    is_total: bool = False
    """Whether it is all bytes together, named after the part that adds most to its gap."""

    @property
    def gap(self) -> float:
        return abs(self.run - self.store)

    def is_below(self, factor: float) -> bool:
        return self.run * factor < self.store

    def is_too_low(self, factor: float) -> bool:
        return self.is_below(factor) and self.gap > self.below

    def is_too_high(self, factor: float) -> bool:
        return self.run > self.store * factor and self.gap > self.above


def disagreements(threads: Sequence[Sequence[Written]], store: StoreFigures) -> list[Finding]:
    """The figures that are off, the largest first.

    Turns are held against turns of the same number. Past the store's lengths a figure may have
    grown, so those turns can only show that it is too low.
    """
    early, stages = [thread[: store.up_to_turn] for thread in threads], dict(store.stages)
    known, whole = [], []
    for name in sorted({*stages, *(name for turns in threads for turn in turns for name in turn)}):
        own = stages.get(name, _NOT_IN_STORE)
        known.append(_sum(name, early, own))
        # A store of first turns does not show that later ones write as much.
        carries_on = len(own) > 1 or known[-1].is_below(_FAR)
        whole.append(_sum(name, threads, own) if carries_on else known[-1])
    checks = [_Sum.is_too_low] if store.at_least else [_Sum.is_too_high, _Sum.is_too_low]
    off = [each for check in checks for each in _off(known, check, _CLOSE, by_part=True)]
    off, remedy = off + _off(whole, _Sum.is_too_low, _FAR, by_part=True), _STEER
    if not off and _is_as_large(early, stages.get(CHECKPOINTS, _NOT_IN_STORE)):
        # Its sizes are the store's own, each about as often, so it should come to the same.
        exact = [each._replace(below=0, above=0) for each in known]
        off, remedy = [each for check in checks for each in _off(exact, check, _CLOSE)], _LEARN_MORE
    if not off:
        off, remedy = _off(whole, _Sum.is_below, _NEVER_OK), _RUN_MORE
    gravest = sorted({each.name: each for each in off}.values(), key=lambda each: -each.gap)
    return [_finding(each, remedy) for each in gravest]


def _is_as_large(threads: Sequence[Sequence[Written]], stages: Sequence[Stage]) -> bool:
    """Whether the run has as many turns as the store, both first and later ones."""
    counts = Counter(stage for thread in threads for stage in _stages_of(thread, stages))
    return all(counts[stage] >= stage.turns for stage in stages)


def _off(
    sums: Sequence[_Sum],
    is_off: Callable[[_Sum, float], bool],
    factor: float,
    by_part: bool = False,
) -> list[_Sum]:
    """The figures that are off. All bytes together are among them only if no part is."""
    parts = [each for each in sums if each.name != CHECKPOINTS]
    run, store, below, above = (sum(getattr(p, key) for p in parts) for key in _Sum._fields[2:6])
    total = _Sum("", 0, run, store, below, above, is_total=True)
    off = [p for p in parts if by_part and p.gap >= _LEAST_SHARE * total.store and is_off(p, _FAR)]
    if not off and is_off(total, factor):
        most = max(parts, key=lambda each: (each.run - each.store) * (total.run - total.store))
        off = [total._replace(name=most.name, turns=most.turns)]
    return off + [each for each in sums if each.name == CHECKPOINTS and is_off(each, factor)]


def _stages_of(thread: Sequence[Written], stages: Sequence[Stage]) -> list[Stage]:
    firsts = [stage.from_turn for stage in stages]
    return [stages[bisect.bisect_right(firsts, n + 1) - 1] for n in range(len(thread))]


def _sum(name: str, threads: Sequence[Sequence[Written]], stages: Sequence[Stage]) -> _Sum:
    counts, together = Counter[Stage](), 0.0
    for thread in threads:
        own = _stages_of(thread, stages)
        counts.update(own)
        together += sum(stage.deviation for stage in own) ** 2
    store = sum(stage.mean * count for stage, count in counts.items())
    apart = sum(count * stage.deviation**2 for stage, count in counts.items())
    # The store's own mean is of a sample too.
    unsure = sum((count * stage.deviation) ** 2 / stage.turns for stage, count in counts.items())
    below = above = _STANDARD_ERRORS * math.sqrt(apart + unsure)
    if len(stages) > 2:  # Where writes hold the history, one turn shows in all that follow it.
        above = _STANDARD_ERRORS * math.sqrt(together + unsure)
        below = min(above, below + _HISTORY_SHORTFALL * store)
    above += max((stage.largest - stage.mean for stage in counts), default=0)
    run = sum(turn[name] for thread in threads for turn in thread)
    return _Sum(name, counts.total(), run, store, below, above)


def _finding(off: _Sum, remedy: str) -> Finding:
    run, store = off.run / off.turns, off.store / off.turns
    if off.name == CHECKPOINTS:
        did, truth = f"took {format_number(run)} checkpoints a turn", format_number(store)
    else:
        where = "in all" if off.is_total else f"to {code(off.name)}"
        did, truth = f"wrote {format_bytes(run)} a turn {where}", format_bytes(store)
    evidence = f"Over {plural(off.turns, 'turn')} the run {did}, against {truth} in its store."
    if off.is_total:
        evidence += f" The gap is largest in {code(off.name)}."
    return Finding(TOO_HIGH if run > store else TOO_LOW, off.name, evidence, remedy)
