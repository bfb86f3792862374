"""A page as Markdown, for a pull request."""

import re
from collections.abc import Iterable, Iterator

from ckptbench.model.finding import code
from ckptbench.report.page import Cell, Page, Table, first_rows
from ckptbench.report.spans import TextSpan, spans
from ckptbench.report.terms import Glossary
from ckptbench.support.progress import printable


def markdown(page: Page) -> str:
    glossary = Glossary(page)
    blocks = [f"## {_text(page.title)}", *(f"> {_text(c.text)}" for c in page.caveats)]
    for finding in (*page.answer, *page.further):
        remedy = f" **What to do:** {_text(finding.remedy)}" if finding.remedy else ""
        blocks.append(_text(finding.evidence) + remedy)
    blocks += [f"> {_text(note)}" for note in page.notes]
    blocks += _small(glossary.for_answer())
    for section in page.brief():
        blocks += [f"### {_text(section.heading)}", *map(_text, section.text)]
        if section.code:
            blocks.append("\n".join(f"    {printable(s)}" for s in section.code.splitlines()))
        for table in section.tables:
            shown, more = first_rows(table)
            blocks += [_text(table.caption), "\n".join(table_lines(shown)), more]
        blocks += _small(glossary.for_section(section))
    return "\n\n".join(filter(None, blocks)) + "\n"


def table_lines(table: Table) -> Iterator[str]:
    def line(cells: Iterable[str]) -> str:
        # Within a table, a bar ends the cell even where it stands in code.
        return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"

    yield line(_text(column.full_title) for column in table.shown)
    yield line("--:" if column.is_numeric else "---" for column in table.shown)
    for row in table.rows():
        yield line(map(_cell, row))


def _cell(cell: Cell) -> str:
    text = "".join(map(_span, cell.spans))
    return f"**{text}**" if cell.tone == "bad" else text


def _small(sentences: list[str]) -> list[str]:
    return [f"<sub>{_text(' '.join(sentences))}</sub>"] if sentences else []


def _text(text: str) -> str:
    return "".join(map(_span, spans(text)))


def _span(span: TextSpan) -> str:
    if span.is_code:
        return code(printable(span.text))
    # An underscore inside a word is no emphasis, and is common in names.
    return re.sub(r"[\\`*\[\]<>~&$@#!]|\b_|_\b", r"\\\g<0>", printable(span.text))
