"""Find the channels of a run whose values grow faster than their threads."""

from collections.abc import Iterator

import pandas as pd

from ckptbench.model.finding import Finding
from ckptbench.model.growth import Runaway, diagnosis, runaway
from ckptbench.report.naming import channel_names, uncapitalized
from ckptbench.report.spans import code
from ckptbench.results.tables import WITH_FIGURES

_LEAST_SHARE = 0.05
"""Of the whole state. A smaller value that grows quickly is not yet worth a finding."""


def fastest_runaway(growth: pd.DataFrame) -> Runaway | None:
    """From one case's rows of growth.csv."""
    sized = growth[growth["state_bytes"].notna()]
    sizes = sized.groupby([channel_names(sized), "turn"])["state_bytes"].max()
    series = {str(name): own.droplevel(0) for name, own in sizes.groupby(level=0)}
    least = _LEAST_SHARE * sum(own.iloc[-1] for own in series.values())
    found = [
        runaway(name, dict(zip(own.index, own, strict=True)))
        for name, own in series.items()
        if own.iloc[-1] >= least
    ]
    return max(filter(None, found), key=lambda each: each.exponent, default=None)


def runaway_findings(summary: pd.DataFrame, growths: pd.DataFrame) -> Iterator[Finding]:
    ok = summary[summary["status"].isin(WITH_FIGURES)]
    for _, rows in ok.groupby(["scenario", "params"], sort=False):
        growth = growths[growths["case_id"] == rows["case_id"].iloc[0]]
        if found := fastest_runaway(growth):
            sharing = growth[(growth["channel"] == found.channel) & (growth["namespace"] != "")]
            evidence, remedy = diagnosis(found, list(sharing["namespace"].unique()))
            if summary["scenario"].nunique() > 1:
                evidence = f"In {code(rows['scenario'].iloc[0])}, {uncapitalized(evidence)}"
            yield Finding("runaway_growth", found.channel, evidence, remedy)
