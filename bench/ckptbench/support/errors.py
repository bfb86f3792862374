"""The ways in which work ends early."""

from typing import Literal

from ckptbench.support.masking import mask

Status = Literal[
    "ok", "incomplete", "wrong_state", "unsupported", "timeout", "over_budget", "too_large", "error"
]


class InputError(Exception):
    """An input error is bad usage or input, named by its cause. The command line exits with 2."""

    def __init__(self, message: str) -> None:
        super().__init__(mask(message))


class Failure(Exception):
    """A failure is the end of one case or check. It becomes a row, and the others continue."""

    def __init__(self, status: Status, detail: str) -> None:
        super().__init__(status, detail)
        self.status: Status = status
        self.detail = detail

    def __str__(self) -> str:
        return self.detail


class ShortcutUnsafe(Exception):
    """This says that the fast path could not be shown to match the slow one for a case."""


class AsyncOnly(Exception):
    """This says that a graph has a node, tool or middleware that the sync API cannot run."""


class SharingUnsafe(ShortcutUnsafe):
    """This is raised where one run may not give each store what a run of its own would."""


class SizingUnsafe(ShortcutUnsafe):
    """This is raised where a case needs the values that were sized and not written."""


CASE_ERRORS = (Failure, AsyncOnly, InputError, OSError)
"""These end one case and not the command, as do the errors of the case's own store."""


def failure_of(error: Exception) -> Failure:
    """For one of `CASE_ERRORS`, or an error of a store."""
    if isinstance(error, Failure):
        return error
    if isinstance(error, AsyncOnly):
        return Failure("unsupported", "the graph has async-only parts; use --api async")
    return Failure("error", f"the store failed: {first_line(error)}")


def first_line(message: Exception | str) -> str:
    return str(message).strip().partition("\n")[0]
