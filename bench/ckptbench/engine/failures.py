"""What an exception means for the case that it ends."""

import contextlib
from collections.abc import Iterator, Sequence

from ckptbench.engine.context import RunContext
from ckptbench.model.case import Case
from ckptbench.support.errors import AsyncOnly, Failure, InputError


class StoreFailure(Failure):
    """A store failure is an error of a scratch store or its server, and none of the graph's."""


@contextlib.contextmanager
def as_failures(cases: Sequence[Case], context: RunContext) -> Iterator[None]:
    """For the cases of one run. AsyncOnly passes only if they may start again on the async API."""
    errors = [error for case in cases for error in context.stores(case.backend).errors]
    store_errors: tuple[type[Exception], ...] = (OSError, InputError, *errors)
    try:
        yield
    except AsyncOnly:
        if not cases[0].api:
            raise
        raise Failure("unsupported", "the graph has async-only parts; use --api async") from None
    except store_errors as error:
        cause = str(error).strip().partition("\n")[0]
        raise StoreFailure("error", f"the store failed: {cause}") from None
