"""Which case grows which of a batch's threads, and in how many workers."""

import itertools
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ckptbench.analysis.forecast.lengths import Floats
from ckptbench.analysis.forecast.thread_model import ThreadModel
from ckptbench.backends import backend_named
from ckptbench.engine.measuring.spec import CaseSpec
from ckptbench.engine.sizing.runner import Runner
from ckptbench.model.case import Case
from ckptbench.model.reducer import TRANSCRIPT
from ckptbench.support.processes import cores

_SHARED_ONE_IN = 6
"""Of a lead's threads, those that its followers grow too."""
_SECONDS_A_WORKER = 2
"""Less work does not pay for starting one more."""
Run = tuple[Case, CaseSpec]


class BatchPlan:
    """A batch plan gives every thread to the cheapest reducer, the lead, and a few to the others.

    analysis/forecast/carrying.py makes up for the threads that a follower did not grow.
    """

    def __init__(
        self, runner: Runner, models: Mapping[Case, ThreadModel], turns: int, carries: bool
    ) -> None:
        self._runner, self._models = runner, models
        self.leads = {c: lead for c in models if carries and (lead := self._lead_of(c))}
        """By follower."""
        self._whole = [case for case in models if case not in self.leads]
        shared = turn_costs(list(self.leads), turns) / _SHARED_ONE_IN
        self.costs: Floats = turn_costs(self._whole, turns) + shared
        """Of each turn of a thread."""

    def specs(self, lengths: Sequence[int], seeds_on: int, seconds: float) -> list[Run]:
        """For threads of falling lengths, which are expected to take so long."""
        ordered, runs = _shared_first(lengths), []
        spent = np.cumsum([self.costs[:turns].sum() for turns in ordered])
        for case in self._whole:
            shares = np.linspace(0, spent[-1], self._workers(case, seconds) + 1)
            cuts = sorted(set(np.searchsorted(spent, shares, side="right").tolist()) | {len(spent)})
            runs += [
                (case, self._runner.untimed(case, ordered[start:end], seeds_on + start))
                for start, end in itertools.pairwise(cuts)
            ]
        for case in self.leads:
            if shared := self._shared(case, lengths):
                runs.append((case, self._runner.untimed(case, ordered[:shared], seeds_on)))
        return runs

    def other_specs(
        self, lengths: Sequence[int], seeds_on: int, leads: Collection[Case]
    ) -> list[Run]:
        """For the threads that these leads grew and their followers did not."""
        ordered = _shared_first(lengths)
        return [
            (case, self._runner.untimed(case, ordered[shared:], seeds_on + shared))
            for case, lead in self.leads.items()
            if lead in leads and (shared := self._shared(case, lengths)) < len(ordered)
        ]

    def _lead_of(self, case: Case) -> Case | None:
        """The share of threads that pass a limit on a row cannot be carried by a ratio."""
        has_limit = backend_named(case.backend).row_limit(self._runner.options.row_limit)
        if has_limit or case.factory or case.reducer == TRANSCRIPT:
            return None
        deltas = [
            each
            for each in self._models
            if each.reducer.is_delta and replace(each, reducer=case.reducer) == case
        ]
        lead = max(deltas, key=lambda each: each.reducer.frequency or math.inf, default=case)
        return None if lead == case else lead

    def _shared(self, follower: Case, lengths: Sequence[int]) -> int:
        """A thread that ends before its first snapshot stores the same under every frequency."""
        shortest, model = 0, self._models[follower]
        if follower.reducer.is_delta:
            rows = model.history.growth
            shortest = min(rows["turn"][rows["snapshots"] > 0], default=model.history.turns)
        return sum(turns >= shortest for turns in lengths[::_SHARED_ONE_IN])

    def _workers(self, case: Case, seconds: float) -> int:
        runner = self._runner
        if not backend_named(case.backend).is_database or runner.context.stores(case.backend).given:
            return 1
        # Cases that differ only in their backend share a worker.
        graphs = len({(c.workload, c.environment, c.reducer, c.durability) for c in self._whole})
        room = min(cores(), runner.options.jobs) // graphs
        return max(min(room, int(seconds / _SECONDS_A_WORKER)), 1)


def turn_costs(cases: Sequence[Case], turns: int) -> Floats:
    """Of each turn, for all the cases together."""
    specs = [CaseSpec(replace(case, turns=()), math.inf) for case in cases]
    return np.diff([float(sum(spec.effort(n) for spec in specs)) for n in range(turns + 1)])


def _shared_first(lengths: Sequence[int]) -> list[int]:
    rest = (turns for at, turns in enumerate(lengths) if at % _SHARED_ONE_IN)
    return [*lengths[::_SHARED_ONE_IN], *rest]
