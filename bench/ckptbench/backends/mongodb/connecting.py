"""Reach a MongoDB server without ever showing its password."""

import re
import warnings
from typing import Any
from urllib.parse import quote

from pymongo import MongoClient
from pymongo.errors import OperationFailure, PyMongoError

from ckptbench.support.errors import InputError
from ckptbench.support.masking import remember_within

Client = MongoClient[Any]

_URL = re.compile(
    r"(?P<scheme>mongodb(?:\+srv)?)://(?P<login>[^/?@]+@)?[^/?@]+(?P<rest>(?:/[^/?@]*)?(?:\?[^@]*)?)"
)
_MALFORMED = (
    "the MongoDB URL is malformed, or has an option that pymongo lacks. Write "
    "mongodb://USER:PASSWORD@HOST:PORT/DATABASE, with special characters percent-encoded (@ as %40)"
)
_CONNECT_MS = 5000
_OLDEST = (5, 0)
_LOGIN_REFUSED = 18
_DRIVERS_DETAIL = re.compile(r" \(configured timeouts|, Timeout: |, full error: |, Topology Desc")


def checked_url(text: str) -> str:
    """The driver's own complaints may quote a piece of the password, so none is passed on."""
    url = re.sub(r"^[\w+]+://", lambda scheme: scheme[0].lower(), text.strip())
    remember_within(url)
    if not _URL.fullmatch(url):
        raise InputError(_MALFORMED)
    try:
        with warnings.catch_warnings(action="error", category=UserWarning):
            MongoClient(url, connect=False).close()
    except (PyMongoError, ValueError, TypeError, UserWarning):
        raise InputError(_MALFORMED) from None
    except OSError as error:
        raise InputError(f"cannot read a file that the URL names: {error.strerror}") from None
    return url


def connect(url: str) -> Client:
    """A client that has logged in, to a server whose files can be measured."""
    own_wait = "serverselectiontimeoutms" in url.lower()
    options: dict[str, Any] = {} if own_wait else {"serverSelectionTimeoutMS": _CONNECT_MS}
    client: Client = MongoClient(url, connect=False, appname="ckptbench", **options)
    try:
        if tuple(client.server_info()["versionArray"][:2]) < _OLDEST:
            raise InputError("that MongoDB server is too old; 5.0 or later is needed")
        if client.is_mongos:
            raise InputError("that is a sharded MongoDB cluster; give the URL of one of its shards")
    except (PyMongoError, InputError) as error:
        client.close()
        if isinstance(error, InputError):
            raise
        if isinstance(error, OperationFailure) and error.code == _LOGIN_REFUSED:
            raise InputError(
                "the MongoDB server refused the login. Check the user and the password, and add "
                "?authSource=admin if the user is not one of the URL's database"
            ) from None
        raise InputError(f"cannot reach the MongoDB server: {describe(error)}") from None
    return client


def describe(error: Exception) -> str:
    return _DRIVERS_DETAIL.split(str(error))[0].partition(" to execute command")[0]


def uses_tls(url: str) -> bool:
    return bool(re.search(r"^mongodb\+srv:|[?&](tls|ssl)\w*=(?!false)", url, re.I))


def at_socket(url: str, socket: str | tuple[str, int]) -> str:
    """With the same login and options, for one server that is reached only there."""
    parts = _URL.fullmatch(url)
    assert parts
    host = quote(socket, safe="") if isinstance(socket, str) else "{}:{}".format(*socket)
    path, _, query = parts["rest"].partition("?")
    kept = [pair for pair in query.split("&") if not re.match("$|directconnection=", pair, re.I)]
    options = "&".join([*kept, "directConnection=true"])
    return f"mongodb://{parts['login'] or ''}{host}{path or '/'}?{options}"
