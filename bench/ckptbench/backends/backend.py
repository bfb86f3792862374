"""What a backend must give. A worker imports this too, so it needs only the standard library.

A backend's `__init__.py` implements `Backend` or `Database`. Each method imports its own part,
because the host has no LangGraph, and a worker has none of the host's libraries.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn, Protocol

from ckptbench.model.jobs import Address
from ckptbench.support.errors import Failure

if TYPE_CHECKING:
    from ckptbench.backends.disk_model import DiskModel
    from ckptbench.backends.scratch import ScratchStores
    from ckptbench.backends.user_store import UserStore

Wait = Callable[[Any], Any]
"""Resolves what a call of a saver returns, which is awaitable where the saver is async."""


class WriteBatch(Protocol):
    """A write batch holds a saver's writes back, until it is flushed or the saver does more."""

    saver: Any
    """The one to write through."""
    merged_commits: int
    """How many fewer commits there have been than the saver would make."""

    @abstractmethod
    def flush(self) -> None: ...


class SaverOpener(Protocol):
    """A saver opener makes a backend's real saver on a scratch store, inside a worker."""

    @abstractmethod
    def open(self, address: Address, asynchronous: bool) -> Any:
        """The saver, or a context manager that gives it."""

    def set_up(self, saver: Any, address: Address, wait: Wait) -> None:
        """Make its tables."""
        return None

    def relax_commits(self, saver: Any, relaxed: bool) -> Any:
        """Stop commits from waiting for the disk, or make them wait again. It may be awaitable."""
        return None

    def batch(self, saver: Any, connect: Callable[[], Any]) -> WriteBatch | None:
        """Where that pays. `connect` opens one more saver on the store, of the sync API."""
        return None

    def give_pool(
        self, saver: Any, address: Address, size: int, asynchronous: bool, wait: Wait
    ) -> Any:
        """Replace the saver's one connection, for a backend that `pools`. Gives the pool."""
        raise Failure("unsupported", "this saver takes no pool of connections")


@dataclass(frozen=True)
class ConnectionRules:
    """Connection rules say who is calling a database's driver, and how to refuse them."""

    is_app: Callable[[], bool]
    """Whether the caller is the app, and not the saver that is measured."""
    is_loading: Callable[[], bool]
    """Whether the caller is the app, outside any node or tool."""
    refuse: Callable[[type[Exception]], NoReturn]
    """Records an attempt and raises, with this error of the driver's if the app may catch it."""
    guard: Callable[[Any, str, type[Exception]], None]
    """Makes an owner's function, which opens sockets in C, refuse the app with this error."""
    when_imported: Callable[[str, Callable[[Any], None]], None]


class Backend(Protocol):
    """A backend is one kind of store: its traits, and the parts that measure it."""

    name: str
    title: str
    saver_package: str
    """What a worker's environment must have, or else is supplied with."""
    aliases: tuple[str, ...] = ()
    companions: tuple[str, ...] = ()
    """Requirements that the saver's package needs and does not declare."""
    older_companions: tuple[tuple[str, str], ...] = ()
    """Further requirements of saver versions below some version, as (version, requirement)."""
    extra: str = ""
    """The extra of ckptbench that it needs. Such a backend is measured only when it is named."""
    is_database: bool = False
    """Whether other processes can open its store. If not, rows are counted at the saver."""
    has_server: bool = False
    compressions: tuple[str, ...] = ()
    """The values of `--compression` that its scratch stores apply."""
    delays: bool = False
    """Whether its scratch stores apply `--rtt`."""
    compresses: bool = False
    """Whether a write waits for its values to be compressed, so that more connections pay."""
    pools: bool = False
    """Whether its saver can be given a pool of connections."""
    unlocked_pool_from: str = "0"
    """The first version of its async saver that takes no lock when it has a pool."""
    prunes: bool = False
    """Whether its saver has a `prune` of its own."""
    has_cleanup: bool = False
    """Whether `inspect --cleanup` writes a script for it."""
    has_one_writer: bool = False
    """Whether writes take turns across all processes, whatever the saver does."""
    own_row_limit: int | None = None
    """The bytes past which it refuses a row, if a thread may well reach them."""
    turns_to_double_cost: int = 150
    """Roughly how many turns of history double a plain turn's time. It orders a grid's cases."""

    @property
    def url_variable(self) -> str:
        return f"CKPTBENCH_{self.name.upper()}_URL"

    @property
    def saver_module(self) -> str:
        """Worth importing once for all workers."""
        return f"{type(self).__module__}.saver"

    def applies(self, axis: str, value: object) -> bool:
        """Whether its stores are really written with this value of an axis."""
        return {"compression": value in self.compressions, "rtt_ms": self.delays}.get(axis, True)

    def row_limit(self, given: int | None) -> int | None:
        """The lower of the user's limit on a row and its own."""
        return min(filter(None, [given, self.own_row_limit]), default=None)

    def is_row_refusal(self, error: BaseException) -> bool:
        """Whether this is how its driver or server refuses a row past `own_row_limit`."""
        return False

    @abstractmethod
    def saver(self) -> SaverOpener:
        """In a worker."""

    def guard_driver(self, rules: ConnectionRules) -> None:
        """In a worker: let an app build its own saver as it loads, but never connect."""
        return None

    @abstractmethod
    def stores(self, url: str | None) -> "ScratchStores":
        """`url` is that of a server which the user gave."""

    def disk_model(self) -> "DiskModel | None":
        return None


class Database(Backend, Protocol):
    """A database is a backend whose store has files, and can be read from outside its saver."""

    is_database: bool = True
    address_pattern: str = ""
    """Finds an address of its own that is not a URL whose scheme is its name or an alias."""
    is_file: bool = False
    """Whether a user's store is named by its path."""

    @abstractmethod
    def disk_model(self) -> "DiskModel": ...

    @abstractmethod
    def user_store(self, address: str, schema: str | None) -> "UserStore":
        """An existing store, to be read. What is no store is refused, with the cause."""
