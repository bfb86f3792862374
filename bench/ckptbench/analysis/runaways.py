"""Find the channel of a case whose value grows faster than its thread."""

import pandas as pd

from ckptbench.model.growth import Runaway, runaway
from ckptbench.model.rows import qualified

_LEAST_SHARE = 0.05
"""Of the whole state. A smaller value that grows quickly is not yet worth a finding."""


def fastest_runaway(growth: pd.DataFrame) -> Runaway | None:
    """From one case's rows of growth.csv."""
    sized = growth[growth["state_bytes"].notna()]
    series = {
        qualified(str(namespace), str(channel)): rows.groupby("turn")["state_bytes"].max()
        for (namespace, channel), rows in sized.groupby(["namespace", "channel"])
    }
    least = _LEAST_SHARE * sum(own.iloc[-1] for own in series.values())
    found = [
        runaway(name, dict(zip(own.index, own, strict=True)))
        for name, own in series.items()
        if own.iloc[-1] >= least
    ]
    return max(filter(None, found), key=lambda each: each.exponent, default=None)
