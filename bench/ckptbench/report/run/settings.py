"""Name and group settings. A setting is all of a case but its scenario and its reducer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from ckptbench.backends import USUAL
from ckptbench.model.finding import code
from ckptbench.report.naming import NAMING_COLUMNS, backend_title, names, usual, varying_params

_FIRST = ("backend", "durability")
_AXES = (*_FIRST, *(a for a in NAMING_COLUMNS if a not in (*_FIRST, "scenario", "reducer")))
RELEASE = "environment"


def varying_axes(rows: pd.DataFrame) -> list[str]:
    """The backend, and the other axes on which these rows differ."""
    return [
        axis
        for axis in _AXES
        if axis == "backend"
        or (
            axis in rows
            and len(set(rows[axis].dropna()) - {""}) > 1
            and _words(rows, axis).ne("").any()
        )
    ]


def setting_words(rows: pd.DataFrame, axes: Sequence[str]) -> pd.DataFrame:
    """A column for each axis, with the word for each row's value."""
    return pd.DataFrame({axis: _words(rows, axis) for axis in axes})


def _words(rows: pd.DataFrame, axis: str) -> "pd.Series[str]":
    if axis == "backend":
        return rows[axis].map(backend_title)
    return varying_params(rows) if axis == "params" else names(rows[[axis]])


def setting_phrases(rows: pd.DataFrame, without: str = "") -> "pd.Series[str]":
    """For each row, words such as "on memory (`exit`)", to stand in a sentence."""
    words = setting_words(rows, [axis for axis in varying_axes(rows) if axis != without])
    phrases = []
    for row in words.to_dict("records"):
        backend = row.pop("backend")
        others = ", ".join(code(word) for word in row.values() if word)
        phrases.append(f"on {backend} ({others})" if others else f"on {backend}")
    return pd.Series(phrases, index=rows.index, dtype=str)


def usual_setting(rows: pd.DataFrame, without: Sequence[str] = ()) -> pd.DataFrame:
    """The rows of the setting nearest to production's, and of the last release."""
    preferred = {"backend": USUAL, "durability": "async", RELEASE: rows[RELEASE].iloc[-1]}
    for axis, value in preferred.items():
        if axis not in without:
            rows = usual(rows, axis, value)
    others = names(rows, without=["reducer", *without])
    if "backend" in without:  # Some axes have values only on a server, so each has its own first.
        return rows[others == others.groupby(rows["backend"]).transform("first")]
    return rows[others == others.iloc[0]]


@dataclass(frozen=True)
class EqualValues:
    """Equal values are those of one axis whose figures are equal, with the figure of the first."""

    words: tuple[str, ...]
    figure: float


def span_of(releases: Sequence[str]) -> str:
    """Neighbouring releases, by the first and the last."""
    if len(releases) <= 2:
        return " and ".join(releases)
    return f"{releases[0]} to {releases[-1]}"


def join_equal(groups: Sequence[EqualValues], axis: str, tolerance: float) -> list[EqualValues]:
    """Join those that are equal. A span of releases has no gap."""
    kept: list[EqualValues] = []
    for group in groups:
        for index, other in list(enumerate(kept))[-1 if axis == RELEASE else 0 :]:
            if math.isclose(other.figure, group.figure, rel_tol=tolerance):
                kept[index] = EqualValues(other.words + group.words, other.figure)
                break
        else:
            kept.append(group)
    return kept
