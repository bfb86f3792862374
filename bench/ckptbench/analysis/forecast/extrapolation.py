"""Carry series past the last measured turn. Nothing here is used for a turn that was measured."""

import math

import numpy as np

from ckptbench.analysis.forecast.lengths import Floats
from ckptbench.model.growth import level_from

FEWEST_TURNS = 3
_FEWEST_FOR_CURVE = 4
_CLEARLY_SUPERLINEAR = 1.25
"""A lower exponent is as likely to be the chance of a few large messages."""
_CUT_BACK = 0.75
"""A size that falls below this share in one turn has been cut back."""
_SIGNIFICANT = 16
"""A rise must explain this many times the variance of a turn: four standard errors."""


def going_on(size: Floats, turns: int, steepest: bool = False) -> Floats:
    """A value's size over `turns` turns, if it goes on as it does."""
    if turns <= len(size):
        return size[:turns]
    last, later = len(size) - 1, np.arange(len(size), turns)
    if level_from(size.tolist()) is not None:
        return np.concatenate([size, np.full(len(later), size[telling_turns(size)].mean())])
    middle, exponent = last // 2, 1.0
    gained, half_gained = size[last] - size[0], size[middle] - size[0]
    if middle >= _FEWEST_FOR_CURVE and gained > half_gained > 0:
        seen = math.log(gained / half_gained, last / middle)
        if seen > (1 if steepest else _CLEARLY_SUPERLINEAR):
            exponent = seen
    return np.concatenate([size, size[0] + gained * (later / last) ** exponent])


def telling_turns(size: Floats) -> slice:
    """Those that show what later turns will add. Their number is even, as turns may alternate.

    The first may carry an upload and are too small to be compressed, and a trim changes the writes.
    Of a size that is cut back again and again, they are whole cycles.
    """
    start = min(max(len(size) // 4, 1, (level_from(size.tolist()) or 0) + 1), len(size) - 2)
    cuts = np.flatnonzero(size[1:] < _CUT_BACK * size[:-1]) + 1
    start, end = (
        (cuts[0], cuts[-1]) if len(cuts) > 1 and cuts[-1] > start + 1 else (start, len(size))
    )
    return slice(start + (end - start) % 2, end)


def from_turn(first: int, turns: slice) -> slice:
    """Those of the telling turns that are not before this one, and at least two."""
    start = min(max(first, turns.start), turns.stop - 2)
    return slice(start + (turns.stop - start) % 2, turns.stop)


def following(
    added: Floats, size: Floats, used: slice, steepest: bool = False, weights: Floats | None = None
) -> Floats:
    """[metric, turn]: what later turns add, as a straight line in a size that runs on past them.

    A rise that could be chance counts only for the `steepest`. `weights` are threads by turn.
    """
    measured = added.shape[1]
    weights = (np.ones(measured) if weights is None else weights)[used]
    centred = size - np.average(size[used], weights=weights)
    spread, later = weights @ centred[used] ** 2, []
    for series in added[:, used]:
        level = np.average(series, weights=weights)
        slope = max(weights @ (centred[used] * series) / spread, 0) if spread > 0 else 0
        misses = np.sqrt(weights) * (series - level - slope * centred[used])
        # Sums of two turns, so that a graph whose turns alternate is not taken for noisy.
        pairs = misses.reshape(-1, 2).sum(axis=1)
        noise = np.sum(pairs**2) / 2 / max(len(pairs) - 2, 1)
        is_clear = steepest or slope**2 * spread > _SIGNIFICANT * noise
        later.append(level + (slope if is_clear else 0) * centred[measured:])
    return np.asarray(np.maximum(later, 0))


def stopped(added: Floats, going: Floats) -> Floats:
    """What later turns add if growth stops: as much as an average measured turn.

    That is less than the last turn added, since a state that is cut back starts to grow again.
    """
    return np.asarray(np.minimum(going, added[:, 1:].mean(axis=1, keepdims=True)))
