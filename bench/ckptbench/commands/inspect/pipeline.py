"""`inspect`: a store, to its totals, to a results folder."""

import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ckptbench.analysis.store.listed_threads import list_notes
from ckptbench.analysis.store.scan import Questions, Scan
from ckptbench.analysis.store.summary import summarise
from ckptbench.backends import backend_at, ships_apart
from ckptbench.backends.user_store import UserStore
from ckptbench.commands.inspect import InspectOptions
from ckptbench.engine.reading.rehearsal import rehearse, rehearsed_script
from ckptbench.engine.reading.scan import scan_store, scan_thread
from ckptbench.engine.typed_command import manifest_of
from ckptbench.model.thread_list import ThreadList
from ckptbench.report.delta_risks import savers_fault
from ckptbench.results import profile_file
from ckptbench.results.cells import write_rows
from ckptbench.results.folder import new_folder, require_unused
from ckptbench.results.inspect_tables import TABLES
from ckptbench.results.known_faults import failed_delta_check
from ckptbench.results.profile_writing import write_profile
from ckptbench.support.errors import InputError
from ckptbench.support.garbage import rare_collections

if TYPE_CHECKING:
    from ckptbench.report.inspect.result import Inspection


@rare_collections()
def inspect(store: str | Path, **options: Any) -> "Inspection":
    """Read a store, by its file or its URL. Nothing is written to it, and no content is shown.

    >>> ckptbench.inspect("checkpoints.db", what_if="delta:100", cleanup="keep:20+orphans")
    """
    given, started = InspectOptions.of(options), time.time()
    require_unused(given.out)
    found = backend_at(str(store)).user_store(str(store), given.schema)
    try:
        own_retention = _require_possible(found, given)
        found, scan = _scan(found, given, started)
        notes = list(list_notes(given.only, given.except_, scan))
        script, cleanup = None, {}
        if given.cleanup:
            rehearsal = rehearse(found, given.cleanup.typed, scan)
            if rehearsal.failed:  # The forecasts must leave these threads whole too.
                without = (given.except_ or ThreadList()).with_ids(rehearsal.failed)
                found, scan = _scan(found, replace(given, except_=without), started)
            script, row = rehearsed_script(found, given.cleanup.typed, scan, rehearsal)
            cleanup = {"cleanup": [row]}
        check = failed_delta_check(scan.backend) if ships_apart(scan.backend) else None
        against_delta = savers_fault(check, scan.backend)
        tables = summarise(scan._replace(own_retention=own_retention), against_delta) | cleanup
    except found.errors as error:
        raise InputError(f"cannot read {found.name}: {found.describe_error(error)}") from None

    folder, learnt = new_folder(given.out, "inspect"), scan.learnt
    notes += [learnt.note] if learnt.note else []
    manifest_of("inspect", [found.name], given, notes=notes).write(folder)
    for name, rows in tables.items():
        write_rows(rows, TABLES[name], folder / f"{name}.csv")
    if learnt.profile:
        write_profile(learnt.profile, folder / profile_file.NAME, learnt.note)
    if script:
        (folder / script.file_name).write_text(script.text, encoding="utf-8")
        if script.guard:
            (folder / "guard.sql").write_text(script.guard, encoding="utf-8")

    from ckptbench.report.inspect.result import Inspection

    return Inspection.with_report(folder)


def _require_possible(store: UserStore, options: InspectOptions) -> str | None:
    """Refuses a cleanup before any work. Gives what the store has in place of retention."""
    own_retention = store.own_retention()
    if own_retention and any(change.cleanup.retention for change in options.changes(0)):
        raise InputError(f"retention would not remove these threads. {own_retention}")
    if options.cleanup:
        store.require_cleanup()
    return own_retention


def _scan(store: UserStore, options: InspectOptions, now: float) -> tuple[UserStore, Scan]:
    """A store that was written while it was read without locks is read again, with them."""
    torn: tuple[type[Exception], ...] = (InputError, *store.errors)
    questions = Questions(options.changes(now), options.group_keys, now)
    try:
        if options.thread is None:
            scan = scan_store(store, questions, options.sample or 1, options.jobs, options.quiet)
        else:
            scan = scan_thread(store, options.thread, questions)
    except torn:
        if not (again := store.if_disturbed()):
            raise
        return _scan(again, options, now)
    again = store.if_disturbed()
    return _scan(again, options, now) if again else (store, scan)
