"""How a case stores the channels that have a reducer."""

from dataclasses import dataclass

from ckptbench.support.lists import one_of
from ckptbench.support.units import parse_count

_KINDS = ("as-is", "plain", "delta", "transcript")
_HIGHEST_FREQUENCY = 10**9


@dataclass(frozen=True)
class Reducer:
    """A reducer is a form of channel: `as-is`, `plain`, `delta`, `delta:K` or `transcript`."""

    kind: str
    frequency: int | None = None
    """Updates between a delta channel's snapshots; None for the release's default."""

    @classmethod
    def parse(cls, text: str, option: str = "--reducer") -> "Reducer":
        kind, colon, frequency = map(str.strip, text.lower().partition(":"))
        if kind == "delta" and colon:
            return cls(kind, parse_count(frequency, f"{option} delta:K", _HIGHEST_FREQUENCY))
        return cls(one_of(*_KINDS, "delta:K")(text, option))

    @property
    def is_delta(self) -> bool:
        return self.kind == "delta"

    def __str__(self) -> str:
        return f"{self.kind}:{self.frequency}" if self.frequency else self.kind


AS_IS, PLAIN, DELTA, TRANSCRIPT = map(Reducer, _KINDS)
