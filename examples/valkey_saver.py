"""ValkeySaver on a private Valkey server, with the memory that its keys take.

It needs `valkey-server` on the PATH, and the package langgraph-checkpoint-aws[valkey].

    ckptbench run chat --backend examples/valkey_saver.py:scratch
"""

import contextlib
import subprocess
import tempfile
import time

from langgraph_checkpoint_aws.checkpoint.valkey import ValkeySaver
from valkey import Valkey, exceptions


@contextlib.contextmanager
def scratch():
    """A saver on an empty store, and a function that gives the store's bytes."""
    with private_server() as client:

        def memory():
            sizes = client.pipeline(transaction=False)
            for key in set(client.scan_iter(count=1000)):
                sizes.memory_usage(key, samples=0)
            return sum(sizes.execute())

        yield ValkeySaver(client), memory


@contextlib.contextmanager
def private_server():
    """Gives a client. The server opens no port, and saves nothing to disk."""
    with tempfile.TemporaryDirectory() as folder:
        socket = f"{folder}/valkey.sock"
        command = ["valkey-server", "--port", "0", "--unixsocket", socket, "--save", ""]
        with (
            subprocess.Popen(command, stdout=subprocess.DEVNULL) as server,
            Valkey(unix_socket_path=socket) as client,
        ):
            try:
                while not answers(client):
                    if server.poll() is not None:
                        raise RuntimeError("valkey-server did not start")
                    time.sleep(0.01)
                yield client
            finally:
                server.kill()


def answers(client):
    try:
        return client.ping()
    except exceptions.ConnectionError:
        return False
