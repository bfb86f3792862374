"""How every plot looks: panels, colours and axes in human units."""

import io
import math
import warnings
from collections.abc import Callable, Sequence

import pandas as pd
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from PIL import Image

from ckptbench.model.reducer import Reducer
from ckptbench.support.progress import printable
from ckptbench.support.units import format_bytes

# Okabe and Ito's palette, which stays distinct under colour blindness.
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
GREY = "#8a9199"
_REDUCERS = {
    "plain": "#d55e00", "as-is": "#333333", "delta": "#cc79a7", "delta:100": "#0072b2",
    "delta:1000": "#009e73", "transcript": "#e69f00",
}  # fmt: skip
VERDICT_COLOURS = {"good": "#1a7f45", "bad": "#c62828", "doubtful": "#b07d00", "": "#57606a"}
_WIDTH, _DPI = 8.4, 110
_TITLE_POINTS, _TITLE_LETTERS = 12, 76
"""A longer title is set smaller, to fit the width."""
_LEGEND_LETTERS = 104
"""As many as fit the width, where a key and its gaps count as `_KEY_LETTERS`."""
_KEY_LETTERS = 6
_EFFORT = 3
"""zlib's level. Higher ones take twice the time, for files a tenth smaller."""


class Chart(Figure):
    """A chart is a figure that a notebook shows without pyplot."""

    def _repr_png_(self) -> bytes:
        return png(self)


def colour(reducer: str) -> str:
    frequency = Reducer.parse(reducer).frequency or 1
    return _REDUCERS.get(reducer) or to_hex(colormaps["turbo"](math.log(frequency, 7) % 1))


def literal(text: str, limit: int = 60) -> str:
    """A user's text as a label. Between dollar signs it would be read as mathematics."""
    text = printable(text)
    return (text if len(text) <= limit else f"{text[: limit - 1]}…").replace("$", r"\$")


def panels(
    question: str, titles: Sequence[str], height: float = 2.7, left: float = 0.95, across: int = 2
) -> tuple[Figure, list[Axes]]:
    """Margins are fixed, in inches: an automatic layout draws everything twice."""
    columns = min(len(titles), across)
    rows = math.ceil(len(titles) / columns)
    total = rows * (height + 0.95) + 0.7
    figure = Chart(figsize=(_WIDTH, total), dpi=_DPI)
    question = literal(question, 100)
    points = _TITLE_POINTS * min(1, _TITLE_LETTERS / len(question))
    figure.suptitle(question, x=0.01, y=1 - 0.1 / total, ha="left", weight="bold", size=points)
    width = (_WIDTH - 0.25) / columns - left
    axes = []
    for index, title in enumerate(titles):
        row, column = divmod(index, columns)
        x, y = left + column * (width + left), total - 1.1 - height - row * (height + 0.95)
        panel = figure.add_axes((x / _WIDTH, y / total, width / _WIDTH, height / total))
        # With `y` given, matplotlib does not measure every tick to place the title.
        panel.set_title(literal(title), loc="left", fontsize=10, y=1)
        panel.xaxis.set_label_coords(0.5, -0.3 / height)
        panel.yaxis.set_label_coords(-(left - 0.22) / width, 0.5)
        panel.spines[["top", "right"]].set_visible(False)
        panel.tick_params(labelsize=9)
        panel.grid(color="#e8ebee")
        panel.set_axisbelow(True)
        axes.append(panel)
    return figure, axes


def labelled_rows(
    question: str, titles: Sequence[str], labels: Sequence[str]
) -> tuple[Figure, list[Axes]]:
    """Panels one below another, each with a row for each label."""
    left = 0.3 + 0.072 * max(map(len, labels))
    figure, axes = panels(question, titles, height=0.3 * len(labels) + 0.3, left=left, across=1)
    for panel in axes:
        panel.set_yticks(range(len(labels)), labels)
        panel.set_ylim(len(labels) - 0.4, -0.6)
        panel.grid(False)
    return figure, axes


def guides(panel: Axes, first: float, last: float, low: float, high: float) -> None:
    """On log-log axes: linear growth from `low`, and quadratic growth from `high`."""
    for label, power, start, dashes in (("linear", 1, low, ":"), ("quadratic", 2, high, "--")):
        ends = [start, start * (last / first) ** power]
        panel.plot([first, last], ends, dashes, color=GREY, linewidth=1, label=label, zorder=3)


def legend(figure: Figure) -> None:
    entries: dict[str, Artist] = {}
    for panel in figure.axes:
        entries |= {label: h for h, label in zip(*panel.get_legend_handles_labels(), strict=True)}
    corner = (0.005, 1 - 0.36 / figure.get_figheight())
    lines = math.ceil(sum(len(label) + _KEY_LETTERS for label in entries) / _LEGEND_LETTERS)
    figure.legend(
        list(entries.values()), list(entries), loc="upper left", bbox_to_anchor=corner,
        frameon=False, ncols=math.ceil(len(entries) / lines) if entries else 1, fontsize=9,
        borderaxespad=0, borderpad=0.2, labelspacing=0.2, columnspacing=1.2, handletextpad=0.4,
    )  # fmt: skip


def units(
    axis: Axis, label: str, text: Callable[[float], str], ticks: Sequence[float] = ()
) -> None:
    """Call it once the data is drawn and the scale is set."""
    low, high = sorted(axis.get_view_interval())
    if len(ticks):
        axis.set_ticks(list(ticks)[:: math.ceil(len(ticks) / 8)])
    elif axis.get_scale() == "log" and high / low > 5:
        axis.set_major_locator(
            LogLocator(subs=(1,) if high / low > 150 else (1, 2, 5), numticks=12)
        )
    else:
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: _trimmed(text(value))))
    axis.set_label_text(label, fontsize=9)


def _trimmed(quantity: str) -> str:
    number, space, unit = quantity.partition(" ")
    return (number.rstrip("0").rstrip(".") if "." in number else number) + space + unit


def shares(question: str, table: pd.DataFrame) -> Figure:
    """A bar for each row of bytes, split by column. The smallest columns are taken together."""
    totals = table.sum(axis=1)
    parts = table.div(totals, axis=0)
    largest = parts.max().nlargest(len(PALETTE) - 1).index
    parts = parts[largest].assign(**{"all else": (1 - parts[largest].sum(axis=1)).clip(lower=0)})
    labels = [
        f"{literal(str(name), 44)}  ({format_bytes(total)})" for name, total in totals.items()
    ]
    figure, (panel,) = labelled_rows(question, [""], labels)
    starts = parts.cumsum(axis=1) - parts
    for name, shade in zip(parts, [*PALETTE[: len(largest)], GREY], strict=True):
        label = " " + literal(str(name), 26)  # A legend skips names that start with "_".
        panel.barh(range(len(table)), parts[name], left=starts[name], color=shade, label=label)
    panel.set_xlim(0, 1)
    units(panel.xaxis, "share of logical bytes", lambda share: f"{share:.0%}")
    legend(figure)
    return figure


def png(figure: Figure) -> bytes:
    canvas = FigureCanvasAgg(figure)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # A name in another script.
        pixels, size = canvas.print_to_buffer()  # type: ignore[no-untyped-call]
    out = io.BytesIO()
    Image.frombytes("RGBA", size, pixels).convert("RGB").save(out, "PNG", compress_level=_EFFORT)
    return out.getvalue()
