"""The profile in use in this process, and the record of what was invented from it."""

import threading
from collections import Counter
from collections.abc import Callable

from ckptbench.model.profile import Distribution, Profile, ToolProfile
from ckptbench.model.usage import Usage
from ckptbench.worker.stand_ins import draws
from ckptbench.worker.stand_ins.values.app_code import AppCode


class StandInRecord:
    """The stand-in record holds what stand-in models and tools tell one another, and the host."""

    def __init__(self) -> None:
        self.profile = Profile()
        self.code = AppCode()
        self.held: set[str] = set()
        """The tools that a ToolNode runs."""
        self.answered = False
        """Whether a stand-in has replied for a model."""
        self.invented: set[str] = set()
        """The tools that a stand-in has called."""
        self.scripted: set[str] = set()
        """The tools that a script, or the app's own offline model, has called."""
        self.parameters: dict[str, set[str]] = {}
        """For each tool that a stand-in has called, the arguments that a model may give."""
        self.may_call: Callable[[str], bool] = lambda name: True
        """Whether it is safe to invent a call of a tool."""
        self._lock = threading.Lock()
        self._usage = Usage()
        self._requested = Counter[str]()

    def tool(self, name: str) -> ToolProfile:
        return next((tool for tool in self.profile.tools if tool.name == name), ToolProfile(name))

    def size(
        self, kind: str, given: Distribution | None, assumed: int, key: object, index: int
    ) -> int:
        """Draw a size of this kind, and record it."""
        size = draws.size(given, (kind, key), index) if given else assumed
        self.add_bytes(kind, size, profiled=given is not None)
        return size

    def add_bytes(self, kind: str, size: int, profiled: bool) -> None:
        with self._lock:
            (self._usage.profiled if profiled else self._usage.assumed)[kind] += size

    def add_tools(self, names: list[str]) -> None:
        with self._lock:
            self._usage.tools.update(names)

    def add_request(self, name: str) -> None:
        """A model asked for a call. An app may act on that without running any tool object."""
        with self._lock:
            self._requested[name] += 1

    def add_call(self, name: str) -> None:
        with self._lock:
            self._usage.calls[name] += 1

    def add_stand_in(self, name: str) -> None:
        with self._lock:
            self._usage.stood_in[name] += 1

    def drain(self) -> Usage:
        with self._lock:
            usage, self._usage = self._usage, Usage()
            for name in self._requested.keys() - self.held:
                usage.calls[name] = max(usage.calls[name], self._requested[name])
            self._requested.clear()
        usage.tools.update(usage.calls)
        usage.assumed, usage.profiled = +usage.assumed, +usage.profiled
        return usage


RECORD = StandInRecord()
