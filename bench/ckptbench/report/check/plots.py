"""The plot of a check."""

import pandas as pd
from matplotlib.figure import Figure

from ckptbench.report.figures import GREY, VERDICT_COLOURS, labelled_rows, legend, literal, units

_SHADES = {
    "fail": VERDICT_COLOURS["bad"],
    "timeout": "#6d1414",
    "incomplete": "#b5651d",
    "differs": VERDICT_COLOURS["doubtful"],
    "unsupported": GREY,
    "pass": VERDICT_COLOURS["good"],
}


def counts(statuses: pd.DataFrame) -> Figure:
    """`statuses` has a row for each check and a column for each span of releases."""
    labels = [literal(name, 40) for name in statuses.columns]
    figure, (panel,) = labelled_rows("How many checks does each release fail?", [""], labels)
    start = pd.Series(0, statuses.columns)
    for status, shade in _SHADES.items():
        if (count := statuses.eq(status).sum()).any():
            bars = panel.barh(range(len(labels)), count, left=start, color=shade, label=status)
            numbers = [str(number or "") for number in count]
            panel.bar_label(bars, numbers, label_type="center", color="white", size=9)
            start += count
    units(panel.xaxis, "checks", lambda number: f"{number:g}" if number % 1 == 0 else "")
    legend(figure)
    return figure
