"""What the host tells a worker, and what it learns before any work."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ckptbench.model.case import Case, Value
from ckptbench.model.storage_rules import SUPERSTEP_BOUND


@dataclass(frozen=True)
class Address:
    """An address is how a worker reaches a scratch store."""

    target: str = field(default="", repr=False)
    """A file name or a connection string, which may hold a password."""
    schema: str | None = None
    shared: bool = False
    """On a server of the user's, where a pooler could hand our session's settings to others."""


@dataclass(frozen=True)
class Job:
    """A job is the case that one worker grows, with the store that it writes to."""

    case: Case
    address: Address = field(default_factory=Address)
    shortcuts: bool = False
    aes_key: bytes = field(default=b"", repr=False)
    only_sizes: bool = False
    """Whether most large values go unwritten, and a turn's writes may share a commit."""


@dataclass(frozen=True)
class Interpreter:
    """An interpreter is the Python and the packages that a worker finds in its environment."""

    python: str
    packages: dict[str, str]
    default_snapshot_frequency: int | None
    superstep_bound: int = SUPERSTEP_BOUND
    """LangGraph snapshots a delta channel after this many supersteps, whatever its frequency."""
    guard: str = field(default="", compare=False)
    """What confines an app there, as docs/reference/sandbox.md names it. Early folders lack it."""


@dataclass(frozen=True)
class ServerFacts:
    """Server facts are the version and settings of a database that cases were measured on."""

    private: bool
    version: str
    settings: dict[str, str] = field(default_factory=dict)
    compressions: tuple[str, ...] = ()


@dataclass(frozen=True)
class Outline:
    """An outline is what loading a scenario shows: its parameters, code and imports."""

    defaults: dict[str, Value]
    digest: str = ""
    """Of the scenario's code, so that unlike workloads are not taken for the same."""
    imports: tuple[str, ...] = ()
    """Slow libraries that are worth importing once for all cases."""
    files: tuple[str, ...] = ()
    """The user's own that were imported."""


class Shape(NamedTuple):
    """A shape is what building a scenario's graph shows: its channels and serializer."""

    channels: set[str]
    """Those that have a reducer, in subgraphs too."""
    serde: str
    """That of a checkpointer which was compiled into it."""
    substitutions: tuple[str, ...] = ()
    """Sentences on what differs from production's."""
