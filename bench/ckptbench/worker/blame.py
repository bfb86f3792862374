"""Find the cause of a failed turn where the traceback does not show it."""

import inspect
import re
from pathlib import Path

from ckptbench.support.errors import AsyncOnly, Failure
from ckptbench.worker import explain
from ckptbench.worker.graph_under_test import GraphUnderTest
from ckptbench.worker.verification.recorder import Recorder

# As LangGraph says it of a node, and LangChain of a tool, a runnable and a middleware.
_NEEDS_ASYNC = re.compile(
    "No synchronous function|does not support sync invocation|Cannot invoke a coroutine"
    "|Synchronous implementation of|only supported for async"
)


def blame(error: Exception, subject: GraphUnderTest, recorder: Recorder) -> Exception:
    if subject.case.api != "async" and _NEEDS_ASYNC.search(str(error)):
        return AsyncOnly()
    if explain.locate(error):
        return error
    for task in (task for tasks in recorder.last_tasks for task in tasks):
        for channel, value in task.writes:
            try:
                subject.saver.serde.dumps_typed(value)
            except Exception as cause:
                remedy = "" if subject.case.serde == "pickle" else "; --serde pickle may store it"
                return Failure(
                    "error",
                    f"{_writer(subject, task.name)} writes a value to `{channel}` that cannot be "
                    f"serialized ({cause}){remedy}",
                )
    return error


def _writer(subject: GraphUnderTest, node: str) -> str:
    bound = getattr(subject.graph.nodes.get(node), "bound", None)
    function = getattr(bound, "func", None) or getattr(bound, "afunc", None)
    if node.startswith("__") or not inspect.isfunction(function):
        who = "`turn_input`" if node.startswith("__") else f"node `{node}`"
        return f"{Path(explain.scenario_files[0]).name}: {who}"
    code = function.__code__
    return f"{Path(code.co_filename).name}:{code.co_firstlineno}: node `{node}`"
