"""A private, throwaway Postgres cluster, from the machine's own binaries."""

import contextlib
import glob
import os
import pwd
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from psycopg.conninfo import make_conninfo

from ckptbench.backends import cache
from ckptbench.backends.cleanup import afterwards, run_program, scratch_folder
from ckptbench.model.digest import digest
from ckptbench.support.errors import InputError

HOW_TO_GET = "install Postgres (apt install postgresql), or pass --postgres-url"

# Where Debian, Red Hat and Homebrew put the server, off the PATH.
_PLACES = (
    "/usr/lib/postgresql/*/bin",
    "/usr/pgsql-*/bin",
    "/opt/homebrew/opt/postgresql*/bin",
    "/usr/local/opt/postgresql*/bin",
)
# All else is stock. These keep background work, which comes at a time of its own choosing, out
# of a case's WAL and out of the timings: no CHECKPOINT and no autovacuum.
_SETTINGS = "listen_addresses = ''\ncheckpoint_timeout = 1d\nmax_wal_size = 1TB\nautovacuum = off\n"
_INITDB = ("--username=ckptbench", "--auth=trust", "--no-sync", "--no-locale", "-EUTF8")
_SOCKET_PATH_LIMIT = 100


def find_binaries() -> Path | None:
    """The folder that holds initdb and pg_ctl: CKPTBENCH_POSTGRES_BIN, PATH, or the newest."""
    if chosen := os.environ.get("CKPTBENCH_POSTGRES_BIN"):
        folders = [chosen]
    else:
        on_path = [str(Path(p).resolve().parent) for p in [shutil.which("initdb")] if p]
        installed = [folder for place in _PLACES for folder in glob.glob(place)]  # noqa: PTH207
        installed.sort(key=lambda folder: [int(n) for n in re.findall(r"\d+", folder)])
        folders = on_path + installed[::-1]
    programs = ("initdb", "pg_ctl", "postgres")
    return next((Path(f) for f in folders if all(Path(f, p).exists() for p in programs)), None)


@contextlib.contextmanager
def private_cluster(binaries: Path) -> Iterator[str]:
    """Start a cluster that only its owner and root can reach, and give its connection string."""
    owner = _owner()
    with _folder(owner) as folder:
        data, log = folder / "data", folder / "log"

        def call(program: str, *arguments: object) -> None:
            done = run_program(**_as(owner, [binaries / program, "-D", data, *arguments], folder))
            if done.returncode:
                said = (log.read_text() if log.exists() else "") or done.stderr
                raise InputError(f"cannot start a private Postgres: {said.strip()[-400:]}")

        _initialize(binaries, data, lambda: call("initdb", *_INITDB), owner)
        with (data / "postgresql.conf").open("a") as settings:
            socket_folder = str(folder).replace("'", "''")
            settings.write(f"{_SETTINGS}port = 5432\nunix_socket_directories = '{socket_folder}'\n")
        stop = _as(owner, [binaries / "pg_ctl", "-D", data, "--mode=immediate", "stop"], folder)
        with afterwards(run_program, **stop):
            call("pg_ctl", "--log", log, "--wait", "start")
            # Spelled out in full, so that no PG* variable can point it at another server.
            yield make_conninfo(
                host=str(folder), hostaddr="", port=5432, user="ckptbench", dbname="postgres",
                options="",
            )  # fmt: skip


def server_process(host: str) -> int:
    """The id of the first process of the private cluster that has this host."""
    return int(Path(host, "data", "postmaster.pid").read_text().partition("\n")[0])


def _initialize(
    binaries: Path, data: Path, initdb: Callable[[], None], owner: pwd.struct_passwd | None
) -> None:
    """A copy of an empty cluster from the cache is made in a fraction of initdb's time."""

    def fill(template: Path) -> None:
        initdb()
        shutil.copytree(data, template / "data")

    server = (binaries / "postgres").stat()
    name = f"postgres-{digest((binaries, server.st_mtime_ns, server.st_size, _INITDB))}"
    try:
        template = cache.entry(name, fill, lambda found: (found / "data").is_dir())
    except OSError:  # A container's home folder is often read-only.
        return None if data.exists() else initdb()
    if not data.exists():
        shutil.copytree(template / "data", data)
        if owner:
            for path in (data, *data.rglob("*")):
                os.chown(path, owner.pw_uid, owner.pw_gid)


def _owner() -> pwd.struct_passwd | None:
    """Postgres refuses to run as root."""
    if os.geteuid() != 0:
        return None
    try:
        return pwd.getpwnam("postgres")
    except KeyError:
        return pwd.getpwnam("nobody")


@contextlib.contextmanager
def _folder(owner: pwd.struct_passwd | None) -> Iterator[Path]:
    for parent in (tempfile.gettempdir(), "/tmp", "/var/tmp"):
        with scratch_folder("ckptbench-pg-", parent) as name:
            if owner:
                os.chown(name, owner.pw_uid, owner.pw_gid)
            fits = len(f"{name}/.s.PGSQL.5432".encode()) <= _SOCKET_PATH_LIMIT
            writable = _as(owner, ["/bin/sh", "-c", 'test -w "$0"', name], "/")
            if fits and run_program(**writable).returncode == 0:
                yield name
                return
    raise InputError("cannot start a private Postgres: no temporary folder is open to its user")


def _as(
    owner: pwd.struct_passwd | None, command: list[object], folder: Path | str
) -> dict[str, Any]:
    """The arguments for `run_program` that run a command as the cluster's owner."""
    inherited = {key: os.environ[key] for key in ("PATH", "LD_LIBRARY_PATH") if key in os.environ}
    return {
        "command": list(map(str, command)),
        "cwd": str(folder),
        # With no locale, macOS looks one up on a second thread, and Postgres then refuses to start.
        "env": inherited | {"LC_ALL": "C"},
        "user": owner.pw_uid if owner else None,
        "group": owner.pw_gid if owner else None,
        "extra_groups": [] if owner else None,
    }
