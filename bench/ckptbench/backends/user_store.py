"""A store that belongs to someone else. It is only ever read."""

import contextlib
from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from ckptbench.backends.reader import StoreReader
from ckptbench.model.cleanup_policy import CleanupPolicy
from ckptbench.support.errors import InputError, first_line

_NO_CLEANUP = "--cleanup is not available for this kind of store; --what-if sizes the same changes"


class Script(NamedTuple):
    """A script is a cleanup in the database's own language, with the facts of running it."""

    file_name: str
    text: str
    command: str
    """The shell command that runs it."""
    log_cost: str
    """A sentence on the log that it writes. `{wal}` stands for the forecast bytes."""
    reclaiming: str
    """The step that returns the freed space to the disk, and its lock."""
    guard: str = ""
    """The part of `text` that makes a run fail if it starts from what was deleted."""


class Batching(NamedTuple):
    """A batching says how many checkpoints a transaction deletes, in a store of how many."""

    checkpoints: int
    store_checkpoints: int


class StoreCopy(Protocol):
    """A store copy holds some of a user's threads in a scratch store, where a script is tried."""

    reader: StoreReader

    @abstractmethod
    def run(self, script: Script) -> int | None:
        """The bytes of log that it wrote, where the database keeps one that grows."""


class UserStore(Protocol):
    """A user's store is an existing checkpoint store. A backend's `user_store.find` gives one."""

    errors: tuple[type[Exception], ...]
    """What its driver raises."""

    @property
    @abstractmethod
    def name(self) -> str:
        """Without any password."""

    @abstractmethod
    def open(self, group_keys: Sequence[str] = ()) -> StoreReader:
        """Each checkpoint's group is the first of these keys that its metadata has."""

    def describe_error(self, error: Exception) -> str:
        return first_line(error)

    def if_disturbed(self) -> "UserStore | None":
        """The store to read again, if it was read without locks and a writer came meanwhile."""
        return None

    def own_retention(self) -> str | None:
        """What to do in place of retention, where other tables hold the conversations too."""
        return None

    def require_cleanup(self) -> None:
        """Refuse, before any work, if a cleanup could not be written and rehearsed."""
        raise InputError(_NO_CLEANUP)

    def cleanup_script(self, policy: CleanupPolicy, batching: Batching) -> Script:
        raise InputError(_NO_CLEANUP)

    def copy(self, threads: Sequence[str]) -> contextlib.AbstractContextManager[StoreCopy]:
        raise InputError(_NO_CLEANUP)
