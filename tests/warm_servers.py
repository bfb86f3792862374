"""Private Postgres clusters that are handed on to the next test, which so need not start one.

A command that runs in a process of its own still starts its own.
"""

import collections
import contextlib
import uuid
from types import SimpleNamespace

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from ckptbench.backends.postgres import cluster

_USERS = ("ckptbench.backends.postgres.servers", "ckptbench.backends.postgres.user_store")


@contextlib.contextmanager
def unsynced_cluster(binaries):
    """No test cuts the power, so none need wait for the disk."""
    with cluster.private_cluster(binaries) as server:
        with psycopg.connect(server, autocommit=True) as admin:
            admin.execute("alter system set fsync = off")
            admin.execute("select pg_reload_conf()")
        yield server


@contextlib.contextmanager
def sharing_clusters():
    idle = collections.defaultdict(list)

    @contextlib.contextmanager
    def lend(binaries):
        """Each borrower has a cluster to itself, and an empty database in it."""
        try:
            server = idle[binaries].pop()
        except IndexError:
            server = started.enter_context(unsynced_cluster(binaries))
        name = f"lent_{uuid.uuid4().hex}"
        with psycopg.connect(server, autocommit=True) as admin:
            admin.execute(f"create database {name}")
            try:
                yield make_conninfo(server, dbname=name)
            finally:
                admin.execute(f"drop database {name} with (force)")
                idle[binaries].append(server)

    with contextlib.ExitStack() as started, pytest.MonkeyPatch.context() as patch:
        for module in _USERS:
            lending = SimpleNamespace(find_binaries=cluster.find_binaries, private_cluster=lend)
            patch.setattr(f"{module}.cluster", lending)
        yield
