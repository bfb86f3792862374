"""Say which channels of a run have values that grow faster than their threads."""

from collections.abc import Iterator

import pandas as pd

from ckptbench.analysis.runaways import fastest_runaway as fastest_runaway
from ckptbench.model.finding import Finding
from ckptbench.model.growth import diagnosis
from ckptbench.report.naming import uncapitalized
from ckptbench.report.spans import code
from ckptbench.results.tables import WITH_FIGURES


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
