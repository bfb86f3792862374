"""A call of a model and its reply, in no provider's format."""

import string
from collections.abc import Iterable
from dataclasses import dataclass, field
from random import Random
from typing import Any, NamedTuple

from ckptbench.worker.stand_ins.values.schema import Schema

BYTES_PER_TOKEN = 4


class HistoryItem(NamedTuple):
    """A history item is one message of a request, reduced to what decides a reply."""

    role: str
    """`system`, `user`, `answer`, `calls` for a reply that calls tools, or `result`."""
    text: str = ""
    tools: tuple[str, ...] = ()
    """Those that it calls."""

    @classmethod
    def of_reply(cls, tools: Iterable[str]) -> "HistoryItem":
        names = tuple(tools)
        return cls("calls" if names else "answer", tools=names)


@dataclass
class ModelRequest:
    """A model request is a call of a model, in no provider's format."""

    history: Iterable[HistoryItem]
    """Newest first. It is read only as far back as this turn goes."""
    system: str = ""
    tools: dict[str, Schema] = field(default_factory=dict)
    must_call: bool = False
    parallel: bool = True
    schema: Schema | None = None
    """That of structured output. It is empty where any JSON object will do."""
    max_tokens: int | None = None

    def choose(self, mode: object, names: Iterable[str] = ()) -> None:
        """Apply a tool choice: `none`, `auto`, or `any` of these tools or of all."""
        mode = str(mode or "auto").lower()
        self.must_call = mode in ("any", "required", "true")
        allowed = {name: self.tools[name] for name in names if name in self.tools}
        self.tools = {} if mode == "none" else allowed or self.tools


class InventedCall(NamedTuple):
    """An invented call is a tool's name, with invented arguments."""

    name: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class Reply:
    """A reply is a model's text and tool calls, in no provider's format."""

    key: str
    text: str
    calls: tuple[InventedCall, ...] = ()

    def id(self, prefix: str, length: int, part: object = "", alphabet: str = "") -> str:
        """A seeded id with this many characters after its prefix."""
        letters = alphabet or string.ascii_letters + string.digits
        return prefix + "".join(Random(f"{self.key} {prefix} {part}").choices(letters, k=length))

    @property
    def output_tokens(self) -> int:
        return 1 + (len(self.text) + len(str(self.calls))) // BYTES_PER_TOKEN
