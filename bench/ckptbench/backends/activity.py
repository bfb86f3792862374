"""What a store does while it is under load, as seen from the host."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from ckptbench.model.jobs import Address


@dataclass
class StoreActivity:
    """A store's activity is what it did during one period of load. None is not known."""

    commits: int | None = None
    wal_bytes: int | None = None
    connections: int | None = None
    working: float | None = None
    """The mean number of connections whose statement the server was running."""
    blocked: float | None = None
    """The mean number, of those, that waited for a lock or for a server that did not answer."""


class ActivityMonitor:
    """An activity monitor watches one scratch store. This one has no server to ask."""

    def __init__(
        self, address: Address, connections: int | None = None, commits_each_write: bool = False
    ) -> None:
        self.address = address
        """For the workers."""
        self.commits_each_write = commits_each_write
        """Whether each call of the saver's `put` or `put_writes` is one commit."""
        self._connections = connections

    def spare_connections(self) -> int | None:
        """How many more the server would admit."""
        return None

    @contextlib.contextmanager
    def watching(self, measured_from: float, measured_to: float) -> Iterator[StoreActivity]:
        """The means are taken between those moments of `time.monotonic`, the counts throughout."""
        yield StoreActivity(connections=self._connections)
