"""What a result has to say, apart from how it is shown.

The terminal shows the caveats, the brief tables, the findings and the notes, and cuts none of
them to fit: a page keeps those to about 30 lines, and puts the rest in `details` and its sections.
The report shows the caveats, the findings, the notes, the lead plots, the details and the sections.

    Page(
        "Production storage",
        [Finding("forecast", "chat", "With `plain` the store takes 3.1 TB.", "Use `delta:100`.")],
        [
            Section("Forecast", tables=[Table(rows, [CASE, DISK, VERDICT], brief=True)]),
            Section("Every figure", tables=[Table(rows, every_column)], folded=True),
        ],
        notes=["Threads are taken to be kept for 90 days."],
        leads=[Plot("disk", "Bands are the ranges.", "report.size.plots:over_time", [rows])],
    )

All text is plain, except that what stands between backticks is shown as code. Pass a user's name
through `report.spans.code`, or show it in a `Column(code=True)`. Nothing else is markup.

The terms of `report.terms` are explained in the report, if the page uses them.
"""

import pkgutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from ckptbench.model.finding import Finding
from ckptbench.report.spans import TextSpan, spans

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_VERDICTS = {
    "good": ("good", "pass", "ok", "better", "yes", "fixed"),
    "bad": (
        "bad",
        "fail",
        "failed",
        "worse",
        "no",
        "broken",
        "error",
        "incomplete",
        "timeout",
        "wrong_state",
        "over_budget",
        "too_large",
    ),
    "doubtful": ("doubtful", "unsure", "differs", "unsupported", "skipped"),
}
TONES = {word: tone for tone, words in _VERDICTS.items() for word in words}
"""The words that colour a cell: `good` is green, `bad` is red and `doubtful` is amber."""
_KINDS = {
    "good": ("bytes_better", "time_better", "checks_pass", "checks_fixed"),
    "bad": (
        "bytes_worse", "time_worse", "limit_passed", "other_state", "case_broken", "checks_fail",
        "checks_broken", "errors",
    ),
    "doubtful": ("time_unsure", "not_compared", "no_figures", "row_limit"),
}  # fmt: skip
KIND_TONES = TONES | {kind: tone for tone, kinds in _KINDS.items() for kind in kinds}
"""The kinds that colour a finding's box. A status is a kind too."""


@dataclass(frozen=True)
class Column:
    """A column says how one column of a frame is titled and shown."""

    key: str
    title: str
    format: Callable[[float], str] | None = None
    """How a number is shown. None for text."""
    verdict: str = ""
    """The key of the column whose word, if it is in `TONES`, colours this one. May be its own."""
    code: bool = False
    """Whether its cells are names or users' text, to be shown as code exactly as they are."""
    group: str = ""
    """A title above this column and its neighbours of the same group."""
    figures: bool = False
    """Whether its cells are figures that are already text, to be aligned as numbers are."""
    mark: str = ""
    """The key of the column whose text goes before each figure, or stands in for a missing one."""

    @property
    def is_numeric(self) -> bool:
        return self.figures or self.format is not None

    def show(self, number: float) -> str:
        return (self.format or str)(number)

    @property
    def full_title(self) -> str:
        return f"{self.group} {self.title}".strip()


@dataclass(frozen=True)
class Cell:
    """A cell is one value of a table, ready to show."""

    text: str
    number: float | None = None
    tone: str = ""
    code: bool = False

    @property
    def spans(self) -> list[TextSpan]:
        return [TextSpan(self.text, is_code=True)] if self.code else spans(self.text)


@dataclass(frozen=True)
class Table:
    """A table is a frame and the columns of it to show. One without rows is left out."""

    frame: pd.DataFrame
    columns: Sequence[Column]
    """The most important first: a terminal drops the last ones where they do not fit."""
    brief: bool = False
    """Whether the terminal, Markdown and a notebook show it too."""
    terminal_rows: int | None = 5
    """The most rows that the terminal then shows. None for all, and 0 where findings tell of it."""
    folded: str = ""
    """If given, the HTML shows only this label, and the table when the label is clicked."""
    caption: str = ""
    """A line above the table that says what its cells are."""

    @cached_property
    def shown(self) -> list[Column]:
        """Without the columns that are empty throughout."""
        filled = (self.frame.notna() & self.frame.ne("")).any()
        return [column for column in self.columns if filled[column.key]]

    def rows(self) -> Iterator[list[Cell]]:
        for row in self.frame.to_dict("records"):
            yield [_cell(column, row) for column in self.shown]


def _cell(column: Column, row: Mapping[Any, Any]) -> Cell:
    value = row[column.key]
    tone = TONES.get(row[column.verdict], "") if column.verdict else ""
    mark = row[column.mark] if column.mark else ""
    if pd.isna(value) or value == "":
        return Cell(mark, tone=tone) if mark in TONES else Cell("")
    if column.format:
        return Cell(mark + column.format(value), float(value), tone)
    return Cell(str(value), tone=tone, code=column.code)


@dataclass(frozen=True)
class Plot:
    """A plot is a figure that is yet to be drawn."""

    name: str
    """Also its file's name."""
    caption: str
    drawn_by: str
    """`module:function`. It is imported only to draw, as matplotlib is slow to import."""
    arguments: Sequence[Any]

    def draw(self) -> "Figure":
        figure: Figure = pkgutil.resolve_name(f"ckptbench.{self.drawn_by}")(*self.arguments)
        return figure


@dataclass(frozen=True)
class Section:
    """A section is one heading's evidence: text, code, tables and plots, in that order."""

    heading: str
    text: Sequence[str] = ()
    tables: Sequence[Table] = ()
    plots: Sequence[Plot] = ()
    code: str = ""
    brief: bool = False
    """Whether its text and code go to the terminal and to Markdown too."""
    folded: bool = False
    """Whether the HTML shows only its heading until that is clicked."""
    findings: Sequence[Finding] = ()
    """Lesser findings, which open it in the HTML, and are saved with the page's own."""

    @property
    def is_empty(self) -> bool:
        has_rows = any(len(table.frame) for table in self.tables)
        return not (self.findings or self.text or self.code or self.plots or has_rows)


@dataclass(frozen=True)
class Page:
    """A page is all that one result has to say. Sections with nothing in them are left out."""

    title: str
    findings: Sequence[Finding]
    """The answer, most important first. Keep all of it to about ten lines of 80 columns."""
    sections: Sequence[Section]
    notes: Sequence[str] = field(default_factory=list)
    """What was assumed, and other conditions of the answer. They follow it in every form."""
    caveats: Sequence[Finding] = ()
    """What was not measured, or was substituted. They are the first lines of every form."""
    leads: Sequence[Plot] = ()
    """The plots that show the answer."""
    terms: Mapping[str, str] = field(default_factory=dict)
    """This page's own terms, each with the full sentence that explains it."""
    details: Sequence[Finding] = ()
    """Further findings, which every form but the terminal shows."""

    @property
    def answer(self) -> list[Finding]:
        """The findings. A remedy that several of them share is left with the last."""
        return _without_repeated_remedies(self.findings, said=())

    @property
    def further(self) -> list[Finding]:
        """The details likewise, and without the remedies of the answer."""
        return _without_repeated_remedies(self.details, [f.remedy for f in self.findings])

    @property
    def plots(self) -> dict[str, Plot]:
        plots = [*self.leads, *(plot for section in self.sections for plot in section.plots)]
        return {plot.name: plot for plot in plots}

    def brief(self) -> list[Section]:
        """The parts that belong in a terminal or a pull request."""
        short = [
            replace(
                section,
                text=section.text if section.brief else (),
                code=section.code if section.brief else "",
                tables=[table for table in section.tables if table.brief and len(table.frame)],
                plots=(),
                findings=(),
            )
            for section in self.sections
        ]
        return [section for section in short if not section.is_empty]


def _without_repeated_remedies(findings: Sequence[Finding], said: Sequence[str]) -> list[Finding]:
    last = {f.remedy: index for index, f in enumerate(findings) if f.remedy not in said}
    return [
        finding if last.get(finding.remedy) == index else finding._replace(remedy="")
        for index, finding in enumerate(findings)
    ]


def first_rows(table: Table, most: int = 200) -> tuple[Table, str]:
    """A table cut to `most` rows, and a sentence that says so. That takes a row's place itself."""
    more = len(table.frame) - most
    if more <= 1:
        return table, ""
    return replace(table, frame=table.frame.head(most)), f"{more:,} more rows are in the report."
