"""Open InMemorySaver."""

import contextlib
from typing import Any

from langgraph.checkpoint.memory import InMemorySaver

from ckptbench.backends.backend import SaverOpener
from ckptbench.model.jobs import Address


class Opener(SaverOpener):
    """This opener needs no address."""

    def open(self, address: Address, asynchronous: bool) -> Any:
        # In langgraph-checkpoint 2.1, entering the saver itself gives something else.
        return contextlib.nullcontext(InMemorySaver())
