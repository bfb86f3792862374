"""Which channels hold a thread's bytes, and which nodes wrote them."""

import pandas as pd

from ckptbench.analysis.cases import channel_names
from ckptbench.model.finding import Finding, code
from ckptbench.model.rows import INPUT_NODE, METADATA, ROUTING, STRUCTURE, UNREADABLE
from ckptbench.report.causes import CHANNEL_WORDS, OWN_RECORDS, cause_finding
from ckptbench.report.naming import percent
from ckptbench.report.page import Column, Table
from ckptbench.report.run.result import Run
from ckptbench.support.units import format_bytes

_DESCRIBED = {
    **dict.fromkeys((STRUCTURE, METADATA, ROUTING), OWN_RECORDS),
    UNREADABLE: "checkpoints that cannot be split by channel",
    **CHANNEL_WORDS,
}
_MOST_ROWS = 8
_LEAST_SHARE = 0.005


def _parts(run: Run, rows: pd.DataFrame) -> pd.DataFrame:
    """The channels of these rows of summary.csv, each with its name as a page shows it."""
    parts = rows[["case_id", "turns", "reducer"]].merge(run.channels)
    described = parts["channel"].map(_DESCRIBED)
    return parts.assign(name=described.fillna(channel_names(parts).map(code)))


def _writes(run: Run, case_id: str) -> pd.DataFrame:
    writes = run.nodes[run.nodes["case_id"] == case_id]
    return writes[~writes["channel"].isin([STRUCTURE, METADATA, ROUTING]) & (writes["bytes"] > 0)]


def largest_cause(run: Run, row: pd.DataFrame) -> Finding | None:
    """For one row of summary.csv. Causes are those of its case's longest threads."""
    (case,) = row["case_id"]
    total = run.classes.loc[run.classes["case_id"] == case, "logical_bytes"].sum()
    for cause in run.causes[run.causes["case_id"] == case].head(1).to_dict("records"):
        title = f"With {code(row['reducer'].iloc[0])}, the largest cause of logical bytes"
        return cause_finding(cause, total, title)
    sizes = _parts(run, row).groupby(["channel", "name"])["logical_bytes"].sum()
    if not sizes.sum():
        return None
    # A small run may show no cause, and an earlier folder has none.
    by_name = sizes.groupby("name").sum()
    name = str(by_name.idxmax())
    channel = str(sizes.xs(name, level="name").idxmax())
    evidence = (
        f"With {code(row['reducer'].iloc[0])}, {percent(by_name[name] / by_name.sum())} of the "
        f"logical bytes are in {name if channel in _DESCRIBED else f'the channel {name}'}."
    )
    return Finding("largest_channel", channel, evidence)


def channel_table(run: Run, rows: pd.DataFrame, setting: str) -> Table:
    """For one row of summary.csv for each reducer."""
    sizes = _parts(run, rows).groupby(["name", "reducer"])["logical_bytes"].sum().unstack()
    reducers = [reducer for reducer in rows["reducer"].unique() if reducer in sizes]
    share = (sizes / sizes.sum()).max(axis=1)
    largest = share[share >= _LEAST_SHARE].nlargest(_MOST_ROWS).index
    shown = sizes.loc[largest].sort_values(reducers[:1], ascending=False)
    if len(sizes) > len(shown):
        shown.loc["all else"] = sizes.drop(largest).sum()
    columns = [Column("name", "channel"), *(Column(r, code(r), format_bytes) for r in reducers)]
    return Table(shown.reset_index(), columns, caption=f"Logical bytes by channel, {setting}")


def node_table(run: Run, case_id: str) -> Table:
    writes = _writes(run, case_id)
    writes = writes.assign(
        share=writes["bytes"] / writes["bytes"].sum(),
        node=writes["node"].map(lambda node: "the input" if node == INPUT_NODE else code(node)),
        channel=writes["channel"].map(lambda name: _DESCRIBED.get(name, code(name))),
    )
    columns = [
        Column("node", "node"),
        Column("channel", "channel"),
        Column("bytes", "written", format_bytes),
        Column("share", "share", percent),
    ]
    return Table(
        writes.sort_values("bytes", ascending=False).head(_MOST_ROWS),
        columns,
        caption="What each node wrote over the whole thread, before checkpoints copied it",
    )
