"""Carry what many conversations stored under a delta reducer to a case that ran only some of them.

The lead case's rows say how often a conversation updates each channel, and how large that is.
The threads that both cases ran give the ratio of the other case's bytes to that. Those threads'
mean is then moved by how far they differ from all conversations: a survey's double sampling.
"""

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ckptbench.analysis.forecast.history import LOGICAL, ROWS, History, Place
from ckptbench.analysis.forecast.lengths import Floats
from ckptbench.analysis.forecast.snapshots import cadence
from ckptbench.analysis.forecast.variation import ASSUMED_SPREAD, STANDARD_ERRORS, sampling_error
from ckptbench.model.rows import METADATA


class Errors(NamedTuple):
    """Errors are the two independent parts of a forecast's sampling error."""

    of_conversations: float
    of_ratio: float = 0.0

    @property
    def total(self) -> float:
        return math.hypot(*self)


@dataclass(frozen=True, eq=False)
class Carried:
    """Carried threads are a lead's, with what each turn would add in another case."""

    own: History
    lead: History
    frequencies: Mapping[Place, int]
    """Of the case's own delta channels."""
    lead_frequencies: Mapping[Place, int]
    at_exit: bool
    superstep_bound: int
    per_logical_byte: Callable[[Place], Floats]
    """What a snapshot of a channel takes."""

    def shift(self, only: Collection[Place] | None, without_values: Collection[Place]) -> Floats:
        """[metric, turn]: the mean of all conversations, less that of the case's own threads."""
        values = [
            added
            for place, added in self._values.items()
            if (only is None or place in only) and place not in without_values
        ]
        added, shift = sum(values, self._rest(only)), np.zeros((ROWS + 1, self.own.turns))
        shared = self._shared(added).sum(axis=1) / np.maximum(self._both.sum(axis=0), 1)
        shift[:, : self._turns] = self.lead.mean(added)[:, : self._turns] - shared
        return shift

    def errors(self, metric: int, weights: Floats) -> Errors:
        """`weights` are a fleet's threads, for each of the case's measured turns."""
        own, lead, turns = self.own, self.lead, self._turns
        weights = np.append(weights[: turns - 1], weights[turns - 1 :].sum())
        values = sum(self._values.values(), np.zeros_like(rest := self._rest(None)))
        added = (values + rest)[metric, :, :turns]
        reached = lead.reached[:, :turns]
        of_conversations, mean = sampling_error(added, reached, weights), lead.mean(values + rest)
        if len(own.lengths) == 1:
            share = weights @ lead.mean(values)[metric, :turns] / (weights @ mean[metric, :turns])
            return Errors(of_conversations, float(STANDARD_ERRORS * ASSUMED_SPREAD * share))
        missed = own.added(own.growth)[metric, :, :turns] - added[self._paired]
        around_mean = (mean[metric, :turns] + missed) * self._both
        last = int(self._both.any(axis=0).sum())
        of_ratio = sampling_error(around_mean[:, :last], self._both[:, :last], weights[:last])
        return Errors(of_conversations, of_ratio)

    @cached_property
    def _turns(self) -> int:
        return min(self.own.turns, self.lead.turns)

    @cached_property
    def _paired(self) -> "np.ndarray":
        """For each of the case's own threads, the lead's thread of the same conversation."""
        return np.searchsorted(self.lead.numbers, self.own.numbers)

    @cached_property
    def _both(self) -> "np.ndarray":
        """[own thread, turn]: whether both cases ran it."""
        own, lead = self.own.reached, self.lead.reached[self._paired]
        return np.asarray(own[:, : self._turns] & lead[:, : self._turns])

    def _shared(self, of_lead: Floats) -> Floats:
        return np.asarray(of_lead[:, self._paired, : self._turns] * self._both)

    def _scaled(self, of_lead: Floats, of_own: Floats, otherwise: Floats) -> Floats:
        """[metric, thread, turn]: a figure of each of the lead's turns, in the case's own bytes."""
        known = self._shared(of_lead).sum(axis=(1, 2))
        stored = (of_own[..., : self._turns] * self._both).sum(axis=(1, 2))
        ratio = np.divide(stored, known, out=otherwise.copy(), where=(known > 0) & (stored > 0))
        return np.asarray(of_lead * ratio[:, None, None])

    def _rest(self, only: Collection[Place] | None) -> Floats:
        """All but the whole values of channels with a reducer. No reducer changes it much."""

        def rest(history: History) -> Floats:
            rows = history.growth if only is None else history.rows_of(only)
            reduced = [place for place in self._values if only is None or place in only]
            return history.added(rows) - history.added(history.whole_values(reduced))

        return self._scaled(rest(self.lead), rest(self.own), np.ones(ROWS + 1))

    @cached_property
    def _values(self) -> dict[Place, Floats]:
        """Those whole values, by channel."""
        own, found = self.own, {}
        for place, rows in self.lead.places.items():
            if rows["updates"].any():
                copies = self._copies(place)
                figures = np.stack([*[copies * self._sizes(place)] * ROWS, copies])
                stored = own.added(own.whole_values([place]))
                # Its own threads may all have ended before their first snapshot.
                usual = self.per_logical_byte(place) * (place in self.frequencies)
                found[place] = self._scaled(figures, stored, usual)
        return found

    def _copies(self, place: Place) -> Floats:
        """[thread, turn]: how often the case would store the channel's whole value."""
        lead = self.lead
        if place in self.frequencies:
            taken = lead.by_turn("snapshots", lead.rows_of([place]))
            # An overwrite or a fork takes a snapshot under any frequency.
            forced = np.maximum(taken - self._snapshots_due(place, self.lead_frequencies), 0)
            return np.asarray(self._snapshots_due(place, self.frequencies) + forced)
        checkpoints = lead.by_turn("rows", lead.rows_of([(place[0], METADATA)]))
        if not (self.own.whole_values([place])["table"] == "blobs").any():
            return checkpoints
        return np.asarray(np.minimum(lead.by_turn("updates", lead.rows_of([place])), checkpoints))

    def _snapshots_due(self, place: Place, frequencies: Mapping[Place, int]) -> Floats:
        lead = self.lead
        updates = lead.by_turn("updates", lead.rows_of([place]))
        steps, due = lead.by_turn("steps", lead.growth), np.zeros(updates.shape)
        for thread, turns in enumerate(lead.lengths) if place in frequencies else ():
            due[thread, :turns] = cadence(
                updates[thread, :turns], steps[thread, :turns], frequencies[place],
                self.at_exit, turns, self.superstep_bound, most_phases=1,
            ).snapshots  # fmt: skip
        return due

    def _sizes(self, place: Place) -> Floats:
        """[thread, turn]: the size of such a copy, or a figure in proportion to it."""
        lead = self.lead
        if place not in lead.states:
            # A subgraph that starts empty holds what it was handed, and what it wrote.
            graph = lead.rows_of([each for each in lead.places if each[0] == place[0]])
            added = lead.added(graph)
            return np.asarray(added[LOGICAL] / np.maximum(added[ROWS], 1))
        after = np.array(list(_each_threads_sizes(lead, place)))
        if self.at_exit:
            return after
        return np.asarray((after + np.pad(after, ((0, 0), (1, 0)))[:, :-1]) / 2)


def _each_threads_sizes(history: History, place: Place) -> Iterator[Floats]:
    """After each turn. Only some turns are sized."""
    turns = np.arange(history.turns)
    for sizes in history.by_turn("state_bytes", history.rows_of([place])):
        sized = np.flatnonzero(sizes)
        yield np.interp(turns, sized, sizes[sized]) if len(sized) else sizes
