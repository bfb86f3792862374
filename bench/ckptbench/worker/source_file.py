"""One of an app's files, parsed, with the edits that are planned for it."""

import ast
import functools
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ckptbench.model.edit import Edit, Position

_INDENT = "    "


class SourceFile:
    """A source file collects edits to one module, and the imports and classes that they need."""

    def __init__(self, file: str, names: Mapping[str, Any]) -> None:
        self.file, self.names = file, names
        self._text = Path(file).read_text(encoding="utf-8")
        self.tree = ast.parse(self._text.removeprefix("\ufeff"))
        self._edits: list[Edit] = []
        self._preamble: list[str] = []

    def value_of(self, node: ast.AST, names: Mapping[str, Any] | None = None) -> Any:
        """What a dotted name stands for, or None. Nothing is called."""
        if isinstance(node, ast.Name):
            return (names or self.names).get(node.id)
        if isinstance(node, ast.Attribute):
            return getattr(self.value_of(node.value, names), "__dict__", {}).get(node.attr)
        return self.value_of(node.value, names) if isinstance(node, ast.Subscript) else None

    def class_named(self, qualified_name: str) -> ast.ClassDef | None:
        scope: ast.AST | None = self.tree
        for name in qualified_name.replace(".<locals>", "").split("."):
            # Of two definitions in one scope, the later one holds.
            inner = (
                [*reversed(list(ast.iter_child_nodes(scope))), *ast.walk(scope)] if scope else []
            )
            scope = next((n for n in inner if n is not scope and _defines(n, name)), None)
        return scope if isinstance(scope, ast.ClassDef) else None

    def call_ending_at(self, end: tuple[int | None, int | None]) -> ast.Call | None:
        calls = (node for node in ast.walk(self.tree) if isinstance(node, ast.Call))
        return next((call for call in calls if _end(call) == end), None)

    def mentions(self, value: type) -> Iterator[ast.expr]:
        """Each use of a class, other than as the base of another."""
        nodes = list(ast.walk(self.tree))
        bases = [base for n in nodes if isinstance(n, ast.ClassDef) for base in n.bases]
        skipped = {id(part) for base in bases for part in ast.walk(base)}
        for node in nodes:
            if id(node) in skipped or not isinstance(node, ast.Name | ast.Attribute):
                continue
            if isinstance(node.ctx, ast.Load) and self.value_of(node) is value:
                yield node

    def need(self, *statements: str) -> None:
        """Imports and functions, to stand above the first edit."""
        self._preamble += statements

    def replace(self, node: ast.expr, text: str, instruction: str, shown: str) -> None:
        start = (node.lineno, node.col_offset)
        self._edits.append(Edit(self.file, start, _end(node), text, instruction, shown))

    def add_field(self, owner: ast.ClassDef, declaration: str) -> None:
        last, instruction = owner.body[-1], f"In class {owner.name}, add"
        if owner.body[0].lineno == owner.lineno:
            self._insert(_end(last), f"; {declaration}", instruction, declaration)
            return
        line = _end(last)[0]
        end = (line, len(self._text.split("\n")[line - 1].encode()))
        self._insert(
            end, f"\n{' ' * owner.body[0].col_offset}{declaration}", instruction, declaration
        )

    def add_class(self, name: str, base: str, fields: list[str], used_at: ast.expr) -> None:
        text = "\n".join([f"class {name}({base}):", *(_INDENT + field for field in fields)])
        if all(edit.shown != text for edit in self._edits):
            line = self._statement_at(used_at.lineno)
            self._insert((line, 0), f"{text}\n\n\n", f"Above line {line}, add", text)

    def add_argument(self, call: ast.Call, argument: str) -> None:
        instruction = f"In the call of {ast.unparse(call.func)} on line {call.lineno}, add"
        if ends := [*map(_end, call.args), *map(_end, call.keywords)]:
            self._insert(max(ends), f", {argument}", instruction, argument)
        else:
            line, column = _end(call)
            self._insert((line, column - 1), argument, instruction, argument)

    def edits(self) -> list[Edit]:
        if not (edits := sorted(dict.fromkeys(self._edits), key=lambda edit: edit.start)):
            return []
        first = self._statement_at(edits[0].start[0])
        above = [n for n in self.tree.body if isinstance(n, ast.Import | ast.ImportFrom)]
        line = max((_end(node)[0] + 1 for node in above if node.lineno < first), default=first)
        present = {ast.unparse(node) for node in above if node.lineno < line}
        needed = sorted(
            set(self._preamble) - present, key=lambda s: (s.startswith("def"), s[0] == "f", s)
        )
        text = "\n".join(f"\n\n{each}" if each.startswith("def") else each for each in needed)
        at = (line, 0)
        return (
            [Edit(self.file, at, at, f"{text}\n", "Below the imports, add", text), *edits]
            if text
            else edits
        )

    def _insert(self, at: Position, text: str, instruction: str, shown: str) -> None:
        self._edits.append(Edit(self.file, at, at, text, instruction, shown))

    @functools.cached_property
    def _statements(self) -> list[int]:
        return [
            min(node.lineno for node in [each, *getattr(each, "decorator_list", [])])
            for each in self.tree.body
        ]

    def _statement_at(self, line: int) -> int:
        """The first line of the top-level statement that holds this one."""
        return max(start for start in self._statements if start <= line)


def _defines(node: ast.AST, name: str) -> bool:
    kinds = ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef
    return isinstance(node, kinds) and node.name == name


def _end(node: ast.expr | ast.stmt | ast.keyword) -> Position:
    return node.end_lineno or node.lineno, node.end_col_offset or 0
