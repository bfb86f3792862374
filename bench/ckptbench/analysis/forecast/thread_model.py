"""What the n-th turn of a thread adds: the measured mean, and past the measured turns a range."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ckptbench.analysis.forecast import extrapolation
from ckptbench.analysis.forecast.carrying import Carried, Errors
from ckptbench.analysis.forecast.history import DISK, LOGICAL, METRICS, STORED, History, Place
from ckptbench.analysis.forecast.lengths import Floats, Lengths
from ckptbench.analysis.forecast.rare_inputs import RareInputs
from ckptbench.analysis.forecast.snapshots import Cadence, cadence
from ckptbench.analysis.forecast.variation import error_from_spread, recording_error, sampling_error
from ckptbench.backends import backend_named
from ckptbench.model.growth import level_from
from ckptbench.model.recording import RecordingFacts
from ckptbench.model.reducer import Reducer
from ckptbench.model.rows import METADATA
from ckptbench.model.storage_rules import SUPERSTEP_BOUND
from ckptbench.results.size_tables import Doubt
from ckptbench.results.tables import ChannelRow, SampleRow, SummaryRow

_TEXT_COMPRESSION = 0.6
"""Between real text's 0.3 and random bytes' 1, for a value that was never stored whole."""
_FORCED_SNAPSHOTS = 1.5
"""With this many times the snapshots that are due, overwrites or forks are taking their own."""


class TurnBytes(NamedTuple):
    """Turn bytes are what each turn adds, as [metric, turn]. All three agree where measured."""

    expected: Floats
    low: Floats
    high: Floats


def commits_per_turn(checkpoints: float, writes: float, turns: float, tasks: float = 0) -> float:
    """A saver commits each checkpoint, and the writes of each task together.

    Where `tasks` is not known, one is taken to follow each checkpoint but a turn's last.
    """
    return float((checkpoints + min(writes, tasks or checkpoints - turns)) / turns)


@dataclass(frozen=True, eq=False)
class ThreadModel:
    """A thread model is one case or store, from which threads of any length are sized."""

    case: SummaryRow
    """Its longest."""
    history: History
    """Without the turns that follow a rare input."""
    commits_per_turn: float
    first: History | None = None
    """Its first thread, whole. A trial of another setting runs the same conversation."""
    rare: RareInputs | None = None
    frequencies: Mapping[Place, int] = field(default_factory=dict)
    """Of its delta channels."""
    superstep_bound: int = SUPERSTEP_BOUND
    relatives: Sequence[History] = ()
    """Of the cases that differ in reducer or durability, and so show what a whole value takes."""
    restores: Sequence[SampleRow] = ()
    channels: Sequence[ChannelRow] = ()
    wal_per_disk_byte: float | None = None
    doubt: Doubt = ""
    recording: RecordingFacts | None = None
    refused_at: int | None = None
    """The first turn at which the database refused a row of one of its threads."""
    lead: "ThreadModel | None" = None
    """A delta case that ran the same conversations, and more."""

    @property
    def conversations(self) -> History:
        """All that its mean rests on."""
        return (self.lead or self).history

    @cached_property
    def _carried(self) -> Carried | None:
        if self.lead is None:
            return None
        return Carried(
            own=self.history,
            lead=self.lead.history,
            frequencies=self.frequencies,
            lead_frequencies=self.lead.frequencies,
            at_exit=self.case.durability == "exit",
            superstep_bound=self.superstep_bound,
            per_logical_byte=self.per_logical_byte,
        )

    @property
    def reducer(self) -> Reducer:
        return Reducer.parse(self.case.reducer)

    @property
    def metric(self) -> int:
        """The one that it is sized by. A store that nothing has sized has no disk figure."""
        return DISK if self._is_sized else LOGICAL

    @cached_property
    def _is_sized(self) -> bool:
        is_database = backend_named(self.case.backend).is_database
        return is_database or bool(self.history.growth["page_bytes"].any())

    @property
    def has_reducers(self) -> bool:
        return bool(self.history.growth["updates"].any())

    def first_thread(self) -> "ThreadModel":
        return replace(self, history=self.first or self.history, rare=None, lead=None)

    def mean_bytes(
        self, lengths: Lengths, frequency: int | None = None, only: Collection[Place] | None = None
    ) -> float:
        return lengths.mean(self.turn_bytes(lengths.longest, frequency, only).expected[self.metric])

    def sampling_error(self, lengths: Lengths) -> float:
        error = self.ordinary_errors(lengths).total
        if self.recording:
            return max(error, recording_error(self.recording, lengths))
        if not self.rare:
            return error
        ordinary = self._ordinary(max(lengths.longest, self.rare.turns), None, None).expected
        of_ordinary = error * lengths.mean(ordinary[self.metric])
        of_rare = self.rare.error(ordinary, self.metric, lengths.reaching)
        return math.hypot(of_ordinary, of_rare) / self.mean_bytes(lengths)

    def ordinary_errors(self, lengths: Lengths) -> Errors:
        history = self.history
        weights = np.pad(lengths.reaching, (0, history.turns))[: history.turns]
        # The last measured turns stand for all later ones.
        late = slice(history.turns // 2, None)
        weights[late] += lengths.reaching[history.turns :].sum() / len(weights[late])
        if self._carried:
            return self._carried.errors(self.metric, weights)
        added = history.by_turn(METRICS[self.metric], history.growth)
        if history.pool:
            shares = weights * added[0]
            return Errors(
                error_from_spread(history.pool.spread, history.threads, shares / shares.sum())
            )
        return Errors(sampling_error(added, history.reached, weights))

    def turn_bytes(
        self, turns: int, frequency: int | None = None, only: Collection[Place] | None = None
    ) -> TurnBytes:
        """`frequency` stands in for that of every delta channel. `only` picks some channels."""
        if not self.rare:
            return self._ordinary(turns, frequency, only)
        reach = max(turns, self.rare.turns)
        as_run = self._ordinary(reach, None, only).expected
        going, ending = (
            self.rare.added(as_run, only, goes_on)[:, :turns] for goes_on in (True, False)
        )
        expected, low, high = self._ordinary(turns, frequency, only)
        return TurnBytes(expected + going, low + np.minimum(ending, going), high + going)

    def _ordinary(
        self, turns: int, frequency: int | None, only: Collection[Place] | None
    ) -> TurnBytes:
        history = self.history
        rows = history.growth if only is None else history.rows_of(only)
        deltas = [place for place in self.frequencies if only is None or place in only]

        def mean(added: Floats, without_values: Collection[Place] = ()) -> Floats:
            shift = self._carried.shift(only, without_values) if self._carried else 0
            return (history.mean(added) + shift)[:, :turns]

        measured = mean(history.added(rows))
        if turns <= history.turns and frequency is None:
            return TurnBytes(measured, measured, measured)
        steady = history.added(rows) - history.added(history.whole_values(deltas))
        if frequency:
            snapshots = self._snapshots(deltas, turns, frequency)[:, : history.turns]
            measured = mean(steady, deltas) + snapshots
        if turns <= history.turns:
            return TurnBytes(measured, measured, measured)

        copied = [p for p in history.states if p not in deltas and (only is None or p in only)]
        used = extrapolation.telling_turns(self.state_bytes(history.turns))
        if (full := self._keeps_no_more_from()) is not None:
            copied, used = [], extrapolation.from_turn(full, used)
        rest = history.of_longest(steady - history.added(history.whole_values(copied)))

        def later(steepest: bool) -> Floats:
            size, weights = (
                self.state_bytes(turns, steepest),
                history.threads if history.pool else None,
            )
            going = extrapolation.following(rest, size, used, steepest, weights)
            for place in copied:
                going += self._copies(place, turns, used, steepest)
            return going + self._snapshots(deltas, turns, frequency, steepest)[:, history.turns :]

        expected = later(steepest=False)
        ends = extrapolation.stopped(measured, expected), np.maximum(later(steepest=True), expected)
        return TurnBytes(*(np.hstack([measured, rest]) for rest in (expected, *ends)))

    def _keeps_no_more_from(self) -> int | None:
        """The turn from which its saver deletes a checkpoint for each new one, if it does."""
        if backend_named(self.case.backend).is_database:
            return None
        history = self.history
        added = history.of_longest(history.by_turn("rows", history.rows_of([("", METADATA)])))
        last = np.flatnonzero(added)[-1:]
        return int(last[0]) + 1 if len(last) and last[0] < history.turns - 2 else None

    def state_bytes(self, turns: int, steepest: bool = False) -> Floats:
        history = self.history
        if history.pool:  # A store's rows do not show it, so a line or what turns add stands in.
            added = history.mean(history.added(history.growth))[DISK]
            is_curved = steepest and level_from(added.tolist()) is None
            return (
                extrapolation.going_on(added, turns, True) if is_curved else np.arange(float(turns))
            )
        sizes = history.states.values()
        return sum((extrapolation.going_on(s, turns, steepest) for s in sizes), np.zeros(turns))

    def replayed(self, turns: int, frequency: int | None = None) -> Floats:
        """[conversation, turn]: the updates that a restore of the head replays."""
        roots = [(namespace, name) for namespace, name in self.frequencies if not namespace]
        left = (self._cadence(place, turns, frequency).unsnapshotted for place in roots)
        return sum(left, np.zeros((1, turns)))

    def _copies(self, place: Place, turns: int, used: slice, steepest: bool) -> Floats:
        """A value that is stored whole is stored as often in later turns, at its later size."""
        history, pages = self.history, backend_named(self.case.backend).disk_model()
        level = history.of_longest(history.added(history.whole_values([place])))[:, used].mean(1)
        size = extrapolation.going_on(history.states[place], turns, steepest)
        if self.case.durability != "exit":  # The copies are made in the course of the turn.
            size = (size + np.concatenate([[0], size[:-1]])) / 2
        rise = size[history.turns :] / max(size[used].mean(), 1) - 1
        on_disk = level[STORED] * pages.marginal if pages else level[DISK]
        return np.asarray(
            level[:, None] + np.outer([level[LOGICAL], level[STORED], on_disk, 0], rise)
        )

    def _cadence(self, place: Place, turns: int, frequency: int | None) -> Cadence:
        history, longest = self.history, int(self.history.lengths.argmax())
        return cadence(
            history.by_turn("updates", history.rows_of([place]))[longest],
            history.by_turn("steps", history.growth)[longest],
            frequency or self.frequencies[place],
            self.case.durability == "exit",
            turns,
            self.superstep_bound,
        )

    def snapshot_counts(self, place: Place, turns: int, frequency: int | None = None) -> Floats:
        """By turn, the snapshots that a delta channel is expected to take."""
        history, counts = self.history, self._cadence(place, turns, frequency).snapshots
        seen = history.of_longest(history.by_turn("snapshots", history.rows_of([place])))
        due = self._cadence(place, history.turns, None).snapshots
        if seen.sum() > _FORCED_SNAPSHOTS * (due.sum() + 1):
            return np.full(turns, max(seen.mean(), counts.mean()))
        return counts

    def _snapshots(
        self, places: Collection[Place], turns: int, frequency: int | None, steepest: bool = False
    ) -> Floats:
        history, added = self.history, np.zeros((len(METRICS), turns))
        for place in (place for place in places if place in history.states):
            counts = self.snapshot_counts(place, turns, frequency)
            sizes = extrapolation.going_on(history.states[place], turns, steepest)
            added += np.outer(self.per_logical_byte(place, steepest), counts * sizes)
        return added

    def per_logical_byte(self, place: Place, at_worst: bool = False) -> Floats:
        """What a channel's whole value takes, from the later turns of any case that stored it."""
        sums = np.zeros(len(METRICS))
        for history in (self.history, *self.relatives):
            rows = history.whole_values([place])
            sums += rows.loc[rows["turn"] > history.turns // 2, METRICS].sum().to_numpy()
        backend = backend_named(self.case.backend)
        if sums[LOGICAL]:
            logical, stored, disk, _ = sums / sums[LOGICAL]
        else:
            logical = stored = disk = 1.0
            if backend.compressions and not at_worst:
                stored = disk = _TEXT_COMPRESSION
        return np.array([logical, stored, disk, 0.0])
