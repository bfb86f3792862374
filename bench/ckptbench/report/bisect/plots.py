"""The plot of a bisection."""

import pandas as pd
from matplotlib.figure import Figure

from ckptbench.report.figures import GREY, PALETTE, labelled_rows, literal


def sides(rows: pd.DataFrame) -> Figure:
    """`rows` are those of bisect.csv."""
    labels = {"old": f"like {literal(rows['release'].iloc[0])}", "new": "changed"}
    figure, (panel,) = labelled_rows(
        "Which release is the first to change?", [""], [*labels.values()]
    )
    heights = rows["side"].map(list(labels).index)
    panel.step(rows.index, heights, where="mid", color=GREY, linewidth=1)
    for side, shade in zip(labels, PALETTE, strict=False):
        own = heights[rows["side"] == side]
        panel.plot(own.index, own, "o", color=shade, markersize=9)
    panel.set_xticks(rows.index, [literal(release, 12) for release in rows["release"]])
    panel.set_xlim(-0.5, len(rows) - 0.5)
    panel.set_xlabel("langgraph release", fontsize=9)
    return figure
