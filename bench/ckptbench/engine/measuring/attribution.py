"""Attribute each row of a case's store to its channel, thread and turn."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter

from ckptbench.analysis.store.accounting.breakdown import breakdown_of
from ckptbench.analysis.store.accounting.contents import Payloads
from ckptbench.analysis.store.accounting.sampling import Breakdowns, Candidate, drawn
from ckptbench.analysis.store.thread import Thread
from ckptbench.backends.disk_model import DiskModel, page_bytes
from ckptbench.backends.scratch import TurnRow
from ckptbench.model.growth import Runaway, runaway
from ckptbench.model.observations import Milestone, Turn
from ckptbench.model.rows import (
    INPUT,
    INPUT_NODE,
    METADATA,
    Row,
    channel_kind,
    logical_bytes,
    namespace_kind,
    qualified,
)
from ckptbench.results.tables import ChannelRow, GrowthRow, NodeRow


@dataclass
class _Sum:
    rows: int = 0
    logical: int = 0
    stored: float = 0.0
    pages: float = 0.0
    largest_row: int = 0


@dataclass(frozen=True)
class Totals:
    """Totals are a store's rows and payload bytes, over all its threads."""

    checkpoints: int
    writes: int
    checkpoint_bytes: int
    metadata_bytes: int
    blob_bytes: int
    write_bytes: int
    stored_bytes: int | None
    largest_row_bytes: int


class RowAttribution:
    """A row attribution keeps one store's rows, and knows which turn wrote each."""

    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._turns: list[tuple[int, int, Turn]] = []
        self._rows: dict[tuple[object, ...], Row] = {}
        self._written_in: dict[tuple[object, ...], int] = {}
        self._state_sizes: dict[str, dict[int, int]] = defaultdict(dict)
        self._nodes: dict[str, str] = {}
        self._payloads: dict[tuple[object, ...], bytes] = {}
        self._dropping: list[TurnRow] = []
        self._dropped: list[tuple[int, int, Row]] = []
        """Rows that the saver deleted, after the turns that wrote and deleted each."""
        self._store_bytes = {0: 0}
        """By a factory's size function, after some numbers of turns."""

    def note(self, number: int, thread: int, turn: Turn) -> None:
        """A turn has ended."""
        self._dropping += [(len(self._turns), row) for row in turn.dropped]
        counts = replace(turn, rows=[], dropped=[], nodes={}, payloads={})
        self._turns.append((number, thread, counts))
        self.note_size(turn.store_bytes)
        self._payloads |= turn.payloads
        self._nodes |= turn.nodes
        for place, size in turn.state.items():
            sizes = self._state_sizes[qualified(*place)]
            sizes[number] = max(sizes.get(number, 0), size)

    def note_size(self, store_bytes: int | None) -> None:
        if store_bytes is not None:
            self._store_bytes[len(self._turns)] = store_bytes

    def runaways(self, least_bytes: int) -> Iterator[Runaway]:
        """The large values that grow faster than their thread."""
        for channel, sizes in self._state_sizes.items():
            if sizes[next(reversed(sizes))] >= least_bytes and (found := runaway(channel, sizes)):
                yield found

    def subgraphs_with(self, channel: str) -> list[str]:
        places = {place for _, _, turn in self._turns for place in turn.updates}
        return sorted(namespace for namespace, name in places if namespace and name == channel)

    def add(self, rows: Iterable[TurnRow]) -> None:
        """One that was written again replaces itself."""
        for index, row in rows:
            key = row[:4]
            self._rows[key], self._written_in[key] = row, index
        for index, row in self._dropping:
            if gone := self._rows.pop(row[:4], None):
                self._dropped.append((self._written_in[row[:4]], index, gone))
        self._dropping = []

    def has_orphans(self) -> bool:
        """Whether a checkpoint's parent never reached the store."""
        rows = self._rows
        parents = ((*r[:3], (r.facts.parent,)) for r in rows.values() if r.facts and r.facts.parent)
        return any(parent not in rows for parent in parents)

    def totals(self) -> Totals:
        counts: dict[str, int] = defaultdict(int)
        sizes: dict[str, int] = defaultdict(int)
        for row in self._rows.values():
            counts[row.table] += 1
            for name, size in row.parts:
                sizes[METADATA if name == METADATA else row.table] += size
        stored = [row.stored for row in self._rows.values() if row.stored is not None]
        written = itertools.chain(self._rows.values(), (row for _, _, row in self._dropped))
        return Totals(
            counts["checkpoints"],
            counts["writes"],
            sizes["checkpoints"],
            sizes[METADATA],
            sizes["blobs"],
            sizes["writes"],
            sum(stored) if stored else None,
            max((row.logical for row in written), default=0),
        )

    def channels(self, case_id: str, turns: int, milestone: Milestone) -> Iterator[ChannelRow]:
        sums: dict[tuple[str, str, str], _Sum] = defaultdict(_Sum)
        for row in self._rows.values():
            _add(sums, (row.table, namespace_kind(row.namespace)), row, 0)
        by_name, n = {channel.name: channel for channel in milestone.channels}, self._threads
        for (table, namespace, name), total in sorted(sums.items()):
            channel = None if namespace else by_name.get(name)
            yield ChannelRow(
                case_id, turns, table, namespace, name,
                total.rows / n, total.logical / n, total.stored / n or None,
                channel.kind if channel else "",
                channel.value_type if channel else "",
                channel.batch_reducer if channel else "",
                channel.snapshot_frequency if channel else None,
                channel.state_bytes / n if channel else None,
                channel.digest if channel else "",
                milestone.changes.get(qualified(namespace, name), ""),
            )  # fmt: skip

    def nodes(self, case_id: str) -> Iterator[NodeRow]:
        sums = Counter[tuple[str, str]]()
        for row in (row for row in self._rows.values() if row.table == "writes"):
            _checkpoint, task, _index = row.key
            node = self._nodes.get(task, INPUT).replace(INPUT, INPUT_NODE)
            for name, size in row.parts:
                sums[node, channel_kind(name)] += size
        for (node, channel), size in sums.most_common():
            yield NodeRow(case_id, node, channel, size / self._threads)

    def breakdowns(self, stored: Payloads) -> Breakdowns:
        """Its weights give the bytes for each thread. `stored` asks the store itself."""
        rows: dict[str, list[Row]] = defaultdict(list)
        for row in self._rows.values():
            rows[row.thread].append(row)
        threads = {id_: Thread(id_, own) for id_, own in rows.items()}
        reduced = {name for _, _, turn in self._turns for _, name in turn.updates}

        def counted(rows: Sequence[Row]) -> list[bytes]:
            return [self._payloads.get(row.full_key, b"") for row in rows]

        payloads = counted if self._payloads else stored
        sample = drawn(
            Candidate(id_, len(thread.checkpoints), logical_bytes(thread.rows), 1 / self._threads)
            for id_, thread in threads.items()
        )
        weighted = [
            (breakdown_of(threads[each.thread], payloads, reduced, self._nodes), each.weight)
            for each in sample
        ]
        return Breakdowns(weighted, reduced)

    def growth(self, case_id: str, model: DiskModel | None, turns: int) -> Iterator[GrowthRow]:
        """What each of the first `turns` turns added, less what it deleted."""
        rows = list(self._rows.values())
        sums: list[dict[tuple[str, str, str], _Sum]] = [defaultdict(_Sum) for _ in self._turns]
        for row, pages in zip(rows, page_bytes(model, rows).tolist(), strict=True):
            index = self._written_in[row[:4]]
            _add(sums[index], (row.table, namespace_kind(row.namespace)), row, pages)
        for written_in, dropped_in, row in self._dropped:
            _add(sums[written_in], (row.table, namespace_kind(row.namespace)), row, 0)
            _subtract(sums[dropped_in], (row.table, namespace_kind(row.namespace)), row)
        for (start, before), (end, after) in itertools.pairwise(self._store_bytes.items()):
            _share_out(
                after - before, [each for added in sums[start:end] for each in added.values()]
            )
        for (number, thread, turn), added in zip(self._turns, sums, strict=True):
            if number > turns:
                continue
            updates, snapshots, state = dict(turn.updates), dict(turn.snapshots), dict(turn.state)
            for place in (updates | state).keys() - {key[1:] for key in added}:
                added["", *place] = _Sum()  # Nothing of it was stored in this turn.
            for (table, namespace, name), total in sorted(added.items()):
                # Counts go on a channel's first row alone, so that every column can be summed.
                yield GrowthRow(
                    case_id, thread, number, table, namespace, name,
                    total.rows, total.logical,
                    round(total.stored) or None, round(total.pages) or None,
                    updates.pop((namespace, name), 0),
                    snapshots.pop((namespace, name), 0),
                    turn.steps if name == METADATA and not namespace else 0,
                    state.pop((namespace, name), None),
                    total.largest_row or None,
                )  # fmt: skip


def _add(
    sums: dict[tuple[str, str, str], _Sum], at: tuple[str, str], row: Row, pages: float
) -> None:
    """A row's channels share its stored bytes by their size. Its overhead is the last one's."""
    logical = row.logical
    share = (row.stored or 0) / (logical or 1)
    main_channel, _ = max(row.parts, key=itemgetter(1))
    main = sums[*at, channel_kind(main_channel)]
    main.largest_row = max(main.largest_row, logical)
    for name, size in row.parts:
        total = sums[*at, channel_kind(name)]
        total.logical += size
        total.stored += size * share
        total.pages += size * share if pages else 0
    total.rows += 1
    total.pages += pages - (row.stored or 0) if pages else 0


def _subtract(sums: dict[tuple[str, str, str], _Sum], at: tuple[str, str], row: Row) -> None:
    for name, size in row.parts:
        total = sums[*at, channel_kind(name)]
        total.logical -= size
    total.rows -= 1


def _share_out(store_bytes: int, sums: Sequence[_Sum]) -> None:
    """What a store gained between two readings, by the logical bytes that each added."""
    weights = [max(each.logical, 0) + 1 for each in sums]
    per_byte = store_bytes / (sum(weights) or 1)
    for each, weight in zip(sums, weights, strict=True):
        each.pages = weight * per_byte
