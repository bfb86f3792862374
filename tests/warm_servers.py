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
        """Each borrower has a cluster to itself."""
        try:
            server = idle[binaries].pop()
        except IndexError:
            server = started.enter_context(unsynced_cluster(binaries))
        try:
            yield server
        finally:
            idle[binaries].append(server)

    @contextlib.contextmanager
    def lend_empty(binaries):
        """For one that writes to the database that it is given."""
        with lend(binaries) as server, psycopg.connect(server, autocommit=True) as admin:
            name = f"lent_{uuid.uuid4().hex}"
            admin.execute(f"create database {name}")
            yield make_conninfo(server, dbname=name)

    with contextlib.ExitStack() as started, pytest.MonkeyPatch.context() as patch:
        for module, lender in (("servers", lend), ("user_store", lend_empty)):
            lending = SimpleNamespace(find_binaries=cluster.find_binaries, private_cluster=lender)
            patch.setattr(f"ckptbench.backends.postgres.{module}.cluster", lending)
        yield
