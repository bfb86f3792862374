"""Let the other graphs of a langgraph.json be measured when one does not load."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from ckptbench.engine.planning.sources import one_of_several
from ckptbench.model.source import Source
from ckptbench.support.errors import InputError


class Unloaded:
    """The unloaded are the graphs that failed to load and that the user did not name."""

    def __init__(self, typed: Sequence[str], sources: Sequence[Source]) -> None:
        self._may_fail, self._count = one_of_several(typed), len(sources)
        self.causes: dict[Source, str] = {}

    @contextlib.contextmanager
    def noting(self, source: Source) -> Iterator[None]:
        """A failure stays bad input if the graph was named, or if no other is left."""
        try:
            yield
        except InputError as error:
            if source.deployment not in self._may_fail:
                raise
            self.causes.setdefault(source, _cause(source, error))
            if len(self.causes) == self._count:
                raise InputError(next(iter(self.causes.values()))) from None

    def sentences(self) -> list[str]:
        return [
            f"The graph {source.name} failed to load, and was not measured: {cause.rstrip('.')}."
            for source, cause in self.causes.items()
        ]


def _cause(source: Source, error: InputError) -> str:
    file = Path(source.location)
    if file.is_absolute() and not (file.suffix.lower() == ".py" and file.is_file()):
        return f"there is no Python file {file.name}"
    return str(error)
