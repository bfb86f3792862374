"""A page as terminal text: the whole answer, and as much evidence as fits one screen."""

import io
import itertools
from collections.abc import Iterable, Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.table import Table as Grid
from rich.text import Text

from ckptbench.model.finding import code
from ckptbench.report.page import Page, Section, Table, first_rows
from ckptbench.report.spans import TextSpan, spans
from ckptbench.report.terms import Glossary
from ckptbench.support.progress import printable

COLUMNS, LINES = 80, 24
_PYTHON_LINES = 60
"""As many as pandas prints of a frame."""
_FOLDED_WIDTH = 26
"""A column of text is folded to no less than this before a column is dropped."""
_LONGEST_NAME = 40
"""A name is not folded unless it takes more than half of the screen."""
_GAP = 2
_STYLES = {"good": "green", "bad": "bold red", "doubtful": "yellow", "": ""}


def show(page: Page, footer: str = "", console: Console | None = None) -> None:
    console = console or Console(highlight=False)
    console.width = min(console.width, COLUMNS) if console.is_terminal else COLUMNS
    glossary = Glossary(page)
    terms = glossary.for_answer()
    terms += [term for section in page.brief()[:1] for term in glossary.for_section(section)]
    for block in Screen(console).blocks(page, terms):
        if isinstance(block, Text) and not block.no_wrap:
            block = Text("\n").join(map(_trimmed, block.wrap(console, console.width)))
        console.print(block, soft_wrap=isinstance(block, Text))
    if footer:  # A path is left whole, to be clicked or copied.
        console.print(Text(printable(footer)), soft_wrap=True)


def as_text(page: Page) -> str:
    """The same with a line for each paragraph, for Python's prompt to wrap as it likes."""
    text = io.StringIO()
    console = Console(file=text, width=COLUMNS, force_jupyter=False, force_terminal=False)
    for block in Screen(console, _PYTHON_LINES).blocks(page):
        console.print(block, soft_wrap=isinstance(block, Text))
    return text.getvalue()


def _trimmed(line: Text) -> Text:
    line.rstrip()
    return line


class Screen:
    """A screen lays one page out within the width of a console and a number of lines."""

    def __init__(self, console: Console, lines: int = LINES) -> None:
        self._console, self._lines = console, lines

    def blocks(self, page: Page, terms: Sequence[str] = ()) -> list[RenderableType]:
        """`terms` are explained at the end, as far as there is room."""
        blocks: list[RenderableType] = [self._say(c.text, "yellow") for c in page.caveats]
        if blocks:
            blocks.append(Text())
        for finding in page.answer:
            blocks.append(self._say(finding.evidence, "bold"))
            if finding.remedy:
                blocks.append(self._say(f"What to do: {finding.remedy}"))
        blocks += [self._say(f"Note: {note}", "yellow") for note in page.notes]

        sections = page.brief()
        for with_code in (True, False):
            words = [self._words(section, with_code) for section in sections]
            room = self._lines - 1 - self._height([*blocks, *itertools.chain(*words)])
            if room >= 0:
                break
        for section, own in zip(sections, words, strict=True):
            blocks += own
            for number, table in enumerate(section.tables):
                heading = "" if own or number else section.heading
                shown = self._fitted(table, table.caption or heading, room)
                blocks += shown
                # Once a table is left out so are the later ones, which matter less.
                room = room - self._height(shown) if shown else 0
        for count in range(len(terms), 0, -1):
            explained = [Text(), self._say(" ".join(terms[:count]), "dim")]
            if self._height(explained) <= room:
                return [*blocks, *explained]
        return blocks

    def _words(self, section: Section, with_code: bool) -> list[Text]:
        lines = [self._say(text) for text in section.text]
        if with_code:
            listing = section.code.splitlines()
            lines += [Text(f"    {printable(line)}", "cyan", no_wrap=True) for line in listing]
        elif section.code:
            lines.append(Text("The code is in the report.", "dim"))
        return [Text(), self._say(section.heading, "bold"), *lines] if lines else []

    def _fitted(self, table: Table, title: str, room: int) -> list[RenderableType]:
        """With as many rows as there is room for."""
        above = [Text(), self._say(title, "bold")] if title else [Text()]
        for count in range(min(len(table.frame), table.brief_rows, room), 0, -1):
            rows, more = first_rows(table, count)
            grid = self._grid(rows)
            if len(grid.columns) < len(rows.shown):
                more = f"More {'rows and ' if more else ''}columns are in the report."
            blocks: list[RenderableType] = [*above, grid]
            if more:
                blocks.append(Text(more, "dim"))
            if self._height(blocks) <= room:
                return blocks
        return []

    def _grid(self, table: Table) -> Grid:
        rows = [[self._text(c.spans, _STYLES[c.tone], False) for c in r] for r in table.rows()]
        grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
        titles = [self._text(spans(column.full_title), "", False) for column in table.shown]
        widest = [max(cell.cell_len for cell in cells) for cells in zip(*rows, strict=True)]
        left = self._console.width + _GAP
        unfolded = [max(width, title.cell_len) for width, title in zip(widest, titles, strict=True)]
        all_fits = sum(unfolded) + _GAP * len(unfolded) <= left
        for column, title, width in zip(table.shown, titles, widest, strict=True):
            # A figure is never cut or folded; titles and long texts give way.
            whole = column.is_numeric or width <= (_LONGEST_NAME if column.code else _FOLDED_WIDTH)
            least = max([width if whole else _FOLDED_WIDTH, *map(cell_len, title.plain.split())])
            left -= least + _GAP
            if left < 0 and grid.columns:
                break
            grid.add_column(
                title,
                justify="right" if column.is_numeric else "left",
                overflow="fold",
                width=least if whole and not all_fits else None,
            )
        for row in rows:
            grid.add_row(*row[: len(grid.columns)])
        return grid

    def _say(self, sentence: str, style: str = "") -> Text:
        return self._text(spans(sentence), style, backticks=not self._console.is_terminal)

    def _text(self, parts: Iterable[TextSpan], style: str, backticks: bool) -> Text:
        text = Text(style=style)
        for part in parts:
            shown = printable(part.text)
            if part.is_code:
                text.append(code(shown) if backticks else shown, "cyan")
            else:
                text.append(shown)
        return text

    def _height(self, blocks: Iterable[RenderableType]) -> int:
        return sum(len(self._console.render_lines(block, pad=False)) for block in blocks)
