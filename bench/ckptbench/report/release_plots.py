"""The plots of `compare`, `check` and `bisect`."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure

from ckptbench.analysis.comparison.metrics import COMPARED
from ckptbench.report.figures import (
    GREY,
    PALETTE,
    VERDICT_COLOURS,
    colour,
    labelled_rows,
    legend,
    literal,
    units,
)
from ckptbench.report.naming import METRICS, times
from ckptbench.report.page import TONES
from ckptbench.support.units import plural

_MOST_CASES = 24
_SHADES = {
    "fail": VERDICT_COLOURS["bad"],
    "timeout": "#6d1414",
    "incomplete": "#b5651d",
    "differs": VERDICT_COLOURS["doubtful"],
    "unsupported": GREY,
    "pass": VERDICT_COLOURS["good"],
}


def ratios(old: str, new: str, topic: str, rows: pd.DataFrame, metrics: Sequence[str]) -> Figure:
    """New over old, for each case at its longest."""
    rows = rows[rows["metric"].isin(metrics)]
    rows = rows[rows["turns"] == rows.groupby("case")["turns"].transform("max")]
    rows = rows.assign(
        ratio=rows["paired_ratio"].fillna(rows["ratio"]),
        label=rows["case"] + ", " + rows["turns"].map(lambda turns: plural(turns, "turn")),
    )
    metrics = [metric for metric in metrics if (rows["metric"] == metric).any()]
    changed_first = rows.sort_values(
        "verdict", key=lambda v: v.isin(["same", "unsure"]), kind="stable"
    )
    labels = list(changed_first["label"].unique())[:_MOST_CASES]
    figure, axes = labelled_rows(
        f"What happens to {topic} from {old} to {new}?",
        [METRICS[metric].title for metric in metrics],
        [literal(label, 44) for label in labels],
    )
    for panel, metric in zip(axes, metrics, strict=True):
        own = rows[(rows["metric"] == metric) & rows["label"].isin(labels)].dropna(subset="ratio")
        tolerance = COMPARED[metric].tolerance
        panel.axvspan(1 / (1 + tolerance), 1 + tolerance, color=GREY, alpha=0.18, linewidth=0)
        panel.axvline(1, color=GREY, linewidth=1)
        for row in own.to_dict("records"):
            at, shade = labels.index(row["label"]), colour(row["reducer"])
            if pd.notna(row["paired_low"]) and pd.notna(row["paired_high"]):
                panel.plot([row["paired_low"], row["paired_high"]], [at, at], color=shade)
            panel.plot(row["ratio"], at, "o", color=shade)
            panel.annotate(
                f"{times(row['ratio'])} {row['verdict']}",
                (1, at),
                xycoords=("axes fraction", "data"),
                color=VERDICT_COLOURS[TONES.get(row["verdict"], "")],
                ha="right",
                va="center",
                size=9,
            )
    limits = [limit for panel in axes for limit in panel.get_xlim()]
    low, high = min(*limits, 0.8), max(*limits, 1.2)
    for panel in axes:
        panel.set_xlim(max(low, 0), high + 0.3 * (high - low))  # The verdicts stand on the right.
        units(panel.xaxis, "new divided by old", "{:g}\N{MULTIPLICATION SIGN}".format)
    return figure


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
