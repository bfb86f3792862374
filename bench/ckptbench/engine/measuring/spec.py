"""What an executor is asked to measure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ckptbench.backends import backend_named
from ckptbench.engine.measuring.schedule import (
    Sampling,
    Step,
    Window,
    effort,
    fleet_steps,
    grid_steps,
    timed_stores,
    windows,
)
from ckptbench.engine.options import GridOptions
from ckptbench.model.case import OWN_SERDE, Case


@dataclass(frozen=True)
class CaseSpec:
    """A case spec is a case, with how closely it is measured and what it may use up."""

    case: Case
    seconds: float
    """For which its worker may work, before the case ends in `timeout`."""
    disk_budget: int | None = None
    """None for half the free space."""
    shortcuts: bool = True
    measures: tuple[str, ...] = ()
    sampling: Sampling = Sampling()
    lengths: tuple[int, ...] = ()
    """The turns of each thread, where they differ. Such threads are read once, at the end."""
    grow_seconds: float | None = None
    """After this long, threads that have `lengths` are read as far as they have come."""
    deadline: float | None = None
    """Likewise, as a moment of `time.monotonic`. A turn that runs far past it is a `timeout`."""
    deletion: str | None = None
    """A way to delete, which is measured once the threads are grown."""
    needs_storage: bool = True
    """False where the rows' sizes will do, as for a forecast."""

    @classmethod
    def of(cls, case: Case, options: GridOptions, sampling: Sampling = Sampling()) -> "CaseSpec":  # noqa: B008
        shortcuts = not options.no_shortcuts
        return cls(case, options.timeout, options.disk_budget, shortcuts, options.measure, sampling)

    def with_lengths(self, lengths: Sequence[int]) -> "CaseSpec":
        case = replace(self.case, threads=len(lengths), turns=(max(lengths),))
        return replace(self, case=case, lengths=tuple(lengths))

    @cached_property
    def windows(self) -> list[Window]:
        return windows(self.case.turns, self.case.seed, self.sampling)

    @property
    def takes_shortcuts(self) -> bool:
        """Nothing is known of what an app's own serializer does to a whole list of messages."""
        is_database = backend_named(self.case.backend).is_database
        return self.shortcuts and is_database and self.case.serde != OWN_SERDE

    @property
    def only_sizes(self) -> bool:
        """Whether most large values go unwritten. A row's disk must follow from its own size."""
        model = backend_named(self.case.backend).disk_model()
        # Under `exit` there are no writes, so the accounting of causes must read the values.
        reads_values = self.measures or (self.is_accounted and self.case.durability == "exit")
        if self.needs_storage or reads_values or not (self.lengths and self.takes_shortcuts):
            return False
        return model is not None and model.order is None and self.case.serde != "aes"

    @property
    def is_accounted(self) -> bool:
        """Not for the further rounds and the untimed fleets, which only repeat another case."""
        is_timed = any(window.positions for window in self.windows)
        return self.case.round == 1 and (is_timed or not self.lengths)

    def can_time(self, stores: int) -> bool:
        """Whether each of so many stores gets a timed turn at every turn count."""
        timed = timed_stores(self.windows, self.sampling, stores)
        found = [{timed[at] for at in each.positions} for each in self.windows if each.positions]
        return all(own >= set(range(stores)) for own in found)

    def steps(self, stores: int = 1) -> Iterator[Step]:
        timed = timed_stores(self.windows, self.sampling, stores)
        if self.lengths:
            return fleet_steps(self.lengths, timed)
        return grid_steps(self.case.turns, self.case.threads, timed)

    def effort(self, turns: int) -> float:
        """The work of growing one thread to `turns`, in short turns. For the order and the ETA."""
        return effort(self.case, turns, self.windows)

    @property
    def total_effort(self) -> float:
        return sum(
            self.effort(n) for n in self.lengths or [self.case.turns[-1]] * self.case.threads
        )
