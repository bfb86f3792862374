"""Run the checks on one environment and backend, each in a process with a timeout."""

import fnmatch
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from ckptbench.engine import remote
from ckptbench.engine.checking.store_pool import StorePool
from ckptbench.model.jobs import Interpreter
from ckptbench.model.verdicts import Catalogue, Delivered, Fault, Verdict
from ckptbench.results.verdict_tables import BY_DESIGN, CheckRow
from ckptbench.support.errors import Failure

DIFFERENTIAL = "differential_"
NAMED = "named"
"""Stands for all the checks that are not differential."""
_NODE = "node"
_DIFFERENTIAL_SECONDS = 60
_MIXED = "Seeded random sequences of the operations that pass on their own."


def meanings(catalogue: Catalogue) -> dict[str, str]:
    """Every check, in the order of the report."""
    named = {name: meaning for name, (meaning, _) in catalogue.checks.items()}
    ways = {
        name: f"Any change of state is right when: {text}"
        for name, text in catalogue.deliveries.items()
    }
    what = {name: f"Right by any delivery: {text}" for name, text in catalogue.changes.items()}
    del what["append"]  # It is what each delivery is first tried with.
    return named | {
        DIFFERENTIAL + name: text for name, text in (ways | what | {"mixed": _MIXED}).items()
    }


def chosen(catalogue: Catalogue, patterns: Sequence[str]) -> list[str]:
    names = meanings(catalogue)
    patterns = [*patterns, *(catalogue.checks if NAMED in patterns else ())]
    return [n for n in names if not patterns or any(fnmatch.fnmatchcase(n, p) for p in patterns)]


def failed(name: str, failure: Failure) -> Verdict:
    status = failure.status if failure.status in ("unsupported", "timeout") else "fail"
    return Verdict(name, status, failure.detail.removesuffix("; see --timeout"))


class Suite:
    """A suite is the checks of one environment and backend, in stages that follow each other.

    The steps of one stage may run side by side. A change that fails from a plain node, or a
    delivery that fails with a plain append, is one fault. It is left out of the later stages, so
    that it cannot mask theirs.
    """

    def __init__(self, call: StorePool, catalogue: Catalogue, names: Sequence[str]) -> None:
        self._call, self._catalogue = call, catalogue
        self._names = [name for name in names if name in catalogue.checks]
        self._kinds = [n.removeprefix(DIFFERENTIAL) for n in names if n.startswith(DIFFERENTIAL)]
        self._named: dict[str, Verdict] = {}
        self._delivered: dict[str, Delivered | Failure] = {}
        self._mixed: list[Fault] | Failure = []

    def stages(self) -> list[list[Callable[[], None]]]:
        kinds = set(self._kinds)
        every = bool(kinds & {"mixed", *self._catalogue.changes})
        others = [n for n in self._catalogue.deliveries if n != _NODE and (every or n in kinds)]
        first = [partial(self._deliver, _NODE)] if kinds else []
        return [
            [*first, *(partial(self._run_named, name) for name in self._names)],
            [partial(self._deliver, name) for name in others],
            [self._mix] if "mixed" in kinds else [],
        ]

    def _run_named(self, name: str) -> None:
        found = self._call(name, self._catalogue.checks[name].seconds, remote.catalogue.run, name)
        self._named[name] = (
            failed(name, found) if isinstance(found, Failure) else Verdict(name, "pass", found)
        )

    def _deliver(self, name: str) -> None:
        changes = list(self._catalogue.changes)
        if isinstance(node := self._delivered.get(_NODE), Delivered):
            changes = node.passed or changes[:1]
        self._delivered[name] = self._call(
            DIFFERENTIAL + name, _DIFFERENTIAL_SECONDS, remote.differential.delivery, name, changes
        )

    def _mix(self) -> None:
        if sound := self._sound():
            self._mixed = self._call(
                f"{DIFFERENTIAL}mixed", _DIFFERENTIAL_SECONDS, remote.differential.mixed, sound
            )

    def _finished(self) -> dict[str, Delivered]:
        """In the catalogue's order, whichever ended first, so that the seeded mix is the same."""
        found = {name: self._delivered.get(name) for name in self._catalogue.deliveries}
        return {name: each for name, each in found.items() if isinstance(each, Delivered)}

    def _sound(self) -> list[tuple[str, str]]:
        return [(name, change) for name, each in self._finished().items() for change in each.passed]

    def verdicts(self) -> Iterator[Verdict]:
        yield from (self._named[name] for name in self._names)
        faults: list[Fault] = []
        differing: dict[str, str] = {}
        outcomes = {**self._delivered, "mixed": self._mixed}
        stopped = {name: each for name, each in outcomes.items() if isinstance(each, Failure)}
        for each in self._finished().values():
            faults += each.faults
            differing |= each.differing
            stopped |= dict.fromkeys(each.lacking, Failure("unsupported", "this release lacks it"))
        faults += [] if isinstance(self._mixed, Failure) else self._mixed
        for kind in self._kinds:
            own = [f for f in faults if kind in (f.delivery, f.change)]
            own = [f for f in own if kind != _NODE or f.change == "append"]
            if stop := stopped.get(kind) or stopped.get(_NODE):
                yield failed(DIFFERENTIAL + kind, stop)
            elif kind in differing and not own:
                yield Verdict(DIFFERENTIAL + kind, BY_DESIGN, differing[kind])
            elif own or self._sound():
                yield _verdict(DIFFERENTIAL + kind, own)
            else:  # Not even a node's append works, so nothing else could be tried.
                yield _verdict(DIFFERENTIAL + kind, faults[:1])


def _verdict(name: str, faults: Sequence[Fault]) -> Verdict:
    if not faults:
        return Verdict(name, "pass")
    shortest, *others = sorted(faults, key=lambda fault: fault.steps)
    also = dict.fromkeys(f"{f.delivery}({f.change})" for f in others if f.change)
    return Verdict(name, "fail", shortest.story + (f"; also {', '.join(also)}" if also else ""))


def check_row(
    verdict: Verdict, backend: str, label: str, interpreter: Interpreter, meaning: str
) -> CheckRow:
    release = interpreter.packages["langgraph"]
    return CheckRow(verdict.check, backend, release, verdict.status, verdict.detail, label, meaning)
