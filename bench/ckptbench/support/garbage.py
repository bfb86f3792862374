"""When Python looks for garbage."""

import contextlib
import gc
from collections.abc import Iterator

_OBJECTS_BETWEEN_COLLECTIONS = 500_000
"""More than the rows of one batch of an audit take."""


@contextlib.contextmanager
def rare_collections() -> Iterator[None]:
    """Imports and rows leave little garbage, and looking for it takes a fifth of their time."""
    usual = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
