"""What a run found in one scenario, in words."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from ckptbench.analysis.cases import fastest_runaway
from ckptbench.analysis.frequency import lowest_good_frequency
from ckptbench.backends import backend_named
from ckptbench.model.finding import Finding, code
from ckptbench.model.growth import Runaway
from ckptbench.model.reducer import Reducer
from ckptbench.report.delta_risks import savers_fault
from ckptbench.report.naming import listing, times
from ckptbench.report.run.result import Run
from ckptbench.report.run.settings import (
    RELEASE,
    EqualValues,
    join_equal,
    setting_phrases,
    setting_words,
    span_of,
    usual_setting,
    varying_axes,
)
from ckptbench.results.tables import WITH_FIGURES
from ckptbench.support.units import format_bytes, format_ms, plural

EQUAL_BYTES = 0.01
"""Bytes jitter by about 0.1% from run to run, and three digits are shown."""
_WORTH_A_CHANGE = 0.9
"""A reducer is advised only if it takes less than this share of the first one's bytes."""
_MOST_NAMED = 4
_FORECAST = "`ckptbench size RESULTS_FOLDER` forecasts production."
_FREQUENCY = "Then run `ckptbench size RESULTS_FOLDER` to fit the frequency to production."
# Doubling ratios of 2, 4 and 8, with the room that fixed costs and short runs take.
_LINEAR_BELOW, _QUADRATIC_FROM, _QUADRATIC_TO, _CUBIC_FROM, _CUBIC_TO = 2.1, 3.6, 4.5, 6.5, 9.0


def growth_words(row: Any, exponential: bool = False) -> str:
    ratio = row.doubling_ratio
    if exponential and not ratio <= _QUADRATIC_TO:
        shape = "exponential"
    elif ratio > _CUBIC_TO:
        shape = "faster than cubic"
    elif ratio >= _CUBIC_FROM:
        shape = "cubic"
    elif ratio > _QUADRATIC_TO:
        shape = "between quadratic and cubic"
    elif row.snapshots == 0 and not ratio >= _QUADRATIC_FROM:
        shape = "no snapshot yet; snapshots will raise it"
    elif ratio >= _QUADRATIC_FROM:
        shape = "quadratic"
    elif ratio >= _LINEAR_BELOW:
        shape = "between linear and quadratic"
    else:
        shape = "near linear so far, but snapshots add up" if row.snapshots > 0 else "linear"
    if pd.isna(ratio):
        return shape if row.snapshots == 0 or exponential else ""
    return f"{times(ratio)} per doubling: {shape}"


def _is_incomplete(rows: pd.DataFrame) -> bool:
    return bool((rows["status"] == "incomplete").any())


def is_least(rows: pd.DataFrame) -> bool:
    """Whether the app stores at least what these rows of summary.csv say, and maybe more."""
    return _is_incomplete(rows) and not rows["too_high"].any()


class Effect(NamedTuple):
    """An effect is what one axis does to a scenario's bytes."""

    finding: Finding
    beats_reducers: bool
    """Whether it is a way to store less than any reducer that was tried does."""


class ScenarioOutcome:
    """An outcome is what one scenario's cases came to, told by its usual setting."""

    def __init__(self, run: Run, rows: pd.DataFrame) -> None:
        """`rows` are the scenario's in summary.csv, and some of them have figures."""
        self._run, self.rows = run, rows
        self.measured = rows[rows["status"].isin(WITH_FIGURES)]
        self.scenario: str = rows["scenario"].iloc[0]
        self.compared = _at_common_length(usual_setting(self.measured), "reducer")
        """A row for each reducer."""
        # Its durability goes without saying where it is LangGraph's default.
        default = "durability" if self.compared["durability"].iloc[0] == "async" else ""
        self.setting = setting_phrases(self.measured, without=default).loc[self.compared.index[0]]
        # A store that has not yet filled its first pages has not grown at all.
        self._size = "disk_bytes" if (self.compared["disk_bytes"] > 0).all() else "logical_bytes"
        self._first: Any = next(self.compared.itertuples())
        self._least = self._best()

    def _best(self) -> Any:
        """The row of the reducer that stores least or, among deltas, of the one to advise."""
        rows: list[Any] = list(self.compared.sort_values(self._size, kind="stable").itertuples())
        if not Reducer.parse(rows[0].reducer).is_delta:
            return rows[0]
        release = self._run.manifest.environments.get(rows[0].environment)
        usual = release.default_snapshot_frequency if release else None
        options = {
            index: (getattr(row, self._size), reducer.frequency or usual or 0)
            for index, row in enumerate(rows)
            if (reducer := Reducer.parse(row.reducer)).is_delta
        }
        return rows[lowest_good_frequency(options, getattr(self._first, self._size))]

    def growth(self, by_channel: bool) -> Finding:
        """The first reducer beside the best one. The remedy may name channels."""
        first, least = self._first, self._least
        space = "disk" if backend_named(first.backend).is_database else "its store"
        what = space if self._size == "disk_bytes" else "logical bytes"
        evidence = (
            f"After {plural(first.turns, 'turn')} {self.setting}, {code(self.scenario)} takes "
            f"{self._bytes(first)} of {what} per thread with {code(first.reducer)}"
            f"{self._shape(first)}. "
        )
        if self.saves and _is_incomplete(self.compared):
            evidence += f"With {code(least.reducer)} it takes {self._bytes(least)}. "
        elif self.saves:
            saving = times(getattr(first, self._size) / getattr(least, self._size))
            evidence += (
                f"With {code(least.reducer)} it takes {saving} less, {self._bytes(least)}"
                f"{self._shape(least)}. "
            )
        elif len(self.compared) > 1 and not _is_incomplete(self.compared):
            evidence += "No other reducer that was tried saves a tenth of that. "
        evidence += _restores(first, least if self.saves else None)
        return Finding("growth", self.scenario, evidence.strip(), self._remedy(by_channel))

    def effects(self) -> Iterator[Effect]:
        """What each axis that varies does to the bytes, with the others at their usual values."""
        for axis in varying_axes(self.measured):
            if axis not in ("backend", RELEASE):
                what = "stored_bytes" if axis == "compression" else "logical_bytes"
                groups = self._along(axis, self._first.reducer, what)
                if len(groups) > 1:
                    least = min(group.figure for group in groups)
                    beats = (
                        axis == "durability" and least < _WORTH_A_CHANGE * self._least.logical_bytes
                    )
                    yield Effect(self._effect(axis, groups, what), beats)

    def _effect(self, axis: str, groups: list[EqualValues], what: str) -> Finding:
        sizes = [
            f"{format_bytes(group.figure)} with "
            + " or ".join(code(word or "the default") for word in group.words)
            for group in groups
        ]
        evidence = (
            f"With {code(self._first.reducer)}, the {what.replace('_', ' ')} of "
            f"{code(self.scenario)} depend on the "
            f"{'parameters' if axis == 'params' else axis}: {listing(sizes, _MOST_NAMED)}."
        )
        smallest = min(groups, key=lambda group: group.figure)
        remedy = ""
        if axis == "durability" and smallest.words == ("exit",):
            remedy = 'Pass `durability="exit"` only if you can afford to lose a turn in a crash.'
        return Finding(f"{axis}_effect", self.scenario, evidence, remedy)

    def releases(self) -> Finding | None:
        """Where among the releases the bytes change. None for a run of one release."""
        releases = list(self.measured[RELEASE].unique())
        if len(releases) == 1:
            return None
        spans = {
            reducer: self._along(RELEASE, reducer, "logical_bytes")
            for reducer in self.measured["reducer"].unique()
        }
        changing = {reducer: groups for reducer, groups in spans.items() if len(groups) > 1}
        if not changing:
            return Finding(
                "same_across_releases",
                self.scenario,
                f"{code(self.scenario)} stores the same logical bytes, within {EQUAL_BYTES:.0%}, "
                f"on the {len(releases)} releases that were run ({span_of(releases)}).",
                "`ckptbench compare OLD NEW` also tests their speed and correctness.",
            )
        sentences = [f"What {code(self.scenario)} stores depends on the release."]
        for reducer, groups in changing.items():
            sizes = [f"{format_bytes(f.figure)} on {span_of(f.words)}" for f in groups]
            if len(sizes) > _MOST_NAMED:
                sizes[_MOST_NAMED - 1 : -1] = ["others"]
            sentences.append(
                f"With {code(reducer)} a thread's logical bytes are {', then '.join(sizes)}."
            )
        if steady := [code(reducer) for reducer in spans if reducer not in changing]:
            sentences.append(f"With {listing(steady)} they do not change.")
        before, after, *_ = next(iter(changing.values()))
        pair = f"{before.words[-1]} {after.words[0]}"
        return Finding(
            "release_effect",
            self.scenario,
            " ".join(sentences),
            f"Before you upgrade past that point, run {code(f'ckptbench compare {pair}')} on it.",
        )

    def _along(self, axis: str, reducer: str, measure: str) -> list[EqualValues]:
        rows = usual_setting(self.measured[self.measured["reducer"] == reducer], without=[axis])
        rows = _at_common_length(rows, "case_id").dropna(subset=measure)
        words = setting_words(rows, [axis])[axis]
        groups = [EqualValues((w,), float(v)) for w, v in zip(words, rows[measure], strict=True)]
        return join_equal(groups, axis, EQUAL_BYTES)

    @property
    def saves(self) -> bool:
        """Whether another reducer is worth taking in place of the first."""
        return all(
            getattr(self._least, size) < _WORTH_A_CHANGE * getattr(self._first, size)
            for size in {self._size, "logical_bytes"}
        )

    def _bytes(self, row: Any) -> str:
        at_least = "at least " if row.status == "incomplete" and not row.too_high else ""
        return at_least + format_bytes(getattr(row, self._size))

    def _shape(self, row: Any) -> str:
        found = self._runaways[row.case_id]
        words = growth_words(row, exponential=bool(found and found.turns_to_double))
        return f" ({words})" if words else ""

    @cached_property
    def _runaways(self) -> dict[str, Runaway | None]:
        growth = self._run.growth
        cases = {self._first.case_id, self._least.case_id}
        return {case: fastest_runaway(growth[growth["case_id"] == case]) for case in cases}

    @property
    def runaway(self) -> Runaway | None:
        """With the first reducer."""
        return self._runaways[self._first.case_id]

    @property
    def is_sound(self) -> bool:
        """Whether nothing has to be mended before its figures can be relied on."""
        return (
            not self.runaway and not self.rows["status"].isin(("incomplete", "wrong_state")).any()
        )

    @property
    def against_delta(self) -> str:
        """Why a `DeltaChannel` is not advised on its saver, as a clause, if it is not."""
        backend = self._first.backend
        return savers_fault(self._run.manifest.against_delta(backend, self._first.release), backend)

    def _remedy(self, by_channel: bool) -> str:
        if self.runaway:
            return f"Stop the growth of {code(self.runaway.channel)} first, then measure again."
        if self.measured["too_high"].any():
            return "Find why the run writes too much, before you rely on these figures."
        if is_least(self.measured):
            return "Supply the skipped work and measure again, before you rely on these figures."
        if wrong := list(self.rows.loc[self.rows["status"] == "wrong_state", "reducer"].unique()):
            return f"Change no reducer yet: {listing(map(code, wrong))} restored a wrong state."
        best = Reducer.parse(self._least.reducer)
        if best.is_delta and (fault := self.against_delta):
            if Reducer.parse(self._first.reducer).is_delta:
                return f"Use no `DeltaChannel` here: {fault}."
            return f"Keep {code(self._first.reducer)}: {fault}."
        if self.saves and best.is_delta:
            return f"{self._make_delta(best, by_channel)} {_FREQUENCY}"
        if self.saves:
            return f"Use the reducer {code(best)}. {_FORECAST}"
        deltas = self.rows[[Reducer.parse(text).is_delta for text in self.rows["reducer"]]]
        channels = self._run.channels
        if (channels.loc[channels["case_id"] == self._first.case_id, "kind"] == "delta").any():
            return _FORECAST
        if deltas.empty:
            return "Run again with `--reducer as-is,delta:100` to see what `DeltaChannel` saves."
        if (deltas["status"] == "ok").any():
            return f"Keep {code(self._first.reducer)} for threads this short. {_FORECAST}"
        if any(e.default_snapshot_frequency for e in self._run.manifest.environments.values()):
            return _FORECAST
        return "Run again with `--release latest` to see what `DeltaChannel` would save."

    def _make_delta(self, best: Reducer, by_channel: bool) -> str:
        channels = self._run.channels
        own = channels[(channels["case_id"] == self._least.case_id) & (channels["kind"] == "delta")]
        largest_first = own.sort_values("logical_bytes", ascending=False)["channel"].unique()
        which = listing(map(code, largest_first), _MOST_NAMED) if by_channel else ""
        frequency = f" with `snapshot_frequency={best.frequency}`" if best.frequency else ""
        return f"Store {which or 'the channels that grow'} in a `DeltaChannel`{frequency}."


def _at_common_length(rows: pd.DataFrame, key: str) -> pd.DataFrame:
    """A case that ended early may have a length of its own, which is taken if none is common."""
    sharing = rows.groupby("turns")[key].nunique()
    common = sharing.index[sharing == rows[key].nunique()]
    turns: int = common.max() if len(common) else rows.groupby(key)["turns"].max().min()
    return rows[rows["turns"] == turns]


def _restores(first: Any, other: Any) -> str:
    told = [row for row in (first, other) if row is not None]
    if any(pd.isna(row.restore_p95_ms) for row in told):
        return ""
    how = "p95, on a busy machine" if any(row.busy for row in told) else "p95"
    if other is None:
        return f"A restore takes {format_ms(first.restore_p95_ms)} ({how})."
    return (
        f"A restore then takes {format_ms(other.restore_p95_ms)} in place of "
        f"{format_ms(first.restore_p95_ms)} ({how})."
    )
