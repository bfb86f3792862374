"""The causes that a store's breakdowns show, each with its remedy and what that would save.

A remedy such as moving a value out of the state saves its bytes whatever their class. So it is
given only where its own class is the largest, or it would hide the true cause.
"""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial

from ckptbench.analysis.store.accounting.breakdown import Breakdown, Entry, Kind, Tally
from ckptbench.analysis.store.accounting.sampling import Breakdowns
from ckptbench.analysis.store.accounting.without_repeats import without_repeats
from ckptbench.analysis.store.accounting.wording import FREQUENCY, WORDING, CauseKind, left_in_place
from ckptbench.analysis.store.resizing import CannotTell, counters_bytes
from ckptbench.analysis.store.thread import Checkpoint
from ckptbench.analysis.store.what_if_delta import with_delta
from ckptbench.analysis.store.what_if_exit import saved_at_exit
from ckptbench.model.rows import (
    INPUT,
    METADATA,
    SENDS,
    is_overhead,
    is_state,
    logical_bytes,
    namespace_kind,
)
from ckptbench.model.storage_rules import is_subgraph_call
from ckptbench.results.inspect_tables import CauseRow

_LEAST_SHARE = 0.01
_MOST_OF_CLASS = 0.75
"""A remedy that saves less than this share of its class's bytes says what it leaves."""
_OWN_METADATA, _LARGE_METADATA = 45, 1000
"""The bytes of LangGraph's own keys, and those beyond them that make a checkpoint's large."""
_NAMED_NODES = 3
_DUPLICATE = 0.8
"""A history that takes this share of its items from another history is a copy of it."""
Test = Callable[[Entry], bool]


def causes_of(breakdowns: Breakdowns, prunable: float = 0) -> list[CauseRow]:
    """The largest saving first. `prunable` is what `--cleanup prune` would free."""
    finder = _Finder(breakdowns, prunable)
    found = [cause for cause in finder.causes() if cause.logical_bytes >= finder.least > 0]
    return sorted(found, key=lambda cause: -cause.logical_bytes)


class _Finder:
    def __init__(self, breakdowns: Breakdowns, prunable: float) -> None:
        self._breakdowns, self._prunable = breakdowns, prunable
        self._channels = self._sums(lambda entry: entry.channel, lambda _: True)
        self.least = _LEAST_SHARE * self._channels.total()

    def causes(self) -> Iterator[CauseRow]:
        yield from self._repeats()
        for channel, size in self._channels.items():
            if size >= self.least and channel != INPUT and not is_overhead(channel):
                yield from self._of_channel(channel)
        for callers in self._subgraphs():
            yield from self._of_subgraph(callers)
        yield from self._of_overhead()

    def _sums(self, key: Callable[[Entry], str], test: Test) -> Counter[str]:
        sums = Counter[str]()
        for entry, size in self._breakdowns.classes.items():
            if test(entry):
                sums[key(entry)] += round(size)
        return sums

    def _kinds(self, test: Test) -> Counter[str]:
        return self._sums(lambda entry: entry.kind, test)

    def _tally(self, tally: Tally, channel: str) -> float:
        return self._breakdowns.total(lambda breakdown: breakdown.tallies[tally, channel], channel)

    def _row(
        self,
        kind: CauseKind,
        subject: str,
        saving: float,
        test: Test = lambda _: False,
        size: float | None = None,
    ) -> CauseRow:
        """`test` picks its entries. It takes `size` bytes, or else theirs, or else its saving."""
        nodes = self._sums(lambda entry: entry.node, test)
        size = size or nodes.total() or saving
        named = [node for node, share in nodes.most_common() if node and share >= self.least]
        if len(named) > _NAMED_NODES + 1:
            named[_NAMED_NODES:] = [f"and {len(named) - _NAMED_NODES} more"]
        cause, remedy = WORDING[kind]
        return CauseRow(
            cause, subject, round(saving), remedy, kind, None, round(size), ", ".join(named)
        )

    def _repeats(self) -> Iterator[CauseRow]:
        """One cause for all channels, since it is one habit of the nodes."""
        test = _of_kinds("written back")
        channels = self._sums(lambda entry: entry.channel, test)
        if channels.total() >= self.least > 0:
            saving = self._breakdowns.total(_saved_without_repeats, _largest(channels))
            row = self._row("repeats", _largest(channels), saving, test)
            if saving < _MOST_OF_CLASS * channels.total():
                row = row._replace(
                    remedy=f"{row.remedy} {left_in_place(channels.total() - saving)}"
                )
            yield row

    def _of_channel(self, name: str) -> Iterator[CauseRow]:
        own, is_reduced = _of_kinds(channel=name), name in self._breakdowns.reduced
        kinds = self._kinds(own)
        whole = kinds.total() + self._tally("in inputs", name) + self._tally("in sends", name)
        kinds["copy"] += round(self._tally("in sends", name))
        kinds["written back"] += round(self._tally("repeated in inputs", name))
        grows = is_state(name) and kinds["history"] > (0 if is_reduced else kinds["new"])
        if grows:  # A delta channel does away with both.
            kinds["history"] += kinds.pop("unchanged", 0)
        largest, at_root = _largest(kinds), self._kinds(lambda e: own(e) and not e.namespace)
        if largest in ("written back", "unknown"):
            return
        earlier = self._breakdowns.total(partial(self._before_delta, name), name)
        if 2 * earlier > self._channels[name] and name == _largest(self._channels):
            yield self._row("before delta", name, self._prunable, size=earlier)
        if is_reduced:  # Its history counts as its own, wherever each item came from.
            from_history = self._tally("added from a history", name)
            is_copy = from_history > _DUPLICATE * self._tally("added", name)
        else:
            is_copy = is_state(name) and largest == _largest(at_root) == "copy"
        if is_copy:
            test = own if is_reduced else _of_kinds("copy", channel=name)
            versions = self._breakdowns.total(partial(_version_bytes, name))
            yield self._row("copy", name, whole + versions, test)
            return
        if grows:
            yield self._growing(name)
        if name == SENDS:
            yield self._row("sends", "", kinds["copy"], _of_kinds("copy", channel=name))
        large = self._tally("large", name)
        if largest == "unchanged":
            yield self._row("unchanged", name, whole, _of_kinds("unchanged", channel=name))
        elif largest != "copy" and 2 * large > self._channels[name]:
            size = min(large, self._channels[name])
            yield self._row("large", name, large, _of_kinds("new", channel=name), size)

    def _growing(self, name: str) -> CauseRow:
        """Threads that have gone over to delta already are left to the cause that says so."""
        test = _of_kinds("history", "unchanged", channel=name)
        is_reduced = name in self._breakdowns.reduced
        size = saving = in_snapshots = 0.0
        for breakdown, weight in self._breakdowns.weighted:
            own = sum(size for entry, size in breakdown.classes.items() if test(entry))
            if not own or self._before_delta(name, breakdown):
                continue
            try:
                left = logical_bytes(with_delta(breakdown.thread, {name}, FREQUENCY))
                in_writes = 0 if is_reduced else breakdown.tallies["history in writes", name]
                saved = breakdown.classes.total() - left + in_writes
            except CannotTell:  # Without the steps, the few snapshots cannot be placed.
                saved = 0 if name in breakdown.thread.delta_channels else own
            size, saving = size + weight * own, saving + weight * saved
            in_snapshots += weight * saved if name in breakdown.thread.delta_channels else 0
        kind: CauseKind = "growing"
        if 2 * in_snapshots > saving:
            kind = "snapshots"
        elif not is_reduced and self._tally("history in writes", name):
            kind = "rewritten history"
        scale = self._breakdowns.scale(name)
        return self._row(kind, name, scale * saving, test, scale * size)

    @cached_property
    def _switches(self) -> dict[str, str]:
        """By channel, the id of the store's first checkpoint at which it was delta."""
        first: dict[str, str] = {}
        for breakdown, _ in self._breakdowns.weighted:
            for name in breakdown.thread.delta_channels:
                if own := _switch(breakdown, name):
                    first[name] = min(first.get(name, own), own)
        return first

    def _before_delta(self, name: str, breakdown: Breakdown) -> int:
        """The bytes of the values that a channel stored before it became delta."""
        if name not in self._switches:
            return 0
        checkpoints, switch = breakdown.thread.checkpoints, _switch(breakdown, name)
        steps = (each.id for each in checkpoints if each.facts.source == "loop")
        if not switch and max(steps, default="") > self._switches[name]:
            return 0  # It went on as it was, so it is another app's.
        earlier = (each for each in checkpoints if not switch or each.id < switch)
        return sum(size for each in earlier for held, size in each.values() if held == name)

    def _subgraphs(self) -> Iterable[set[str]]:
        """The nodes that call each. A store names only those, so its channels tell it apart."""
        channels: dict[str, set[str]] = defaultdict(set)
        for breakdown, _ in self._breakdowns.weighted:
            for namespace, head in breakdown.thread.heads.items():
                # One that keeps its state between calls needs its checkpoints.
                if is_subgraph_call(namespace) and "|" not in namespace:
                    channels[_caller(namespace)].update(head.versions)
        callers: dict[frozenset[str], set[str]] = defaultdict(set)
        for caller, names in channels.items():
            callers[frozenset(names)].add(caller)
        return callers.values()

    def _of_subgraph(self, callers: set[str]) -> Iterator[CauseRow]:
        kinds = self._kinds(lambda entry: _caller(entry.namespace) in callers)
        if _largest(kinds) in ("copy", "overhead"):
            yield self._row("subgraph", ", ".join(sorted(callers)), kinds.total())

    def _of_overhead(self) -> Iterator[CauseRow]:
        def added(breakdown: Breakdown) -> int:
            sizes = map(_added_metadata, breakdown.thread.checkpoints)
            return sum(size for size in sizes if size >= _LARGE_METADATA)

        def saved_by_exit(breakdown: Breakdown) -> int:
            with contextlib.suppress(CannotTell):
                return breakdown.classes.total() - logical_bytes(saved_at_exit(breakdown.thread))
            return 0

        metadata, kinds = self._breakdowns.total(added, METADATA), self._kinds(lambda _: True)
        yield self._row("metadata", "", metadata)
        kinds["overhead"] -= round(metadata)
        if _largest(kinds) == "overhead" and kinds["overhead"] > metadata:
            yield self._row(
                "overhead", "", self._breakdowns.total(saved_by_exit), _of_kinds("overhead")
            )


def _of_kinds(*kinds: Kind, channel: str | None = None) -> Test:
    return lambda entry: (not kinds or entry.kind in kinds) and channel in (None, entry.channel)


def _largest(sums: Counter[str]) -> str:
    return max(sums, key=sums.__getitem__, default="")


def _saved_without_repeats(breakdown: Breakdown) -> int:
    return breakdown.classes.total() - logical_bytes(without_repeats(breakdown).rows)


def _version_bytes(name: str, breakdown: Breakdown) -> int:
    """What the checkpoints spend on naming a channel and its version."""
    versions = (each.versions.get(name) for each in breakdown.thread.checkpoints)
    return sum(len(name) + len(str(version)) for version in versions if version)


def _caller(namespace: str) -> str:
    return namespace_kind(namespace).partition("|")[0]


def _switch(breakdown: Breakdown, name: str) -> str | None:
    counted = (c.id for c in breakdown.thread.checkpoints if name in (c.facts.counters or ()))
    return next(counted, None)


def _added_metadata(checkpoint: Checkpoint) -> int:
    size = dict(checkpoint.row.parts).get(METADATA, 0)
    return size - _OWN_METADATA - counters_bytes(checkpoint.facts.counters)
