"""Let a call use what an earlier one made, as when a file is read after it was written."""

from collections import deque
from collections.abc import Callable, Collection, Mapping
from typing import Any

from ckptbench.model.profile import Profile
from ckptbench.worker.stand_ins.values.choices import REFERENCE

_KEPT = 32
_LETTERS = 60  # A whole name, path or id, and of a long text enough to find it by.


class EarlierCalls:
    """Earlier calls are the latest that one agent has made, each with the tools that used it."""

    def __init__(self) -> None:
        self._calls = deque[tuple[str, dict[str, Any], set[str]]](maxlen=_KEPT)
        self._waiting: dict[str, str] = {}

    def add(self, tool: str, arguments: dict[str, Any]) -> None:
        self._calls.appendleft((tool, arguments, set()))

    def settle(
        self, tool: str, sources: Mapping[str, str], changes: Callable[[str], bool]
    ) -> tuple[str, dict[str, str]]:
        """The tool to call when this one is due, and by reference the arguments that it may use.

        One that has nothing to work on changes places with the next call of its source.
        """
        user = self._waiting.pop(tool) if self._waiting.get(tool) in sources else tool
        if not (source := sources.get(user)):
            return user, {}
        for name, arguments, users in self._calls:
            if name == source and not any(map(changes, users)):
                users.add(user)
                return user, {f"<{name}.{k}>": str(v)[:_LETTERS] for k, v in arguments.items()}
        self._waiting.setdefault(source, user)
        return source, {}


def sources_among(tools: Collection[str], profile: Profile) -> dict[str, str]:
    """For each tool whose choices refer to the arguments of another, that other."""
    return {
        choice.field.partition(".")[0]: reference[1]
        for choice in profile.choices
        for value in choice.values
        if (reference := REFERENCE.fullmatch(str(value)))
        if reference[1] in tools and choice.field.partition(".")[0] in tools
    }
