"""The plots of a forecast."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ckptbench.report.figures import GREY, colour, legend, panels, units
from ckptbench.report.naming import by_panel
from ckptbench.support.units import DAY, format_bytes, format_ms, parse_bytes, parse_seconds


def over_time(rows: pd.DataFrame, course: pd.DataFrame, settings: dict[str, Any]) -> Figure:
    groups = by_panel(rows)
    figure, axes = panels("How much disk is taken, day by day?", list(groups))
    for panel, group in zip(axes, groups.values(), strict=True):
        # Each line is thinner than the last, so that equal ones both show.
        for width, row in zip(
            np.linspace(3, 1.2, len(group)), group.to_dict("records"), strict=True
        ):
            days, shade = course[course["case_id"] == row["case_id"]], colour(row["reducer"])
            days = days if len(days) else _steady_course(row, settings)
            panel.plot(
                days["day"], days["total_bytes"], color=shade, linewidth=width, label=row["reducer"]
            )
            band = days["total_bytes_low"], days["total_bytes_high"]
            panel.fill_between(days["day"], *band, color=shade, alpha=0.15, linewidth=0)
        if "disk" in settings:
            panel.axhline(
                parse_bytes(settings["disk"], ""), color=GREY, linestyle="--", label="the disk"
            )
    top = max(panel.get_ylim()[1] for panel in axes)
    for panel in axes:
        panel.set_ylim(0, top)
        units(panel.xaxis, "days", "{:,g}".format)
        units(panel.yaxis, "disk", format_bytes)
    legend(figure)
    return figure


def tradeoff(rows: pd.DataFrame, settings: dict[str, Any]) -> Figure:
    groups = by_panel(rows)
    figure, axes = panels("What does less storage cost in restore time?", list(groups))
    for panel, group in zip(axes, groups.values(), strict=True):
        for row in group.to_dict("records"):
            at, shade = row["restore_p95_ms"], colour(row["reducer"])
            panel.plot([at, at], [row["low"], row["high"]], color=shade)
            panel.plot(at, row["size"], "o", color=shade, label=row["reducer"])
        if "restore_p95" in settings:
            budget = parse_seconds(settings["restore_p95"], "") * 1000
            panel.axvline(budget, color=GREY, linestyle="--", label="the budget")
        panel.set_yscale("log")
        panel.set_xlim(0, panel.get_xlim()[1] * 1.1)
        units(panel.xaxis, "restore p95", format_ms)
        units(panel.yaxis, "disk", format_bytes)
    legend(figure)
    return figure


def _steady_course(row: dict[Any, Any], settings: dict[str, Any]) -> pd.DataFrame:
    """For a folder without course.csv: a straight rise to the steady state."""
    top, start = row["disk_bytes"] + row["bloat_bytes"], np.nan_to_num(row["existing_bytes"])
    reached = max(top - start, 0) / row["growth_bytes_per_day"]
    kept = parse_seconds(settings["retention"], "") / DAY
    sizes = np.array([start, max(top, start), max(top, start)])
    ends = {
        f"total_bytes{end}": sizes * row[f"disk_bytes{end}"] / row["disk_bytes"]
        for end in ("", "_low", "_high")
    }
    return pd.DataFrame({"day": [0, reached, reached + kept / 2], **ends})
