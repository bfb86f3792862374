"""A MongoDB server of the tests' own, with logins, to play the part of a user's."""

import contextlib
import uuid
from urllib.parse import quote

import pytest
from conftest import missing
from stores import compiled, thread_id

pymongo = pytest.importorskip("pymongo")
savers = pytest.importorskip("langgraph.checkpoint.mongodb")
servers = pytest.importorskip("ckptbench.backends.mongodb.servers")

PASSWORD = f"pw@{uuid.uuid4().hex}"
ROLES = {"root": "root", "writer": "readWriteAnyDatabase", "reader": "readAnyDatabase"}


class Server:
    def __init__(self, url):
        self._url = url
        with pymongo.MongoClient(url) as first:  # The first user needs no login.
            self._add_user(first, "root")
        self.root = pymongo.MongoClient(self.url())
        self._add_user(self.root, "writer")
        self._add_user(self.root, "reader")

    def _add_user(self, client, name):
        client.admin.command("createUser", name, pwd=PASSWORD, roles=[ROLES[name]])

    def url(self, user="root", database="", password=PASSWORD):
        login = f"//{user}:{quote(password, safe='')}@"
        return f"{self._url.replace('//', login)}/{database}?authSource=admin"

    def scratch_databases(self):
        return [name for name in self.root.list_database_names() if name.startswith("ckptbench")]

    def write(self, lengths, scenario="chat", reducer="as-is", database=None, **options):
        """A database that plain LangGraph has written, a turn of each thread at a time."""
        database = self.root[database or f"app_{uuid.uuid4().hex}"]
        graph, turn_input = compiled(scenario, reducer)
        graph.checkpointer = savers.MongoDBSaver(self.root, database.name, **options)
        for turn in range(max(lengths)):
            for seed in (seed for seed, length in enumerate(lengths) if turn < length):
                config = {"configurable": {"thread_id": thread_id(seed)}}
                graph.invoke(turn_input(turn, seed), config, durability="sync")
        self.flush()
        return database

    def flush(self):
        self.root.admin.command("fsync")


@pytest.fixture(scope="module")
def mongod():
    if not (program := servers.find_program()):
        missing("mongod")
    with servers.private_server(program, "--auth") as url:
        server = Server(url)
        with contextlib.closing(server.root):
            yield server
