"""`run_case`: the one way in which a case's threads are grown and measured."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ckptbench.engine.measuring.attempt import Attempt, Surroundings
from ckptbench.engine.measuring.case_record import CaseRecord
from ckptbench.engine.measuring.spec import CaseSpec
from ckptbench.results.tables import Measurement
from ckptbench.support.errors import AsyncOnly, Failure, InputError, SharingUnsafe, ShortcutUnsafe


def run_case(spec: CaseSpec, surroundings: Surroundings) -> Measurement:
    return next(run_cases([spec], surroundings))


def run_cases(specs: Sequence[CaseSpec], surroundings: Surroundings) -> Iterator[Measurement]:
    """From one run of the graph, for specs that `sharing.together` has put together."""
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
    errors = [error for spec in specs for error in context.stores(spec.case.backend).errors]
    store_errors: tuple[type[Exception], ...] = (OSError, InputError, *errors)

    def one_by_one(shortcuts: bool) -> Iterator[Measurement]:
        for id_, spec in zip(ids, specs, strict=True):
            yield from _run([id_], [replace(spec, shortcuts=shortcuts)], surroundings)

    failure = None
    try:
        Attempt(records, surroundings).run()
    except AsyncOnly:
        if not first.case.api:
            specs = [replace(spec, case=replace(spec.case, api="async")) for spec in specs]
            return _run(ids, specs, surroundings)
        failure = Failure("unsupported", "the graph has async-only parts; use --api async")
    except SharingUnsafe:
        return one_by_one(shortcuts=True)
    except ShortcutUnsafe:
        return one_by_one(shortcuts=False)
    except Failure as raised:
        if first.shortcuts and raised.status in ("error", "wrong_state"):
            return one_by_one(shortcuts=False)
        if len(specs) > 1 and raised.status == "unsupported":
            return one_by_one(shortcuts=True)
        failure = raised
    except store_errors as error:
        if len(specs) > 1:
            return one_by_one(shortcuts=True)
        cause = str(error).strip().partition("\n")[0]
        failure = Failure("error", f"the store failed: {cause}")
    with surroundings.lock.shared():
        return iter([record.measurement(failure) for record in records])
