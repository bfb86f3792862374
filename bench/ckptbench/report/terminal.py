"""A page as terminal text: its caveats, its figures, and its answer. The report has the rest."""

import io
import textwrap
from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from ckptbench.model.finding import code
from ckptbench.report.page import Column, Page, Table, first_rows
from ckptbench.report.spans import TextSpan, spans
from ckptbench.support.progress import printable

COLUMNS = 80
_NARROWEST_NAME, _NARROWEST_TEXT = 10, 26
"""How far a column of text is folded, before the figures and after them."""
_GAP = 2
_INDENT = "    "
_STYLES = {"good": "green", "bad": "bold red", "doubtful": "yellow", "": ""}


def show(page: Page, footer: str = "", console: Console | None = None) -> None:
    console = console or Console(highlight=False)
    console.width = min(console.width, COLUMNS) if console.is_terminal else COLUMNS
    for paragraph in _paragraphs(page, console):
        for line in paragraph.wrap(console, console.width):
            line.rstrip()
            console.print(line, soft_wrap=True)
    if footer:  # A path is left whole, to be clicked or copied.
        console.print(Text(printable(footer)), soft_wrap=True)


def as_text(page: Page) -> str:
    """The same with a line for each paragraph, for Python's prompt to wrap as it likes."""
    console = Console(file=io.StringIO(), width=COLUMNS, force_jupyter=False, force_terminal=False)
    return "".join(f"{paragraph.plain.rstrip()}\n" for paragraph in _paragraphs(page, console))


def _paragraphs(page: Page, console: Console) -> Iterator[Text]:
    def say(sentence: str, style: str = "") -> Text:
        return _text(spans(sentence), style, backticks=not console.is_terminal)

    yield from (say(caveat.text, "yellow") for caveat in page.caveats)
    if page.caveats:
        yield Text()
    sections = page.brief()
    for section in sections:
        for table in (table for table in section.tables if table.terminal_rows != 0):
            yield say(table.caption or section.heading, "bold")
            yield from _table_lines(table, console)
            yield Text()
    for finding in page.answer:
        yield say(finding.evidence, "bold")
        if finding.remedy:
            yield say(f"What to do: {finding.remedy}")
    for section in sections:
        yield from map(say, section.text)
        for line in section.code.splitlines():
            yield from (Text(part, "cyan") for part in _code_lines(printable(line), console.width))
    yield from (say(f"Note: {note}", "yellow") for note in page.notes)


def _code_lines(line: str, width: int) -> list[str]:
    """A long statement is broken between its arguments, where it is still Python."""
    first = _INDENT + line[: len(line) - len(line.lstrip())]
    if line.lstrip().startswith("#"):
        return textwrap.wrap(
            line.lstrip(), width, initial_indent=first, subsequent_indent=f"{first}# "
        )
    lines = [first]
    for part in line.lstrip().replace(", ", ", \n").splitlines():
        if lines[-1].strip() and len(lines[-1] + part.rstrip()) > width:
            lines.append(first + _INDENT)
        lines[-1] += part
    return lines


def _table_lines(whole: Table, console: Console) -> Iterator[Text]:
    table, more = first_rows(whole, whole.terminal_rows or len(whole.frame))
    rows = [[_text(cell.spans, _STYLES[cell.tone]) for cell in row] for row in table.rows()]
    titles = [_text(spans(column.full_title)) for column in table.shown]
    widths = _widths(table.shown, titles, rows, console.width)
    grid = Grid(box=None, pad_edge=False, padding=(0, _GAP // 2))
    for column, title, width in zip(table.shown, titles, widths, strict=False):
        grid.add_column(
            title, justify="right" if column.is_numeric else "left", overflow="fold", width=width
        )
    for row in rows:
        grid.add_row(*row[: len(widths)])
    for line in console.render_lines(grid, pad=False):
        yield Text.assemble(*((part.text, part.style or "") for part in line))
    if len(widths) < len(table.shown):
        more = f"More {'rows and ' if more else ''}columns are in the report."
    if more:
        yield Text(more, "dim")


def _widths(
    columns: Sequence[Column], titles: Sequence[Text], rows: Sequence[Sequence[Text]], room: int
) -> list[int]:
    """Of the columns that fit. Titles are folded first, then names. A figure never is."""

    def span(widths: Sequence[int]) -> int:
        return sum(widths) + _GAP * (len(widths) - 1)

    cells = [max(cell.cell_len for cell in column) for column in zip(*rows, strict=True)]
    widths = [max(width, title.cell_len) for width, title in zip(cells, titles, strict=True)]
    needed = 1 + max((n for n, column in enumerate(columns) if column.is_numeric), default=0)
    if span(widths[:needed]) > room:
        words = [map(cell_len, title.plain.split()) for title in titles]
        widths = [max([width, *own]) for width, own in zip(cells, words, strict=True)]
    names = [n for n in range(needed) if not columns[n].is_numeric]
    while span(widths[:needed]) > room and any(widths[n] > _NARROWEST_NAME for n in names):
        widths[max(names, key=widths.__getitem__)] -= 1
    fitting = widths[:1]
    for column, width in zip(columns[1:], widths[1:], strict=True):
        left = room - span(fitting) - _GAP
        if left < (width if column.is_numeric or column.code else min(width, _NARROWEST_TEXT)):
            break
        fitting.append(min(width, left))
    return fitting


def _text(parts: Iterable[TextSpan], style: str = "", backticks: bool = False) -> Text:
    text = Text(style=style)
    for part in parts:
        shown = printable(part.text)
        if part.is_code:
            text.append(code(shown) if backticks else shown, "cyan")
        else:
            text.append(shown)
    return text
