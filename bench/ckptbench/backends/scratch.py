"""The store of one case: made empty, watched as it grows, and removed."""

import bisect
import contextlib
import shutil
import tempfile
import threading
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ckptbench.backends.activity import ActivityMonitor
from ckptbench.backends.delay import DelayedLink
from ckptbench.backends.reader import StoreReader
from ckptbench.model.case import Case
from ckptbench.model.jobs import Address, ServerFacts
from ckptbench.model.rows import Row

TurnRow = tuple[int, Row]
"""A row, after the number of turns that had ended when it was written."""
Marks = dict[str, int]


@dataclass(frozen=True)
class DiskUse:
    """A disk use is what a store's files and log have gained, with None where it has no such."""

    disk_bytes: int | None = None
    wal_bytes: int | None = None
    wal_file_bytes: int | None = None


class Scratch(contextlib.ExitStack):
    """A scratch store is one case's store, which is removed when it is closed."""

    address: Address
    tables: Sequence[str]
    """`checkpoints`, `writes`, and `blobs` where there is such a table."""
    server_process: int | None = None
    """The id of a server that serves this store alone, and is reached with no relay."""
    link: DelayedLink | None = None
    """The relay through which the worker reaches it, for a case with a network delay."""

    def begin(self) -> None:
        """The saver has made its tables. Figures count from here."""

    def count(self, written: Sequence[Row], dropped: Sequence[Row]) -> None:
        """The rows of the turn that is ending, where the worker counts them."""

    @abstractmethod
    def end_turn(self) -> int:
        """What was written since the last call is one turn's. Gives `used_bytes`."""

    @abstractmethod
    def used_bytes(self) -> int:
        """All that the case takes up, any log included, for the budget."""

    @abstractmethod
    def new_rows(self) -> Iterable[TurnRow]:
        """Those that were written, or written again, since the last call."""

    @abstractmethod
    def all_rows(self) -> Iterable[Row]: ...

    @abstractmethod
    def payloads(self, rows: Sequence[Row]) -> Iterable[bytes]:
        """The serialized value of each row, in order. It is empty where it was not kept."""

    @abstractmethod
    def room(self) -> int:
        """The bytes that the machine could still give it."""

    def disk_use(self) -> DiskUse:
        return DiskUse()

    def monitor(self, processes: int) -> ActivityMonitor:
        return ActivityMonitor(self.address)

    def analyze(self) -> None:
        """Bring the planner's statistics up to date, as a live database's would be."""

    def flush(self) -> None:
        """Write out what relaxed commits left behind, or a timed turn would pay for it."""

    def delay(self, active: bool) -> None:
        """Turn the case's network delay on or off."""
        if self.link:
            self.link.active = active

    def age(self) -> None:
        """Bring the store to the state of one whose threads were written long ago."""

    def keep_newest(self) -> bool:
        """Delete all but each thread's newest checkpoint, as people do by hand, if it can."""
        return False

    def compact(self, rewrite: bool) -> bool:
        """Return free space to the system, in passing or by rewriting the tables, if it can."""
        return False


@dataclass(frozen=True)
class Position:
    """A position is how far a marked store has grown at one moment."""

    marks: Marks
    """Where each table ends."""
    used_bytes: int


class MarkedScratch(Scratch):
    """A marked scratch store is one in which a row that is written later has a higher `mark`."""

    reader: StoreReader

    @abstractmethod
    def position(self) -> Position: ...

    @abstractmethod
    def rows_after(self, table: str, mark: int) -> Iterable[Row]: ...

    def begin(self) -> None:
        self._read_to = self.position().marks
        self._turn_ends: dict[str, list[int]] = {table: [] for table in self.tables}

    def end_turn(self) -> int:
        position = self.position()
        for table, mark in position.marks.items():
            self._turn_ends[table].append(mark)
        return position.used_bytes

    def used_bytes(self) -> int:
        return self.position().used_bytes

    def new_rows(self) -> Iterable[TurnRow]:
        for table, ends in self._turn_ends.items():
            for row in self.rows_after(table, self._read_to[table]):
                yield bisect.bisect_left(ends, row.mark), row
            self._read_to[table] = ends[-1]

    def payloads(self, rows: Sequence[Row]) -> Iterable[bytes]:
        return self.reader.payloads(rows)

    def all_rows(self) -> Iterable[Row]:
        return (row for table in self.tables for row in self.rows_after(table, 0))


class ScratchStores(contextlib.ExitStack):
    """Scratch stores are where one command gets a backend's empty stores from."""

    errors: tuple[type[Exception], ...] = ()
    """What the backend's driver raises."""
    given = False
    """Whether they are on a server of the user's."""
    unavailable: str | None = None
    """How to get a server, where there is none."""
    one_at_a_time = False
    """Whether cases that used them at once would disturb each other's figures."""

    def __init__(self) -> None:
        super().__init__()
        self._one_case = threading.Lock()

    @property
    def facts(self) -> ServerFacts | None:
        return None

    def settled(self, case: Case) -> Case:
        """With the server's own values on the axes that were left open."""
        return case

    def lease(self) -> contextlib.AbstractContextManager[object]:
        """Held for a whole case."""
        return self._one_case if self.one_at_a_time else contextlib.nullcontext()

    @abstractmethod
    def open(self, case: Case | None = None) -> Scratch:
        """Empty, with the case's compression and delay."""


def free_bytes() -> int:
    return shutil.disk_usage(tempfile.gettempdir()).free


def keep_newest_sql(writes: str, checkpoints: str) -> list[str]:
    """As it is usually written: it leaves the blobs, and knows nothing of delta's history."""
    return [
        f"""delete from {table} where (thread_id, checkpoint_ns, checkpoint_id) not in (
            select thread_id, checkpoint_ns, max(checkpoint_id) from {checkpoints} group by 1, 2)"""
        for table in (writes, checkpoints)
    ]
