"""Let a call use what an earlier one made, as when a file is read after it was written."""

from collections import deque
from collections.abc import Callable
from typing import Any

from ckptbench.model.profile import Profile
from ckptbench.worker.stand_ins.values.choices import REFERENCE

_KEPT = 32
_LETTERS = 60  # A whole name, path or id, and of a long text enough to find it by.


class EarlierCalls:
    """Earlier calls are the latest that one agent has made, each with the tools that used it."""

    def __init__(self) -> None:
        self._calls = deque[tuple[str, dict[str, Any], set[str]]](maxlen=_KEPT)

    def add(self, tool: str, arguments: dict[str, Any]) -> None:
        self._calls.appendleft((tool, arguments, set()))

    def use(self, source: str, user: str, changes: Callable[[str], bool]) -> dict[str, str] | None:
        """By reference, the latest arguments of `source` that no tool may have changed since."""
        for tool, arguments, users in self._calls:
            if tool == source and not any(map(changes, users)):
                users.add(user)
                return {f"<{tool}.{name}>": str(v)[:_LETTERS] for name, v in arguments.items()}
        return None


def source_of(tool: str, profile: Profile) -> str | None:
    """The tool to whose arguments this one's choices refer."""
    own = (choice for choice in profile.choices if choice.field.startswith(f"{tool}."))
    references = (REFERENCE.fullmatch(str(value)) for choice in own for value in choice.values)
    return next((reference[1] for reference in references if reference), None)
