"""Find the edits that make an app use DeltaChannel, and try them without touching its files."""

import inspect
import itertools
from collections.abc import Mapping
from typing import Any
from unittest.mock import patch

from langgraph.graph import StateGraph

from ckptbench.model.edit import Edit
from ckptbench.model.jobs import Job
from ckptbench.model.rows import namespace_kind
from ckptbench.worker import sandbox
from ckptbench.worker.app.importing import with_edits
from ckptbench.worker.explain import is_users
from ckptbench.worker.graph_under_test import GraphUnderTest
from ckptbench.worker.schema_editor import CallSite, SchemaEditor
from ckptbench.worker.session import Session
from ckptbench.worker.swap import kind_of


def find(job: Job, frequency: int) -> list[Edit]:
    """For each graph that is made, also those that are made only while a turn runs."""
    made: list[tuple[Any, list[CallSite]]] = []
    make = StateGraph.__init__

    def noting(builder: Any, *args: Any, **kwargs: Any) -> None:
        sites = [
            CallSite(
                each.filename,
                (each.positions.end_lineno, each.positions.end_col_offset),
                each.frame.f_globals | dict(each.frame.f_locals),
                dict(called.frame.f_locals),
            )
            for called, each in itertools.pairwise(inspect.stack(context=0))
            if each.positions and is_users(each.filename)
        ]
        made.append((builder, sites))
        make(builder, *args, **kwargs)

    with patch.object(StateGraph, "__init__", noting):
        _play(job)
    with sandbox.exempt():
        editor = SchemaEditor(frequency, job.case.workload.channels)
        for builder, sites in made:
            editor.add_graph(builder, sites)
        return editor.edits()


def missed(job: Job, frequency: int, sources: Mapping[str, bytes]) -> set[tuple[str, str]]:
    """Run the app with these files' new text. Gives the channels that the edits did not reach."""
    prepare = GraphUnderTest.prepare
    only, found = job.case.workload.channels, set()

    def noting(subject: GraphUnderTest, arguments: dict[str, Any]) -> None:
        namespace = namespace_kind(arguments["config"]["configurable"].get("checkpoint_ns", ""))
        graphs = {name: graph.channels for name, graph in subject.graphs.items()}
        for graph, channels in (graphs | {namespace: arguments["specs"]}).items():
            for name, channel in channels.items():
                is_swapped = kind_of(channel) != "value" and (not only or name in only)
                if is_swapped and getattr(channel, "snapshot_frequency", None) != frequency:
                    found.add((graph, name))
        prepare(subject, arguments)

    with with_edits(sources), patch.object(GraphUnderTest, "prepare", noting):
        _play(job)
    return found


def _play(job: Job) -> None:
    session = Session(job)
    for _ in range(job.case.turns[-1]):
        session.advance(0)
