"""The plots of an inspection."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

import pandas as pd
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from ckptbench.report.figures import PALETTE, guides, legend, literal, panels, units
from ckptbench.support.units import format_bytes

if TYPE_CHECKING:
    from ckptbench.report.inspect.result import Inspection

_LABEL_WIDTH, _LABEL_INCHES = 34, 2.7


def growth(store: "Inspection") -> Figure:
    turns = store.turns
    total = (turns["logical_bytes"] / turns["threads"]).cumsum()
    figure, (panel,) = panels("How does a thread's storage grow?", [""])
    panel.loglog(turns["turn"], total, color=PALETTE[0], label="this store")
    guides(panel, 1, len(turns), total.iloc[0], total.iloc[0])
    units(panel.xaxis, "turns", "{:,g}".format)
    units(panel.yaxis, "logical bytes", format_bytes)
    legend(figure)
    return figure


def causes(store: "Inspection", labels: Sequence[str], sizes: Sequence[float]) -> Figure:
    figure, (panel,) = panels("What fills the store?", [""], left=_LABEL_INCHES)
    shown = [textwrap.fill(literal(label, 3 * _LABEL_WIDTH), _LABEL_WIDTH) for label in labels]
    colours = [PALETTE[1], *(PALETTE[0] for _ in labels)]
    bars = panel.barh(range(len(colours)), [store.facts.logical_bytes, *sizes], color=colours)
    panel.set_yticks(range(len(colours)), ["the whole store", *shown])
    panel.bar_label(bars, fmt=format_bytes, padding=3)
    panel.invert_yaxis()
    panel.margins(x=0.15)
    panel.grid(visible=False, axis="y")
    units(panel.xaxis, "logical bytes", format_bytes)
    return figure


def days(store: "Inspection") -> Figure:
    figure, (panel,) = panels("How old is the data?", [""])
    panel.bar(pd.to_datetime(store.days["day"]), store.days["logical_bytes"], color=PALETTE[0])
    locator = AutoDateLocator(minticks=2, maxticks=9)  # type: ignore[no-untyped-call]
    panel.xaxis.set_major_locator(locator)
    panel.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    units(panel.yaxis, "logical bytes written that day", format_bytes)
    return figure
