"""The plots of one scenario. Each takes its rows of summary.csv that have figures."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ckptbench.analysis.cases import bytes_by_turn, channel_names, doubling_by_turn
from ckptbench.report.figures import GREY, colour, guides, legend, literal, panels, shares, units
from ckptbench.report.naming import names, usual, whole
from ckptbench.report.run.result import Run
from ckptbench.report.run.settings import RELEASE, setting_words, usual_setting, varying_axes
from ckptbench.support.units import format_bytes, format_ms, plural

_MOST_BARS = 48
_MOST_PANELS = 8
_CLEARANCE = 0.12
"""The share of an axis that a label takes."""
_FINELY_MARKED_TURNS = 50
_MOST_LABELS, _PANEL_LETTERS = 6, 42
"""As many names of releases, and as many letters, as fit side by side under a panel."""


def _by_panel(rows: pd.DataFrame, across: str = "") -> dict[str, pd.DataFrame]:
    """Rows by their setting, at the usual durability and the last release unless `across` it."""
    words = setting_words(rows, [axis for axis in varying_axes(rows) if axis != across])
    titles = pd.Series([", ".join(filter(None, row)) for row in words.to_numpy()], rows.index)
    for axis, value in (("durability", "async"), (RELEASE, rows[RELEASE].iloc[-1])):
        if axis != across:
            rows = usual(rows, axis, value)
    groups = list(rows.groupby(titles.loc[rows.index], sort=False))
    return {str(title): group for title, group in groups[:_MOST_PANELS]}


def _lines(
    question: str, rows: pd.DataFrame, draw: Callable[[Axes, pd.DataFrame, dict[str, Any]], object]
) -> Figure:
    """A line for each reducer, on panels that share their scale."""
    groups = _by_panel(rows)
    figure, axes = panels(f"{rows['scenario'].iloc[0]}: {question}", list(groups))
    for panel, group in zip(axes, groups.values(), strict=True):
        if panel is not axes[0]:
            panel.sharey(axes[0])
        for reducer, case in group.groupby("reducer", sort=False):
            draw(panel, case, {"color": colour(str(reducer)), "label": reducer})
    return figure


def _finish(figure: Figure, turns: list[int], label: str, text: Callable[[float], str]) -> Figure:
    for panel in figure.axes:
        panel.set_xscale("log")
        panel.set_xlim(turns[0] / 1.2, turns[-1] * 1.2)
        units(panel.xaxis, "turns", whole, turns)
        units(panel.yaxis, label, text)
    legend(figure)
    return figure


def _turn_marks(first: int, last: int) -> list[int]:
    """The first and the last turn, and round numbers that stand clear of both."""
    steps = (1, 2, 5) if last <= _FINELY_MARKED_TURNS else (1,)
    marks = [step * 10**power for power in range(len(str(last))) for step in steps]
    room = (last / first) ** _CLEARANCE
    return sorted({first, *(mark for mark in marks if first * room < mark < last / room), last})


def growth(run: Run, rows: pd.DataFrame) -> Figure:
    starts: dict[Axes, list[float]] = {}

    def draw(panel: Axes, case: pd.DataFrame, style: dict[str, Any]) -> None:
        total = bytes_by_turn(run.growth, case)
        panel.plot(total, marker="o", markersize=4, markevery=[-1] if len(total) else [], **style)
        starts.setdefault(panel, []).extend(total.head(1))

    figure, last = _lines("how does a thread's storage grow?", rows, draw), rows["turns"].max()
    figure.axes[0].set_yscale("log")
    low, high = figure.axes[0].get_ylim()
    for panel, own in starts.items():
        if own and last > 1:
            guides(panel, 1, last, min(own), max(own))
        panel.set_ylim(low / 1.2, high * 1.5)  # The guides may run off the panel.
    return _finish(figure, _turn_marks(1, last), "logical bytes", format_bytes)


def doubling(run: Run, rows: pd.DataFrame) -> Figure:
    def draw(panel: Axes, case: pd.DataFrame, style: dict[str, Any]) -> None:
        ratios = doubling_by_turn(bytes_by_turn(run.growth, case))
        panel.plot(ratios, marker="o", markersize=4, markevery=[-1] if len(ratios) else [], **style)

    figure = _lines("how much larger is a thread that is twice as long?", rows, draw)
    for panel in figure.axes:
        panel.axhline(2, color=GREY, linestyle=":", linewidth=1, label="linear")
        panel.axhline(4, color=GREY, linestyle="--", linewidth=1, label="quadratic")
    marks = _turn_marks(2, rows["turns"].max())
    return _finish(figure, marks, "doubling ratio", "{:g}\N{MULTIPLICATION SIGN}".format)


def restore(_: Run, rows: pd.DataFrame) -> Figure:
    def draw(panel: Axes, case: pd.DataFrame, style: dict[str, Any]) -> None:
        shade, busy = style["color"], case[case["busy"] == 1]
        panel.plot(case["turns"], case["restore_p50_ms"], "o-", markersize=5, **style)
        panel.plot(case["turns"], case["restore_p95_ms"], "^--", color=shade, lw=1, markersize=5)
        for column, mark in (("restore_p50_ms", "o"), ("restore_p95_ms", "^")):
            panel.plot(busy["turns"], busy[column], mark, color=shade, mfc="white", markersize=5)
        known = case.dropna(subset=["restore_p50_low_ms", "restore_p50_high_ms"])
        if len(known):
            ends = (known["restore_p50_low_ms"], known["restore_p50_high_ms"])
            panel.vlines(known["turns"], *ends, color=shade, alpha=0.25, linewidth=8)

    figure = _lines("how long does a restore take?", rows, draw)
    figure.axes[0].set_yscale("log")
    figure.axes[-1].plot([], "o-", color=GREY, markersize=4, label="p50")
    figure.axes[-1].plot([], "^--", color=GREY, linewidth=1, markersize=4, label="p95")
    return _finish(figure, sorted(rows["turns"].unique()), "restore", format_ms)


def sawtooth(run: Run, rows: pd.DataFrame) -> Figure:
    restores = run.samples[run.samples["metric"] == "restore"]

    def draw(panel: Axes, case: pd.DataFrame, style: dict[str, Any]) -> None:
        own = restores[restores["case_id"] == case["case_id"].iloc[0]]
        panel.plot(own.groupby("turn")["ms"].median(), ".-", linewidth=0.7, markersize=4, **style)

    figure = _lines("how does restore time move from turn to turn?", rows, draw)
    for panel in figure.axes:
        panel.set_ylim(bottom=0)
        units(panel.xaxis, "turn", lambda turn: whole(turn) if turn % 1 == 0 else "")
        units(panel.yaxis, "restore", format_ms)
    legend(figure)
    return figure


def where(run: Run, rows: pd.DataFrame) -> Figure:
    last = usual(rows, "durability", "async").groupby("case_id", sort=False).tail(1)
    last = last.assign(case=names(last, always=["reducer", "backend"])).head(_MOST_BARS)
    parts = last[["case_id", "turns", "case"]].merge(run.channels)
    channel = channel_names(parts)
    parts["part"] = channel.where(
        parts["channel"].str.startswith("("), channel + " in " + parts["table"]
    )
    table = parts.groupby(["case", "part"], sort=False)["logical_bytes"].sum().unstack(fill_value=0)
    length = plural(last["turns"].max(), "turn")
    return shares(
        f"{rows['scenario'].iloc[0]}: where are the bytes at {length}?", table.loc[last["case"]]
    )


def _across(rows: pd.DataFrame, axis: str, question: str, timing: str) -> Figure:
    """For each backend, a panel of bytes and one of a timing, by `axis` and reducer."""
    turns = rows["turns"].max()
    rows = usual_setting(rows[rows["turns"] == turns], without=[axis, "backend"])
    groups = _by_panel(rows, axis)
    metrics = {
        "logical_bytes": ("logical bytes", format_bytes),
        f"{timing}_p50_ms": (f"{timing} p50", format_ms),
    }
    pairs = [(title, metric) for title in groups for metric in metrics]
    titles = [f"{title}, {plural(turns, 'turn')}" for title, _ in pairs]
    figure, axes = panels(f"{rows['scenario'].iloc[0]}: {question}", titles, height=2.2)
    steps = list(rows[axis].unique())
    labelled = np.unique(np.linspace(0, len(steps) - 1, _MOST_LABELS).round().astype(int))
    letters = _PANEL_LETTERS // len(labelled)
    for panel, (title, metric) in zip(axes, pairs, strict=True):
        for reducer, case in groups[title].groupby("reducer", sort=False):
            by_step, shade = case.groupby(axis).first().reindex(steps), colour(str(reducer))
            values = by_step[metric].to_numpy(float)
            panel.plot(values, "o-", markersize=4, color=shade, label=reducer)
            if metric != "logical_bytes":
                busy = np.where(by_step["busy"] == 1, values, np.nan)
                panel.plot(busy, "o", markersize=4, color=shade, mfc="white")
        panel.set_xticks(labelled, [literal(steps[index], letters) for index in labelled])
        panel.set_xlim(-0.4, len(steps) - 0.6)
        if metric == "logical_bytes":
            panel.set_yscale("log")
        else:
            panel.set_ylim(0, panel.get_ylim()[1] * 1.05)
        units(panel.yaxis, *metrics[metric])
    legend(figure)
    return figure


def durability(_: Run, rows: pd.DataFrame) -> Figure:
    return _across(rows, "durability", "what does durability cost?", "turn")


def releases(_: Run, rows: pd.DataFrame) -> Figure:
    return _across(rows, RELEASE, "what do releases change?", "restore")
