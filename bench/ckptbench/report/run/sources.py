"""Which channels hold a thread's bytes, and which nodes wrote them."""

import pandas as pd

from ckptbench.analysis.cases import channel_names
from ckptbench.model.finding import Finding
from ckptbench.model.rows import METADATA, ROUTING, SENDS, STRUCTURE, UNREADABLE
from ckptbench.report.naming import percent
from ckptbench.report.page import Column, Table
from ckptbench.report.run.result import Run
from ckptbench.report.spans import code
from ckptbench.support.units import format_bytes

_BOOKKEEPING = "LangGraph's own records"
_DESCRIBED = {
    **dict.fromkeys((STRUCTURE, METADATA, ROUTING), _BOOKKEEPING),
    UNREADABLE: "checkpoints that cannot be split by channel",
    SENDS: "`Send` payloads",
    "__start__": "the graph's input",
}
_INPUT = "(input)"
_MOST_ROWS = 8
_LEAST_SHARE = 0.005


def _parts(run: Run, rows: pd.DataFrame) -> pd.DataFrame:
    """The channels of these rows of summary.csv, each with its name as a page shows it."""
    parts = rows[["case_id", "turns", "reducer"]].merge(run.channels)
    described = parts["channel"].map(_DESCRIBED)
    return parts.assign(
        name=described.fillna(channel_names(parts).map(code)),
        in_any_graph=described.fillna(parts["channel"].map(code)),
    )


def _writes(run: Run, case_id: str) -> pd.DataFrame:
    writes = run.nodes[run.nodes["case_id"] == case_id]
    return writes[~writes["channel"].isin([STRUCTURE, METADATA, ROUTING]) & (writes["bytes"] > 0)]


def _writer(node: str) -> str:
    return "the input" if node == _INPUT else f"the node {code(node)}"


def largest_source(run: Run, row: pd.DataFrame) -> Finding | None:
    """For one row of summary.csv."""
    parts = _parts(run, row)
    sizes = parts.groupby("in_any_graph")["logical_bytes"].sum()
    if not sizes.sum():
        return None
    name = str(sizes.idxmax())
    own = parts[parts["in_any_graph"] == name]
    channel = own["channel"].iloc[0]
    place = name if channel in _DESCRIBED else f"the channel {name}"
    evidence = (
        f"With {code(row['reducer'].iloc[0])}, {percent(sizes[name] / sizes.sum())} of the "
        f"logical bytes are in {place}"
    )
    if name == _BOOKKEEPING:
        return Finding(
            "bookkeeping",
            row["scenario"].iloc[0],
            f"{evidence}, which it adds at every step of the graph.",
        )
    writes = _writes(run, row["case_id"].iloc[0])
    writes = writes[writes["channel"].isin([channel, *channel_names(own)])]
    if len(by_node := writes.groupby("node")["bytes"].sum()):
        share = "all" if len(by_node) == 1 else percent(by_node.max() / by_node.sum())
        evidence += f", and {_writer(str(by_node.idxmax()))} wrote {share} of what went into it"
    return Finding("largest_channel", channel, f"{evidence}.")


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
        node=writes["node"].map(lambda node: "the input" if node == _INPUT else code(node)),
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
