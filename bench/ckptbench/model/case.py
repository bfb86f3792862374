"""What is measured. Plain records, shared by the host and the worker."""

from collections.abc import Callable
from dataclasses import dataclass, fields

from ckptbench.model.conversation import SavedConversation
from ckptbench.model.digest import digest
from ckptbench.model.option import Axis, axis, listed, single
from ckptbench.model.profile import Profile
from ckptbench.model.recording import Recording
from ckptbench.model.reducer import AS_IS, Reducer
from ckptbench.model.source import Source
from ckptbench.support.lists import one_of
from ckptbench.support.masking import mask_parameter, stable_parameter
from ckptbench.support.units import counting_to, parse_count, parse_seconds

Value = str | int | float | bool | None

MAX_TURNS = 100_000
MAX_THREADS = 10_000
DURABILITIES = ("sync", "async", "exit")
OWN_SERDE = "own"
_MAX_RTT_SECONDS = 1
_FORMAT_1_AXES = (
    "turns", "reducer", "durability", "backend", "serde", "api", "compression", "rtt_ms",
    "threads", "seed", "environment", "round",
)  # fmt: skip
"""These are always part of an id. Any later axis is so only where it is not at its default."""


def _rtt_ms(text: str, option: str) -> float:
    return round(parse_seconds(text, option, zero=True, most=_MAX_RTT_SECONDS) * 1000, 6)


def _seed(text: str, option: str) -> tuple[int]:
    return (parse_count(text, option, 2**32, least=0),)


@dataclass(frozen=True)
class Workload:
    """A workload is a scenario with a value for each of its parameters."""

    source: Source
    params: tuple[tuple[str, Value | SavedConversation], ...] = ()
    channels: tuple[str, ...] = ()
    """The channels whose reducers are swapped; empty for all."""
    profile: Profile = Profile()
    stream: tuple[str, ...] = ()
    """The stream modes that each turn is run with; empty for `invoke`."""
    allow_network: bool = False
    """Whether it runs outside the sandbox, with its real models and tools."""
    recording: Recording | None = None
    """What gives its inputs, and answers its calls."""

    @property
    def api(self) -> str | None:
        """The one to use unless another is asked for."""
        is_async = self.recording and self.recording.app.api == "async"
        return "async" if is_async else self.source.api

    @property
    def params_text(self) -> str:
        """As results show it, with a mark in place of each secret."""
        return self._text(mask_parameter)

    @property
    def identity(self) -> str:
        """The same in every process, whichever secrets that one has been told of."""
        return self._text(stable_parameter)

    def _text(self, hide: Callable[[str, str], str]) -> str:
        words = [
            f"{name}={hide(name, str(value)) if type(value) in (str, int) else value}"
            for name, value in self.params
            if value is not None
        ]
        words += [f"channel={name}" for name in self.channels]
        words += [f"stream={mode}" for mode in self.stream]
        words += [f"recording={self.recording.digest}"] if self.recording else []
        return " ".join(words)


@dataclass(frozen=True)
class Case:
    """A case is one workload with one value on each axis. This is where an axis is declared."""

    workload: Workload
    turns: tuple[int, ...]
    reducer: Reducer = axis(
        AS_IS,
        listed(
            "as-is, plain, delta, delta:K, transcript.",
            Reducer.parse,
            default_text="as-is (plain if built in),delta:100,delta:1000",
        ),
        words="{}",
        always_named=True,
    )
    durability: str = axis(
        "async",
        listed("sync, async, exit. [default: async]", one_of(*DURABILITIES)),
        words="{}",
        always_named=True,
    )
    backend: str = axis("memory", words="{}", always_named=True)
    serde: str = axis(
        "msgpack",
        listed(
            "msgpack, pickle (as a fallback), aes (with a throwaway key), or the app's own. "
            "[default: the app's; else pickle for a langgraph.json, and msgpack otherwise]",
            one_of("msgpack", "pickle", "aes", OWN_SERDE),
        ),
    )
    api: str | None = axis(
        None,
        listed(
            "sync, async. [default: async for a langgraph.json or a graph that needs it]",
            one_of("sync", "async"),
        ),
    )
    """None is `sync`, or `async` for a graph that needs it."""
    compression: str | None = axis(
        None,
        listed(
            "pglz or lz4 on Postgres, and snappy or zstd on MongoDB. [default: the server's]",
            lambda text, _: text.lower(),
        ),
        words="{}",
        needs_server=True,
    )
    rtt_ms: float | None = axis(
        None,
        listed("Round-trip delays to add on the way to a server, such as 2ms.", _rtt_ms),
        option_name="rtt",
        words="rtt={}ms",
        needs_server=True,
    )
    threads: int = axis(
        1,
        listed(
            "Conversations in each case's store. [default: 1]",
            counting_to(MAX_THREADS),
            counts=True,
        ),
    )
    seed: int = axis(0, single("The seed of the first conversation. [default: 0]", "N", _seed))
    environment: str = axis("current", words="{}")
    round: int = 1
    """Comparisons repeat a case in several processes."""
    factory: Source | None = None
    """The code behind a backend that is not built in."""
    drops_repeats: bool = False
    """Whether the graph's writes that change nothing are left out."""

    @property
    def id(self) -> str:
        values = vars(self) | {"reducer": str(self.reducer)}
        parts = [values[name] for name in _FORMAT_1_AXES]
        parts += sorted(
            (name, values[name])
            for name, declared in AXES.items()
            if name not in _FORMAT_1_AXES and values[name] != declared.default
        )
        parts += ["no-repeats"] if self.drops_repeats else []
        # The letter keeps spreadsheets from reading an id such as 12e34 as a number.
        return "c" + digest((self.workload.source.name, self.workload.identity, parts))

    @property
    def label(self) -> str:
        words = [self.workload.source.name, self.workload.params_text]
        for name, declared in AXES.items():
            value = getattr(self, name)
            if value and (declared.always_named or value != declared.default):
                words.append(declared.word(name, value))
        return " ".join(filter(None, words))


AXES: dict[str, Axis] = {f.name: f.metadata["axis"] for f in fields(Case) if f.metadata}
