"""The factories of inputs/savers.py, on servers of the tests' own."""

import json
import shutil

import pytest
from conftest import INPUTS, ROOT, missing


class Factories:
    def __init__(self, folder, request):
        self._folder, self._request = folder, request
        for file in (INPUTS / "savers.py", ROOT / "examples" / "valkey_saver.py"):
            shutil.copy(file, folder)

    def __call__(self, name):
        """The value of `--backend`."""
        servers = {}
        if name in ("postgres", "shallow"):
            servers["postgres"] = self._request.getfixturevalue("server")
        elif name == "mongodb":
            servers["mongodb"] = self._request.getfixturevalue("mongod").url()
        elif name == "valkey" and not shutil.which("valkey-server"):
            missing("valkey-server")
        (self._folder / "servers.json").write_text(json.dumps(servers))
        return f"{self._folder}/savers.py:{name}"

    def held(self):
        """By the store that was closed last: its checkpoints, writes and payload bytes."""
        return json.loads((self._folder / "held.json").read_text())


@pytest.fixture
def factory(tmp_path, request):
    return Factories(tmp_path, request)
