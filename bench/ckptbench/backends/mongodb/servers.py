"""A private, throwaway mongod from the machine's own program, and scratch databases.

## MongoDB

The private `mongod` comes from the PATH, or from the folder that `CKPTBENCH_MONGODB_BIN` names. It
is standalone, so it keeps no oplog and no write waits for the disk.

A server of yours may be standalone or a replica set, of 5.0 or later (8.3 is tested), but not
sharded. The user needs the role `readWriteAnyDatabase`. Without the right to `fsync`, each turn
count waits up to a minute for the server's own flush. `--rtt` is refused with TLS.

Logical bytes are `$binarySize` of each checkpoint and write, and `$bsonSize` of the metadata. Disk
is the files of both collections and their indexes, less free blocks, without the journal or the
oplog. Stored bytes are computed with the server's compressor, since it gives no size for a
document.

`inspect` finds the collections by the saver's indexes, or by `--schema CHECKPOINTS,WRITES`. It
fetches the checkpoints, since no query can split one by channel, and waits for a flush if new
documents are not yet in the files. An encrypted store is refused, since its metadata is encrypted.
"""

import contextlib
import fcntl
import os
import shutil
import signal
import subprocess
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from pymongo.errors import OperationFailure

from ckptbench.backends.cleanup import afterwards, scratch_folder
from ckptbench.backends.mongodb.connecting import connect
from ckptbench.support.errors import InputError

HOW_TO_GET = "put mongod on the PATH (conda-forge has it, as mongodb), or pass --mongodb-url"

# All else is stock. These keep background work, which comes at a time of its own choosing, out
# of the timings: no checkpoint but by `fsync`, and no diagnostic files.
_SETTINGS = ("--syncdelay=0", "--setParameter=diagnosticDataCollectionEnabled=false")
_START_SECONDS, _POLL_SECONDS = 120, 0.02
_UNAUTHORIZED = 13


def find_program() -> str | None:
    """In the folder that CKPTBENCH_MONGODB_BIN names, or else on the PATH."""
    return shutil.which("mongod", path=os.environ.get("CKPTBENCH_MONGODB_BIN") or None)


@contextlib.contextmanager
def private_server(program: str, *options: str) -> Iterator[str]:
    """Start a server that only this user can reach, and give its URL."""
    # A socket's path must be short, which TMPDIR may not be.
    with scratch_folder("ckptbench-mongodb-") as data, scratch_folder(parent="/tmp") as short:
        socket, log = short / "mongod.sock", short / "log"
        command = [program, f"--dbpath={data}", f"--bind_ip={socket}", "--nounixsocket"]
        with afterwards(stop_server, data=str(data)), log.open("wb") as output:
            process = subprocess.Popen(
                [*command, "--quiet", *_SETTINGS, *options],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,  # Ctrl-C must not take it from under the clean-up.
            )
            try:
                _await_start(process, log)
                yield f"mongodb://{quote(str(socket), safe='')}"
            finally:
                process.kill()
                process.wait()


def _await_start(process: "subprocess.Popen[bytes]", log: Path) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while "Waiting for connections" not in log.read_text(errors="replace"):
        if process.poll() is not None or time.monotonic() > deadline:
            lines = log.read_text(errors="replace").splitlines()
            errors = [line for line in lines if '"s":"E"' in line or '"s":"F"' in line]
            said = next(iter(errors or lines[-1:]), f"its exit status was {process.poll()}")
            raise InputError(f"cannot start a private MongoDB: {said[-400:]}")
        time.sleep(_POLL_SECONDS)


def stop_server(data: str) -> None:
    """A server holds the lock on the file with its id, so that id is no other process's."""
    with contextlib.suppress(FileNotFoundError), Path(data, "mongod.lock").open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.kill(int(lock.read()), signal.SIGKILL)
            fcntl.flock(lock, fcntl.LOCK_EX)


@contextlib.contextmanager
def scratch_database(url: str) -> Iterator[str]:
    """The name of a database that does not exist yet, and is dropped afterwards."""
    name = f"ckptbench_{uuid.uuid4().hex}"
    with afterwards(drop_database, url=url, name=name):
        yield name


def drop_database(url: str, name: str) -> None:
    """It goes with its last collection, which a role that can only read and write may drop."""
    with connect(url) as client:
        try:
            for collection in client[name].list_collection_names():
                client[name].drop_collection(collection)
        except OperationFailure as error:
            if error.code != _UNAUTHORIZED:  # Such a role has made nothing either.
                raise
