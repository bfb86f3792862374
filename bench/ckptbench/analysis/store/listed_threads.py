"""Hold the lists of `--only` and `--except` to a store's threads. A misread one loses data."""

from collections.abc import Iterator

from ckptbench.analysis.store.scan import Scan
from ckptbench.model.thread_list import ThreadList
from ckptbench.support.errors import InputError
from ckptbench.support.units import plural


def list_notes(only: ThreadList | None, excepted: ThreadList | None, scan: Scan) -> Iterator[str]:
    """What each list names. One that would delete more than it seems to is refused."""
    ids = scan.thread_ids
    if only and (ambiguous := ids.intersection(only.patterns)):
        raise InputError(
            f"--only: {min(ambiguous)!r} is a thread's id, and also a pattern that may match "
            "others. To name that thread alone, write * as [*], ? as [?] and [ as [[]"
        )
    for option, threads in (("--only", only), ("--except", excepted)):
        if threads is None or not ids:
            continue
        named = sum(id_ in threads for id_ in ids)
        unknown = sorted({line.strip() for line in threads.ids - ids - {*threads.patterns}} - ids)
        if threads is excepted:
            _require_protection(unknown, named, ids)
        note = f"`{option}` names {named:,} of the store's {plural(len(ids), 'thread')}."
        if unknown:
            note += f" The store has no thread for {plural(len(unknown), 'line')} of its file."
        yield note


def _require_protection(unknown: list[str], named: int, ids: frozenset[str]) -> None:
    """Another file's form shows as no thread named, or as an id in quotes or in other letters."""
    plain = {id_.lower(): id_ for id_ in ids}
    for line in unknown:
        if meant := plain.get(line.strip("\"',; \t").lower()):
            raise InputError(
                f"--except: {line!r} would not protect the thread {meant!r}; write its id exactly"
            )
    if not named:
        raise InputError(
            "--except names no thread of this store, so it would protect none. Its file takes one "
            "id or pattern a line, with no quotes and no other columns"
        )
