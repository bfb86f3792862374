"""The edits that follow a piece of advice, as a list to paste and as a patch."""

import difflib
import itertools
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ckptbench.analysis.forecast.advice import Edits
from ckptbench.analysis.forecast.thread_model import ThreadModel
from ckptbench.engine import remote
from ckptbench.engine.sizing.runner import Runner
from ckptbench.model.edit import Edit, apply
from ckptbench.model.jobs import Job
from ckptbench.model.reducer import AS_IS
from ckptbench.model.store_figures import graph_of
from ckptbench.support.errors import Failure, InputError
from ckptbench.support.masking import holds_key

_TRIAL_TURNS = 4
_TRIAL_SECONDS = 120


def edits_for(runner: Runner, model: ThreadModel, frequency: int) -> Edits:
    """The edits to the app's own files, which have been run in memory, if it can be loaded."""
    try:
        case = runner.case(model.case)
    except InputError as error:
        return _root_edits(model, frequency, str(error))
    if case.workload.source.builtin:
        return _root_edits(model, frequency)
    case = replace(
        case,
        workload=replace(case.workload, allow_network=False),
        turns=(min(_TRIAL_TURNS, model.case.turns),),
        reducer=AS_IS, backend="memory", factory=None, threads=1,
    )  # fmt: skip
    job, launcher = Job(case, aes_key=os.urandom(16)), runner.context.launchers[case.environment]
    try:
        edits = launcher.call(_TRIAL_SECONDS, remote.delta_edits.find, job, frequency)
        by_file = {file: list(own) for file, own in itertools.groupby(edits, lambda e: e.file)}
        sources = {file: apply(Path(file).read_bytes(), own) for file, own in by_file.items()}
        missed = launcher.call(_TRIAL_SECONDS, remote.delta_edits.missed, job, frequency, sources)
    except Failure as failure:
        return _root_edits(model, frequency, f"the edited app did not run ({failure.detail})")
    code = "\n\n".join(_listing(file, own) for file, own in by_file.items())
    patch = "".join(_patch(file, source) for file, source in sources.items())
    # A graph that a node calls again gets a number after its namespace.
    places = [
        (namespace, name)
        for namespace, name in model.history.places
        if (graph_of(namespace), name) in missed
    ]
    return Edits(code, places, "" if holds_key(patch) else patch, sources=sources)


def _root_edits(model: ThreadModel, frequency: int, cause: str = "") -> Edits:
    """The root graph's fields alone, from channels.csv."""
    deltas = sorted((r for r in model.channels if r.kind == "delta"), key=lambda r: -r.turns)
    fields = [
        f"{name}: Annotated[{row.value_type}, "
        f"DeltaChannel({row.batch_reducer}, snapshot_frequency={frequency})]"
        for name, row in sorted({row.channel: row for row in deltas}.items())
    ]
    imports = {
        "functools.": "import functools",
        "operator.": "import operator",
        "Annotated": "from typing import Annotated",
        "AnyMessage": "from langchain_core.messages import AnyMessage",
        "DeltaChannel": "from langgraph.channels.delta import DeltaChannel",
        "_messages_delta_reducer": "from langgraph.graph.message import _messages_delta_reducer",
    }
    lines = [line for name, line in imports.items() if name in "".join(fields)]
    lines += ["# In the root graph's state and input schemas", *fields] if fields else []
    missed = [
        (namespace, name)
        for (namespace, name), growth in model.history.places.items()
        if namespace and growth["updates"].any()
    ]
    return Edits("\n".join(lines), missed, untried_because=cause)


def _listing(file: str, edits: Sequence[Edit]) -> str:
    return "\n".join(
        [f"# {os.path.relpath(file)}", *(f"# {edit.instruction}:\n{edit.shown}" for edit in edits)]
    )


def _patch(file: str, edited: bytes) -> str:
    """Without lines of context, which could hold a key."""
    name = os.path.relpath(file)
    old, new = (
        text.decode().splitlines(keepends=True) for text in (Path(file).read_bytes(), edited)
    )
    lines = difflib.unified_diff(old, new, name, name, n=0)
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )
