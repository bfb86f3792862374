"""The reference is current, and every link to a page of the manual leads somewhere."""

import re
import runpy
from types import SimpleNamespace

import pytest
from conftest import ROOT

from ckptbench.results.cells import columns

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]
generate = SimpleNamespace(**runpy.run_path(DOCS / "generate.py"))


def text_of(file):
    return file.read_text(encoding="utf-8")


def test_the_reference_is_current():
    saved = {page.name: text_of(page) for page in generate.REFERENCE.glob("*.md")}
    del saved["checks.md"]
    assert saved == generate.pages(), "Run `make docs`."


def test_the_reference_has_every_kind_of_row():
    declared = {
        name
        for file in (generate.SOURCE / "results").glob("*.py")
        for name in re.findall(r"^class (\w+Row)\(", text_of(file), re.MULTILINE)
    }
    shown = {row.__name__ for files in generate.FILES.values() for row in files.values()}
    assert declared == shown - {"Finding"}


def test_the_reference_has_every_column_of_the_reference_run():
    for file in (ROOT / "results" / "reference").glob("*.csv"):
        record = (generate.FILES["`run`"] | generate.FILES["Several commands"])[file.stem]
        assert set(text_of(file).partition("\n")[0].split(",")) <= set(columns(record))


def test_the_reference_shows_every_docstring_that_has_sections():
    shown = {
        generate.module_file(module)
        for _, modules in generate.TOPICS.values()
        for module in modules.split()
    }
    assert shown == {file for file in generate.SOURCE.rglob("*.py") if "\n## " in text_of(file)}


def assert_leads_somewhere(target, anchor):
    assert target.exists()
    if anchor:
        headings = re.findall(r"^#+ (.*)", text_of(target), re.MULTILINE)
        anchors = {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}
        assert anchor in anchors, f"{target.name}#{anchor}"


@pytest.mark.parametrize(
    "page",
    [*PAGES, *sorted((ROOT / "notebooks").glob("*.ipynb"))],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)(?:#([\w-]+))?\)", text_of(page)):
        assert_leads_somewhere(page.parent / path if path else page, anchor)


def test_the_pages_that_the_code_names_exist():
    """In messages, templates, scripts and comments alike."""
    files = [
        file
        for folder in ("bench", "benchmarks", "examples", "scenarios")
        for file in (ROOT / folder).rglob("*")
        if file.is_file() and file.suffix != ".pyc"
    ]
    named = [
        found
        for file in [*files, ROOT / "Makefile"]
        for found in re.findall(
            r"(?<![\w/])(docs/[\w/-]+\.md)(?:#([\w-]+))?", file.read_text(errors="replace")
        )
    ]
    assert named
    for path, anchor in named:
        assert_leads_somewhere(ROOT / path, anchor)


def test_the_readme_lists_every_page_outside_the_reference():
    manual = text_of(ROOT / "README.md").partition("## Manual")[2]
    pages = [*DOCS.glob("*.md"), *DOCS.glob("contributing/*.md"), DOCS / "reference/README.md"]
    assert sorted(re.findall(r"\]\(docs/(.*?)\)", manual)) == sorted(
        str(page.relative_to(DOCS)) for page in pages
    )


def test_the_options_that_the_manual_names_exist():
    options = set(re.findall(r"--[a-z][a-z\d-]+", generate.options_page())) | {"--help"}
    for page in [ROOT / "README.md", *DOCS.glob("*.md"), *DOCS.glob("reference/*.md")]:
        assert set(re.findall(r"`(--[a-z][a-z\d-]+)", text_of(page))) <= options, page.name
