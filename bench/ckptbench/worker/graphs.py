"""A graph and its subgraphs, by name."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any

from ckptbench.support.threads import holding

_rebuilt = ContextVar["Graphs | None"]("rebuilt", default=None)
"""What a factory has built for the run that is in progress."""


class Graphs(dict[str, Any]):
    """These are a root graph, whose name is empty, and the subgraphs that it shows."""

    def __init__(self, root: Any) -> None:
        every = [("", root), *root.get_subgraphs(recurse=True)]
        super().__init__({name: graph for name, graph in every if hasattr(graph, "channels")})
        self._names = {id(graph.channels): name for name, graph in self.items()}

    def name_of(self, channels: Mapping[str, Any]) -> str | None:
        """Which of these has the channels, or has been built again with them."""
        name = (_rebuilt.get() or self)._names.get(id(channels))
        return name if name in self else None

    def in_use(self) -> AbstractContextManager[None]:
        """Within this block, these stand for the graphs of the same names that were built first."""
        return holding(_rebuilt, self)
