"""New over old, for each case at its longest."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure

from ckptbench.analysis.comparison.metrics import COMPARED
from ckptbench.report.figures import GREY, VERDICT_COLOURS, colour, labelled_rows, literal, units
from ckptbench.report.naming import METRICS, times
from ckptbench.report.page import TONES
from ckptbench.support.units import plural

_MOST_CASES = 24


def ratios(old: str, new: str, topic: str, rows: pd.DataFrame, metrics: Sequence[str]) -> Figure:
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
