"""Reach a Postgres server without ever showing its password."""

import re
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.sql import Identifier

from ckptbench.backends.postgres.urls import read_url
from ckptbench.support.errors import InputError, first_line
from ckptbench.support.masking import remember_secret

WAL_POSITION = "select (pg_current_wal_insert_lsn() - '0/0')::bigint"
_CONNECT_SECONDS = 10


def parse_url(url: str) -> str:
    """A connection string from libpq's forms, or a URL for SQLAlchemy, asyncpg, Prisma or JDBC."""
    server = read_url(url)
    parts: dict[str, Any] = {"connect_timeout": _CONNECT_SECONDS, **server.parameters}
    for secret in filter(None, (parts.get("password"), parts.get("sslpassword"))):
        remember_secret(secret)
    conninfo = make_conninfo(**parts)
    # A pooler may refuse settings, and `public` is on the search path without one.
    if not server.schema or (server.pooled and server.schema == "public"):
        return conninfo
    names = (Identifier(name.strip()).as_string() for name in server.schema.split(","))
    return with_settings(conninfo, search_path=",".join(names))


def connect(conninfo: str) -> psycopg.Connection[Any]:
    try:
        return psycopg.connect(conninfo, autocommit=True, prepare_threshold=None)
    except psycopg.Error as error:
        raise InputError(f"cannot reach the Postgres server: {describe(error)}") from None


def unless_refused(connection: psycopg.Connection[Any], query: str, *parameters: object) -> Any:
    """The first value that a query gives, or None if the server will not run it.

    Hosted servers refuse in many ways: Aurora's WAL functions complain of `wal_level`, and
    elsewhere a function is revoked or missing. A lost connection is no refusal.
    """
    try:
        cursor = connection.execute(query.encode(), parameters or None)
    except psycopg.Error:
        if connection.closed:
            raise
        return None
    row = cursor.fetchone() if cursor.description else None
    return row[0] if row else None


def describe(error: Exception) -> str:
    return first_line(error).removeprefix("connection failed: ")


def with_settings(conninfo: str, **settings: str) -> str:
    given = str(conninfo_to_dict(conninfo).get("options", ""))
    escaped = {name: re.sub(r"[\\\s]", r"\\\g<0>", value) for name, value in settings.items()}
    options = [given, *(f"-c {name}={value}" for name, value in escaped.items())]
    return make_conninfo(conninfo, options=" ".join(options).strip())
