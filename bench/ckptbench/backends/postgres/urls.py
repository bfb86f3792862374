"""Turn the URLs that other Postgres clients take into libpq's connection parameters.

## Postgres

The private server comes from the machine's `initdb` and `pg_ctl`, or from the folder that
`CKPTBENCH_POSTGRES_BIN` names. If a server of yours refuses its WAL functions, as Aurora does,
`wal_bytes` is empty. If it gives no table sizes or transaction ids, the case fails.

A URL, also for `inspect`, may be written for libpq, SQLAlchemy, Prisma or JDBC. Of its parameters:

- libpq's own are taken in any letter case.
- `ssl=true` is `sslmode=require`, or `verify-full` in a JDBC URL, as is `sslaccept=strict`.
- `schema`, `currentSchema` and `search_path` say where `inspect` looks first.
- `pgbouncer` and a client's pool, cache and wait settings are dropped. Any other is an error.
"""

import re
from dataclasses import dataclass, field
from urllib.parse import unquote, unquote_plus

from psycopg import Error, pq
from psycopg.conninfo import conninfo_to_dict

from ckptbench.support.errors import InputError

_MALFORMED = (
    "the Postgres URL is malformed. Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
    "with special characters in the password percent-encoded (@ as %40)"
)
# As in libpq, a login runs to the first @ that comes before any slash, so it may hold a `?`.
_URL = re.compile(
    r"(?P<jdbc>jdbc:)?(?P<scheme>[a-z][a-z0-9-]*)(?:\+[\w+-]+)?://"
    r"(?P<address>(?:[^@/]*@)?[^?]*)\??(?P<query>.*)",
    re.IGNORECASE | re.DOTALL,
)
_OTHER_SYSTEMS = {
    "mongodb": "MongoDB", "redis": "Redis", "rediss": "Redis", "valkey": "Valkey",
    "valkeys": "Valkey", "mysql": "MySQL", "mariadb": "MariaDB", "mssql": "SQL Server",
    "sqlserver": "SQL Server", "oracle": "Oracle", "sqlite": "SQLite", "duckdb": "DuckDB",
    "cockroachdb": "CockroachDB", "dynamodb": "DynamoDB", "couchbase": "Couchbase", "s3": "S3",
    "prisma": "Prisma Accelerate", "http": "a web server", "https": "a web server",
}  # fmt: skip
# Names are compared in lower case and without underscores, since clients differ in both.
_LIBPQ = {o.keyword.decode().replace("_", ""): o.keyword.decode() for o in pq.Conninfo.parse(b"")}
_RENAMED = {
    "database": "dbname", "username": "user", "timeout": "connect_timeout",
    "logintimeout": "connect_timeout", "schema": "schema", "currentschema": "schema",
    "searchpath": "schema", "ssl": "ssl", "requiressl": "ssl", "sslaccept": "sslaccept",
    "pgbouncer": "pgbouncer",
}  # fmt: skip
# These tune a client's pool, caches and waits, and have no say in which data it reaches, or how.
_CLIENT_ONLY = frozenset({
    "connectionlimit", "pooltimeout", "sockettimeout", "statementcachesize", "commandtimeout",
    "maxconnectionlifetime", "maxidleconnectionlifetime", "preparedstatementcachesize",
    "maxcachedstatementlifetime", "preparethreshold", "preparedstatementcachequeries",
    "rewritebatchedinserts", "defaultrowfetchsize", "tcpkeepalive", "stringtype", "poolsize",
    "maxoverflow", "poolrecycle", "poolpreping", "poolmaxconns", "poolminconns", "minsize",
    "maxsize", "asyncfallback", "uselibpqcompat", "statementtimeout", "supa",
})  # fmt: skip
_SSL_MODES = {
    **{
        mode: mode for mode in ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")
    },
    **dict.fromkeys(("true", "1", "on", "yes", "no-verify"), "require"),
    **dict.fromkeys(("false", "0", "off", "no"), "disable"),
}


@dataclass(frozen=True)
class ServerUrl:
    """A server URL is what a URL or a connection string says about a Postgres server."""

    parameters: dict[str, str] = field(repr=False)
    """Under libpq's names."""
    schema: str | None = None
    pooled: bool = False


def read_url(text: str) -> ServerUrl:
    text = text.strip()
    if not (url := _URL.fullmatch(text)):
        return ServerUrl(_libpq_parameters(text))
    scheme = url["scheme"].lower()
    if scheme not in ("postgres", "postgresql"):
        system = _OTHER_SYSTEMS.get(scheme, "another system")
        raise InputError(
            f"{scheme}:// is a URL for {system}, not for Postgres. ckptbench reads Postgres "
            "(postgresql://), MongoDB and SQLite; `run --backend module:factory` measures other "
            "savers"
        )
    parameters = _libpq_parameters(f"postgresql://{url['address']}")
    parameters |= _query(url["query"], jdbc=bool(url["jdbc"]))
    _translate_tls(parameters, jdbc=bool(url["jdbc"]))
    schema, pooled = parameters.pop("schema", None), parameters.pop("pgbouncer", "")
    _check_address(parameters)
    return ServerUrl(parameters, schema or None, pooled.lower() in ("true", "1"))


def _libpq_parameters(text: str) -> dict[str, str]:
    try:
        parameters = {name: str(value) for name, value in conninfo_to_dict(text).items()}
    except (Error, UnicodeError):
        raise InputError(_MALFORMED) from None
    if text != "postgresql://":  # Then the query names the server.
        _check_address(parameters)
    return parameters


def _check_address(parameters: dict[str, str]) -> None:
    """A stray @ or / moves the rest of the password into a field that libpq's errors quote."""
    misplaced = "@" in f"{parameters.get('host')}{parameters.get('dbname')}"
    if not parameters or misplaced or not re.fullmatch(r"[\d,]*", parameters.get("port", "")):
        raise InputError(_MALFORMED)


def _query(query: str, jdbc: bool) -> dict[str, str]:
    parameters: dict[str, str] = {}
    for pair in filter(None, query.split("&")):
        typed, equals, value = pair.partition("=")
        key = unquote(typed).lower().replace("_", "")
        name = _LIBPQ.get(key) or _RENAMED.get(key)
        if name == "ssl" and not equals:  # JDBC takes a bare `?ssl`.
            parameters[name] = "true"
        elif name and equals:
            parameters[name] = unquote_plus(value) if jdbc else unquote(value)
        elif not equals or key not in _CLIENT_ONLY:
            if not equals or "@" in query:  # What looks like a name may be part of a password.
                raise InputError(_MALFORMED)
            raise InputError(
                f"the Postgres URL has the parameter {typed!r}, which ckptbench cannot pass on. "
                "Remove it, or use libpq's name for it, such as sslmode, sslrootcert or options"
            )
    return parameters


def _translate_tls(parameters: dict[str, str], jdbc: bool) -> None:
    for name in ("sslmode", "ssl"):
        if (typed := parameters.pop(name, None)) is not None:
            if not (mode := _SSL_MODES.get(typed.lower().replace("_", "-"))):
                raise InputError(f"{name} in the Postgres URL takes {', '.join(_SSL_MODES)}")
            # JDBC's ssl=true checks the certificate, where libpq's only encrypts.
            checked = jdbc and typed.lower() == "true"
            parameters.setdefault("sslmode", "verify-full" if checked else mode)
    if (accept := parameters.pop("sslaccept", None)) is None:
        return
    if accept not in ("strict", "accept_invalid_certs"):
        raise InputError("sslaccept in the Postgres URL takes strict or accept_invalid_certs")
    authority = parameters.pop("sslcert", "system")  # Prisma's sslcert is the server's.
    if accept == "strict" and parameters.get("sslmode") != "disable":
        parameters["sslmode"] = "verify-full"
        parameters.setdefault("sslrootcert", authority)
