"""Seeded sequences over the state API: delta must equal its plain twin, and both the model."""

from collections.abc import Sequence
from random import Random

from ckptbench.case import DURABILITIES
from ckptbench.errors import Failure
from ckptbench.records import Fault, Site
from ckptbench.worker.checks.bed import Bed, brief
from ckptbench.worker.checks.changes import CHANGES
from ckptbench.worker.checks.deliveries import DELIVERIES
from ckptbench.worker.checks.puppet import Puppet
from ckptbench.worker.explain import describe

Operation = tuple[str, str]
"""A delivery and a change."""
SIMPLEST: Operation = ("node", "append")
_MIXED_SEQUENCES, _MIXED_LENGTH = 12, 8
# A fault that hangs on random task ids need not show in every run of one sequence.
_TRIES = 2


class _Twins:
    def __init__(self, site: Site) -> None:
        self._bed = bed = Bed(site)
        self._puppets = {"plain": Puppet(bed, False), "delta": Puppet(bed, True)}

    def fault(self, sequence: Sequence[Operation], durability: str) -> str | None:
        for name, puppet in self._puppets.items():
            puppet.begin(durability)
            try:
                for delivery, change in sequence:
                    DELIVERIES[delivery](puppet, CHANGES[change])
                    puppet.settle()
                for config, expected in puppet.earlier[:-1]:
                    puppet.verify(config, expected, "an earlier checkpoint's")
            except Exception as error:
                if isinstance(error, Failure) and error.status == "unsupported":
                    raise
                return f"{name}: {error if isinstance(error, Failure) else describe(error)}"
        plain, delta = (puppet.seen for puppet in self._puppets.values())
        for ours, theirs in zip(delta, plain, strict=False):
            for name in (name for name in ours if ours[name] != theirs[name]):
                return f"delta reads {name} as {brief(ours[name])}, plain as {brief(theirs[name])}"
        return (
            None
            if len(plain) == len(delta)
            else f"delta gives {len(delta)} states, plain {len(plain)}"
        )

    def shortest(self, sequence: list[Operation], durability: str) -> tuple[int, str] | None:
        """Drop or simplify one operation at a time, for as long as the sequence still fails."""
        if not (fault := self.fault(sequence, durability)):
            return None
        index = len(sequence) - 1
        while index >= 0:
            before, after = sequence[:index], sequence[index + 1 :]
            simpler = [before + after] + [[*before, SIMPLEST, *after]] * (
                sequence[index] != SIMPLEST
            )
            for candidate in filter(None, simpler):
                faults = (self.fault(candidate, durability) for _ in range(_TRIES))
                if found := next(filter(None, faults), None):
                    sequence, fault = candidate, found
                    break
            index -= 1
        steps = ", ".join(f"{delivery}({change})" for delivery, change in sequence)
        return len(sequence), f"{steps} under {durability} -> {fault}"


def delivery(
    site: Site, name: str, changes: Sequence[str]
) -> tuple[list[Fault], list[str], list[str]]:
    """Each change by one delivery, from an empty thread on: the faults, the changes that pass,
    and those that this release lacks."""
    twins, faults, passed, lacking = _Twins(site), [], [], []
    for index, change in enumerate(changes):
        sequence = [(name, change), SIMPLEST, SIMPLEST, (name, change)]
        # `sync` and `async` store the same rows, so the changes take turns at them.
        durabilities = DURABILITIES if change == "append" else (DURABILITIES[index % 2], "exit")
        try:
            found = next(filter(None, (twins.shortest(sequence, d) for d in durabilities)), None)
        except Failure:
            lacking.append(change)
            continue
        if not found:
            passed.append(change)
            continue
        faults.append(Fault(name, change, *found))
        if change == "append":
            break  # The delivery itself is at fault, whatever it carries.
    return faults, passed, lacking


def mixed(site: Site, sound: Sequence[Operation]) -> list[Fault]:
    """Random sequences of the operations that pass on their own."""
    twins, faults = _Twins(site), []
    for seed in range(_MIXED_SEQUENCES):
        sequence = Random(seed).choices(sound, k=_MIXED_LENGTH)
        if found := twins.shortest(sequence, DURABILITIES[seed % len(DURABILITIES)]):
            faults.append(Fault("mixed", "", *found))
    return faults
