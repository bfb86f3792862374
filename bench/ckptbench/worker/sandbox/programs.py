"""Start an app's programs in the scratch copy, with the paths that they are given moved there."""

import functools
import inspect
import os
import re
import subprocess
import sys
from typing import Any

from ckptbench.worker.sandbox import linux, scopes, stacks
from ckptbench.worker.sandbox.scratch_copy import SHARED_MEMORY, ScratchCopy, Use, is_within

_TEMPORARY = ("/tmp", "/var/tmp", SHARED_MEMORY)
_PATH = re.compile(r"""(?<![^\s'"=<>;&|(])/[^\s'"<>;&|()]*""")


def redirect(copy: ScratchCopy) -> None:
    construct = subprocess.Popen.__init__
    signature = inspect.signature(construct)
    home = os.environ.get("HOME", "").rstrip("/")
    folders = [folder for folder in (*copy.projects, home, *_TEMPORARY) if folder.strip("/")]
    spaced = tuple(folder for folder in folders if " " in folder)

    def moved(text: Any) -> str:
        """Only paths in the user's folders, since other words may start with a slash."""
        text = os.fsdecode(text)

        def move(path: re.Match[str]) -> str:
            is_users = is_within(path[0], folders) or text.startswith(spaced, path.start())
            return copy.inside(path[0]) if is_users else path[0]

        return _PATH.sub(move, text)

    @functools.cache
    def prepare() -> None:
        """A program that resolves the name of one of these must not be led outside."""
        for folder in filter(None, (home, copy.temporary)):
            copy.locate(folder, Use.WRITE)
        for folder in set(copy.projects) - {"/"}:
            copy.perform("copy_tree", copy.locate(folder, Use.WRITE))

    @functools.wraps(construct)
    def start(*args: Any, **options: Any) -> None:
        call = signature.bind(*args, **options)
        given, scope, frame = call.arguments, scopes.current(), sys._getframe()
        command = given["args"]
        variables = dict(os.environ if given.get("env") is None else given["env"])
        if stacks.asks_the_system(frame) or scopes.is_librarys(stacks.origin(frame)):
            scope = scopes.LIBRARY
        elif scope is not scopes.SAVER:
            prepare()
            words = [command] if isinstance(command, str | bytes | os.PathLike) else list(command)
            given["args"] = list(map(moved, words))
            if not given.get("shell") and words and os.fsdecode(words[0]).startswith("/"):
                given["args"][0] = copy.locate(os.fsdecode(words[0]), Use.READ)
            if given.get("cwd") is not None:
                given["cwd"] = copy.locate(os.path.abspath(os.fsdecode(given["cwd"])), Use.WRITE)  # noqa: PTH100
            variables |= {name: moved(value) for name, value in variables.items() if name != "PATH"}
        given["env"] = variables | {
            "TMPDIR": copy.temporary,
            "PYTHONDONTWRITEBYTECODE": "1",
            linux.TAG_VARIABLE: str(scope.tag),
        }
        construct(*call.args, **call.kwargs)
        given["self"].args = command  # Errors and results quote it.

    def system(command: Any) -> int:
        status = subprocess.call(command, shell=True)
        return status << 8 if status >= 0 else -status

    subprocess.Popen.__init__ = start  # type: ignore[method-assign]
    os.system = system
