"""Let an app build its own Postgres saver or store as it loads, without ever connecting.

The app's saver is replaced before the first turn, so nothing needs that connection. Any use of
it is refused, as a new connection would be.
"""

import contextlib
import functools
import inspect
from collections.abc import Callable
from typing import Any

import psycopg

from ckptbench.backends.backend import ConnectionRules

_SET_UP = {
    "langgraph.checkpoint.postgres": "PostgresSaver",
    "langgraph.checkpoint.postgres.aio": "AsyncPostgresSaver",
    "langgraph.store.postgres.base": "PostgresStore",
    "langgraph.store.postgres.aio": "AsyncPostgresStore",
}


def install(rules: ConnectionRules) -> None:
    def refuse(*_: Any, **__: Any) -> Any:
        rules.refuse(psycopg.OperationalError)

    def when(applies: Callable[[], bool], owner: Any, name: str, instead: Any) -> None:
        found = inspect.getattr_static(owner, name)
        real = found.__func__ if isinstance(found, classmethod) else found

        @functools.wraps(real)
        def call(*args: Any, **kwargs: Any) -> Any:
            if not applies():
                return real(*args, **kwargs)
            result = instead(*args, **kwargs)
            return _ready(result) if inspect.iscoroutinefunction(inspect.unwrap(real)) else result

        setattr(owner, name, classmethod(call) if isinstance(found, classmethod) else call)

    def never_open(pool: Any) -> None:
        construct = pool.__init__

        def closed(*args: Any, **kwargs: Any) -> None:
            construct(*args, **kwargs | {"open": False})

        when(rules.is_app, pool, "__init__", closed)
        when(rules.is_app, pool, "open", _nothing)
        when(rules.is_app, pool, "wait", _nothing)
        when(rules.is_app, pool, "getconn", refuse)

    for owner in (psycopg, psycopg.Connection, psycopg.AsyncConnection):
        rules.guard(owner, "connect", psycopg.OperationalError)
    sync, other = (_unconnected(k, refuse) for k in (psycopg.Connection, psycopg.AsyncConnection))
    when(rules.is_loading, psycopg, "connect", sync)
    when(rules.is_loading, psycopg.Connection, "connect", sync)
    when(rules.is_loading, psycopg.AsyncConnection, "connect", other)
    with contextlib.suppress(ImportError):
        import psycopg_pool

        never_open(psycopg_pool.ConnectionPool)
        never_open(psycopg_pool.AsyncConnectionPool)

    def never_set_up(name: str, module: Any) -> None:
        when(rules.is_app, getattr(module, name), "setup", _nothing)

    for module, name in _SET_UP.items():
        rules.when_imported(module, functools.partial(never_set_up, name))


def _unconnected(kind: Any, refuse: Callable[..., Any]) -> Any:
    """A class of connections that can be set up, entered and closed, and nothing else."""
    settings = dict.fromkeys(("autocommit", "prepare_threshold", "row_factory", "closed"))
    awaited = kind is psycopg.AsyncConnection
    members = settings | {
        "__init__": _nothing,
        "__del__": _nothing,
        "__repr__": object.__repr__,
        "__exit__": _nothing,
        "__aexit__": lambda *_: _ready(None),
        "close": (lambda _: _ready(None)) if awaited else _nothing,
        "pgconn": property(refuse),
        "lock": property(refuse),
    }
    return type(kind.__name__, (kind,), members)


def _nothing(*_: Any, **__: Any) -> None:
    pass


async def _ready(result: Any) -> Any:
    return result
