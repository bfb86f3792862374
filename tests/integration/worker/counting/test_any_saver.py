"""A factory's figures, against what its store itself says that it holds."""

import pandas as pd
import pytest
from conftest import assert_ok
from factory_savers import factory  # noqa: F401
from mongodb_stores import mongod  # noqa: F401

# ruff: noqa: F811

STATIC = {"turns": 8, "reducer": "plain", "set": "size=20000"}
WHOLE_STATE, PER_CHANNEL = 24, 2
"""The copies of a value that is given once. It is also saved as the input, and as its write."""


@pytest.mark.parametrize(
    ("name", "error", "copies"),
    [
        ("memory", 0, PER_CHANNEL),
        ("sqlite", 0, WHOLE_STATE),
        ("async_sqlite", 0, WHOLE_STATE),
        ("postgres", 0.001, PER_CHANNEL),
        ("mongodb", 0.005, WHOLE_STATE),  # It keeps metadata as BSON, which its driver makes.
        ("valkey", 0, WHOLE_STATE),
    ],
)
def test_the_bytes_and_their_channel_are_the_stores_own(measure, factory, name, error, copies):
    api = "async" if "async" in name else "sync"
    run = measure("static", **STATIC, backend=factory(name), api=api)
    assert_ok(run)
    [row], (checkpoints, writes, payload, *in_memory) = run.summary.itertuples(), factory.held()
    assert (row.checkpoints, row.writes) == (checkpoints, writes)
    assert row.logical_bytes == pytest.approx(payload, rel=error)
    channels = run.channels.groupby("channel")["logical_bytes"].sum()
    assert round(channels["documents"] / 20_000) == copies
    assert channels.idxmax() == ("documents" if copies == WHOLE_STATE else "messages")
    assert run.growth["logical_bytes"].sum() == row.logical_bytes
    assert list(run.summary["disk_bytes"].dropna()) == in_memory
    assert run.growth["page_bytes"].sum() == pytest.approx(sum(in_memory), rel=0.001)


def test_a_whole_state_is_one_row(measure, factory):
    run = measure("static", **STATIC, backend=["sqlite", factory("sqlite")])
    built_in, counted = run.summary["largest_row_bytes"]
    assert counted == pytest.approx(built_in, rel=0.001)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("compressed", {}),
        ("pickled", {}),
        ("sqlite", {"serde": "aes"}),
        ("memory", {"reducer": "transcript"}),
    ],
)
def test_any_serializer_and_values_in_pieces_are_counted_once(measure, factory, name, options):
    run = measure("chat", turns=4, backend=factory(name), **{"reducer": "plain"} | options)
    assert list(run.summary["logical_bytes"]) == factory.held()[2:]


@pytest.mark.parametrize(("name", "kept"), [("shallow", 1), ("thinned", 8)])
def test_only_what_a_saver_keeps_is_counted(measure, factory, name, kept):
    run = measure("static", **STATIC, backend=factory(name), durability="sync")
    assert_ok(run)
    [row], (checkpoints, _, payload) = run.summary.itertuples(), factory.held()
    assert row.checkpoints == checkpoints == kept
    # The shallow saver also leaves the last step's writes, which it does not give back.
    assert row.logical_bytes == pytest.approx(payload, rel=0.04)
    assert run.growth["logical_bytes"].sum() == row.logical_bytes


@pytest.mark.parametrize(
    ("name", "status", "cause"),
    [
        ("Hidden", "unsupported", "its bytes cannot be observed"),
        ("size_in_words", "error", "gave a str, not a number of bytes"),
        ("size_not_a_function", "error", "not a function for the size"),
    ],
)
def test_what_cannot_be_sized_has_no_figure(measure, factory, name, status, cause):
    [row] = measure("chat", turns=2, reducer="plain", backend=factory(name)).summary.itertuples()
    assert (row.status, cause in row.detail) == (status, True), row.detail
    assert pd.isna(row.logical_bytes)
