"""URLs written for other Postgres clients are understood, or refused by name."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from psycopg.conninfo import conninfo_to_dict

from ckptbench.backends.postgres.connecting import parse_url
from ckptbench.backends.postgres.urls import read_url
from ckptbench.support.errors import InputError

PLACE = {"host": "db.invalid", "dbname": "app", "connect_timeout": "10"}


@pytest.mark.parametrize(
    ("scheme", "query", "expected"),
    [
        (
            "postgresql+asyncpg",
            "ssl=require&prepared_statement_cache_size=0",
            {"sslmode": "require"},
        ),
        ("postgresql+psycopg_async", "ssl=False", {"sslmode": "disable"}),
        ("POSTGRES", "ssl=true&sslmode=verify-ca", {"sslmode": "verify-ca"}),
        ("postgres", "pgbouncer=true&schema=public&connection_limit=1", {}),
        ("postgres", "schema=My%20App", {"options": '-c search_path="My\\ App"'}),
        ("postgres", "options=-c%20jit%3Doff", {"options": "-c jit=off"}),
        (
            "postgres",
            "sslaccept=strict&sslcert=ca.pem",
            {"sslmode": "verify-full", "sslrootcert": "ca.pem"},
        ),
        (
            "jdbc:postgresql",
            "user=me&ssl=true&ApplicationName=a+b&prepareThreshold=0",
            {"user": "me", "sslmode": "verify-full", "application_name": "a b"},
        ),
    ],
)
def test_parameters_are_translated(scheme, query, expected):
    assert conninfo_to_dict(parse_url(f"{scheme}://db.invalid/app?{query}")) == PLACE | expected


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("mongodb+srv://u:s3cret@db.invalid/app", "MongoDB"),
        ("rediss://:s3cret@db.invalid", "Redis"),
        ("jdbc:mysql://db.invalid/app?password=s3cret", "MySQL"),
        ("neo4j://u:s3cret@db.invalid", "neo4j://"),
        ("postgres://u:s3cret@db.invalid/app?sslidentity=me.p12", "'sslidentity'"),
        ("postgres://u:s3cret@db.invalid/app?ssl=maybe", "ssl in the Postgres URL takes"),
        ("postgres://u:12/x?s3cret=y@db.invalid/app", "malformed"),
        ("postgres://db.invalid/app?password=x&s3cret", "malformed"),
    ],
)
def test_the_rest_is_refused_by_name(url, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        parse_url(url)
    assert "s3cret" not in str(refusal.value)


@given(st.text("ab?&=+!$", min_size=1))
def test_a_login_is_read_as_libpq_reads_it(password):
    url = f"postgresql://u:{password}@db.invalid:6/app?application_name=a+b%26"
    assert read_url(url).parameters == conninfo_to_dict(url)
