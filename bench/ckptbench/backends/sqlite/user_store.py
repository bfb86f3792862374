"""Open a user's SQLite file so that it, and its folder, stay as they are."""

import contextlib
import re
import sqlite3
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ckptbench.backends.cleanup import scratch_folder
from ckptbench.backends.reader import StoreReader
from ckptbench.backends.sql_reader import key_columns, missing_part, too_old
from ckptbench.backends.sqlite.cleanup_script import cleanup_script
from ckptbench.backends.sqlite.reader import PAYLOAD_COLUMNS, Access, SqliteReader
from ckptbench.backends.user_store import Batching, Script, StoreCopy, UserStore
from ckptbench.model.cleanup_policy import CleanupPolicy
from ckptbench.support.errors import InputError

# sqlite.org/fileformat.html
_MAGIC = b"SQLite format 3\0"
_HEADER = struct.Struct(">16xHB9xI68x")
"""The page size, the write version and the number of pages."""
_WAL_VERSION, _LARGEST_PAGE = 2, 65536
_WAL_HEADER, _FRAME_HEADER = struct.Struct(">8xI4x8s8x"), struct.Struct(">4xI8s8x")
"""The page size and the salt; a commit's size of the database, and the salt."""
_OLDEST_FOR_SCRIPT = (3, 38)
"""The first that always has the JSON functions."""


@dataclass(frozen=True)
class SqliteStore(UserStore):
    """A SQLite store is a user's file, with the way to read it that creates nothing beside it."""

    file: Path
    access: Access
    found_as: tuple[object, ...]
    errors = (sqlite3.Error,)

    @property
    def name(self) -> str:
        return self.file.name

    def open(self, group_keys: Sequence[str] = ()) -> SqliteReader:
        return SqliteReader(self.file, self.access, group_keys)

    def describe_error(self, error: Exception) -> str:
        code = getattr(error, "sqlite_errorname", "")
        if code.startswith("SQLITE_CORRUPT"):
            return (
                "its schema or its index of checkpoints is damaged, so its threads cannot be "
                f"listed. Inspect a recovered copy: sqlite3 {self.name} .recover | sqlite3 copy.db"
            )
        if code == "SQLITE_READONLY_ROLLBACK":
            return (
                f"a writer crashed and left a hot journal, {self.name}-journal, which only a "
                "writer can roll back. Open the file once with your app or the sqlite3 shell, or "
                "do so with a copy of both files. Do not delete the journal"
            )
        return str(error)

    def if_disturbed(self) -> UserStore | None:
        disturbed = self.access != "shared" and _file_states(self.file) != self.found_as
        return replace(self, access="shared") if disturbed else None

    def require_cleanup(self) -> None:
        if sqlite3.sqlite_version_info < _OLDEST_FOR_SCRIPT:
            raise InputError(
                f"--cleanup needs SQLite 3.38, and Python has {sqlite3.sqlite_version}"
            )

    def cleanup_script(self, policy: CleanupPolicy, batching: Batching) -> Script:
        return cleanup_script(policy, batching)

    @contextlib.contextmanager
    def copy(self, threads: Sequence[str]) -> Iterator[StoreCopy]:
        with (
            scratch_folder() as folder,
            contextlib.closing(sqlite3.connect(folder / "copy.db")) as scratch,
        ):
            scratch.execute("pragma synchronous = off")
            with contextlib.closing(self.open()) as source:
                _copy_threads(source, scratch, threads)
            with contextlib.closing(SqliteReader(folder / "copy.db")) as reader:
                yield _Copy(scratch, reader)


class _Copy(StoreCopy):
    def __init__(self, connection: sqlite3.Connection, reader: StoreReader) -> None:
        self._connection, self.reader = connection, reader

    def run(self, script: Script) -> None:
        self._connection.executescript(script.text)


def _copy_threads(
    source: SqliteReader, scratch: sqlite3.Connection, threads: Sequence[str]
) -> None:
    inserts = {}
    for table in source.tables:
        declared = source.connection.execute("select name, type from pragma_table_info(?)", [table])
        columns = [" ".join(map(_quoted, column)) for column in declared]
        scratch.execute(
            f"create table {table} ({', '.join(columns)}, unique ({key_columns(table)}))"
        )
        inserts[table] = f"insert into {table} values ({', '.join('?' for _ in columns)})"
    for thread in threads:
        source.connection.execute("begin")  # One snapshot for both tables.
        for table, insert in inserts.items():
            query = f"select * from {table} where thread_id = ?"
            scratch.executemany(insert, source.connection.execute(query, [thread]))
        source.connection.rollback()
    scratch.commit()


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def find(address: str, schema: str | None) -> UserStore:
    if schema:
        raise InputError("--schema applies to Postgres")
    file = Path(re.sub(r"^sqlite(\+\w+)?:///", "", address)).expanduser()
    if not file.is_file():
        raise InputError(f"{file} {'is not a file' if file.exists() else 'does not exist'}")
    file = file.resolve()
    try:
        store = SqliteStore(file, _access(file), _file_states(file))
    except OSError as error:
        raise InputError(f"cannot read {file.name}: {error}") from None
    try:
        with contextlib.closing(store.open()) as reader:
            columns = {table: reader.columns(table) for table in reader.tables}
    except sqlite3.Error as error:
        raise InputError(f"cannot read {file.name}: {store.describe_error(error)}") from None
    if lack := missing_part(columns, PAYLOAD_COLUMNS):
        other = f"is a SQLite database, but not a checkpoint store: {lack}"
        raise InputError(f"{file.name} {too_old(columns['checkpoints']) or other}")
    return store


def _file_states(file: Path) -> tuple[object, ...]:
    files = (Path(f"{file}{suffix}") for suffix in ("", "-wal", "-shm"))
    return tuple((f, f.stat().st_mtime_ns, f.stat().st_size) for f in files if f.exists())


def _access(file: Path) -> Access:
    """A usual reader of a file in WAL mode makes its -wal and -shm files, if nobody has them."""
    wal = Path(f"{file}-wal")
    if wal.exists() and Path(f"{file}-shm").exists():
        return "shared"  # Closing a second handle would drop the locks of a saver in this process.
    if wal.exists() and _has_commit(wal):
        return "copied"
    if Path(f"{file}-journal").exists():
        return "shared"  # The header may be that of a transaction which never ended.
    with file.open("rb") as handle:
        header = handle.read(_HEADER.size)
    if not header.startswith(_MAGIC):
        raise InputError(f"{file.name} is {'not a SQLite database' if header else 'empty'}")
    page_size, version, pages = _HEADER.unpack(header.ljust(_HEADER.size, b"\0"))
    expected = pages * (_LARGEST_PAGE if page_size == 1 else page_size)
    if file.stat().st_size < max(expected, _HEADER.size):
        raise InputError(f"{file.name} is truncated: it is shorter than its header says")
    return "idle" if version == _WAL_VERSION else "shared"


def _has_commit(wal: Path) -> bool:
    """A reader would delete a -wal file that has none, so such a file is never opened."""
    with wal.open("rb") as handle:
        page_size, salt = _WAL_HEADER.unpack(handle.read(_WAL_HEADER.size).ljust(_WAL_HEADER.size))
        while len(header := handle.read(_FRAME_HEADER.size)) == _FRAME_HEADER.size:
            pages_after_commit, frame_salt = _FRAME_HEADER.unpack(header)
            if pages_after_commit or frame_salt != salt:
                return bool(frame_salt == salt)
            handle.seek(page_size, 1)
    return False
