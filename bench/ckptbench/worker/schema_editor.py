"""Work out the edits that give an app's schemas a DeltaChannel wherever they have a reducer."""

import ast
import inspect
import sys
import typing
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ckptbench.model.edit import PRIVATE_REDUCER, Edit
from ckptbench.worker.explain import users_modules
from ckptbench.worker.source_file import SourceFile
from ckptbench.worker.swap import holds_messages, kind_of, reducer_of

_SCHEMA_ARGUMENT = "state_schema"
_DELTA_IMPORT = "from langgraph.channels.delta import DeltaChannel"
_IN_BATCHES = """def in_batches(reducer):
    return lambda state, writes: functools.reduce(reducer, writes, state)"""


class CallSite(NamedTuple):
    """A call site is a call in the app's code that was under way when a graph was made."""

    file: str
    end: tuple[int | None, int | None]
    names: Mapping[str, Any]
    arguments: Mapping[str, Any]
    """Those that the called function got, by their names."""


class SchemaEditor:
    """A schema editor plans edits in the app's own files, also for schemas that a library owns."""

    def __init__(self, frequency: int, only: Sequence[str]) -> None:
        self._frequency, self._only = frequency, only
        self._files = {file: SourceFile(file, vars(m)) for file, m in users_modules().items()}

    def edits(self) -> list[Edit]:
        return [edit for _, file in sorted(self._files.items()) for edit in file.edits()]

    def add_graph(self, builder: Any, calls: Sequence[CallSite]) -> None:
        """`calls` are from the innermost outwards."""
        channels = {name: c for name, c in builder.channels.items() if self._needs_edit(name, c)}
        for schema, declared in builder.schemas.items():
            # A field without a reducer gives way to the channel of another schema.
            own = {n: c for n, c in channels.items() if kind_of(declared.get(n)) != "value"}
            self._edit_schema(schema, own)
        for site in calls:
            if self._edit_factory_call(site, channels):
                break

    def _needs_edit(self, name: str, channel: Any) -> bool:
        if kind_of(channel) == "value" or (self._only and name not in self._only):
            return False
        if kind_of(channel) == "delta":
            return bool(channel.snapshot_frequency != self._frequency)
        # DeltaChannel calls its type for an empty value, which `int | None` does not have.
        return holds_messages(channel) or bool(channel.is_available())

    def _edit_schema(self, schema: type, channels: Mapping[str, Any]) -> None:
        if self._definition(schema):
            for name, channel in channels.items():
                self._edit_field(schema, name, channel)
            return
        for file in self._files.values():
            for mention in sorted(file.mentions(schema), key=lambda node: node.lineno):
                base = ast.unparse(mention)
                if subclass := self._subclass(file, schema, base, channels, mention):
                    instruction = f"On line {mention.lineno}, replace {base} with"
                    file.replace(mention, subclass, instruction, subclass)

    def _edit_factory_call(self, site: CallSite, channels: Mapping[str, Any]) -> bool:
        """A function such as `create_agent` makes its own schemas, from its `state_schema`."""
        file = self._files.get(site.file)
        if not file or not (call := file.call_ending_at(site.end)):
            return False
        factory = file.value_of(call.func, site.names)
        if not inspect.isfunction(factory):
            return False
        if not (parameter := inspect.signature(factory).parameters.get(_SCHEMA_ARGUMENT)):
            return False
        given = next((k.value for k in call.keywords if k.arg == _SCHEMA_ARGUMENT), None)
        if given:
            schema = file.value_of(given, site.names) or site.arguments.get(_SCHEMA_ARGUMENT)
        elif parameter.default is None:
            schema = inspect.unwrap(factory).__globals__.get("AgentState")
        else:
            schema = parameter.default
        if not isinstance(schema, type) or schema is parameter.empty:
            return False
        own = {n: c for n, c in channels.items() if n in typing.get_type_hints(schema)}
        if given or factory.__code__.co_filename == file.file:
            self._edit_schema(schema, own)
        elif subclass := self._subclass(file, schema, None, own, call):
            file.add_argument(call, f"{_SCHEMA_ARGUMENT}={subclass}")
        return True

    def _subclass(
        self,
        file: SourceFile,
        schema: type,
        base: str | None,
        channels: Mapping[str, Any],
        use: ast.expr,
    ) -> str | None:
        """`base` is how the file names the schema, if it does."""
        fields = [self._declaration(file, name, channel) for name, channel in channels.items()]
        if not any(fields):
            return None
        if base is None:
            base = schema.__name__
            if file.names.get(base, schema) is not schema:
                base = f"Base{base}"
            alias = "" if base == schema.__name__ else f" as {base}"
            file.need(f"from {schema.__module__} import {schema.__name__}{alias}")
        name = f"Delta{schema.__name__}"
        file.add_class(name, base, [field for field in fields if field], use)
        return name

    def _definition(self, schema: Any) -> tuple[SourceFile, ast.ClassDef] | None:
        module = sys.modules.get(getattr(schema, "__module__", ""))
        file = self._files.get(getattr(module, "__file__", ""))
        if not file or not isinstance(schema, type):
            return None
        if "." not in schema.__qualname__ and file.names.get(schema.__name__) is not schema:
            return None  # It was made by a call, and only shares its name with a class.
        node = file.class_named(schema.__qualname__)
        return (file, node) if node else None

    def _edit_field(self, schema: type, name: str, channel: Any) -> None:
        """Where it is declared or, if a library declares it, in the app's nearest class to that."""
        file, owner = self._definition(schema) or (None, None)
        assert file and owner
        for field in owner.body:
            if isinstance(field, ast.AnnAssign) and ast.unparse(field.target) == name:
                self._replace_annotation(file, owner, field, channel)
                return
        for base in map(file.value_of, owner.bases):
            if self._definition(base) and name in typing.get_type_hints(base):
                self._edit_field(base, name, channel)
                return
        if declaration := self._declaration(file, name, channel):
            file.add_field(owner, declaration)

    def _replace_annotation(
        self, file: SourceFile, owner: ast.ClassDef, field: ast.AnnAssign, channel: Any
    ) -> None:
        name, annotation = ast.unparse(field.target), ast.unparse(field.annotation)
        for node in ast.walk(field.annotation):
            if not isinstance(node, ast.Subscript) or not isinstance(node.slice, ast.Tuple):
                continue
            if file.value_of(node) is typing.Annotated:
                *others, old = node.slice.elts
                # A DeltaChannel's own first argument is a reducer of batches already.
                if kind_of(channel) == "delta" and isinstance(old, ast.Call) and old.args:
                    old = old.args[0]
                reducer = ast.unparse(old)
                parts = [*map(ast.unparse, others), self._channel(file, channel, reducer)]
                new = f"{ast.unparse(node.value)}[{', '.join(parts)}]"
                new = annotation.replace(ast.unparse(node), new)
                break
        else:
            if not (declaration := self._declaration(file, name, channel)):
                return
            new = declaration.removeprefix(f"{name}: ")
        default = f" = {ast.unparse(field.value)}" if field.value else ""
        instruction = f"In class {owner.name}, change {name} to"
        file.replace(field.annotation, new, instruction, f"{name}: {new}{default}")

    def _declaration(self, file: SourceFile, name: str, channel: Any) -> str | None:
        """A field that the file does not spell out. None if its reducer cannot be imported."""
        if holds_messages(channel):
            file.need("from langchain_core.messages import AnyMessage")
            value_type, reducer = "list[AnyMessage]", ""
        else:
            function, value_type = reducer_of(channel), type(channel.typ()).__name__
            reducer, module = getattr(function, "__name__", ""), getattr(function, "__module__", "")
            module = "operator" if module == "_operator" else module
            if getattr(sys.modules.get(module), reducer, None) is not function:
                return None
            if file.names.get(reducer) is not function:
                file.need(f"import {module}")
                reducer = f"{module}.{reducer}"
        if file.names.get("Annotated") is not typing.Annotated:
            file.need("from typing import Annotated")
        return f"{name}: Annotated[{value_type}, {self._channel(file, channel, reducer)}]"

    def _channel(self, file: SourceFile, channel: Any, reducer: str) -> str:
        file.need(_DELTA_IMPORT)
        if holds_messages(channel) and not (kind_of(channel) == "delta" and reducer):
            file.need(f"from langgraph.graph.message import {PRIVATE_REDUCER}")
            reducer = PRIVATE_REDUCER
        elif kind_of(channel) != "delta":
            file.need("import functools", _IN_BATCHES)
            reducer = f"in_batches({reducer})"
        return f"DeltaChannel({reducer}, snapshot_frequency={self._frequency})"
