"""The edits that follow a piece of advice, as a list to paste and as a patch."""

import difflib
import itertools
import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ckptbench.analysis.forecast.history import Place
from ckptbench.analysis.forecast.thread_model import ThreadModel
from ckptbench.commands.size.runner import Runner
from ckptbench.engine import remote
from ckptbench.model.edit import Edit, apply
from ckptbench.model.jobs import Job
from ckptbench.model.reducer import AS_IS
from ckptbench.report.run.result import Run
from ckptbench.support.errors import Failure

_TRIAL_TURNS = 4
_TRIAL_SECONDS = 120


class Edits(NamedTuple):
    """Edits are what a user changes to follow advice, with the channels that stay as they are."""

    code: str
    missed: Collection[Place]
    patch: str = ""
    doubt: str = ""


def tried_edits(runner: Runner, run: Run, model: ThreadModel, frequency: int) -> Edits:
    """The edits to the app's own files, which have been run in memory."""
    case = runner.case(model.case)
    if case.workload.source.builtin:
        return root_edits(run, model, frequency)
    case = replace(
        case,
        workload=replace(case.workload, allow_network=False),
        turns=(min(_TRIAL_TURNS, model.history.turns),),
        reducer=AS_IS, backend="memory", factory=None, threads=1,
    )  # fmt: skip
    job, launcher = Job(case, aes_key=os.urandom(16)), runner.context.launchers[case.environment]
    try:
        edits = launcher.call(_TRIAL_SECONDS, remote.delta_edits.find, job, frequency)
        by_file = {file: list(own) for file, own in itertools.groupby(edits, lambda e: e.file)}
        sources = {file: apply(Path(file).read_bytes(), own) for file, own in by_file.items()}
        missed = launcher.call(_TRIAL_SECONDS, remote.delta_edits.missed, job, frequency, sources)
    except Failure as failure:
        return root_edits(run, model, frequency, f"the edited app did not run ({failure.detail})")
    code = "\n\n".join(_listing(file, own) for file, own in by_file.items())
    patch = "".join(_patch(file, source) for file, source in sources.items())
    # A graph that a node calls again gets a number after its namespace.
    places = [
        (namespace, name)
        for namespace, name in model.history.places
        if ("|".join(part for part in namespace.split("|") if not part.isdigit()), name) in missed
    ]
    return Edits(code, places, patch)


def root_edits(run: Run, model: ThreadModel, frequency: int, cause: str = "") -> Edits:
    """The root graph's fields alone, from channels.csv."""
    own = run.channels[run.channels["case_id"] == model.case.case_id]
    own = own[own["kind"] == "delta"]
    rows = own.sort_values(["channel", "turns"]).drop_duplicates("channel").to_dict("records")
    fields = [
        f"{row['channel']}: Annotated[{row['value_type']}, "
        f"DeltaChannel({row['batch_reducer']}, snapshot_frequency={frequency})]"
        for row in rows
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
    doubt = cause and f"These lines are untried, and cover the root graph alone: {cause}."
    return Edits("\n".join(lines), missed, doubt=doubt)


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
