"""Find what a tool can do besides giving a result, from the live objects within its reach.

The part of a tool that did not run cannot be watched. But whatever it would have used is in
memory: its globals, closure, `self` and arguments, theirs in turn, and of each the attributes that
the code on the way names. No way of writing a tool matters, then, and every branch counts.
"""

import contextlib
import dataclasses
import dis
import enum
import functools
import gc
import importlib.util
import itertools
import sys
import types
from collections.abc import Iterable, Mapping
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

from langgraph.config import get_store
from langgraph.func import entrypoint, task
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from langgraph.store.base import BaseStore
from langgraph.types import Command, interrupt

from ckptbench.worker import explain, internals


class Effect(enum.StrEnum):
    """An effect is a way in which a tool stores more than its result, the weightiest first."""

    GRAPH = "run a graph"
    COMMAND = "return a Command"
    STATE = "write to the state"
    STORE = "write to the store"
    PAUSE = "pause the graph"


_STORE_WRITES = {"put", "aput", "delete", "adelete", "batch", "abatch"}
_BY_ANY_NAME = {"getattr", "globals", "vars", "eval"}
_MAKERS = ("__init__", "__new__", "__post_init__", "model_post_init")
_FUNCTIONS = (types.FunctionType, staticmethod, classmethod, property)
# The rest of the standard library leads to loops, threads and frames, and so to everything.
_CONTAINERS = (list, tuple, set, frozenset, types.MethodType, types.SimpleNamespace, *_FUNCTIONS)
_CONTAINER_MODULES = ("collections", "functools")


def effects_of(roots: Iterable[Any]) -> set[Effect]:
    return _Search().run(roots)


class _Search:
    """A search reads the code of the app and of libraries built on LangGraph.

    Other libraries can use LangGraph only through what they were handed, so their data is enough.
    """

    def __init__(self) -> None:
        self._effects: set[Effect] = set()
        self._pending: list[Any] = []
        self._seen: dict[int, Any] = {}
        self._names = {"func", "coroutine"}  # Where LangChain keeps a tool's functions.
        self._unnamed: list[tuple[dict[str, Any], bool]] = []
        """The attributes that no code has named so far, and whether their owner is the app's."""
        self._takes_any_name = self._has_store = False

    def run(self, roots: Iterable[Any]) -> set[Effect]:
        self._pending += roots
        while self._pending:
            while self._pending:
                value = self._pending.pop()
                if id(value) not in self._seen:
                    self._seen[id(value)] = value
                    self._visit(value)
            for attributes, is_users in self._unnamed:
                is_open = is_users and self._takes_any_name
                named = list(attributes) if is_open else attributes.keys() & self._names
                self._pending += [attributes.pop(name) for name in named]
        if (self._has_store or "store" in self._names) and self._names & _STORE_WRITES:
            self._effects.add(Effect.STORE)
        return self._effects

    def _visit(self, value: Any) -> None:
        kind = type(value)  # Unlike `isinstance`, it wakes no lazy proxy.
        is_class = issubclass(kind, type)
        if effect := _effect_of(value, value if is_class else kind):
            self._effects.add(effect)
        elif value is get_store or issubclass(kind, BaseStore):
            self._has_store = True
        elif kind is types.FunctionType:
            self._visit_function(value)
        elif issubclass(kind, types.ModuleType):
            if _is_read(value.__name__) or _package(value.__name__) == "langgraph":
                self._unnamed.append((dict(vars(value)), _is_users(value.__name__)))
        elif issubclass(kind, ModuleSpec):
            self._visit_unloaded(value)
        elif is_class:
            self._visit_class(value, is_made=False)
        else:
            self._visit_instance(value)

    def _visit_function(self, function: types.FunctionType) -> None:
        module, code = str(function.__globals__.get("__name__")), function.__code__
        self._pending.append(vars(function).get("__wrapped__"))
        if _is_ours(module, code.co_filename):
            return
        self._pending += [function.__defaults__, function.__kwdefaults__]
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            if name != "__class__":
                self._pending += gc.get_referents(cell)
        is_users = explain.is_users(code.co_filename)
        if is_users or _is_read(module):
            self._read(code, function.__globals__, is_users)

    def _visit_class(self, kind: type, is_made: bool) -> None:
        """Python and libraries call special methods and overrides, so those need no naming."""
        read = [base for base in kind.__mro__ if _is_read(base.__module__)]
        inherited = {name for base in kind.__mro__ if base not in read for name in vars(base)}
        for base in read:
            members = {n: v for n, v in vars(base).items() if not (is_made and n in _MAKERS)}
            for name in list(members):
                if name.startswith("__") or name in inherited:
                    member = members.pop(name)
                    self._pending += [member] if issubclass(type(member), _FUNCTIONS) else []
            self._unnamed.append((members, _is_users(base.__module__)))

    def _visit_instance(self, value: Any) -> None:
        kind, package = type(value), _package(type(value).__module__)
        if issubclass(kind, dict):
            # LangGraph's part of a config leads back to the graph that is running.
            self._pending += [item for key, item in list(dict.items(value)) if not _is_hidden(key)]
        attributes: dict[str, Any] = {}
        if package == "langgraph" and dataclasses.is_dataclass(kind):  # A runtime, for one.
            attributes = {f.name: getattr(value, f.name, None) for f in dataclasses.fields(kind)}
        elif _is_read(kind.__module__):
            if id(kind.__mro__) not in self._seen:
                self._seen[id(kind.__mro__)] = kind.__mro__
                self._visit_class(kind, is_made=True)
            with contextlib.suppress(AttributeError):
                attributes = object.__getattribute__(value, "__dict__")
            known = {id(each) for each in (kind, attributes, *attributes.values())}
            self._pending += [each for each in gc.get_referents(value) if id(each) not in known]
        elif _holds_data(kind):
            self._pending += gc.get_referents(value)
        if attributes:
            self._unnamed.append((dict(attributes), _is_users(kind.__module__)))

    def _visit_unloaded(self, spec: Any) -> None:
        """A module that the tool would import. It is read whole, and not run."""
        is_users = explain.is_users(spec.origin or "")
        if (is_users or _is_named_for_langgraph(spec.name)) and hasattr(spec.loader, "get_code"):
            with contextlib.suppress(SyntaxError):
                if code := spec.loader.get_code(spec.name):
                    self._read(code, {"__package__": spec.parent}, is_users)

    def _read(self, code: types.CodeType, scope: Mapping[str, Any], is_users: bool) -> None:
        self._takes_any_name |= is_users and not _BY_ANY_NAME.isdisjoint(code.co_names)
        if is_users and "globals" in code.co_names:
            self._pending += scope.values()
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        for at, (step, following) in enumerate(itertools.pairwise(steps)):
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                if not _is_tested_for(code, following):
                    self._pending.append(scope.get(step.argval))
            elif step.opname == "IMPORT_NAME":
                level, names = steps[at - 2].argval, steps[at - 1].argval or ()
                self._import("." * level + step.argval, names, scope.get("__package__"))
            elif step.opcode in dis.hasname and not step.opname.startswith("STORE"):
                self._names.add(step.argval)
        for constant in code.co_consts:
            if isinstance(constant, types.CodeType):
                self._read(constant, scope, is_users)

    def _import(self, name: str, members: Iterable[str], package: str | None) -> None:
        with contextlib.suppress(ImportError):
            name = importlib.util.resolve_name(name, package)
            for each in (name, *(f"{name}.{member}" for member in members)):
                self._pending.append(sys.modules.get(each) or _spec(each))


def _effect_of(value: Any, kind: type) -> Effect | None:
    if any(base in (Pregel, StateGraph, entrypoint) for base in kind.__mro__):
        return Effect.GRAPH
    if Command in kind.__mro__:
        return Effect.COMMAND
    if value is interrupt:
        return Effect.PAUSE
    return Effect.STATE if value is task or internals.writes_state(value) else None


def _is_tested_for(code: types.CodeType, following: dis.Instruction) -> bool:
    """Whether a name is only the class in `isinstance(value, name)`."""
    is_last_of_two = following.opname in ("PRECALL", "CALL") and following.arg == 2
    return is_last_of_two and "isinstance" in code.co_names


def _is_hidden(key: object) -> bool:
    return isinstance(key, str) and (key.startswith("__") or key == "callbacks")


def _holds_data(kind: type) -> bool:
    package = _package(kind.__module__)
    if issubclass(kind, dict) or package == "ckptbench":
        return False
    is_standard = package in sys.stdlib_module_names
    return not is_standard or package in _CONTAINER_MODULES or issubclass(kind, _CONTAINERS)


def _package(module: object) -> str:
    return str(module).partition(".")[0]


def _is_ours(module: str, file: str) -> bool:
    return _package(module) == "ckptbench" and not explain.is_users(file)


def _is_named_for_langgraph(module: str) -> bool:
    """LangGraph's own core is not read: what its parts do is known."""
    return module.startswith(("langgraph_", "langgraph.prebuilt", "langchain.", "deepagents"))


@functools.cache
def _is_users(module: str) -> bool:
    return explain.is_users(getattr(sys.modules.get(module), "__file__", None) or "")


def _is_read(module: object) -> bool:
    name = str(module)
    return _is_users(name) or _is_named_for_langgraph(name) or _uses_langgraph(_package(name))


@functools.cache
def _uses_langgraph(package: str) -> bool:
    if package in sys.stdlib_module_names or package in ("ckptbench", "langgraph"):
        return False
    modules = [module for name, module in list(sys.modules.items()) if _package(name) == package]
    members = (each for module in modules for each in getattr(module, "__dict__", {}).values())
    defined = (each for each in members if issubclass(type(each), type | types.FunctionType))
    return any(_package(each.__module__) == "langgraph" for each in defined)


@functools.cache
def _spec(name: str) -> ModuleSpec | None:
    """As `importlib.util.find_spec`, which would run the packages above the module."""
    parent = name.rpartition(".")[0]
    if not parent or parent in sys.modules:
        return importlib.util.find_spec(name) if name not in sys.modules else None
    folders = getattr(_spec(parent), "submodule_search_locations", None)
    return PathFinder.find_spec(name, list(folders)) if folders else None
