"""The bytes agree with the published table, with independent SQL, and with themselves."""

import pandas as pd
import pytest
from conftest import INPUTS, assert_ok
from published import PUBLISHED, assert_published


def test_the_published_table(measure):
    run = measure(
        "append", turns=list(PUBLISHED["turns"]), reducer="plain,delta:1000", set="payload=filler"
    )
    assert_ok(run)
    assert_published(run.summary, "delta:1000")
    ratios = run.summary[run.summary["turns"] == 200]["doubling_ratio"]
    assert list(ratios) == pytest.approx([3.90, 2.00], rel=0.01)


def test_a_chain_of_50_nodes_saves_1_52_and_52_checkpoints(measure):
    run = measure("chain", turns=1, reducer="plain", durability="exit,async,sync")
    assert list(run.summary["checkpoints"]) == [1, 52, 52]


@pytest.mark.parametrize(
    ("file", "reducers"),
    [
        ("chat.py", "as-is,delta:5"),
        ("support_agent.py", "as-is,delta:5"),
        pytest.param("deep_agent.py", "as-is", marks=pytest.mark.sweep),
    ],
)
def test_users_graphs_match_the_hand_written_loop_and_its_sql(
    measure, hand_written_loop, server, file, reducers
):
    grid = {"turns": 6, "reducer": reducers, "backend": "sqlite,postgres"}
    loop = hand_written_loop(INPUTS / file, **grid, postgres_url=server)
    run = measure(INPUTS / file, **grid)
    assert_ok(run)
    assert list(run.summary["checkpoints"]) == list(loop["checkpoints"])
    assert list(run.summary["writes"]) == list(loop["writes"])
    assert list(run.summary["logical_bytes"]) == pytest.approx(
        list(loop["logical_bytes"]), rel=0.002
    )
    assert list(run.summary["disk_bytes"]) == pytest.approx(
        list(loop["disk_bytes"]), rel=0.03, abs=32768
    )


SUBGRAPH = {"turns": "2,6", "reducer": "plain,delta:8", "threads": 2}


@pytest.fixture(scope="module")
def run(measure):
    return measure("subgraph", backend="sqlite,postgres,memory", **SUBGRAPH)


@pytest.mark.postgres
def test_the_same_seed_gives_the_same_figures(measure, run):
    first = run.summary.query("backend == 'postgres'").reset_index()
    second = measure("subgraph", backend="postgres", **SUBGRAPH).summary
    assert first[["case_id", "checkpoints", "writes"]].equals(
        second[["case_id", "checkpoints", "writes"]]
    )
    assert list(first["logical_bytes"]) == pytest.approx(list(second["logical_bytes"]), rel=0.001)


@pytest.mark.postgres
def test_every_table_adds_up_to_the_summary(run):
    assert set(run.channels["namespace"]) == {"", "expert"}
    for row in run.summary.itertuples():
        channels = run.channels.query("case_id == @row.case_id and turns == @row.turns")
        growth = run.growth.query("case_id == @row.case_id and turn <= @row.turns")
        columns = pd.Series(
            [row.checkpoint_bytes, row.metadata_bytes, row.blob_bytes, row.write_bytes]
        )
        assert columns.sum() == channels["logical_bytes"].sum() == row.logical_bytes
        assert growth["logical_bytes"].sum() == row.logical_bytes * row.threads
        assert growth.query("table == 'writes'")["rows"].sum() == row.writes * row.threads
        assert growth.query("namespace == ''")["updates"].sum() == 2 * row.turns * row.threads


@pytest.mark.postgres
def test_a_figure_that_does_not_apply_is_empty(run):
    rows = run.summary.set_index(["backend", "reducer", "turns"]).sort_index()
    assert rows.loc["sqlite", ["blob_bytes", "wal_bytes", "rtt_ms"]].isna().all(axis=None)
    assert rows.loc["postgres", "wal_file_bytes"].isna().all()
    assert rows.loc["memory", ["disk_bytes", "stored_bytes"]].isna().all(axis=None)
    assert rows.xs("plain", level="reducer")["replay_mean"].isna().all()
    assert rows.xs(2, level="turns")["doubling_ratio"].isna().all()


@pytest.mark.postgres
def test_a_static_channel_repeats_on_sqlite_and_not_on_postgres(measure):
    run = measure("static", turns=10, reducer="plain", backend="sqlite,postgres")
    documents = run.channels.query("channel == 'documents'").merge(
        run.summary[["case_id", "backend"]]
    )
    copies = documents.groupby("backend")["logical_bytes"].sum() / 100_000
    assert dict(copies.round()) == {"sqlite": 30, "postgres": 2}


@pytest.mark.postgres
def test_encryption_removes_compression_and_lz4_differs_from_pglz(measure):
    grid = {"serde": "msgpack,aes", "compression": "pglz,lz4", "backend": "postgres"}
    rows = measure("chat", turns=12, reducer="plain", **grid).summary.set_index(
        ["serde", "compression"]
    )
    kept = rows["stored_bytes"] / rows["logical_bytes"]
    assert kept["msgpack"].max() < 0.6 < 0.98 < kept["aes"].min()
    assert kept["msgpack", "pglz"] != pytest.approx(kept["msgpack", "lz4"], rel=0.005)


def test_encryption_hides_a_marker(measure, write_graph):
    file = write_graph("""
        import os
        from pathlib import Path
        def node(state):
            handles = [f"/proc/self/fd/{n}" for n in os.listdir("/proc/self/fd")]
            files = [Path(h).resolve() for h in handles if "store.db" in str(Path(h).resolve())]
            if any(b"MARKER" in file.read_bytes() for file in files):
                raise ValueError("readable")
            return {"log": ["MARKER"]}
    """)
    run = measure(file, turns=3, reducer="plain", serde="msgpack,aes", no_shortcuts=True)
    assert list(run.summary["status"]) == ["error", "ok"]
    assert "readable" in run.summary["detail"][0]
