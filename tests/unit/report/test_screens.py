"""What each command prints fits a screen, with its figures and every warning in it."""

import io

import pandas as pd
import pytest
from conftest import FORMAT_1, INPUTS, ROOT
from rich.console import Console

import ckptbench
from ckptbench.report import terminal
from ckptbench.report.record.result import Recorded
from ckptbench.report.run.caveats import BUSY_MACHINE
from ckptbench.results.recording_folder import read_recording
from ckptbench.support.units import format_bytes, format_ms

TYPICAL = INPUTS / "typical"
FOLDERS = {
    "make bench": ROOT / "results" / "reference",
    "bisect": FORMAT_1 / "bisect",
    **{folder.name: folder for folder in TYPICAL.iterdir() if folder.is_dir()},
}
MOST_LINES = 31
MOST_LINES_OF_SIZE = 35
"""Its code edit and the risks of that edit take 15 of them."""


def printed(page):
    text = io.StringIO()
    terminal.show(page, "Report: results/report.html", Console(file=text))
    return text.getvalue()


def result_of(name):
    if name != "record":
        return ckptbench.load(FOLDERS[name])
    folder = INPUTS / "recording1"
    return Recorded(folder.relative_to(INPUTS), read_recording(folder), "agent.py", False)


def test_every_command_has_a_result_here():
    assert set(ckptbench.COMMANDS) <= {*FOLDERS, "record"}


@pytest.mark.parametrize("name", [*FOLDERS, "record"])
def test_the_output_fits_a_screen_and_cuts_no_warning(name):
    page = result_of(name).page()
    lines = printed(page).splitlines()
    busy = 2 * any(caveat.kind == BUSY_MACHINE for caveat in page.caveats)
    assert len(lines) - busy <= (MOST_LINES_OF_SIZE if name == "size" else MOST_LINES)
    assert max(map(len, lines)) <= 80
    words = " ".join(" ".join(lines).split())
    said = [*(c.text for c in page.caveats), *(f.evidence for f in page.findings), *page.notes]
    assert [text for text in said if text not in words] == []


@pytest.mark.parametrize(("name", "count"), [("make bench", 18), ("run", 6)])
def test_a_run_prints_each_reducer_and_backend_and_one_next_step(name, count):
    text = printed(result_of(name).page()).replace("\N{DAGGER}", "")
    lines = [" ".join(line.lower().split()) for line in text.splitlines()]
    rows = pd.read_csv(FOLDERS[name] / "summary.csv").query("durability == 'async'")
    rows = rows[rows["turns"] == rows.groupby("scenario")["turns"].transform("max")]
    assert len(rows) == count and text.count("What to do:") == 1
    for row in rows.itertuples():
        start = f"{row.backend} {row.reducer} {format_bytes(row.disk_bytes)}".lower()
        end = f"{format_ms(row.restore_p50_ms)} {format_ms(row.restore_p95_ms)}"
        end = f"{row.doubling_ratio:.2f}\N{MULTIPLICATION SIGN} {end}"
        assert any(start in line and line.endswith(end) for line in lines)


def test_size_prints_its_edit_and_the_risks_of_it():
    words = " ".join(printed(result_of("size").page()).split())
    advice = pd.read_csv(TYPICAL / "size" / "advice.csv").set_index("setting")
    advice = advice.loc["support postgres"]
    assert "rollback" in advice["caveats"] and "DeltaChannel(" in advice["code"]
    for text in (advice["text"], advice["caveats"], advice["code"]):
        assert " ".join(text.split()) in words
