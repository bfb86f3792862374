"""What the stand-ins did: which tools were called, and how many bytes were invented."""

from collections import Counter
from dataclasses import dataclass, field

_REASONS = 3  # A refusal names its address, and made-up addresses all differ.


@dataclass
class Usage:
    """A usage record counts tool calls and invented bytes over some turns.

    The kinds of size are `user`, `reply`, `preamble`, `tool:NAME` for a tool's results,
    `arguments:NAME` for its arguments, and `output:SCHEMA` for structured output.
    """

    tools: set[str] = field(default_factory=set)
    """Those that were offered to a model, or held by a ToolNode that ran."""
    calls: Counter[str] = field(default_factory=Counter)
    stood_in: Counter[str] = field(default_factory=Counter)
    """The calls, of those in `calls`, whose result was invented since the tool gave none."""
    reasons: dict[str, list[str]] = field(default_factory=dict)
    """For each tool in `stood_in`, why: the first few different causes."""
    assumed: Counter[str] = field(default_factory=Counter)
    """Invented bytes whose size the profile did not give, by kind of size."""
    profiled: Counter[str] = field(default_factory=Counter)
    """Invented bytes whose size came from the profile, by kind of size."""
    recorded: int = 0
    """The bytes that replayed turns wrote when they were recorded."""
    unrecorded: Counter[str] = field(default_factory=Counter)
    """By node, the model calls that a recording lacked."""

    def add(self, other: "Usage") -> None:
        self.tools |= other.tools
        self.calls += other.calls
        self.stood_in += other.stood_in
        self.assumed += other.assumed
        self.profiled += other.profiled
        self.recorded += other.recorded
        self.unrecorded += other.unrecorded
        for name, reasons in other.reasons.items():
            for reason in reasons:
                self.add_reason(name, reason)

    def add_reason(self, name: str, reason: str) -> None:
        known = self.reasons.setdefault(name, [])
        if reason not in known and len(known) < _REASONS:
            known.append(reason)
