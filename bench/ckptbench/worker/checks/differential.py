"""Seeded sequences over the state API: delta must equal its plain twin, and both the model."""

from collections.abc import Sequence
from random import Random

from ckptbench.model.case import DURABILITIES
from ckptbench.model.verdicts import Delivered, Fault, Site
from ckptbench.support.errors import Failure
from ckptbench.worker.checks.changes import CHANGES, DIFFERENCES, State, merge_singly
from ckptbench.worker.checks.context import CheckContext, brief
from ckptbench.worker.checks.deliveries import DELIVERIES
from ckptbench.worker.checks.scripted_graph import ScriptedGraph
from ckptbench.worker.explain import describe

Operation = tuple[str, str]
"""A delivery and a change."""
SIMPLEST: Operation = ("node", "append")
_MIXED_SEQUENCES, _MIXED_LENGTH = 12, 8
# A fault that hangs on random task ids need not show in every run of one sequence.
_TRIES = 2


class _Twins:
    """The twins are one scripted graph with plain reducers, and the same with delta."""

    def __init__(self, context: CheckContext) -> None:
        self._graphs = {
            "plain": ScriptedGraph(context, False),
            "delta": ScriptedGraph(context, True),
        }

    def faults(self, sequence: Sequence[Operation], durability: str) -> dict[str, str]:
        """By twin. Both are run, so that a fault of the plain one hides none of delta's."""
        told = {name: self._fault(name, sequence, durability, State()) for name in self._graphs}
        if faults := {name: f"{name}: {fault}" for name, fault in told.items() if fault}:
            return faults
        plain, delta = (scripted.seen for scripted in self._graphs.values())
        for ours, theirs in zip(delta, plain, strict=False):
            for name in (name for name in ours if ours[name] != theirs[name]):
                read = f"{name} as {brief(ours[name])}, plain as {brief(theirs[name])}"
                return {"delta": f"delta reads {read}"}
        if len(plain) != len(delta):
            return {"delta": f"delta gives {len(delta)} states, plain {len(plain)}"}
        return {}

    def differ_by_design(self, sequence: Sequence[Operation], durability: str) -> bool:
        """Whether each twin is right once the known differences are allowed for."""
        models = {"plain": State(), "delta": State(merge=merge_singly)}
        return not any(self._fault(name, sequence, durability, models[name]) for name in models)

    def _fault(
        self, twin: str, sequence: Sequence[Operation], durability: str, empty: State
    ) -> str | None:
        scripted = self._graphs[twin]
        scripted.begin(durability, empty)
        try:
            for delivery, change in sequence:
                DELIVERIES[delivery](scripted, CHANGES[change])
                scripted.settle()
            for config, expected in scripted.earlier[:-1]:
                scripted.verify(config, expected, "an earlier checkpoint's")
        except Exception as error:
            if isinstance(error, Failure) and error.status == "unsupported":
                raise
            return str(error) if isinstance(error, Failure) else describe(error)
        return None

    def shortest(
        self, sequence: list[Operation], durabilities: Sequence[str]
    ) -> tuple[int, str] | None:
        """Drop or simplify one operation at a time, for as long as the same twins still fail."""
        tried = {durability: self.faults(sequence, durability) for durability in durabilities}
        durability = max(tried, key=lambda durability: len(tried[durability]))
        if not (faults := tried[durability]):
            return None
        for index in reversed(range(len(sequence))):
            before, after = sequence[:index], sequence[index + 1 :]
            simpler = [before + after]
            if sequence[index] != SIMPLEST:
                simpler.append([*before, SIMPLEST, *after])
            for candidate in filter(None, simpler):
                tries = (self.faults(candidate, durability) for _ in range(_TRIES))
                if found := next((each for each in tries if each.keys() >= faults.keys()), None):
                    sequence, faults = candidate, found
                    break
        steps = ", ".join(f"{delivery}({change})" for delivery, change in sequence)
        return len(sequence), f"{steps} under {durability} -> {'; '.join(faults.values())}"


def delivery(site: Site, name: str, changes: Sequence[str]) -> Delivered:
    """Each change by one delivery, from an empty thread on."""
    with CheckContext(site) as context:
        return _delivered(_Twins(context), name, changes)


def _delivered(twins: _Twins, name: str, changes: Sequence[str]) -> Delivered:
    faults, passed, lacking, differing = [], [], [], {}
    for index, change in enumerate(changes):
        sequence = [(name, change), SIMPLEST, SIMPLEST, (name, change)]
        # `sync` and `async` store the same rows, so the changes take turns at them.
        durabilities = DURABILITIES if change == "append" else (DURABILITIES[index % 2], "exit")
        try:
            found = twins.shortest(sequence, durabilities)
        except Failure:
            lacking.append(change)
            continue
        if not found:
            passed.append(change)
        elif change in DIFFERENCES and all(
            twins.differ_by_design(sequence, durability) for durability in durabilities
        ):
            differing[change] = DIFFERENCES[change]
        else:
            faults.append(Fault(name, change, *found))
            if change == "append":
                break  # The delivery itself is at fault, whatever it carries.
    return Delivered(faults, passed, lacking, differing)


def mixed(site: Site, sound: Sequence[Operation]) -> list[Fault]:
    """Random sequences of the operations that pass on their own."""
    with CheckContext(site) as context:
        twins, faults = _Twins(context), []
        for seed in range(_MIXED_SEQUENCES):
            sequence = Random(seed).choices(sound, k=_MIXED_LENGTH)
            if found := twins.shortest(sequence, [DURABILITIES[seed % len(DURABILITIES)]]):
                faults.append(Fault("mixed", "", *found))
    return faults
