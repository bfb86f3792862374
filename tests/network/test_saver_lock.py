"""The saver release and form that `capacity` advises against the lock, on the real releases."""

import os
import subprocess
import sys

import pytest
from stores import new_database

from ckptbench.analysis.capacity.limits import LOCK, saver_that_lifts_lock
from ckptbench.engine.environments.index import uv

pytestmark = pytest.mark.postgres
READ_ON_A_POOL = """
import asyncio, sys
from importlib.metadata import version
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from psycopg_pool import AsyncConnectionPool

class Lock:
    taken = False
    async def __aenter__(self): self.taken = True
    async def __aexit__(self, *error): pass

async def main():
    async with AsyncConnectionPool(sys.argv[1], kwargs={"autocommit": True}, open=False) as pool:
        saver = AsyncPostgresSaver(pool)
        saver.lock = Lock()
        await saver.setup()
        await saver.aget_tuple({"configurable": {"thread_id": "t"}})
        print(version("langgraph-checkpoint-postgres"), saver.lock.taken)

asyncio.run(main())
"""


@pytest.mark.parametrize(("wanted", "locks"), [("<3.3.0", True), ("==3.3.0", False)])
def test_an_upgrade_is_advised_just_where_the_saver_locks_its_pool(server, tmp_path, wanted, locks):
    package = f"langgraph-checkpoint-postgres{wanted}"
    uv("pip", "install", "--python", sys.executable, "--no-deps", "--target", tmp_path, package)
    command = [sys.executable, "-c", READ_ON_A_POOL, new_database(server)]
    said = subprocess.check_output(
        command, env=os.environ | {"PYTHONPATH": str(tmp_path)}, text=True
    )
    version, taken = said.split()
    advised = saver_that_lifts_lock(
        {"backend": "postgres", "saver_version": version, "limit": LOCK}
    )
    assert (taken, advised) == (str(locks), "3.3.0" if locks else None)
