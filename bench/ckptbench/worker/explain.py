"""Turn an exception into one line that points at the user's own code."""

import functools
import os
import re
import sys
import sysconfig
import traceback
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from ckptbench.backends import DATABASES
from ckptbench.support.errors import AsyncOnly, Failure, ShortcutUnsafe, first_line
from ckptbench.support.masking import mask, remember_variables, remember_within
from ckptbench.support.units import format_limit

_NOT_USERS = [
    str(Path(__file__).parents[1]),
    *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")),
]
# As LangGraph says it of a node, and LangChain of a tool, a runnable and a middleware.
_NEEDS_ASYNC = re.compile(
    "No synchronous function|does not support sync invocation|Cannot invoke a coroutine"
    "|Synchronous implementation of|only supported for async"
)
_SHELL = dict(os.environ)
"""The variables from before the app was loaded."""

scenario_files: list[str] = []
"""The user's own files, even where they are installed as a package."""


def as_failure(error: BaseException) -> Exception:
    """An exception that the host can unpickle and show."""
    if isinstance(error, Failure | ShortcutUnsafe | AsyncOnly):
        return error
    return row_refusal(error) or Failure("error", describe(error))


def row_refusal(error: BaseException) -> Failure | None:
    for backend in DATABASES:
        if backend.own_row_limit and backend.is_row_refusal(error):
            limit = format_limit(backend.own_row_limit)
            return Failure("too_large", f"{backend.title} refused a row past its limit of {limit}")
    return None


def describe(error: BaseException) -> str:
    message = error.msg if isinstance(error, SyntaxError) else str(error)
    # Later lines, such as Pydantic's, tend to quote the values at fault.
    said = _masked(first_line(message))[:300]
    what = f"{type(error).__name__}: {said}".removesuffix(": ")
    where = locate(error) or (Path(scenario_files[-1]).name if scenario_files else "")
    return f"{where}: {what}" if where else what


def _masked(text: str) -> str:
    """The host cannot know the secrets that the app loads itself, as with `load_dotenv`."""
    remember_variables(os.environ, _SHELL)
    remember_within(text)
    return mask(text)


def without_secrets(words: Sequence[str]) -> list[str]:
    remember_variables(os.environ, _SHELL)
    for word in words:
        remember_within(word)
    return [word for word in words if mask(word) == word]


def needs_async(error: BaseException) -> bool:
    return _NEEDS_ASYNC.search(str(error)) is not None


def locate(error: BaseException) -> str:
    """The innermost place in the user's code that an exception passed through."""
    if isinstance(error, SyntaxError) and error.filename and is_users(error.filename):
        return f"{Path(error.filename).name}:{error.lineno}"
    return innermost(traceback.extract_tb(error.__traceback__))


def innermost(stack: traceback.StackSummary) -> str:
    for frame in reversed(stack):
        if is_users(frame.filename):
            within = "" if frame.name == "<module>" else f" in {frame.name}"
            return f"{Path(frame.filename).name}:{frame.lineno}{within}"
    return ""


def is_users(file: str) -> bool:
    if file in scenario_files:
        return True
    return file.startswith("/") and not f"{Path(file)}/".startswith(_library_folders(*sys.path))


def users_modules() -> dict[str, ModuleType]:
    """Those that have been imported, by their Python files."""
    modules = {getattr(m, "__dict__", {}).get("__file__"): m for m in list(sys.modules.values())}
    return {
        file: module
        for file, module in modules.items()
        if isinstance(file, str)
        and file.endswith(".py")
        and is_users(file)
        and Path(file).is_file()
    }


@functools.cache
def _library_folders(*path: str) -> tuple[str, ...]:
    """Kept, since each of the thousands of modules that an app imports is held against them."""
    folders = [*_NOT_USERS, *filter(_holds_installed_packages, path)]
    return tuple(f"{Path(folder)}/" for folder in folders)


def _holds_installed_packages(folder: str) -> bool:
    """True of the folders of savers that are supplied to the user's environment, among others."""
    return any(Path(folder).glob("*.dist-info"))
