"""What a run did not measure, or measured on something other than production's own."""

import math
from collections import Counter
from collections.abc import Iterator

import pandas as pd

from ckptbench.analysis.cases import fastest_runaway
from ckptbench.analysis.forecast.lengths import Lengths
from ckptbench.backends import BACKENDS
from ckptbench.model.finding import TOO_HIGH, TOO_LOW, Finding, code
from ckptbench.model.growth import diagnosis
from ckptbench.model.recording import RecordingFacts
from ckptbench.report.naming import listing, percent, times, uncapitalized
from ckptbench.results.tables import WITH_FIGURES
from ckptbench.support.units import plural

USE_REAL_LENGTHS = "For real ones, use `ckptbench record`, or a `--profile` from `inspect`."
BUSY_MACHINE = "busy_machine"
_MOST_NAMED = 8
_REPLAY_DIFFERS = "the replay differs from the real run"
_WHAT_HAPPENED = {TOO_LOW: "the run wrote too little", TOO_HIGH: "the run wrote too much"}


def never_ran(missing: pd.DataFrame) -> Iterator[Finding]:
    for scenario, rows in missing.groupby("scenario", sort=False):
        parts = [_named(str(kind), own["name"]) for kind, own in rows.groupby("kind")]
        yield Finding(
            "not_measured",
            str(scenario),
            f"In {scenario}, {' and '.join(parts)} never ran, so the figures leave out what "
            f"{'it stores' if len(rows) == 1 else 'they store'}.",
            "Use `ckptbench record` on turns that get there, run more turns, or steer the model "
            "there with `--profile`.",
        )


def cut_short(skipped: pd.DataFrame) -> Iterator[Finding]:
    """`skipped` has the case columns."""
    for scenario, rows in skipped.groupby("scenario", sort=False):
        for remedy, own in rows.groupby("remedy", sort=False):
            first, *others = own["evidence"].unique()
            more = f" skipped.csv has {len(others)} more of this kind." if others else ""
            what = _WHAT_HAPPENED.get(own["kind"].iloc[0], "work was skipped")
            what = _REPLAY_DIFFERS if own["subject"].iloc[0] == "recording" else what
            evidence = f"In {scenario}, {what}. {first}{more}"
            yield Finding("incomplete", str(scenario), evidence, str(remedy))


def factories(summary: pd.DataFrame) -> Iterator[Finding]:
    """What the figures of a `module:factory` saver stand for."""
    rows = summary[~summary["backend"].isin(BACKENDS) & summary["status"].isin(WITH_FIGURES)]
    for backend, own in rows.groupby("backend", sort=False):
        if own["disk_bytes"].notna().any():
            evidence = f"For {code(backend)}, disk is what its own size function gives."
            yield Finding("own_size", str(backend), evidence)
        else:
            yield Finding(
                "store_not_sized",
                str(backend),
                f"The bytes of {code(backend)} are those that its saver serialized, for the "
                "checkpoints that it gives back. Its store may take more or less.",
                "Let the factory give `saver, size`, where `size()` gives the store's bytes.",
            )


def stood_in(coverage: pd.DataFrame) -> Iterator[Finding]:
    for (scenario, kind), rows in coverage[coverage["stood_in"] > 0].groupby(
        ["scenario", "kind"], sort=False
    ):
        if kind == "model":
            evidence = (
                f"In {scenario}, {_named('node', rows['name'])} made model calls that the "
                "recording lacks, and got made-up replies. coverage.csv counts them."
            )
            yield Finding("not_recorded", str(scenario), evidence, "Record a longer thread.")
        else:
            names = _named("tool", rows["name"])
            evidence = f"In {scenario}, made-up text replaced the results of {names}."
            yield Finding("tool_stood_in", str(scenario), evidence)


def assumed_sizes(sizes: pd.DataFrame) -> Iterator[Finding]:
    for scenario, rows in sizes.groupby("scenario", sort=False):
        assumed = rows[rows["source"] == "assumed"].groupby("size")["bytes"].sum()
        if not assumed.sum() or (rows["source"] == "recording").any():  # `stood_in` tells of those.
            continue
        which, most = "The lengths of messages", "The figures depend most on"
        if (rows["source"] != "assumed").any():
            which, most = "Some lengths of messages", "The largest of those is"
        share = percent(assumed.max() / rows["bytes"].sum())
        yield Finding(
            "sizes_assumed",
            str(scenario),
            f"{which} in {scenario} are assumed, not yours. {most} "
            f"{_size_name(str(assumed.idxmax()))} ({share} of the text made up for this test).",
            USE_REAL_LENGTHS,
        )


def few_recorded(recording: RecordingFacts | None, summary: pd.DataFrame) -> Iterator[Finding]:
    """The range that `size` would give for the longest threads of a replay."""
    turns = summary.loc[summary["status"].isin(WITH_FIGURES), "turns"]
    if not recording or turns.empty:
        return
    # It imports scipy, which takes half a second.
    from ckptbench.analysis.forecast.variation import recording_error

    longest = int(turns.max())
    factor = math.exp(recording_error(recording, Lengths.of(Counter([longest]))))
    yield Finding(
        "few_recorded",
        "recording",
        f"The recording is only a sample. After {plural(longest, 'turn')}, production's average "
        f"thread may store from {times(1 / factor)} to {times(factor)} what its replay does "
        "(a 95% range).",
        "To narrow that, record more turns, in more threads.",
    )


def busy_machine(rows: pd.DataFrame) -> Iterator[Finding]:
    """The caveat for a table that has a `busy` column, such as summary.csv."""
    if count := int(rows["busy"].sum()):
        yield Finding(
            BUSY_MACHINE,
            "timings",
            f"Other processes competed for the CPU, so the timings in {count:,} of "
            f"{len(rows):,} rows are too high. That changes no byte count.",
            "Measure again on a quiet machine.",
        )


def changed_values(channels: pd.DataFrame) -> Iterator[Finding]:
    rows = channels[channels["change"] != ""].drop_duplicates(["scenario", "channel", "change"])
    for row in rows.to_dict("records"):
        yield Finding(
            "changed_value",
            row["channel"],
            f"In {row['scenario']}, the serializer changes {code(row['channel'])}: "
            f"{row['change']}.",
            "Keep lists, dicts, strings and numbers in the state, or classes that restore whole.",
        )


def runaways(summary: pd.DataFrame, growths: pd.DataFrame) -> Iterator[Finding]:
    ok = summary[summary["status"].isin(WITH_FIGURES)]
    for _, rows in ok.groupby(["scenario", "params"], sort=False):
        growth = growths[growths["case_id"] == rows["case_id"].iloc[0]]
        if found := fastest_runaway(growth):
            sharing = growth[(growth["channel"] == found.channel) & (growth["namespace"] != "")]
            evidence, remedy = diagnosis(found, list(sharing["namespace"].unique()))
            if summary["scenario"].nunique() > 1:
                evidence = f"In {code(rows['scenario'].iloc[0])}, {uncapitalized(evidence)}"
            yield Finding("runaway_growth", found.channel, evidence, remedy)


def _size_name(size: str) -> str:
    kind, _, name = size.partition(":")
    known = {"user": "the user's messages", "reply": "the model's replies"}
    known |= {"reasoning": "encrypted reasoning", "thinking": "the model's reasoning"}
    known |= {"search": "the provider's web searches"}
    known |= {
        "tool": f"the results of {code(name)}",
        "arguments": f"the arguments of {code(name)}",
        "output": f"the model's {code(name)} output",
    }
    return known.get(kind, code(size))


def _named(kind: str, names: "pd.Series[str]") -> str:
    shown = [code(name) for name in names.unique()]
    where = " (see coverage.csv)" if len(shown) > _MOST_NAMED else ""
    return f"the {kind if len(shown) == 1 else kind + 's'} {listing(shown, _MOST_NAMED)}{where}"
