"""Hold what a run's turns wrote against what the turns of its profile's store did.

## The check against the store

`[store]` has a turn's checkpoints, and the bytes that its nodes wrote to each channel, without
`Send`s. These are the same under every reducer, durability, backend and serializer.

A case of `run`, `size` or `compare` is `incomplete` if its checkpoints, its bytes, or a channel
whose gap is a tenth of the bytes, is off by a factor of 1.5 and by more than chance explains.
Chance is 2.5 standard errors, and upwards the store's largest turn too, so a longer run makes the
check sharper. Under a quarter of the store's checkpoints or bytes fails even by chance.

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

_FAR = 1.5
"""The factor from which a figure is far off."""
_LEAST_SHARE = 0.1
"""A smaller part of all bytes does not matter, however far off it is."""
_STANDARD_ERRORS = 2.5
_HISTORY_SHORTFALL = 1 / 3
"""What a thread's history may lack, for want of the rare large turns."""
_NEVER_OK = 1 / 4
"""A run at less than this share of its store misleads, even if chance is the cause."""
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


class _Sum(NamedTuple):
    """A sum is one figure over some turns of a run, with what the store gives for such turns."""

    name: str
    turns: int
    run: float
    store: float
    below: float
    above: float
    """How far chance may take the run from the store. Long tails make it further upwards."""

    @property
    def gap(self) -> float:
        return abs(self.run - self.store)

    @property
    def is_far_below(self) -> bool:
        return self.run * _FAR < self.store

    @property
    def is_too_low(self) -> bool:
        return self.is_far_below and self.gap > self.below

    @property
    def is_too_high(self) -> bool:
        return self.run > self.store * _FAR and self.gap > self.above


def disagreements(threads: Sequence[Sequence[Written]], store: StoreFigures) -> list[Finding]:
    """The figures that are far off, the largest first.

    Turns are held against turns of the same number. Past the store's lengths a figure may have
    grown, so those turns can only show that it is too low.
    """
    early, stages = [thread[: store.up_to_turn] for thread in threads], dict(store.stages)
    known, whole = [], []
    for name in sorted({*stages, *(name for turns in threads for turn in turns for name in turn)}):
        own = stages.get(name, _NOT_IN_STORE)
        known.append(_sum(name, early, own))
        # A store of first turns does not show that later ones write as much.
        carries_on = len(own) > 1 or known[-1].is_far_below
        whole.append(_sum(name, threads, own) if carries_on else known[-1])
    high = [] if store.at_least else _off(known, lambda each: each.is_too_high)
    low = [part for sums in (known, whole) for part in _off(sums, lambda each: each.is_too_low)]
    if off := {each.name: each for each in (*high, *low)}:
        gravest = sorted(off.values(), key=lambda each: -each.gap)
        return [_finding(each, _STEER) for each in gravest]
    return [_finding(each, _RUN_MORE) for each in _off(whole, _misleads, by_part=False)]


def _misleads(total: _Sum) -> bool:
    return total.run < _NEVER_OK * total.store


def _off(sums: Sequence[_Sum], is_off: Callable[[_Sum], bool], by_part: bool = True) -> list[_Sum]:
    """The figures that are off. Where only all bytes together are, the part that adds most."""
    parts = [each for each in sums if each.name != CHECKPOINTS]
    total = _Sum("", 0, *(sum(getattr(each, key) for each in parts) for key in _Sum._fields[2:]))
    off = [p for p in parts if by_part and p.gap >= _LEAST_SHARE * total.store and is_off(p)]
    if not off and is_off(total):
        off = [max(parts, key=lambda each: (each.run - each.store) * (total.run - total.store))]
    return off + [each for each in sums if each.name == CHECKPOINTS and is_off(each)]


def _sum(name: str, threads: Sequence[Sequence[Written]], stages: Sequence[Stage]) -> _Sum:
    firsts, counts, together = [stage.from_turn for stage in stages], Counter[Stage](), 0.0
    for thread in threads:
        own = [stages[bisect.bisect_right(firsts, n + 1) - 1] for n in range(len(thread))]
        counts.update(own)
        together += sum(stage.deviation for stage in own) ** 2
    store = sum(stage.mean * count for stage, count in counts.items())
    apart = sum(count * stage.deviation**2 for stage, count in counts.items())
    # The profile's sizes come from all of the store's turns, and a stage's mean from only some.
    measured = sum(stage.turns for stage in stages)
    unsure = sum((n * s.deviation) ** 2 * (1 / s.turns - 1 / measured) for s, n in counts.items())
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
        did, truth = f"wrote {format_bytes(run)} a turn to {code(off.name)}", format_bytes(store)
    evidence = f"Over {plural(off.turns, 'turn')} the run {did}, against {truth} in its store."
    return Finding(TOO_HIGH if run > store else TOO_LOW, off.name, evidence, remedy)
