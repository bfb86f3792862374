"""Follow a saver's calls, and give each turn's rows."""

import functools
import inspect
from typing import Any

from ckptbench.model.observations import Turn
from ckptbench.support.errors import Failure
from ckptbench.worker.counting import calls
from ckptbench.worker.counting.dumps import Dump, collecting, watch_serializers
from ckptbench.worker.counting.kept import KeptRows, Read


class RowCounter:
    """A row counter notes each call as it happens, and sizes it later, outside any timing."""

    def __init__(self, saver: Any, read: Read, may_delete: bool) -> None:
        self._saver, self._read = saver, read
        self._kept = KeptRows(read) if may_delete else None
        self._calls: dict[tuple[int, int], tuple[str, tuple[Any, ...], list[Dump]]] = {}
        watch_serializers(saver.serde)
        for name in ("put", "put_writes"):
            self._follow(name)

    def count(self, turn: Turn) -> None:
        """Fill in the rows of the calls since the last time."""
        noted, self._calls = self._calls, {}
        for method, (config, given, *more), dumps in noted.values():
            if method == "put":
                stored = calls.of_put(dumps, self._saver.serde, config, given, *more[:2])
            else:
                stored = calls.of_put_writes(dumps, config, given, more[0])
            if stored.unseen:
                self._require_left_out(stored.unseen, method, config, given)
            turn.rows += stored.rows
            turn.payloads |= stored.payloads
        if self._kept:
            turn.dropped = self._kept.dropped_by(turn.rows)

    def _follow(self, name: str) -> None:
        call, await_call = getattr(self._saver, name), getattr(self._saver, f"a{name}")
        signatures = {method: inspect.signature(method) for method in (call, await_call)}

        def dumps_of(method: Any, args: Any, kwargs: Any) -> list[Dump]:
            """One list for both methods, since either may hand its arguments to the other."""
            config, given, *_ = arguments = signatures[method].bind(*args, **kwargs).args
            return self._calls.setdefault((id(config), id(given)), (name, arguments, []))[2]

        @functools.wraps(call)
        def followed(*args: Any, **kwargs: Any) -> Any:
            with collecting(dumps_of(call, args, kwargs)):
                return call(*args, **kwargs)

        @functools.wraps(await_call)
        async def followed_async(*args: Any, **kwargs: Any) -> Any:
            with collecting(dumps_of(await_call, args, kwargs)):
                return await await_call(*args, **kwargs)

        setattr(self._saver, name, followed)
        setattr(self._saver, f"a{name}", followed_async)

    def _require_left_out(self, unseen: set[str], method: str, config: Any, given: Any) -> None:
        """What a saver gives back without having been seen to serialize it cannot be sized."""
        where = config["configurable"]
        checkpoint = given["id"] if method == "put" else where["checkpoint_id"]
        found = self._read(str(where["thread_id"]), where.get("checkpoint_ns", ""), checkpoint)
        if not found:
            return
        written = {name for _, name, _ in found.pending_writes or ()}
        if hidden := unseen.intersection(
            found.checkpoint["channel_values"] if method == "put" else written
        ):
            raise Failure(
                "unsupported",
                f"{type(self._saver).__name__} stored `{min(hidden)}` without passing it through "
                "its `serde` or through `json`, so its bytes cannot be observed",
            )
