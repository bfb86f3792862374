"""One page in each of its forms."""

import ast
import io
import re
import textwrap
from dataclasses import replace
from html import unescape

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from matplotlib.colors import to_rgb
from PIL import Image
from rich.console import Console

from ckptbench.model.finding import Finding, code
from ckptbench.report import figures, html, terminal
from ckptbench.report.markdown import markdown
from ckptbench.report.page import Column, Page, Section, Table
from ckptbench.report.spans import TextSpan, spans
from ckptbench.report.terms import TERMS, Glossary
from ckptbench.results.manifest import Manifest
from ckptbench.support.units import format_bytes

ROWS = pd.DataFrame({"name": [f"row{n}" for n in range(90)], "size": 123_456, "verdict": "worse"})
COLUMNS = [
    Column("name", "name", code=True),
    Column("size", "logical", format_bytes),
    Column("verdict", "verdict", verdict="verdict"),
]
PAGE = Page(
    "Title",
    [Finding("growth", "chat", "The answer is `plain`. " + "It is long. " * 20, "The remedy.")],
    [Section("Evidence", tables=[Table(ROWS, COLUMNS, brief=True)])],
    ["The assumption."],
    [Finding("not_measured", "chat", "The caveat.")],
)


def piped(page):
    text = io.StringIO()
    terminal.show(page, "Report: here", Console(file=text, width=300))
    return text.getvalue()


@pytest.fixture
def as_html(tmp_path):
    def as_html(page):
        html.write_report(page, Manifest(verb="run", command=""), tmp_path)
        return (tmp_path / "report.html").read_text().partition("<body>")[2]

    return as_html


def test_every_form_has_the_caveats_first_and_a_terminal_its_figures_next(as_html):
    answer = ("The answer", "The remedy.", "The assumption.")
    for forms, parts in [
        ((piped, terminal.as_text), ("The caveat.", "row0", *answer)),
        ((markdown, html.fragment, as_html), ("The caveat.", *answer, "row0")),
    ]:
        for form in forms:
            places = list(map(form(PAGE).index, parts))
            assert places == sorted(places)


def test_details_are_in_every_form_but_the_terminal(as_html):
    page = replace(PAGE, details=[Finding("cause", "", "The detail.", "The remedy.")])
    assert "The detail." not in piped(page)
    for text in (markdown(page), html.fragment(page), as_html(page)):
        assert "The detail." in text and text.count("The remedy.") == 1


def test_a_pipe_gets_80_columns_and_is_told_of_the_rows_that_are_left_out():
    lines = piped(PAGE).splitlines()
    assert max(map(len, lines)) <= 80
    assert sum(line.startswith("row") for line in lines) == 5
    assert "85 more rows are in the report." in lines


def test_an_answer_is_never_cut_and_neither_is_a_figure():
    many = [Finding("growth", "", f"Finding {number}.") for number in range(40)]
    text = piped(replace(PAGE, findings=many))
    assert "Finding 39." in text and "row0" in text
    wide = Table(ROWS.head(1), COLUMNS[:1] + COLUMNS[1:2] * 20, brief=True)
    text = piped(replace(PAGE, sections=[Section("Wide", tables=[wide])]))
    assert re.search(r"^row0( +123 kB){8}$", text, re.M) and "More columns are in" in text


def test_a_long_name_is_folded_to_make_room_for_the_figures():
    table = Table(ROWS.head(1).assign(name="n" * 70), COLUMNS[:1] + COLUMNS[1:2] * 6, brief=True)
    text = piped(replace(PAGE, sections=[Section("Wide", tables=[table])]))
    assert text.count("123 kB") == 6 and len("".join(re.findall("^n{2,}", text, re.M))) == 70


def test_long_code_is_broken_where_it_stays_the_same_python():
    listing = f"# {'word ' * 30}\nlog: Annotated[list, Delta({'argument, ' * 20}last=1)]"
    text = piped(Page("", [], [Section("", code=listing, brief=True)])).removesuffix(
        "Report: here\n"
    )
    assert max(map(len, text.splitlines())) <= 80
    assert ast.dump(ast.parse(textwrap.dedent(text))) == ast.dump(ast.parse(listing))


def test_a_shared_remedy_is_said_once():
    findings = [Finding("growth", name, f"{name} grows.", "Do this.") for name in "ab"]
    assert markdown(Page("", findings, [])).count("Do this.") == 1


def test_code_verdicts_and_folds_are_marked(as_html):
    folded = Table(ROWS, COLUMNS, folded="All rows")
    text = as_html(replace(PAGE, sections=[Section("Evidence", tables=[folded]), Section("Empty")]))
    assert "<code>plain</code>" in text and "`" not in text.partition("<script>")[0]
    assert '<td class="bad">worse</td>' in text and "<summary>All rows</summary>" in text
    assert "Empty" not in text
    assert "The answer is `plain`." in markdown(PAGE)


NAMES = st.text('`<>&|*_\\[]()!#b ="', min_size=1).map(lambda middle: f"a{middle}z")


@given(NAMES)
def test_a_users_name_stays_text(name):
    assert spans(f"In {code(name)}.") == [
        TextSpan("In "),
        TextSpan(name, is_code=True),
        TextSpan("."),
    ]
    table = Table(pd.DataFrame({"name": [name]}), COLUMNS[:1], brief=True)
    page = Page("", [Finding("", "", f"In {code(name)}.")], [Section("", tables=[table])])
    for text in (html.fragment(page), MarkdownIt().enable("table").render(markdown(page))):
        assert list(map(unescape, re.findall("<code>([^<]*)</code>", text))) == [name, name]


@given(NAMES)
def test_a_sentence_makes_no_markup_but_code(sentence):
    page = Page("", [Finding("", "", sentence)], [])
    tags = re.findall(r"</?(\w+)", MarkdownIt().render(markdown(page)))
    assert set(tags) <= {"h2", "p", "code"}


def test_a_term_is_explained_once(as_html):
    glossary = Glossary(PAGE)
    assert glossary.for_answer() == [TERMS["plain"]]
    assert glossary.for_section(PAGE.sections[0]) == [TERMS["logical"]]
    assert glossary.for_section(PAGE.sections[0]) == []
    assert as_html(PAGE).count(TERMS["logical"]) == 1


def test_a_png_keeps_the_colours_of_pale_bands():
    figure, (panel,) = figures.panels("Bands", [""])
    reducers = ("plain", "delta:100", "delta:1000")
    for height, reducer in enumerate(reducers):
        panel.axhspan(height, height + 1, color=figures.colour(reducer), alpha=0.15)
    image = Image.open(io.BytesIO(figures.png(figure))).convert("RGB")
    large = [rgb for count, rgb in image.getcolors(2**24) if count > 10_000]
    for reducer in reducers:
        pale = [255 * (0.85 + 0.15 * part) for part in to_rgb(figures.colour(reducer))]
        assert any(rgb == pytest.approx(pale, abs=1.5) for rgb in large)
