"""Watch which instructions of an app's own code run, and what its lines hold as they do."""

import dis
import functools
import inspect
import itertools
import re
import sys
import threading
from collections import Counter, deque
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any, NamedTuple

from ckptbench.worker import explain
from ckptbench.worker.stand_ins.turns import current_nodes

Place = tuple[int, int]
"""An instruction: the id of its code, and its offset."""
_MOST_RUNS = 1000  # Of one instruction in one turn. A busy loop is not followed further.
_MOST_ERRORS = 50
_TESTS = re.compile("COMPARE_OP|CONTAINS_OP|any|(start|end)swith|search|(full)?match|findall")
_VARIABLES = ("LOAD_FAST", "LOAD_GLOBAL", "LOAD_DEREF", "LOAD_NAME")
_is_users = functools.cache(explain.is_users)


@dataclass(eq=False)
class Line:
    """A line is the part of one function that stands on one line of a file, once it has run."""

    location: tuple[str, int]
    steps: list[dis.Instruction]
    variables: list[Any] = field(default_factory=list)
    """The values of those that it names, when it first ran."""
    nodes: set[str] = field(default_factory=set)
    successors: dict[int, set[int]] = field(default_factory=dict)
    """By offset, those that have followed each of its instructions that has run."""

    @functools.cached_property
    def names(self) -> list[str]:
        """Of its operations, variables and attributes, and its text constants."""
        return list(dict.fromkeys([*_names(self.steps), *(step.opname for step in self.steps)]))

    @property
    def constants(self) -> list[Any]:
        loads = ("LOAD_CONST", "LOAD_SMALL_INT", "RETURN_CONST")
        return [step.argval for step in self.steps if step.opname in loads]

    @functools.cached_property
    def keys(self) -> list[str]:
        """Those that it reads, as `[key]` or `get(key)`."""
        return [
            step.argval
            for before, step, after in zip(self.steps, self.steps[1:], self.steps[2:], strict=False)
            if step.opname == "LOAD_CONST" and isinstance(step.argval, str)
            if before.argval == "get" or after.opname == "BINARY_SUBSCR" or after.argrepr == "[]"
        ]

    @functools.cached_property
    def values(self) -> list[Any]:
        """Its variables, and the attributes of those that it names."""
        found = list(self.variables)
        for name in self.names:
            attributes = [inspect.getattr_static(each, name, None) for each in found]
            found += [each for each in attributes if each is not None]
        return found

    @property
    def is_open(self) -> bool:
        """Whether it tests something, and has not been seen to go every way."""
        if jumps := sum("_IF_" in step.opname for step in self.steps):
            return sum(len(each) > 1 for each in self.successors.values()) < jumps
        return any(map(_TESTS.fullmatch, self.names))


class Raised(NamedTuple):
    """An error was raised at the innermost place in the app's code that it passed."""

    error: BaseException
    place: Place
    line: Line


class Trace:
    """A trace is what the app's code has done during one trial."""

    def __init__(self) -> None:
        self.lines: dict[tuple[int, int], Line] = {}
        self.covered = Counter[object]()
        """How often each instruction has followed each other one."""
        self.errors = deque[Raised](maxlen=_MOST_ERRORS)
        """Whether or not they were caught."""

    def start(self) -> None:
        _traces[:] = [self]
        _install()

    def stop(self) -> None:
        _traces.clear()

    def ran(self, place: Place) -> bool:
        lines = (line for (code, _), line in self.lines.items() if code == place[0])
        return any(place[1] in line.successors for line in lines)

    def line_of(self, frame: FrameType) -> Line:
        code, number = frame.f_code, frame.f_lineno
        if not (line := self.lines.get((id(code), number))):
            line = Line((code.co_filename, number), _steps(code).get(number, []))
            scope = frame.f_globals | dict(frame.f_locals)
            loaded = _names([step for step in line.steps if step.opname.startswith(_VARIABLES)])
            line.variables = [scope[name] for name in loaded if name in scope]
            self.lines[id(code), number] = line
        return line


_traces: list[Trace] = []


@functools.cache
def _install() -> None:
    """Once and for good, since Python 3.12.1 crashes if it is turned off and on again."""
    # Python 3.12 reports no instructions unless some frame has asked for them by now.
    sys._getframe().f_trace_opcodes = True
    threading.settrace(_follow)
    sys.settrace(_follow)


def _follow(frame: FrameType, *_: Any) -> Any:
    """Python calls it as any function begins, and what it returns at each step of that function."""
    code = frame.f_code
    if not _traces or not _is_users(code.co_filename) or code.co_name == "<module>":
        return None
    (trace,), nodes = _traces, current_nodes()
    last, last_line = -1, None

    def step(frame: FrameType, event: str, raised: Any) -> None:
        nonlocal last, last_line
        if not frame.f_lineno:
            return
        if event == "exception" and not isinstance(raised[1], StopIteration):
            if all(raised[1] is not each.error for each in list(trace.errors)):
                # A coroutine that is woken with an error has run no instruction since.
                line = trace.line_of(frame)
                offset = last if last_line else line.steps[0].offset
                trace.errors.append(Raised(raised[1], (id(code), offset), line))
        elif event == "opcode":
            if last_line:
                last_line.successors[last].add(frame.f_lasti)
            arc = (id(code), last, frame.f_lasti)
            trace.covered[arc] += 1
            frame.f_trace_opcodes = trace.covered[arc] < _MOST_RUNS
            last, last_line = frame.f_lasti, trace.line_of(frame)
            last_line.nodes.update(nodes)
            last_line.successors.setdefault(last, set())

    frame.f_trace_opcodes = True
    return step


def _names(steps: list[dis.Instruction]) -> list[str]:
    given = (step.argval if type(step.argval) is tuple else [step.argval] for step in steps)
    return [name for name in itertools.chain(*given) if isinstance(name, str)]


@functools.cache
def _steps(code: CodeType) -> dict[int | None, list[dis.Instruction]]:
    found: dict[int | None, list[dis.Instruction]] = {}
    for step in dis.get_instructions(code):
        if step.positions and step.opname != "EXTENDED_ARG":
            found.setdefault(step.positions.lineno, []).append(step)
    return found
