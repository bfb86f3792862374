"""Send the saver's inserts to the server together. Each round trip costs more than its rows."""

import contextlib
import copy
import itertools
import threading
from collections.abc import Iterable
from typing import Any

from ckptbench.backends.backend import WriteBatch
from ckptbench.support.errors import SizingUnsafe

_WRITES = ("put", "put_writes", "aput", "aput_writes")


class Batch(WriteBatch):
    """This batch keeps the statements that the real saver makes, and runs them in one commit."""

    def __init__(self, real: Any, sender: Any) -> None:
        self._sender, self._lock = sender, threading.Lock()
        self._statements: list[tuple[str, Any]] = []
        self.merged_commits = 0
        cursor = real._cursor

        def after_flush(**options: Any) -> Any:
            self.flush()
            return cursor(**options)

        real._cursor = after_flush
        self.saver, noting = copy.copy(real), copy.copy(real)
        noting._cursor = self._noting
        for name in _WRITES:
            setattr(self.saver, name, getattr(noting, name))

    def flush(self) -> None:
        with self._lock:
            if not self._statements:
                return
            # By table, each in the order written.
            statements = sorted(self._statements, key=lambda each: each[0].partition("(")[0])
            self._statements = []
            self.merged_commits -= 1
            with self._sender._cursor(pipeline=True) as cursor:
                for statement, alike in itertools.groupby(statements, lambda each: each[0]):
                    cursor.executemany(statement, [values for _, values in alike])

    def _noting(self, pipeline: bool = False) -> contextlib.nullcontext["_Cursor"]:
        with self._lock:
            self.merged_commits += 1
        return contextlib.nullcontext(_Cursor(self))

    def note(self, statement: str, rows: Iterable[Any]) -> None:
        with self._lock:
            self._statements += [(statement, values) for values in rows]


class _Cursor:
    """This cursor only notes statements. It serves both APIs, since it can be awaited."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch

    def executemany(self, statement: str, rows: Iterable[Any]) -> "_Cursor":
        self._batch.note(statement, rows)
        return self

    def execute(self, statement: str, values: Any) -> "_Cursor":
        return self.executemany(statement, [values])

    def __await__(self) -> Any:
        return iter(())

    def __getattr__(self, name: str) -> Any:
        raise SizingUnsafe("the saver needs the server's answer to a write")
