"""Count the calls of tools, and the bytes that stand-ins make up."""

import threading
from collections import Counter
from collections.abc import Iterable

from ckptbench.model.profile import Distribution
from ckptbench.model.usage import Usage
from ckptbench.worker.stand_ins import draws


class Tally:
    """A tally gathers usage from every thread, until the host asks for it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._usage = Usage()
        self._requested = Counter[str]()

    def size(
        self,
        kind: str,
        given: Distribution | None,
        assumed: int,
        seed: int,
        key: object,
        index: int,
    ) -> int:
        """Draw a size of this kind, and count it."""
        size = draws.size(given, seed, (kind, key), index) if given else assumed
        self.add_bytes(kind, size, profiled=given is not None)
        return size

    def add_bytes(self, kind: str, size: int, profiled: bool) -> None:
        with self._lock:
            (self._usage.profiled if profiled else self._usage.assumed)[kind] += size

    def add_recorded(self, size: int) -> None:
        with self._lock:
            self._usage.recorded += size

    def add_unrecorded(self, node: str) -> None:
        with self._lock:
            self._usage.unrecorded[node] += 1

    def add_tools(self, names: Iterable[str]) -> None:
        with self._lock:
            self._usage.tools.update(names)

    def add_request(self, name: str) -> None:
        """A model asked for a call that no ToolNode will run. The app may act on it by hand."""
        with self._lock:
            self._requested[name] += 1

    def add_call(self, name: str) -> None:
        with self._lock:
            self._usage.calls[name] += 1

    def add_stand_in(self, name: str, reason: str) -> None:
        with self._lock:
            self._usage.stood_in[name] += 1
            self._usage.add_reason(name, reason)

    def drain(self) -> Usage:
        """What happened since the last call."""
        with self._lock:
            usage, self._usage = self._usage, Usage()
            usage.calls |= self._requested
            self._requested.clear()
        usage.tools.update(usage.calls)
        usage.assumed, usage.profiled = +usage.assumed, +usage.profiled
        return usage
