"""Answer the stand-ins' questions about an app from its imported files."""

import ast
import functools

from ckptbench.worker.app.expectations import expectation_of_key
from ckptbench.worker.app.syntax import SourceFile, constants, files_with
from ckptbench.worker.stand_ins.values.app_code import AppCode

_SPLITS = (
    "splitlines(",
    "ListOutputParser",
    *(f"split({quote}{mark}" for quote in "'\"" for mark in ("\\n", ",")),
)


class ImportedCode(AppCode):
    """Imported code is the user's files that are loaded when a question is first asked."""

    def __init__(self) -> None:
        self._expected = functools.cache(expectation_of_key)
        self._is_tested = functools.cache(_is_tested)

    def names(self, word: str) -> bool:
        return word.casefold() in self._words

    def splits_text(self) -> bool:
        return self._splits_text

    def compared_with(self, field: str) -> list[str]:
        values = self._expected(field).values
        return list(dict.fromkeys(value for value in values if value and isinstance(value, str)))

    def tests_for_empty(self, field: str) -> bool:
        return self._is_tested(field)

    def first_index(self, field: str) -> int | None:
        return self._expected(field).first_index

    @functools.cached_property
    def _splits_text(self) -> bool:
        return any(map(files_with, _SPLITS))

    @functools.cached_property
    def _words(self) -> set[str]:
        words: set[object] = set()
        for file in files_with("\n"):
            for node, parent in file.parents.items():
                if isinstance(parent, ast.Module):
                    words.update(constants(node))
                if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                    words.add(node.name)
        return {word.strip(" :.").casefold() for word in words if isinstance(word, str)}


def _is_tested(field: str) -> bool:
    return any(
        _reads(node, field) and _is_condition(node, file)
        for file in files_with(field)
        for node in file.parents
    )


def _reads(node: ast.AST, field: str) -> bool:
    match node:
        case (
            ast.Attribute(attr=name)
            | ast.Name(id=name)
            | ast.Subscript(slice=ast.Constant(value=name))
            | ast.Call(func=ast.Attribute(attr="get"), args=[ast.Constant(value=name), *_])
        ):
            return name == field
    return False


def _is_condition(node: ast.AST, file: SourceFile) -> bool:
    """Whether the value, or its length, is taken as true or false, or compared with nothing."""
    match parent := file.parents[node]:
        case ast.If(test=test) | ast.IfExp(test=test) | ast.While(test=test):
            return test is node
        case ast.UnaryOp(op=ast.Not()) | ast.Call(func=ast.Name(id="bool")):
            return True
        case ast.Compare(comparators=[ast.Constant(value=0) | ast.List(elts=[])]):
            return True
        case ast.BoolOp() | ast.Call(func=ast.Name(id="len")):
            return _is_condition(parent, file)
    return False
