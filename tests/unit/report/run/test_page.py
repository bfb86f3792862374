"""The page of a saved run, against figures worked out from its CSVs by other means."""

import shutil

import pandas as pd
import pytest
from conftest import INPUTS, ROOT

import ckptbench
from ckptbench.report.run.settings import EqualValues, join_equal, span_of
from ckptbench.support.units import format_bytes, format_ms, format_number

REFERENCE = ROOT / "results" / "reference"


@pytest.fixture(scope="module")
def reference():
    return ckptbench.load(REFERENCE)


@pytest.fixture(scope="module")
def chat():
    rows = pd.read_csv(REFERENCE / "summary.csv").query("scenario == 'chat' and turns == 200")
    return rows.set_index(["backend", "durability", "reducer"])


@pytest.fixture
def edited(tmp_path):
    """A small run of `append`, after a change to its summary.csv."""
    folder = shutil.copytree(INPUTS / "format1" / "run", tmp_path / "run")

    def edited(change):
        change(pd.read_csv(folder / "summary.csv")).to_csv(folder / "summary.csv", index=False)
        return ckptbench.load(folder)

    return edited


def finding(run, kind):
    return run.findings.set_index("kind").loc[kind]


def cells(run, table=0):
    """The text of a table of figures, by backend and reducer."""
    table = run.page().sections[0].tables[table]
    rows = [[cell.text for cell in row] for row in table.rows()]
    shown = pd.DataFrame(rows, columns=[column.title for column in table.shown])
    return shown.set_index(["backend", "reducer"])


def test_the_answer_quotes_the_usual_setting(reference, chat):
    plain, delta = (chat.loc["postgres", "async", name] for name in ("plain", "delta:100"))
    said = reference.findings.query("kind == 'growth' and subject == 'chat'").iloc[0]
    figures = [
        f"{format_bytes(plain.disk_bytes)} of disk per thread with `plain`",
        f"{format_number(plain.doubling_ratio)}\N{MULTIPLICATION SIGN} per doubling: quadratic",
        f"{format_number(plain.disk_bytes / delta.disk_bytes)}\N{MULTIPLICATION SIGN} less, "
        + format_bytes(delta.disk_bytes),
        f"{format_ms(delta.restore_p95_ms)} in place of {format_ms(plain.restore_p95_ms)}",
    ]
    assert [figure for figure in figures if figure not in said.evidence] == []
    assert "`snapshot_frequency=100`" in said.remedy


def test_shared_advice_names_its_scenarios_and_they_are_called_samples(reference):
    page = reference.page()
    (remedy,) = [f.remedy for f in page.answer if f.kind == "growth" and f.remedy]
    assert remedy.startswith("For `append`, `chat` and `chain`, store")
    assert "are sample graphs" in page.notes[0]


def test_durability_leads_where_it_saves_more_than_a_reducer(reference):
    leading = [f.subject for f in reference.page().details if f.kind == "durability_effect"]
    assert leading == ["chain"]


def test_the_first_table_has_every_reducer_and_backend_and_the_next_every_setting(reference, chat):
    assert (len(cells(reference)), len(cells(reference, 1))) == (18, 54)
    shown = pd.concat([cells(reference).assign(setting="async"), cells(reference, 1)])
    for (backend, reducer), row in shown.query("graph == 'chat'").iterrows():
        case = chat.loc[backend.lower(), row["setting"], reducer]
        assert list(row[["disk", "doubling", "restore p50", "restore p95"]]) == [
            format_bytes(case.disk_bytes),
            f"{format_number(case.doubling_ratio)}\N{MULTIPLICATION SIGN}",
            format_ms(case.restore_p50_ms),
            format_ms(case.restore_p95_ms),
        ]


def test_one_finding_leads_with_its_three_plots(reference):
    page = reference.page()
    assert [(found.kind, found.subject) for found in page.findings] == [("growth", "append")]
    assert [p.name for p in page.leads] == ["growth-append", "doubling-append", "restore-append"]


def test_a_span_of_releases_has_no_gap():
    sizes = {"1": 100.0, "2": 100.5, "3": 100.0, "4": 200.0, "5": 100.0}
    groups = [EqualValues((name,), size) for name, size in sizes.items()]
    spans = [span_of(group.words) for group in join_equal(groups, "environment", 0.01)]
    assert spans == ["1 to 3", "4", "5"]


def test_growth_and_doubling_are_drawn_from_the_first_turn(reference, chat):
    def line(plot):
        panel = next(a for a in reference.plot(plot).axes if "Postgres" in a.get_title("left"))
        assert panel.get_xlim()[0] < 2
        return dict(next(li for li in panel.lines if li.get_label() == "plain").get_xydata())

    plain = chat.loc["postgres", "async", "plain"]
    growth, doubling = line("growth-chat"), line("doubling-chat")
    assert list(growth) == list(range(1, 201)) and list(doubling) == list(range(2, 201, 2))
    assert growth[200] == pytest.approx(plain.logical_bytes)
    assert doubling[200] == pytest.approx(plain.doubling_ratio, rel=1e-4)


def test_the_folded_plots_can_be_drawn(reference):
    for name in ("sawtooth-chat", "where-chat", "durability-chat"):
        assert reference.plot(name).axes


def test_a_run_without_causes_names_the_largest_channel_with_its_share(tmp_path, chat):
    folder = shutil.copytree(REFERENCE, tmp_path / "run", ignore=shutil.ignore_patterns("causes.*"))
    plain = chat.loc["postgres", "async", "plain"]
    channels = pd.read_csv(REFERENCE / "channels.csv")
    own = channels[(channels["case_id"] == plain.case_id) & (channels["turns"] == 200)]
    share = own.query("channel == 'messages'")["logical_bytes"].sum() / plain.logical_bytes
    findings = ckptbench.load(folder).findings
    said = findings.query("kind == 'largest_channel' and subject == 'messages'")
    assert f"{share:.0%} of the logical bytes" in said["evidence"].item()


def test_busy_times_are_marked_and_bytes_are_not(edited):
    run = edited(lambda rows: rows.assign(busy=rows["reducer"].eq("plain").astype(int)))
    marked = cells(run).map(lambda cell: "\N{DAGGER}" in cell)
    assert list(marked.columns[marked.any()]) == ["restore p50", "restore p95"]
    assert not marked.xs("delta:3", level="reducer").any(axis=None)
    assert "busy machine" in run.page().sections[0].tables[0].caption
    assert "busy machine" in finding(run, "growth").evidence


def test_an_empty_interval_is_not_drawn(edited):
    run = edited(lambda rows: rows.assign(restore_p50_low_ms=None, restore_p50_high_ms=None))
    assert not any(panel.collections for panel in run.plot("restore").axes)


def test_a_reducer_that_restored_a_wrong_state_anywhere_is_not_advised(edited):
    def spoil(rows):
        wrong = (rows["reducer"] == "delta:3") & (rows["backend"] == "sqlite")
        return rows.assign(status=rows["status"].mask(wrong, "wrong_state"), detail="")

    run = edited(spoil)
    assert run.page().findings[0].kind == "wrong_state"
    assert finding(run, "growth").remedy.startswith("Change no reducer yet")
    assert cells(run).loc[("SQLite", "delta:3"), "disk"] == "wrong_state"


def test_a_run_in_which_every_case_failed_still_has_a_report(edited):
    run = edited(lambda rows: rows.assign(status="error", detail="KeyError: 'x'"))
    run.write_report()
    assert "4 of 4 cases failed" in (said := finding(run, "error").evidence) and "KeyError" in said


def test_a_sweep_says_at_which_release_the_bytes_change(edited):
    def relabel(rows):
        releases = [rows.assign(environment=f"1.2.{n}", release=f"1.2.{n}") for n in range(30)]
        for release in releases[18:]:
            release.loc[release["reducer"] == "delta:3", "logical_bytes"] = 77_000
        return pd.concat(reversed(releases))

    run = edited(relabel)
    said = finding(run, "release_effect")
    assert "on 1.2.0 to 1.2.17, then 77.0 kB on 1.2.18 to 1.2.29" in said.evidence
    assert "With `plain` they do not change" in said.evidence
    assert "compare 1.2.17 1.2.18" in said.remedy and run.page().leads[0].name == "releases-append"


def test_an_incomplete_case_keeps_its_figures_as_the_least_and_fails(edited, tmp_path):
    whole = edited(lambda rows: rows)
    disk = cells(whole).loc[("SQLite", "plain"), "disk"]
    skipped = {"kind": "refused", "subject": "a.py:3", "evidence": "It tried.", "remedy": "Let it."}
    rows = whole.summary[["case_id"]].drop_duplicates().assign(**skipped)
    rows.to_csv(tmp_path / "run" / "skipped.csv", index=False)
    run = edited(lambda rows: rows.assign(status="incomplete"))
    assert run.failed and not whole.failed
    assert run.caveats[0].text == "In append, work was skipped. It tried. Let it."
    assert "takes at least" in finding(run, "growth").evidence
    assert finding(run, "growth").remedy.startswith("Supply the skipped work")
    shown = cells(run).loc[("SQLite", "plain"), "disk"]
    assert shown == f"\N{GREATER-THAN OR EQUAL TO}{disk}"
