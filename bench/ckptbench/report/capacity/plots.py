"""The plot of `capacity`."""

import itertools
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from ckptbench.report.figures import GREY, PALETTE, legend, literal, panels, units
from ckptbench.support.units import format_ms, parse_seconds

_SETUPS_A_PANEL = 4
_LOG_FROM = 10
"""Times that differ by less than this factor are drawn on an axis from zero."""


def latency(rows: pd.DataFrame, remedies: pd.DataFrame, settings: dict[str, Any]) -> Figure:
    setups = [own for _, own in rows.groupby("setup")]
    batches = [setups[n : n + _SETUPS_A_PANEL] for n in range(0, len(setups), _SETUPS_A_PANEL)]
    drawn = list(itertools.product(batches, ("restore", "turn")))
    figure, axes = panels(
        "How does latency rise with load?",
        [f"A {metric}, from when it was due" for _, metric in drawn],
    )
    for panel, (batch, metric) in zip(axes, drawn, strict=True):
        p50, p95 = f"{metric}_p50_ms", f"{metric}_p95_ms"
        for own, shade in zip(batch, PALETTE, strict=False):
            name = literal(own["name"].iloc[0], 30)
            panel.plot(own["rate"], own[p95], "o-", color=shade, ms=4, label=f"{name} p95".strip())
            panel.plot(
                own["rate"], own[p50], ":", color=shade, marker=".", label=None if name else "p50"
            )
            unserved = own[own["tone"] == "bad"]
            panel.plot(unserved["rate"], unserved[p95], "x", color=shade, ms=10)
        if len(setups) > 1:
            panel.plot([], ":", color=GREY, marker=".", label="p50")
        else:
            for row, shade in zip(remedies.to_dict("records"), PALETTE[1:], strict=False):
                label = f"p95 with {row['options']}"
                panel.plot(row["rate"], row[p95], "D", color=shade, label=label)
        if metric == "restore" and "restore_p95" in settings:
            budget = parse_seconds(settings["restore_p95"], "") * 1000
            panel.axhline(budget, color=GREY, linestyle="--", label="the budget")
        if len(batches) > 1:
            panel.legend(fontsize=8, frameon=False)
        panel.margins(y=0.1)
        if panel.dataLim.ymax > _LOG_FROM * panel.dataLim.ymin:
            panel.set_yscale("log")
        elif panel.dataLim.ymax > 0:
            panel.set_ylim(0, panel.dataLim.ymax * 1.1)
        panel.set_xlim(0, rows["rate"].max() * 1.08)
        units(panel.xaxis, "turns a second, offered", "{:,g}".format)
        units(panel.yaxis, metric, format_ms)
    if len(batches) == 1:
        legend(figure)
    return figure
