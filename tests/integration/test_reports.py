"""Results as people meet them: in a browser, in a notebook and in pytest."""

import json
import runpy
import shutil
import subprocess
import sys

import pytest
from conftest import ROOT, missing, run_notebook
from playwright.sync_api import sync_playwright

import ckptbench

REFERENCE = ROOT / "results" / "reference"
SMALLER = [
    ("[200, 400, 800, 1600]", "[10, 20, 40]"),
    ("list(published.index)", "[10]"),
    ("turns == 200", "turns == 10"),
    ('"crash_*"', '"crash_exit"'),
    ('file, "40"', 'file, "6"'),
    ("[10, 20],", "[6],"),
    ("median=4,p99=15,max=20", "median=2,p99=5,max=6"),
]
"""What the notebooks measure themselves is cut down."""


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        missing("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(
    scope="module", params=["single", "grid", pytest.param("reference", marks=pytest.mark.sweep)]
)
def report(request, measure, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    if request.param == "reference":
        result = ckptbench.load(shutil.copytree(REFERENCE, folder / "run"))
    elif request.param == "grid":
        result = measure("chat", turns="2,4", reducer="plain,delta:3")
    else:
        odd = folder / "<img src=x onerror=alert(1)> $a^$.py"
        odd.write_text("from ckptbench.scenarios.append import scenario")
        result = measure(odd, turns=1, reducer="plain")
    result.write_report()
    return result.folder / "report.html"


@pytest.mark.parametrize("width", [1366, 375])
def test_a_report_works_offline_fits_the_screen_and_sorts(browser, report, width):
    with browser.new_page(viewport={"width": width, "height": 800}, offline=True) as page:
        events = []
        for event in ("request", "pageerror", "dialog"):
            page.on(event, lambda happened: events.append(happened))
        page.goto(report.as_uri())
        assert len(events) == 1  # The page itself.
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate("document.documentElement.scrollHeight") < 7500
        assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
        assert page.locator("img").first.is_visible()
        assert "`" not in page.locator("body").inner_text()
        table = page.locator("table").last
        assert not table.is_visible()
        page.get_by_text("Every figure").click()
        if width == 375:
            page.locator("details[open]").get_by_text("Scroll sideways").wait_for()
        for descending in (False, True):
            table.get_by_text("logical", exact=True).click()
            cells = table.locator("td:nth-child(4)").evaluate_all(
                "cells => cells.map(c => +c.dataset.sort)"
            )
            assert cells == sorted(cells, reverse=descending) and min(cells) > 0


def test_the_reference_run_opens_whole_and_is_small():
    run = ckptbench.load(REFERENCE)
    assert set(run.summary["status"]) == {"ok"}
    for frame in (run.summary, run.samples, run.channels, run.growth):
        assert list(frame["case_id"].unique()) == run.manifest.cases
    assert run.summary.query("reducer == 'delta:1000'")["snapshots"].max() >= 2
    assert sum(file.stat().st_size for file in REFERENCE.rglob("*")) < 4e6


def test_a_folder_from_a_later_format_or_a_damaged_one_is_refused(cli, tmp_path):
    folder = shutil.copytree(REFERENCE, tmp_path / "r")
    (folder / "summary.csv").write_text("case_id\nx")
    assert "summary.csv" in cli("report", "r", status=2).stderr
    (folder / "run.json").write_text(json.dumps({"format_version": 99}))
    assert "newer ckptbench" in cli("report", "r", status=2).stderr


@pytest.fixture(scope="module")
def small(measure):
    return measure("chat", turns="8,16", reducer="plain,delta:10", durability="async,exit").folder


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("name", "plots"),
    [
        ("1-growth", 2),
        ("3-durability", 1),
        ("5-sizing", 0),
        ("6-audit", 1),
        ("7-real-app", 1),
    ],
)
def test_a_notebook_runs_on_a_small_run(small, no_reports, name, plots):
    results = None if name in ("6-audit", "7-real-app") else small
    assert len(run_notebook(name, results, SMALLER)) == plots


@pytest.mark.sweep
def test_a_notebook_runs_in_a_kernel_and_shows_its_plots(small):
    execute = runpy.run_path(ROOT / "notebooks" / "refresh.py")["execute"]
    cells = execute(ROOT / "notebooks" / "2-snapshot-frequency.ipynb", small).cells
    outputs = [output for cell in cells for output in cell.get("outputs", ())]
    assert sum("image/png" in output.get("data", ()) for output in outputs) == 2


def test_the_pytest_plugin_names_the_channel_to_blame(tmp_path):
    (tmp_path / "test_budget.py").write_text("""
import sys
def test_start_up():
    assert not {"pandas", "psycopg", "langgraph", "ckptbench.engine.options"} & set(sys.modules)
def test_within(storage_budget):
    storage_budget("chat", turns=10, reducer="delta", max_bytes="60kB", max_doubling_ratio=2.1)
def test_over(storage_budget):
    storage_budget("static", turns=10, max_bytes="1MB", max_doubling_ratio=1.91)
""")
    command = [sys.executable, "-m", "pytest", "-q", "--disable-plugin-autoload", "-p", "ckptbench"]
    shown = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "1 failed, 2 passed" in shown
    assert "over the budget of 1.00 MB. Blame `documents`" in shown
    assert "over the budget of 1.91\N{MULTIPLICATION SIGN}. Blame `messages`" in shown
