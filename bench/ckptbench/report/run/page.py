"""The page of a run."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import pandas as pd

from ckptbench.analysis.store.accounting.wording import allowed_remedy
from ckptbench.model.finding import Finding, code
from ckptbench.report.causes import class_table, unknown_bytes
from ckptbench.report.naming import (
    CASE,
    METRICS,
    STATUS,
    TURNS,
    listing,
    names,
    oldest_release_first,
    slug,
    uncapitalized,
)
from ckptbench.report.page import Column, Page, Plot, Section, Table
from ckptbench.report.run import problems, sources
from ckptbench.report.run.caveats import few_recorded
from ckptbench.report.run.findings import ScenarioOutcome, is_least
from ckptbench.report.run.result import Run
from ckptbench.report.run.tables import figure_tables
from ckptbench.results.tables import WITH_FIGURES
from ckptbench.scenarios import built_in_names
from ckptbench.support.units import plural

_WINDOW = "The times at N turns are taken between turns N/2 and N."
_CAPTIONS = {
    "releases": f"Each release at the longest thread. {_WINDOW}",
    "growth": "Logical bytes after every turn, on logarithmic axes. They differ from the disk "
    "figures, which also count compression, indexes and part-filled pages. A line that runs "
    "parallel to a grey guide grows as that guide does. A step in a delta line is a snapshot.",
    "doubling": "The logical bytes after N turns, divided by those after N/2.",
    "restore": f"The time of `graph.get_state`. {_WINDOW} Pale bars are 95% confidence intervals "
    "of p50, where there were enough samples for one.",
    "sawtooth": "The median at each timed turn. Delta replays the writes since its last snapshot.",
    "where": "Shares of logical bytes, by table and channel.",
    "durability": "`exit` saves once a turn, and loses the whole turn in a crash.",
}
_TIMED = ("restore", "releases", "durability")
_FOLDED = ("sawtooth", "where", "durability")
"""The page's tables tell much the same."""
_MEASURED_CAUSES = ("growing", "snapshots")
"""The run's own reducers say more of these than the accounting does."""


def page(run: Run) -> Page:
    rows = oldest_release_first(run.summary)
    rows = rows.assign(case=names(rows, always=["reducer", "backend"]))
    outcomes = [
        ScenarioOutcome(run, own)
        for _, own in rows.groupby("scenario", sort=False)
        if own["status"].isin(WITH_FIGURES).any()
    ]
    said = " ".join(caveat.text for caveat in run.caveats)
    diagnosed = [outcome.scenario for outcome in outcomes if outcome.runaway]
    failures = [
        *problems.problem_findings(rows, said, diagnosed),
        *problems.unsupported_findings(rows),
    ]
    alone = len(outcomes) == 1
    steepest = max(
        outcomes, key=lambda o: o.compared["doubling_ratio"].fillna(0).max(), default=None
    )
    sections = [Section("The figures", tables=figure_tables(rows)), problems.problem_section(rows)]
    leads, folded, first, others = list[Plot](), list[Plot](), list[Finding](), list[Finding]()
    for outcome, suffix in zip(outcomes, _suffixes(outcomes), strict=True):
        plots = _plots(run, outcome.measured, suffix)
        folded += [plots.pop(name) for name in _FOLDED if name in plots]
        main, lesser = _findings(run, outcome, alone)
        if outcome is steepest:
            leads, plots, first = list(plots.values()), {}, [main.pop(0)]
        others += main
        sections += _sections(run, outcome, lesser, list(plots.values()), alone)
    sections.sort(key=lambda section: section.folded)
    scoped = _with_scope([*first, *others])
    nothing = Finding("no_figures", "", "No case gave figures.", "`--resume` finishes a run.")
    conditions = [*_samples(rows), *notes(run)]
    other_release = list(_other_release(run))
    return Page(
        f"Checkpoint growth of {code(outcomes[0].scenario)}" if alone else "Checkpoint growth",
        [*failures, *scoped[:1]] or [nothing],
        [*sections, Section("More plots", plots=folded, folded=True), _every_figure(rows)],
        [note for note in conditions if note not in {c.evidence for c in other_release}],
        [*other_release, *run.caveats, *few_recorded(run.manifest.recording, rows)],
        leads,
        details=scoped[1:],
    )


def _with_scope(findings: Sequence[Finding]) -> list[Finding]:
    """Advice that several scenarios share is shown once, so it names them."""

    def scoped(finding: Finding) -> Finding:
        alike = [f for f in findings if (f.kind, f.remedy) == (finding.kind, finding.remedy)]
        scenarios = dict.fromkeys(code(f.subject) for f in alike)
        if len(scenarios) == 1 or not finding.remedy:
            return finding
        return finding._replace(remedy=f"For {listing(scenarios)}, {uncapitalized(finding.remedy)}")

    return [scoped(finding) for finding in findings]


def _samples(rows: pd.DataFrame) -> Iterator[str]:
    built_in = built_in_names()
    if found := [code(name) for name in rows["scenario"].unique() if name in built_in]:
        are = "is a sample graph" if len(found) == 1 else "are sample graphs"
        yield f"{listing(found)} {are}, not your app."


def _other_release(run: Run) -> Iterator[Finding]:
    """The note that a run's one release is not the app's own, on which the advice depends."""
    for note in run.manifest.notes:
        if len(run.manifest.environments) == 1 and " in place of your " in note:
            yield Finding("other_release", "", note, "The advice below is for that release.")


def notes(run: Run) -> list[str]:
    manifest, found = run.manifest, list(run.manifest.notes)
    if left := len(set(manifest.cases) - set(run.summary["case_id"])):
        found.append(
            f"The run was cut short with {plural(left, 'case')} to go; `--resume` finishes it."
        )
    said = " ".join(caveat.evidence for caveat in run.caveats).lower()
    for detail in run.summary.query("status == 'ok' and detail != ''")["detail"].unique():
        found += [s for s in re.split(r"(?<=\.) (?=The )", detail) if s.lower() not in said]
    found = list(dict.fromkeys(found))
    given = [name for name, server in manifest.servers.items() if not server.private]
    if run.summary.loc[run.summary["backend"].isin(given), "wal_bytes"].notna().any():
        found.append("On a given server, WAL is an upper bound: other sessions' WAL counts too.")
    return found


def _findings(
    run: Run, outcome: ScenarioOutcome, alone: bool
) -> tuple[list[Finding], list[Finding]]:
    """The scenario's main findings, the one to act on first, and those for its own section."""
    growth, effects = outcome.growth(by_channel=alone), list(outcome.effects())
    main, lesser = [growth], list[Finding]()
    if cause := sources.largest_cause(run, outcome.compared.head(1)):
        remedy = allowed_remedy(cause.kind, cause.remedy, outcome.against_delta)
        cause = cause._replace(remedy=remedy)
        if cause.kind in _MEASURED_CAUSES or not cause.remedy or not outcome.is_sound:
            (main if alone else lesser).append(cause._replace(remedy=""))
        elif not alone:
            lesser.append(cause)
        else:  # Mending it saves more than a reducer does.
            main = [cause, growth if outcome.saves else growth._replace(remedy="")]
    if releases := outcome.releases():
        main.insert(0, releases)
    for effect in effects:
        (main if alone or effect.beats_reducers else lesser).append(effect.finding)
    return main, lesser


def _suffixes(outcomes: Sequence[ScenarioOutcome]) -> Iterator[str]:
    """What ends the names of each scenario's plots."""
    seen = Counter[str]()
    for outcome in outcomes:
        name = slug(outcome.scenario)
        seen[name] += 1
        yield name if seen[name] == 1 else f"{name}-{seen[name]}"


def _plots(run: Run, rows: pd.DataFrame, suffix: str) -> dict[str, Plot]:
    has_data = {
        "doubling": rows["turns"].max() > 1,
        "restore": rows["restore_p50_ms"].notna().any(),
        "durability": rows["durability"].nunique() > 1,
        "releases": rows["environment"].nunique() > 1,
    }
    hollow = " Hollow marks were timed on a busy machine." if rows["busy"].any() else ""
    least = " Work was skipped, so these are the least that it takes." if is_least(rows) else ""
    return {
        name: Plot(
            f"{name}-{suffix}",
            caption + (hollow if name in _TIMED else "") + least,
            f"report.run.plots:{name}",
            (run, rows),
        )
        for name, caption in _CAPTIONS.items()
        if has_data.get(name, True)
    }


def _sections(
    run: Run, outcome: ScenarioOutcome, lesser: list[Finding], plots: list[Plot], alone: bool
) -> list[Section]:
    rows, scenario = outcome.measured, outcome.scenario
    text = []
    if rows["params"].nunique() == 1 and (params := rows["params"].iloc[0]):
        text.append(f"It ran with {code(params)}.")
    by_source = [
        sources.channel_table(run, outcome.compared, outcome.setting),
        sources.node_table(run, outcome.compared["case_id"].iloc[0]),
    ]
    if len(classes := run.classes[run.classes["case_id"] == outcome.compared["case_id"].iloc[0]]):
        by_source.insert(0, class_table(classes, outcome.compared["reducer"].iloc[0]))
        text += unknown_bytes(classes)
    if alone:
        return [Section("Where the bytes come from", text, by_source, findings=lesser)]
    return [
        Section(f"Growth and restore time of {code(scenario)}", plots=plots),
        Section(
            f"Where the bytes of {code(scenario)} come from",
            text,
            by_source,
            folded=True,
            findings=lesser,
        ),
    ]


def _every_figure(rows: pd.DataFrame) -> Section:
    rows = rows.assign(busy=rows["busy"].map({0: "", 1: "busy"}))
    rows = rows.assign(turn_p95_ms=None)  # Earlier folders have one, from too few turns.
    columns = [CASE, TURNS, STATUS, *METRICS.values(), Column("busy", "machine")]
    text = f"These are for one thread, and summary.csv has more. {_WINDOW}"
    return Section("Every figure", [text], [Table(rows, columns)], folded=True)
