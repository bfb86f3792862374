"""What a turn may be besides a graph's input: time travel, or an edit of the state."""

from dataclasses import dataclass
from typing import Any

MAX_REWIND = 16


@dataclass(frozen=True)
class Rewind:
    """A rewind undoes the last `turns` turns and runs on `input`, or with None replays them."""

    turns: int
    input: Any = None

    def __post_init__(self) -> None:
        if not 0 <= self.turns <= MAX_REWIND:
            raise ValueError(f"Rewind goes back 0 to {MAX_REWIND} turns, not {self.turns}")


@dataclass(frozen=True)
class Update:
    """An update is a call of `update_state`, which `then` may follow with an input to run on.

    With `then=None` the graph goes on from the edited state. Without `then` it does not run.
    """

    values: Any
    as_node: str | None = None
    then: Any = ...
