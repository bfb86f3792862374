"""Store several cases from one run of the graph, and start again apart where that is in doubt."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from ckptbench.backends import backend_named
from ckptbench.engine.measuring.attempt import Attempt, Surroundings
from ckptbench.engine.measuring.case_record import CaseRecord
from ckptbench.engine.measuring.refusal import ending_before, refused_rows
from ckptbench.engine.measuring.spec import CaseSpec
from ckptbench.model.case import AXES
from ckptbench.results.tables import Measurement
from ckptbench.support.errors import (
    CASE_ERRORS,
    AsyncOnly,
    Failure,
    SharingUnsafe,
    ShortcutUnsafe,
    SizingUnsafe,
    failure_of,
)

_MOST_STORES = 4
"""Each has a server to itself, and takes its share of the timed turns."""
Group = Sequence[CaseSpec]


def together(groups: Sequence[Group], is_given: Callable[[str], bool]) -> list[list[Group]]:
    """Batches of groups whose cases differ only in where they are stored, in the order given.

    `is_given` says whether a backend's server is the user's, which holds one case at a time.
    """
    batches: list[list[Group]] = []
    open_batches: dict[tuple[CaseSpec, ...], list[list[Group]]] = defaultdict(list)
    for group in groups:
        kin = open_batches[tuple(map(_apart_from_storage, group))]
        if batch := next((batch for batch in kin if _fits(group[0], batch, is_given)), None):
            batch.append(group)
        else:
            batches.append([group])
            kin.append(batches[-1])
    # Reads come from the first store, and are cheapest where they need no server.
    return [sorted(batch, key=lambda group: _has_server(group[0])) for batch in batches]


def _apart_from_storage(spec: CaseSpec) -> CaseSpec:
    usual = {name: axis.default for name, axis in AXES.items() if axis.needs_server}
    return replace(spec, case=replace(spec.case, backend="", serde="", **usual))


def _fits(spec: CaseSpec, batch: Sequence[Group], is_given: Callable[[str], bool]) -> bool:
    others = [group[0] for group in batch]
    if spec.deletion or len(batch) >= _MOST_STORES or not spec.can_time(len(batch) + 1):
        return False
    if not (spec.takes_shortcuts and others[0].takes_shortcuts):
        return False
    if not _has_server(spec):  # The sandbox leaves one store's folder writable.
        return all(map(_has_server, others))
    backend = spec.case.backend
    return not is_given(backend) or all(other.case.backend != backend for other in others)


def _has_server(spec: CaseSpec) -> bool:
    return backend_named(spec.case.backend).has_server


def run_cases(specs: Sequence[CaseSpec], surroundings: Surroundings) -> Iterator[Measurement]:
    """From one run of the graph, for specs that `together` has put together."""
    ids = [spec.case.id for spec in specs]
    specs = [replace(spec, shortcuts=spec.takes_shortcuts) for spec in specs]
    return _run(ids, specs, surroundings)


def _run(
    ids: Sequence[str], specs: Sequence[CaseSpec], surroundings: Surroundings
) -> Iterator[Measurement]:
    """A failure is part of the result. Where a short cut is in doubt, start again without it."""
    context, first = surroundings.context, specs[0]
    interpreter = context.interpreters[first.case.environment]
    records = [CaseRecord(id_, spec, interpreter) for id_, spec in zip(ids, specs, strict=True)]

    def one_by_one(shortcuts: bool) -> Iterator[Measurement]:
        for id_, spec in zip(ids, specs, strict=True):
            yield from _run([id_], [replace(spec, shortcuts=shortcuts)], surroundings)

    store_errors = [error for spec in specs for error in context.stores(spec.case.backend).errors]
    errors: tuple[type[Exception], ...] = (*CASE_ERRORS, *store_errors)
    attempt, failure = Attempt(records, surroundings), None
    try:
        attempt.run()
    except SizingUnsafe:
        return _run(ids, [replace(spec, needs_storage=True) for spec in specs], surroundings)
    except SharingUnsafe:
        return one_by_one(shortcuts=True)
    except ShortcutUnsafe:
        return one_by_one(shortcuts=False)
    except errors as error:
        if isinstance(error, AsyncOnly) and not first.case.api:
            specs = [replace(spec, case=replace(spec.case, api="async")) for spec in specs]
            return _run(ids, specs, surroundings)
        failure = failure_of(error)
        if not isinstance(error, Failure) or failure.status in ("unsupported", "too_large"):
            if len(specs) > 1:  # It may concern only one of the stores.
                return one_by_one(shortcuts=True)
        elif first.shortcuts and failure.status in ("error", "wrong_state"):
            return one_by_one(shortcuts=False)
    if failure and failure.status == "too_large":
        turn, found = attempt.turn, Measurement()
        if turn > 1:
            (found,) = _run(ids, [ending_before(turn, first)], surroundings)
        refused = refused_rows(turn, failure, ids[0], first, interpreter)
        return iter([replace(found, summary=found.summary + refused)])
    surroundings.place.give_way()
    return iter([record.measurement(failure) for record in records])
