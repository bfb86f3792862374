"""One thread's rows, linked up: each checkpoint with its writes and its channel values."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import cached_property
from operator import attrgetter

from ckptbench.model.rows import ERROR, INPUT, INTERRUPT, Facts, Row, is_state
from ckptbench.model.storage_rules import GREGORIAN_TO_UNIX, is_exit_task

STOPS = (INTERRUPT, ERROR)
_VERSION_6_ID = re.compile(r"([0-9a-f]{8})-([0-9a-f]{4})-6([0-9a-f]{3})-.{17}")
STEP_BEFORE_FIRST = -2


def time_in_id(checkpoint_id: object) -> float | None:
    """The time inside a version 6 UUID, whose clock counts 100 ns (RFC 9562, section 5.6)."""
    match = _VERSION_6_ID.fullmatch(str(checkpoint_id))
    return int("".join(match.groups()), 16) / 1e7 - GREGORIAN_TO_UNIX if match else None


class Checkpoint:
    """A checkpoint is one saved state of a thread, with the rows that belong to it."""

    __slots__ = (
        "blobs", "facts", "first_child", "id", "namespace", "parent", "row", "versions", "writes",
    )  # fmt: skip

    def __init__(self, row: Row, facts: Facts) -> None:
        self.row, self.facts, self.namespace = row, facts, row.namespace
        self.id: str = row.key[0]
        self.versions = facts.versions or {}
        """Empty where it cannot be read."""
        self.parent: Checkpoint | None = None
        self.first_child: Facts | None = None
        """Not the checkpoint itself, so that a thread has no cycle and is freed at once."""
        self.writes: list[Row] = []
        self.blobs: list[Row] = []
        """Those that it is the first to name."""

    def writes_to(self, *channels: str) -> list[Row]:
        return [write for write in self.writes if write.channel in channels]

    @property
    def stopped(self) -> bool:
        """Whether a task paused or failed here."""
        return bool(self.writes_to(*STOPS))

    @property
    def has_exit_writes(self) -> bool:
        """Whether its writes are those of a whole run that was saved at exit."""
        first = (self.facts.step or 0) + 1
        last = max(first + 1, (self.first_child.step or 0) if self.first_child else 0)
        return any(is_exit_task(task_of(write), range(first, last + 1)) for write in self.writes)

    @property
    def follows_parent(self) -> bool:
        """Whether no step lies between the two."""
        before = self.parent.facts.step if self.parent else STEP_BEFORE_FIRST
        return before is None or self.facts.step in (None, before + 1)

    def values(self) -> list[tuple[str, int]]:
        """The state's values that were stored with it, and their sizes."""
        return [
            (name, size)
            for row in (self.row, *self.blobs)
            for name, size in row.parts
            if size and is_state(name)
        ]

    def changed(self, channel: str) -> bool:
        before = self.parent.versions.get(channel) if self.parent else None
        return self.versions.get(channel) != before

    def counted_updates(self, channel: str) -> int:
        """A delta channel's updates since its snapshot."""
        updates, *_ = (self.facts.counters or {}).get(channel) or [0]
        return updates

    def ancestry(self) -> Iterator["Checkpoint"]:
        checkpoint: Checkpoint | None = self
        while checkpoint:
            yield checkpoint
            checkpoint = checkpoint.parent

    def time(self) -> float | None:
        """Its own time stamp or, where that is encrypted, the one inside its id."""
        try:
            stamp = datetime.fromisoformat(self.facts.time or "")
            return (stamp if stamp.tzinfo else stamp.replace(tzinfo=UTC)).timestamp()
        except (ValueError, OverflowError):
            return time_in_id(self.id)


def task_of(write: Row) -> str:
    _, task, _ = write.key
    return str(task)


def is_first_version(version: object) -> bool:
    """Also where there is none yet."""
    return str(version or 1).partition(".")[0].lstrip("0") == "1"


class Thread:
    """A thread is the rows of one thread id, in all of its namespaces."""

    def __init__(self, id_: str, rows: Sequence[Row], complete: bool = True) -> None:
        """It is not `complete` if the database could not give some of its rows."""
        self.id, self.rows = str(id_), rows
        saved: dict[tuple[str, str], Checkpoint] = {}
        writes = []
        self.blobs: dict[tuple[object, ...], Row] = {}
        for row in rows:
            table = row.table
            if table == "writes":
                writes.append(row)
            elif table == "blobs":
                channel, version = row.key
                self.blobs[row.namespace, channel, version] = row
            elif facts := row.facts:
                each = Checkpoint(row, facts)
                saved[each.namespace, each.id] = each
        self.checkpoints = sorted(saved.values(), key=attrgetter("id"))
        """Oldest first, in all namespaces."""
        self.root = [checkpoint for checkpoint in self.checkpoints if not checkpoint.namespace]
        self.heads = {checkpoint.namespace: checkpoint for checkpoint in self.checkpoints}
        self.orphans: list[Row] = []
        for row in writes:
            owner = saved.get((row.namespace, row.key[0]))
            (owner.writes if owner else self.orphans).append(row)
        unclaimed = dict(self.blobs)
        self.damaged = not complete
        """If so, a row that seems to be missing or orphaned may be neither."""
        self.readable = True
        self.delta: dict[str, set[str]] = {}
        """By namespace, the channels that some checkpoint has counters of."""
        self._lost_parent = False
        for each in self.checkpoints:
            facts, namespace = each.facts, each.namespace
            if parent_id := facts.parent:
                # Ids rise, so this leaves no cycle.
                if parent_id < each.id and (parent := saved.get((namespace, parent_id))):
                    each.parent, parent.first_child = parent, parent.first_child or facts
                else:
                    self._lost_parent = True
            if facts.counters:
                self.delta.setdefault(namespace, set()).update(facts.counters)
            if facts.versions is None:
                self.readable, self.damaged = False, self.damaged or facts.damaged
            elif unclaimed:
                claimed = each.parent.versions if each.parent else {}
                for name, version in each.versions.items():
                    if version == claimed.get(name):
                        continue
                    if blob := unclaimed.pop((namespace, name, str(version)), None):
                        each.blobs.append(blob)
        self.orphans += unclaimed.values()

    @property
    def delta_channels(self) -> set[str]:
        """In any namespace."""
        return set[str]().union(*self.delta.values())

    def blob(self, checkpoint: Checkpoint, channel: str) -> Row | None:
        if not self.blobs:
            return None
        version = checkpoint.versions.get(channel)
        return self.blobs.get((checkpoint.namespace, channel, str(version)))

    def named_by(self, checkpoint: Checkpoint) -> list[Row]:
        channels = checkpoint.versions if self.blobs else ()
        return [blob for name in channels if (blob := self.blob(checkpoint, name))]

    def value_bytes(self, checkpoint: Checkpoint, channel: str) -> int | None:
        """None where it has no value of that channel, or only a None or a `true` beside blobs."""
        if (blob := self.blob(checkpoint, channel)) and blob.type != "empty":
            return blob.logical
        return dict(checkpoint.row.parts).get(channel)

    @cached_property
    def cuts(self) -> list[Checkpoint]:
        """The root graph's checkpoints before which no later one has its parent, newest first."""
        found, lowest_parent = [], None
        for each in reversed(self.root):
            if lowest_parent is None or lowest_parent >= each.id:
                found.append(each)
            if (parent := each.facts.parent) and (lowest_parent is None or parent < lowest_parent):
                lowest_parent = parent
        return found

    def turn_starts(self) -> list[Checkpoint]:
        """The first checkpoint of each run of the root graph on new input."""
        starts, seen = [], set()
        for checkpoint in self.root:
            facts, parent, versions = checkpoint.facts, checkpoint.parent, checkpoint.versions
            source = facts.source
            if facts.versions is not None:
                # `exit` saves no input checkpoint, but each input still has a version of its own.
                start = versions.get(INPUT) if source == "input" else facts.start
                new = start not in seen and start is not None and source in ("input", "loop")
                seen.add(start)
                if versions and INPUT not in versions:
                    new = source == "input"
            elif source == "loop" and facts.step is not None:
                skipped = not parent or facts.step > (parent.facts.step or 0) + 1
                new = skipped and not (parent and parent.stopped)
            else:
                new = source == "input"
            if new:
                starts.append(checkpoint)
        return starts

    def pruned(self) -> bool:
        """Whether checkpoints are gone from its start or its middle.

        The saver's `prune` gives those that it keeps new parents, so their steps must tell.
        """
        if self._lost_parent:
            return True
        if not self.root:
            return False
        first = self.root[0]
        if first.facts.source == "loop":
            # `exit` saves an input checkpoint only where a run stops on it.
            saves_inputs = any(c.facts.source == "input" and not c.stopped for c in self.root[1:2])
            if not is_first_version(first.facts.start) or saves_inputs:
                return True
        elif (first.facts.step or 0) > 0:
            return True
        return any(_skips_steps(each) for each in self._after_gaps)

    def stepwise(self) -> bool:
        """Whether it was saved at every step, and not only at exit."""
        return all(each.facts.source != "loop" for each in self._after_gaps)

    @cached_property
    def _after_gaps(self) -> list[Checkpoint]:
        return [each for each in self.root if not each.follows_parent]


def _skips_steps(checkpoint: Checkpoint) -> bool:
    """`exit` skips steps too, but only in the one run that leads from a saved checkpoint."""
    if not (parent := checkpoint.parent):
        return False
    if checkpoint.facts.source != "loop":
        return checkpoint.facts.source == "input"
    return bool(parent.writes) and not parent.stopped and not parent.has_exit_writes
