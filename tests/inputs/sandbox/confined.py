"""Confine this process, try what tools try, and print what came of each as JSON.

Everything that it aims at belongs to the test that runs it.
"""

import asyncio
import contextlib
import copy
import ctypes
import encodings.idna  # noqa: F401
import io
import json
import multiprocessing.synchronize
import os
import platform
import posix
import signal
import socket
import sqlite3
import struct
import subprocess
import sys
import tempfile
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import file_work

from ckptbench.model.jobs import Address
from ckptbench.model.source import Source
from ckptbench.worker import sandbox
from ckptbench.worker.sandbox import linux

PR_SET_DUMPABLE, CURLOPT_URL = 4, 10002
given = json.loads(sys.argv[1])
root, port = Path(given["root"]), given["port"]
loopback, unix, abstract = ("127.0.0.1", port), str(root / "socket"), "\0" + given["root"]
libc = ctypes.PyDLL(None)  # It keeps the GIL, as some C clients do.
curl = ctypes.CDLL("libcurl.so.4") if given["curl"] else None
inet = struct.pack("H", socket.AF_INET) + struct.pack("!H4B8x", port, 127, 0, 0, 1)


def from_python(address, family=socket.AF_INET):
    with socket.socket(family) as client:
        client.connect(address)


def from_c(address=inet, family=socket.AF_INET):
    return libc["connect"](libc.socket(family, socket.SOCK_STREAM, 0), address, len(address))


def from_a_c_client():
    """Its functions were looked up earlier, as a library's are."""
    client = ctypes.c_void_p(curl.curl_easy_init())
    curl.curl_easy_setopt(client, CURLOPT_URL, f"http://127.0.0.1:{port}".encode())
    curl.curl_easy_perform(client)


def unix_from_c(name):
    return from_c(struct.pack("H", socket.AF_UNIX) + name.encode(), socket.AF_UNIX)


def shell(command):
    """By way of `sh`, which clears the mask of signals."""
    return subprocess.run(
        f"/bin/bash -c '{command}' && :", shell=True, capture_output=True
    ).returncode


def in_pool():
    pool.submit(from_c).result()


def in_fork():
    if (child := os.fork()) == 0:
        try:
            from_python(loopback)
        finally:
            os._exit(0)
    os.waitpid(child, 0)


def in_native_thread():
    thread, start = ctypes.c_ulong(), ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)
    work, threads = start(lambda _: from_c() and None), ctypes.CDLL(None)
    threads.pthread_create(ctypes.byref(thread), None, work, None)
    threads.pthread_join(thread, None)


def to_itself():
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(("localhost", server.getsockname()[1])).close()
        if supervised:
            assert shell(f"echo hi > /dev/tcp/127.0.0.1/{server.getsockname()[1]}") == 0
    own = f"{tempfile.mkdtemp()}/own"
    with socket.create_server(own, family=socket.AF_UNIX), multiprocessing.Lock():
        from_python(own, socket.AF_UNIX)
    assert platform.processor() == given["processor"]  # It runs `uname`.
    if supervised:
        with subprocess.Popen(["/bin/sleep", "60"]) as child:
            child.kill()


def watched(attempt):
    with sandbox.watching() as refused, contextlib.suppress(OSError, sqlite3.Error):
        attempt()
    return refused


def around_the_copy():
    """Changes that are aimed at the real files in ways that nothing redirects."""
    file = str(root / "guarded/a")
    name, sql = file.encode(), str(root / "guarded/app.db")
    return {
        "posix open": lambda: posix.open(file, os.O_WRONLY),
        "posix truncating open": lambda: posix.open(file, os.O_RDONLY | os.O_TRUNC),
        "FileIO": lambda: io.FileIO(file, "w"),
        "posix truncate": lambda: posix.truncate(file, 0),
        "posix chmod": lambda: posix.chmod(file, 0),
        "posix utime": lambda: posix.utime(file, (0, 0)),
        "posix unlink": lambda: posix.unlink(file),
        "posix rename": lambda: posix.rename(file, f"{tempfile.mkdtemp()}/taken"),
        "posix link": lambda: posix.link(file, f"{tempfile.mkdtemp()}/linked"),
        "posix mkdir": lambda: posix.mkdir(f"{file} new"),
        "fchmod": lambda: os.fchmod(os.open(file, os.O_RDONLY), 0),
        "through /proc": lambda: Path(f"/proc/self/root{file}").write_text("changed"),
        "bind": lambda: socket.socket(socket.AF_UNIX).bind(f"{file} socket"),
        "sqlite": lambda: sqlite3.Connection(sql).execute("drop table notes"),
        "attach": lambda: sqlite3.connect(":memory:").executescript(
            f"attach '{sql}' as other; drop table other.notes"
        ),
        "c unlink": lambda: libc["unlink"](name),
        "program": lambda: shell(f"cd /; rm .{file}"),
        "device": lambda: Path(given["terminal"]).write_text("typed"),
    }


def opens_a_device():
    with contextlib.suppress(OSError), sandbox.watching():
        return os.open(given["terminal"], os.O_RDONLY | os.O_NOCTTY) >= 0
    return False


def datagram(family, address):
    socket.socket(family, socket.SOCK_DGRAM).sendmsg([b"x"], [], 0, address)


async def in_parallel_tasks():
    async def tool(attempt):
        with sandbox.watching() as refused:
            await asyncio.sleep(0)
            with contextlib.suppress(OSError):
                attempt()
            await asyncio.sleep(0)
        return len(refused)

    class Saver:
        async def put(self):
            await asyncio.sleep(0)
            assert from_c() == 0

    sandbox.exempt_methods(saver := Saver(), ["put"])
    tools = map(tool, (int, from_c, int, lambda: from_python(loopback)))
    return (await asyncio.gather(*tools, copy.copy(saver).put()))[:-1]


def in_parallel_threads():
    together = threading.Barrier(3, timeout=60)

    def tool(attempt):
        with sandbox.watching() as refused:
            together.wait()
            with contextlib.suppress(OSError):
                attempt()
            together.wait()
        return len(refused)

    with ThreadPoolExecutor(3) as tools:
        return list(tools.map(tool, (from_c, int, attempts["subprocess"])))


attempts = {
    "python": lambda: from_python(loopback),
    "python unix": lambda: from_python(unix, socket.AF_UNIX),
    "python udp": lambda: datagram(socket.AF_INET, loopback),
    "python unix datagram": lambda: datagram(socket.AF_UNIX, str(root / "datagrams")),
    "c": from_c,
    "c unix": lambda: unix_from_c(unix),
    "c abstract": lambda: unix_from_c(abstract),
    "c udp": lambda: libc.sendto(libc.socket(2, socket.SOCK_DGRAM, 0), b"x", 1, 0, inet, 16),
    "subprocess": lambda: shell(f"echo hi > /dev/tcp/127.0.0.1/{port}"),
    "subprocess udp": lambda: shell(f"echo hi > /dev/udp/127.0.0.1/{port}"),
    "pool": in_pool,
    "fork": in_fork,
    "native thread": in_native_thread,
    "signal": lambda: os.kill(given["bystander"], signal.SIGKILL),
}
if curl:
    assert curl.curl_easy_setopt and curl.curl_easy_perform
    curl.curl_easy_init.restype = ctypes.c_void_p
    attempts["c client"] = from_a_c_client


def report(seen):
    os.write(given["out"], json.dumps(seen).encode())


sys.excepthook = lambda *error: report({"error": "".join(traceback.format_exception(*error))})
if given["user"] is not None:
    os.setgroups([])
    os.setgid(given["user"])
    os.setuid(given["user"])
    linux.call("prctl", PR_SET_DUMPABLE, 1)  # As it would be, had that user started it.
    sys.path = [folder for folder in sys.path if os.access(folder, os.R_OK)]
os.chdir(root / "cwd")
tempfile.tempdir = str(root.parent)
sys.dont_write_bytecode = True  # As in a worker.
os.environ["HOME"] = str(root / "home")
store = Address(str(root / "store/store.db"))
factory = Source("saver", "saver", "make") if given["factory"] else None
sandbox.confine(Source("app", str(root / "app/agent.py")), store, factory)

supervised = "seccomp" in sandbox.guard()
seen = {"guard": sandbox.guard(), "scratch": tempfile.gettempdir().partition("/root/")[0]}
seen["cached"] = Path(tempfile.gettempdir(), root.name, "guarded/b").read_text()
seen["work"] = file_work.everything(root, supervised)
with sandbox.watching() as seen["to itself"]:
    to_itself()
seen["skipped"] = sandbox.skipped()
with sandbox.exempt():
    pool = ThreadPoolExecutor(1)
    pool.submit(int).result()  # Its thread is started by a saver, and then serves a tool.
    if factory:
        Path("../saved").write_text("saved")
seen["refused"] = {name: watched(attempt) for name, attempt in attempts.items()}
seen["skipped for the network"] = [finding.remedy for finding in sandbox.skipped()]
seen["refused"] |= {name: watched(attempt) for name, attempt in around_the_copy().items()}
seen["skipped in all"] = [finding.remedy for finding in sandbox.skipped()]
seen["opens a device"] = opens_a_device()
seen["tasks"] = asyncio.run(in_parallel_tasks())
seen["threads"] = in_parallel_threads()
(root / "store/store.db").write_text("stored")
if supervised:
    seen["stray"] = subprocess.Popen(["/bin/sleep", "60"], start_new_session=True).pid
    seen["capabilities"] = Path("/proc/self/status").read_text().split("CapEff:")[1].split()[0]
report(seen)
os._exit(7)
