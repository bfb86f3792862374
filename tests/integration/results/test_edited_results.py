"""A results folder that has been through a spreadsheet is read by name, or left alone."""

import csv
import shutil
import tempfile

import pandas as pd
import pytest

import ckptbench
from ckptbench import InputError
from ckptbench.commands.run import RunOptions, pipeline
from ckptbench.engine.measuring.schedule import Sampling
from ckptbench.report.run.result import Run

TABLES = ("summary", "samples", "growth", "channels")


pytestmark = pytest.mark.usefixtures("no_reports")


@pytest.fixture(scope="module")
def clean(measure):
    return measure("append", turns="6,12", reducer="plain,delta:5")


@pytest.fixture
def folder(clean, tmp_path):
    return shutil.copytree(clean.folder, tmp_path / "r")


def cells(file):
    return pd.read_csv(file, dtype=str, keep_default_na=False)


def resume(folder):
    return pipeline.measure(
        [], RunOptions.of({"out": folder, "quiet": True, "resume": True}), Sampling(2, 2)
    )


def forecast(run):
    with tempfile.TemporaryDirectory() as out:
        sized = ckptbench.size(run, threads_per_day=9, lengths=50, retention="1d", out=out)
        return sized.table[["disk_bytes", "restore_p95_ms"]].values.tolist()


def through_a_spreadsheet(file, without=None):
    """Sorted backwards, with a column of notes first, a title, semicolons and decimal commas."""
    table = cells(file)[::-1]
    table = table[table["case_id"] != without][table.columns[::-1]]
    table = table.replace(r"^(\d+)\.(\d+)$", r"\1,\2", regex=True)
    table.insert(0, "Notes", "mine; 1,5")
    text = table.rename(columns=str.title).to_csv(sep=";", index=False)
    file.write_text(f"May's run\n\n{text};;;\n", encoding="utf-8-sig", newline="\r\n")


def test_the_forecast_is_the_same_after_a_spreadsheet(clean, folder):
    for name in TABLES:
        through_a_spreadsheet(folder / f"{name}.csv")
    assert forecast(Run(folder)) == [pytest.approx(row) for row in forecast(clean)]


def test_resuming_keeps_finished_rows_and_a_users_own_column(clean, folder):
    kept, lost = clean.manifest.cases
    for name in TABLES:
        through_a_spreadsheet(folder / f"{name}.csv", without=lost if name == "summary" else None)
    run = resume(folder)
    for name in TABLES:
        before, after = getattr(clean, name), getattr(run, name)
        assert len(before) == len(after)
        rows = [sorted(map(str, t[t["case_id"] == kept].values.tolist())) for t in (before, after)]
        assert rows[0] == rows[1]
    assert sorted(run.summary["logical_bytes"]) == sorted(clean.summary["logical_bytes"])
    title, _, *rows = csv.reader((folder / "summary.csv").read_text().splitlines())
    assert title == ["May's run"]
    assert [row[0] for row in rows] == ["Notes", "mine; 1,5", "mine; 1,5", "", ""]


def test_notes_in_front_and_semicolons_lose_no_finished_case(clean, folder):
    summary = cells(folder / "summary.csv")
    summary.insert(0, "notes", "mine")
    summary.to_csv(folder / "summary.csv", index=False)
    cells(folder / "samples.csv").to_csv(folder / "samples.csv", sep=";", index=False)
    run = resume(folder)
    assert run.summary.equals(clean.summary) and run.samples.equals(clean.samples)


def test_the_forecast_is_the_same_after_sorting(clean, folder):
    cells(folder / "summary.csv")[::-1].to_csv(folder / "summary.csv", index=False)
    assert sorted(forecast(Run(folder))) == [pytest.approx(row) for row in sorted(forecast(clean))]


def test_a_note_on_a_case_that_runs_again_is_kept(folder):
    table = cells(folder / "summary.csv").assign(note=["a", "b", "c", "d"])
    table.loc[3, "status"] = "timeout"
    table.to_csv(folder / "summary.csv", index=False)
    assert set(resume(folder).summary["status"]) == {"ok"}
    assert list(cells(folder / "summary.csv")["note"]) == ["a", "b", "c", "d"]


def test_no_forecast_is_made_from_a_filtered_table(folder):
    growth = cells(folder / "growth.csv")
    filtered = [growth[growth["turn"] != "7"], growth[growth["table"] != "writes"]]
    cleared = growth.assign(page_bytes=growth["page_bytes"].where(growth["turn"] != "7", ""))
    for edited in (*filtered, cleared, pd.concat([growth, growth])):
        edited.to_csv(folder / "growth.csv", index=False)
        with pytest.raises(InputError, match="missing from growth"):
            forecast(Run(folder))
    growth.to_csv(folder / "growth.csv", index=False)
    for name, kept in (("samples.csv", "turns == '6'"), ("channels.csv", "table != 'writes'")):
        whole = cells(folder / name)
        whole.query(kept).to_csv(folder / name, index=False)
        with pytest.raises(InputError, match=name):
            forecast(Run(folder))
        whole.to_csv(folder / name, index=False)


def test_rows_are_added_by_an_older_files_own_header(clean, folder):
    old = cells(folder / "summary.csv").drop(columns=["snapshots", "path"])
    old[old["reducer"] == "plain"].to_csv(folder / "summary.csv", index=False)
    (folder / "coverage.csv").unlink(missing_ok=True)
    with (folder / "samples.csv").open("a") as samples:
        samples.write(clean.manifest.cases[1][:5])  # As after `kill -9`.
    assert sorted(resume(folder).summary["logical_bytes"]) == sorted(clean.summary["logical_bytes"])
    assert list(cells(folder / "summary.csv")) == list(old)


@pytest.mark.parametrize(
    ("name", "edit", "cause"),
    [
        ("samples", lambda text: text.replace("case_id", "case"), "no column case_id"),
        ("samples", lambda text: text.replace(",restore,", ",restore,about "), "not a number"),
        ("growth", lambda text: text.replace("\nc", "\nx", 1), "of no case of this run"),
        ("channels", lambda text: text.replace(",6,", ",6,,", 1), "Expected"),
        ("summary", lambda text: "".join(text.splitlines(True)[::-1]), "above the header"),
        ("summary", lambda text: text.replace(",ok,", ",fine,", 1), "status is 'fine'"),
    ],
)
def test_what_cannot_be_read_is_not_rewritten(folder, name, edit, cause):
    file = folder / f"{name}.csv"
    file.write_text(edit(file.read_text()))
    before = {file: file.read_bytes() for file in folder.iterdir()}
    with pytest.raises(InputError, match=cause):
        resume(folder)
    assert {file: file.read_bytes() for file in folder.iterdir()} == before


@pytest.mark.parametrize("status", ["error", "timeout", "over_budget", "wrong_state"])
@pytest.mark.parametrize("reducer", ["plain", "delta:5"])
def test_a_setting_that_failed_at_any_length_is_not_advised(folder, status, reducer):
    table = cells(folder / "summary.csv")
    table.loc[(table["reducer"] == reducer) & (table["turns"] == "12"), "status"] = status
    table[::-1].to_csv(folder / "summary.csv", index=False)
    load = {"threads_per_day": "1M", "lengths": 500, "retention": "1y", "out": folder / "size"}
    sized = ckptbench.size(folder, **load)
    failed = sized.table.set_index("reducer").loc[reducer]
    assert failed["status"] == status and pd.isna(failed["disk_bytes"]) and sized.failed
    assert list(sized.advice["reducer"]) == ["" if reducer == "plain" else "plain"]
    assert "Use delta" not in sized.markdown()
