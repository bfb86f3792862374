"""Lay out docs/reference/checks.md from the rows of checks.csv."""

import itertools
import re

from ckptbench.analysis.comparison.matrix import Matrix
from ckptbench.analysis.comparison.rehearsal import USUAL
from ckptbench.model.verdicts import REHEARSED
from ckptbench.report.naming import oldest_release_first

MARKS = {"pass": "ok", "unsupported": "n/a", "fail": "**fail**", "timeout": "**timeout**"}
INTRODUCTION = """# Checks by release

`make check-table` writes this page. It runs `ckptbench check --release R` on SQLite and Postgres
for each release of langgraph, with the savers that it shipped with. Releases with the same
results share a column, and two marks in a cell are SQLite's and Postgres's. `n/a` means that the
release or its saver lacks the feature. `differs` is no failure: delta departs from `add_messages`
there by design, and in no other way. MongoDB is checked on the newest release only, with its newest
saver.

A newer saver can pass a check that the shipped one does not. `prune_delta` is `n/a` with every
shipped saver, and passes with Postgres saver 3.3.1. To see that with your own packages, run
`ckptbench check --check prune_delta --backend postgres`."""

EXISTING_THREADS = "## Existing threads\n"
"""The heading of the last section, which can be written on its own."""
REHEARSAL = """
`make check-table ARGS=existing-threads` writes this section. It runs the checks [`upgrade` and
`rollback`](comparisons.md#existing-threads) from each release to the next, on SQLite and Postgres.
The app is tests/inputs/pausing.py, which pauses between nodes, beside a finished node and in a
subgraph. It runs with `plain`, with `delta`, and with `delta` under `exit`, and keeps its
reducer from one release to the next. For a change of reducer, see `delta_after_plain` and
`delta_read_as_plain` above.

`ok, but` marks a pass that leaves out some threads, which the older release breaks without any
change."""


def existing_threads_section(releases, rows):
    """`rows` are named for the newer release of each pair. Steps that agree share a line."""
    marks = rows["status"].map(lambda status: MARKS.get(status, status))
    partly = (rows["status"] == "pass") & rows["detail"].str.contains(USUAL, regex=False)
    rows = rows.assign(status=marks.mask(partly, "ok, but"))
    cells = rows.groupby(["release", "check"])["status"].agg(lambda own: " / ".join(own.unique()))
    lines = []
    for found, steps in itertools.groupby(
        itertools.pairwise(releases), lambda step: [cells[step[1], check] for check in REHEARSED]
    ):
        steps = list(steps)
        lines.append((f"{steps[0][0]} to {steps[-1][1]}", [str(len(steps)), *found]))
    blocks = [REHEARSAL, table(["Releases", "Steps", *map("`{}`".format, REHEARSED)], lines)]
    last = {fault: row.release for row in rows.itertuples() for fault in faults_in(row.detail)}
    told = (
        f"- With {reducer}, up to the step to {release}: {what}"
        for (reducer, what), release in last.items()
    )
    return (
        "\n\n".join([*blocks, "What happened to the threads that broke:", "\n".join(told)]) + "\n"
    )


def faults_in(detail):
    """The reducer and the sentence of each thread that a row tells of."""
    for reducer, said in re.findall(r"In `\S+` with (.+?), (.+?)(?= In `|$)", detail):
        for what in re.findall(r"\b[Aa] ((?:finished|thread|run) .+?\.)(?= |$)", said):
            yield reducer, f"a {what}"


def checks_page(rows, mongodb):
    """`mongodb` has the rows of one release."""
    in_order = oldest_release_first(rows)
    matrix = Matrix.of(in_order.assign(name=in_order["release"]))
    cells = matrix.statuses.map(lambda cell: " ".join(MARKS.get(w, w) for w in cell.split()))
    meanings = rows.groupby("check", sort=False)["meaning"].first()
    changing, steady = cells[matrix.differs], cells[~matrix.differs].iloc[:, 0]
    failing_first = steady.sort_values(key=lambda marks: marks == "ok", kind="stable")
    [release] = mongodb["release"].unique()
    title = f"MongoDB, {release}"
    on_mongodb = mongodb.set_index("check")["status"].map(lambda status: MARKS.get(status, status))
    changing = changing.assign(**{title: on_mongodb})
    blocks = [
        INTRODUCTION,
        "## Checks that differ between releases",
        table(["Check", *changing.columns], changing.iterrows()),
        "What it means to pass each of them:",
        table(["Check", "Passing means"], ((name, [meanings[name]]) for name in changing.index)),
        "## Checks with the same result on every release",
        table(
            ["Check", "Result", title, "Passing means"],
            (
                (name, [mark, on_mongodb[name], meanings[name]])
                for name, mark in failing_first.items()
            ),
        ),
    ]
    return "\n\n".join(blocks) + "\n"


def table(titles, rows):
    lines = [titles, ["---"] * len(titles), *([f"`{name}`", *cells] for name, cells in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
