"""When a thread first stores a row past a limit, and how many threads get that far.

## The limit on a row

A row's size is its logical bytes, without its keys. Past the measured turns, each kind of row goes
on as a straight line in the size of the state, if its rise is clear. A delta channel adds its whole
value at the turns of its snapshots. The forecast looks as far as turn 100,000.

The share of threads counts each measured thread for as long as it ran, and adds the rare large
inputs that a scan found. Where one thread alone ran long enough, every thread is taken to pass the
limit at its turn. A write is the same under every reducer, so a case that grew only some of the
further threads also counts the writes of the case that grew them all.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ckptbench.analysis.forecast import extrapolation
from ckptbench.analysis.forecast.history import History, Place
from ckptbench.analysis.forecast.lengths import Floats, Lengths
from ckptbench.analysis.forecast.rare_inputs import RareInputs
from ckptbench.analysis.forecast.thread_model import ThreadModel
from ckptbench.model.case import MAX_TURNS
from ckptbench.model.rows import qualified
from ckptbench.results.row_limit_table import FEWEST_TURNS, Basis, RowLimitRow
from ckptbench.results.tables import CASE_COLUMNS

_LARGEST = "largest_row_bytes"


def has_row_sizes(model: ThreadModel) -> bool:
    """Folders of earlier releases have none."""
    return bool(model.history.growth[_LARGEST].notna().any())


def row_limit_of(model: ThreadModel, limit: int, lengths: Lengths | None) -> RowLimitRow:
    history, lead_writes = model.history, _lead_writes(model)
    growth = pd.concat([history.growth, lead_writes])
    later = _later_rows(model) if history.turns >= FEWEST_TURNS else np.zeros(0)
    forecast = _first_turn_over(later, limit, after=history.turns)
    over = growth[growth[_LARGEST] > limit].sort_values(["turn", _LARGEST], ascending=[True, False])
    basis: Basis
    if len(over) and over["turn"].iloc[0] <= (model.refused_at or MAX_TURNS):
        first = over.iloc[0]
        basis, turn = "measured", int(first["turn"])
        channel = qualified(first["namespace"], first["channel"])
    elif model.refused_at:
        basis, turn, channel = "refused", model.refused_at, _largest_value(history)
    elif forecast:
        basis, turn, channel = "forecast", forecast, _largest_value(history)
    else:
        basis, turn, channel = "never" if len(later) else "unknown", 0, ""
    percent = None
    if lengths and (basis != "unknown" or history.turns >= lengths.longest):
        percent = 100 * _share_passing(model, limit, lengths, later, lead_writes)
    return RowLimitRow(
        **{name: getattr(model.case, name) for name in (*CASE_COLUMNS, "environment")},
        limit_bytes=limit,
        turn=turn or None,
        basis=basis,
        channel=channel,
        measured_turns=history.turns,
        largest_row_bytes=int(growth[_LARGEST].max()),
        percent_of_threads=percent,
    )


def _lead_writes(model: ThreadModel) -> pd.DataFrame:
    rows = model.conversations.growth
    return rows[rows["table"] == "writes"] if model.lead else rows.head(0)


def _first_turn_over(sizes: Floats, limit: float, after: int) -> int | None:
    """`sizes` are those of the turns that follow the turn `after`."""
    over = np.flatnonzero(sizes > limit)
    return after + 1 + int(over[0]) if len(over) else None


def _largest_by_turn(history: History, rows: pd.DataFrame) -> Floats:
    """[thread, turn]: the largest of these rows, or 0."""
    largest = np.zeros(history.reached.shape)
    np.maximum.at(largest, (rows["thread"], rows["turn"] - 1), rows[_LARGEST].fillna(0))
    return largest


def _largest_value(history: History) -> str:
    states = history.states
    return qualified(*max(states, key=lambda place: states[place][-1], default=("", "")))


def _later_rows(model: ThreadModel) -> Floats:
    """The largest row of each turn after the measured ones, in the longest threads."""
    history = model.history
    growth, apart = history.growth, (history.growth["table"] == "blobs").any()
    snapshots = dict(_later_snapshots(model))
    largest = np.max([np.zeros(MAX_TURNS - history.turns), *snapshots.values()], axis=0)
    state = model.state_bytes(MAX_TURNS)
    used = extrapolation.telling_turns(state[: history.turns])
    taken = history.of_longest(history.by_turn("snapshots", growth)) > 0
    # A checkpoint is one row whichever channel is most of it. Any other row has one channel.
    kinds = growth.assign(channel=growth["channel"].mask(growth["table"] == "checkpoints", ""))
    kinds = kinds[kinds[_LARGEST].notna()]
    for (table, namespace, _), rows in kinds.groupby(["table", "namespace", "channel"]):
        sizes = _largest_by_turn(history, rows)[history.lengths == history.turns].max(axis=0)
        # Snapshots come at their own turns, and are no part of the trend between them.
        seen = np.flatnonzero((sizes > 0) & ~(taken & (table != "writes")))
        if len(seen):
            filled = np.interp(np.arange(history.turns), seen, sizes[seen])
            (later,) = extrapolation.following(filled[None], state, used)
        else:
            later = np.zeros(len(largest))
        if table == "checkpoints" and not apart:
            later = later + sum(s for (graph, _), s in snapshots.items() if graph == namespace)
        largest = np.maximum(largest, later)
    return np.asarray(largest)


def _later_snapshots(model: ThreadModel) -> Iterator[tuple[Place, Floats]]:
    """For each delta channel, the size of its snapshot in each later turn, or 0."""
    history = model.history
    for place in model.frequencies.keys() & history.states.keys():
        so_far = np.floor(np.cumsum(model.snapshot_counts(place, MAX_TURNS)) + 0.5)
        is_due = np.diff(so_far, prepend=0) > 0
        sizes = extrapolation.going_on(history.states[place], MAX_TURNS)
        yield place, (is_due * sizes)[history.turns :]


def _chances(history: History, rows: pd.DataFrame, limit: int) -> Floats:
    """By turn, the chance that a thread first passes the limit then, with one of these rows."""
    has_passed = np.logical_or.accumulate(_largest_by_turn(history, rows) > limit, axis=1)
    at_risk = history.reached & ~np.pad(has_passed, ((0, 0), (1, 0)))[:, :-1]
    chances = np.zeros(MAX_TURNS + 1)
    chances[: history.turns] = (has_passed & at_risk).sum(axis=0) / np.maximum(at_risk.sum(0), 1)
    return chances


def _share_passing(
    model: ThreadModel, limit: int, lengths: Lengths, later: Floats, lead_writes: pd.DataFrame
) -> float:
    """Kaplan and Meier's estimate, so that a thread counts for as long as it was measured."""
    history = model.history
    chances = _chances(history, history.growth, limit)
    chances[history.turns : history.turns + len(later)] = later > limit
    if turn := model.refused_at:
        going = int(np.sum(history.lengths >= turn - 1))
        chances[turn - 1] = max(chances[turn - 1], 1 / max(going, 1))
    spared = np.cumprod(1 - chances[: lengths.longest])
    by_writes = _chances(model.conversations, lead_writes, limit)
    spared = np.minimum(spared, np.cumprod(1 - by_writes[: lengths.longest]))
    if model.rare:
        largest = _largest_by_turn(history, history.growth)
        ordinary = np.concatenate([history.mean(largest), later, np.zeros(lengths.longest)])
        spared *= _spared_by_rare_inputs(model.rare, ordinary, limit, lengths.longest)
    return float(lengths.shares @ (1 - spared))


def _spared_by_rare_inputs(rare: RareInputs, ordinary: Floats, limit: int, turns: int) -> Floats:
    """By turn, the share of threads that no large input has yet taken past the limit.

    The threads that were run after one show what each of its bytes adds to a row, in its own
    turn and for good.
    """
    after = rare.after
    starts = np.array([[row.turn - 1] for row in rare.measured])
    added = _largest_by_turn(after, after.growth) - ordinary[starts + np.arange(after.turns)]
    sizes = np.array([[row.bytes] for row in rare.measured])
    response = after.mean(np.where(after.reached, added / sizes, 0))
    at_once, lasting = response[0], response[max(after.turns // 2, 1) :].max(initial=0)
    rates = np.zeros(turns)
    for row in (row for row in rare.scanned if row.turn <= turns):
        rows = ordinary[row.turn - 1 : turns] + lasting * row.bytes
        rows[0] += (at_once - lasting) * row.bytes
        if turn := _first_turn_over(rows, limit, after=row.turn - 1):
            rates[turn - 1] += 1 / (row.scanned_threads or 1)
    return np.asarray(np.exp(-np.cumsum(rates)))
