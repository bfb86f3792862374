"""The forecast WAL, against the real life of some threads."""

import os
from pathlib import Path

import pytest
from stores import execute, new_database, write

import ckptbench
from ckptbench.backends.postgres import cluster

TABLES = ("checkpoints", "checkpoint_blobs", "checkpoint_writes")
# CI names a Postgres 18 here, whose clusters have data checksums.
FURTHER = [Path(folder) for folder in os.environ.get("CKPTBENCH_TEST_POSTGRES_BINS", "").split()]


@pytest.mark.postgres
@pytest.mark.parametrize("binaries", [cluster.find_binaries(), *FURTHER], ids=str)
def test_wal_is_that_of_a_threads_whole_life(binaries, measure, no_reports, tmp_path, monkeypatch):
    monkeypatch.setenv("CKPTBENCH_POSTGRES_BIN", str(binaries))
    with cluster.private_cluster(binaries) as server:
        store = write(new_database(server), [1])
        vacuum, position = (
            f"vacuum {', '.join(TABLES)}",
            "select pg_current_wal_insert_lsn() - '0/0'",
        )
        [(start,)] = execute(store, f"truncate {', '.join(TABLES)}", vacuum, position)
        write(store, [20] * 2)
        deletes = [f"delete from {table}" for table in TABLES]
        life = ["checkpoint", vacuum, "checkpoint", *deletes, "checkpoint", vacuum]
        [(end,)] = execute(store, *life, position)
    run = measure("chat", turns=20, reducer="plain", backend="postgres")
    sized = ckptbench.size(run, threads_per_day=2, lengths=20, retention="9d", out=tmp_path / "s")
    assert sized.table["wal_bytes_per_day"][0] == pytest.approx(int(end - start), rel=0.1)
