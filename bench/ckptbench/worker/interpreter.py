"""What an environment holds. It answers even where LangGraph is missing."""

import importlib.metadata
import platform

from ckptbench.model.jobs import Interpreter
from ckptbench.model.storage_rules import superstep_bound
from ckptbench.worker import sandbox


def describe() -> Interpreter:
    found = [distribution.metadata for distribution in importlib.metadata.distributions()]
    # Reversed, so that the one that is first on the path wins.
    packages = {
        each["Name"].lower().replace("_", "-"): each["Version"]
        for each in reversed(found)
        if "Name" in each
    }
    frequency = None
    if not packages.get("langgraph", "0.").startswith("0."):
        from ckptbench.worker.internals import default_snapshot_frequency

        frequency = default_snapshot_frequency()
    return Interpreter(
        platform.python_version(),
        dict(sorted(packages.items())),
        frequency,
        superstep_bound(),
        sandbox.guard(),
    )
