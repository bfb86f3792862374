"""Whether a case ends in the same state on both sides. If not, its bytes measure other things."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from ckptbench.support.units import format_bytes

# Where content cannot be compared, sizes are. Clocks and random numbers move a size a little.
_SIZE_TOLERANCE = 0.02
_SIZE_SLACK_BYTES = 16


@dataclass(frozen=True)
class Difference:
    """A difference is a channel whose final value is not the same on the two sides."""

    channel: str
    evidence: str
    sure: bool = True
    """One round cannot tell other content from a clock or a random id."""


def differences(old: pd.DataFrame, new: pd.DataFrame) -> Iterator[Difference]:
    """From each side's rows of channels.csv, for one case and turn count in every round."""
    before, after = _finals(old), _finals(new)
    for name in before | after if before and after else ():
        if name not in before or name not in after:
            yield Difference(name, f"is only in {'OLD' if name in before else 'NEW'}")
        elif found := _difference(name, before[name], after[name]):
            yield found


def _finals(channels: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """For each channel of the root graph, a row for each round."""
    rows = channels[(channels["namespace"] == "") & channels["state_bytes"].notna()]
    rows = rows.drop_duplicates(["case_id", "channel"])
    return {str(name): rounds for name, rounds in rows.groupby("channel")}


def _difference(name: str, old: pd.DataFrame, new: pd.DataFrame) -> Difference | None:
    before, after = (set(side["state_digest"]) - {""} for side in (old, new))
    if before & after:
        return None
    small, large = sorted((old["state_bytes"], new["state_bytes"]), key=pd.Series.median)
    spread = max(sizes.max() - sizes.min() for sizes in (small, large))
    room = max(_SIZE_TOLERANCE * large.min(), _SIZE_SLACK_BYTES, spread)
    if large.min() - small.max() > room:
        was, now = (format_bytes(side["state_bytes"].median()) for side in (old, new))
        return Difference(name, f"goes from {was} to {now}")
    if len(before) == len(after) == 1:
        repeated = min(len(old), len(new)) > 1
        return Difference(name, "holds other content of about the same size", sure=repeated)
    return None
