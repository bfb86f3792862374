"""Let an app build its own MongoDB client and saver as it loads, without ever connecting.

The app's saver is replaced before the first turn. If it uses the client itself, that connects from
Python, and is refused as any other connection is.
"""

import functools
from typing import Any

from ckptbench.backends.backend import ConnectionRules

_REFUSED_AFTER_MS = 100
"""The client's own thread meets the refusal, and its caller would wait 30 s for a server."""


def install(rules: ConnectionRules) -> None:
    def connect_lazily(pymongo: Any) -> None:
        construct = pymongo.MongoClient.__init__

        @functools.wraps(construct)
        def lazy(*args: Any, **kwargs: Any) -> None:
            if rules.is_app():
                kwargs |= {"connect": False, "serverSelectionTimeoutMS": _REFUSED_AFTER_MS}
            construct(*args, **kwargs)

        pymongo.MongoClient.__init__ = lazy

    def make_no_indexes(saver: Any) -> None:
        if create := getattr(saver, "_create_saver_indexes", None):
            saver._create_saver_indexes = lambda *a, **k: (
                None if rules.is_app() else create(*a, **k)
            )

    rules.when_imported("pymongo", connect_lazily)
    rules.when_imported("langgraph.checkpoint.mongodb.saver", make_no_indexes)
