"""Find the cause of a failed turn where the traceback does not show it."""

import contextlib
import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import BaseMessage
from pydantic import ValidationError

from ckptbench.support.errors import AsyncOnly, Failure, ShortcutUnsafe
from ckptbench.worker import explain
from ckptbench.worker.app.configs import DefaultContext
from ckptbench.worker.graph_under_test import GraphUnderTest
from ckptbench.worker.internals import Loop
from ckptbench.worker.stand_ins.installation import MadeUp, StandIns
from ckptbench.worker.verification.recorder import Recorder

_TASK = re.compile(r"During task with name '.*' and id '(.*)'")  # LangGraph's note on an error.
_QUOTED_LETTERS = 20  # Errors cut long values short, Pydantic's to a few more than these.
_SHOWN_LETTERS = 40


@contextlib.contextmanager
def blaming(subject: GraphUnderTest, recorder: Recorder) -> Iterator[None]:
    """Around a run of the graph. It raises what the host should be told."""
    may_change_api = subject.case.api != "async"
    try:
        yield
    except (Failure, ShortcutUnsafe, AsyncOnly):
        raise
    except Exception as error:
        if may_change_api and (subject.stand_ins.tools.needs_async or explain.needs_async(error)):
            raise AsyncOnly from None
        if refusal := explain.row_refusal(error):
            raise refusal from None
        _note_context(subject)
        cause = (
            _unserializable(error, subject, recorder)
            or _missing_input(error, subject)
            or made_up_cause(error, subject.stand_ins)
        )
        raise (Failure("error", cause) if cause else error) from None
    if may_change_api and subject.stand_ins.tools.needs_async:
        raise AsyncOnly


def watched_call(
    subject: GraphUnderTest, recorder: Recorder, thread: int, value: Any, start: str | None
) -> Loop:
    """Send one input to a thread on its real saver, and give the root graph's run."""
    recorder.next_call()
    with blaming(subject, recorder):
        subject.send(thread, value, start, subject.saver, recorder)
    return next(iter(recorder.runs))


def made_up_cause(error: BaseException, stand_ins: StandIns) -> str:
    """The error with the made-up value that led to it, or nothing if none is in question."""
    values = list(stand_ins.made_up)[::-1]
    notes = map(_TASK.match, getattr(error, "__notes__", ()))
    task = next((note[1] for note in notes if note), None)
    in_task = [each for each in values if task and task in each.task]
    in_turn = [each for each in values if each.turn is stand_ins.turn() and each.kind != "input"]
    fields = refused_fields(error)
    said = " ".join(_complaints(error)).casefold()
    certain = [
        each for each in values if any(_is_quoted(text, said) for text in _texts(each.value))
    ]
    # A node that calls a tool by hand does so to read its result.
    certain += [each for each in in_task if each.kind == "result" or fields]
    described = explain.describe(error).removesuffix(".")
    if fields:
        described += f"; it refused the value of {fields}"
    if certain:
        return f"The app could not use {_shown(certain[0])}: {described}. {certain[0].remedy}"
    if task and (latest := next(iter(in_task or in_turn), None)):
        return f"{described}. The cause may be {_shown(latest)}. {latest.remedy}"
    return ""


def _note_context(subject: GraphUnderTest) -> None:
    context, turn = subject.scenario.context, subject.stand_ins.turn()
    if isinstance(context, DefaultContext) and turn:
        remedy = "To give a real one, define `context(seed)`."
        for name, value in context.values(turn.seed).items():
            subject.stand_ins.note("input", f"the context's `{name}`", value, remedy)


def _chain(error: BaseException | None) -> list[BaseException]:
    chain: list[BaseException] = []
    while error and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    return chain


def _complaints(error: BaseException) -> Iterator[str]:
    """What errors about a value say, and hold: a JSONDecodeError keeps its text apart."""
    for each in _chain(error):
        if isinstance(each, ValueError | LookupError | OSError):
            yield str(each)
            yield from (repr(held) for held in vars(each).values() if isinstance(held, str))


def _is_quoted(text: str, said: str) -> bool:
    """A short word counts only in quotes, since an error's own sentence may have it too."""
    shown = text[:_QUOTED_LETTERS] if len(text) >= _QUOTED_LETTERS else repr(text)
    return bool(text) and shown.casefold() in said


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, BaseMessage):
        yield from _texts(value.content)
    elif isinstance(value, Document):
        yield value.page_content
    elif isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)


def _shown(made_up: MadeUp) -> str:
    text = repr(made_up.value)
    excerpt = text if len(text) <= _SHOWN_LETTERS else f"{text[:_SHOWN_LETTERS]}..."
    return f"{made_up.what}, which ckptbench made up ({excerpt})"


def refused_fields(error: BaseException) -> str:
    """Those that Pydantic names, in this error or in one that caused it."""
    for each in _chain(error):
        if isinstance(each, ValidationError):
            paths = ([p for p in problem["loc"] if isinstance(p, str)] for problem in each.errors())
            return ", ".join(dict.fromkeys(f"`{path[-1]}`" for path in paths if path))
    return ""


def _missing_input(error: Exception, subject: GraphUnderTest) -> str:
    if subject.scenario.own_input or not isinstance(error, KeyError) or not error.args:
        return ""
    if not isinstance(key := error.args[0], str) or key not in subject.graph.channels:
        return ""
    return (
        f"The input that ckptbench made up has no `{key}`: {explain.describe(error)}. If the app's "
        "caller supplies it, define `turn_input(turn, seed)`."
    )


def _unserializable(error: Exception, subject: GraphUnderTest, recorder: Recorder) -> str:
    if explain.locate(error):
        return ""
    for task in (task for tasks in recorder.last_tasks for task in tasks):
        for channel, value in task.writes:
            try:
                subject.saver.serde.dumps_typed(value)
            except Exception as cause:
                remedy = "" if subject.case.serde == "pickle" else "; --serde pickle may store it"
                return (
                    f"{_writer(subject, task.name)} writes a value to `{channel}` that cannot be "
                    f"serialized ({cause}){remedy}"
                )
    return ""


def _writer(subject: GraphUnderTest, node: str) -> str:
    bound = getattr(subject.graph.nodes.get(node), "bound", None)
    function = getattr(bound, "func", None) or getattr(bound, "afunc", None)
    if node.startswith("__") or not inspect.isfunction(function):
        who = "`turn_input`" if node.startswith("__") else f"node `{node}`"
        return f"{Path(explain.scenario_files[0]).name}: {who}"
    code = function.__code__
    return f"{Path(code.co_filename).name}:{code.co_firstlineno}: node `{node}`"
