"""Stop a case in good order, before it fills the disk or the memory."""

from collections.abc import Sequence

from ckptbench.backends.scratch import free_bytes
from ckptbench.engine.measuring.attribution import RowAttribution
from ckptbench.model.growth import diagnosis
from ckptbench.support.errors import Failure
from ckptbench.support.units import format_bytes

# Exponential growth is stopped once it is unmistakable, if the next turn count is out of reach.
_RUNAWAY_BYTES, _REACHABLE_BYTES = 2_000_000, 250_000_000


class DiskLimit:
    """A disk limit follows what a store takes, and says when one more turn could be too many."""

    def __init__(self, budget: int | None) -> None:
        self._budget = budget or free_bytes() // 2
        self._used = self._largest_step = 0

    def note(self, used_bytes: int) -> None:
        self._largest_step = max(self._largest_step, used_bytes - self._used)
        self._used = used_bytes

    def before(self, turn: int, room: int) -> Failure | None:
        step = 2 * self._largest_step  # The next turn may be the largest yet.
        if self._used + step > self._budget:
            limit = f"the disk budget of {format_bytes(self._budget)}; see --disk-budget"
        elif step > room:
            limit = "the free space; free some, or set TMPDIR, and --resume"
        else:
            return None
        return Failure("over_budget", f"turn {turn} would pass {limit}")


def out_of_reach(attribution: RowAttribution, turn: int, turns: Sequence[int]) -> Failure | None:
    if (following := next((count for count in turns if count > turn), None)) is None:
        return None
    for found in attribution.runaways(_RUNAWAY_BYTES):
        if found.turns_to_double and found.bytes_at(following) > _REACHABLE_BYTES:
            evidence, remedy = diagnosis(found, attribution.subgraphs_with(found.channel))
            size = format_bytes(found.state_bytes)
            stop = f"Stopped at turn {turn}, when one value had reached {size}."
            return Failure("over_budget", f"{stop} {evidence} {remedy}")
    return None
