"""Test a graph's own reducers on the writes that it really makes."""

import copy
import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from ckptbench.records import Job, Verdict
from ckptbench.worker import internals
from ckptbench.worker.checks.bed import brief
from ckptbench.worker.difference import difference
from ckptbench.worker.internals import MISSING, Task
from ckptbench.worker.session import Session
from ckptbench.worker.swap import converter, kind_of

_TURNS = 24
_LONGEST_HISTORY = 200
Steps = list[list[Any]]
"""One channel's writes, by superstep."""


class _Collector:
    """Stands in for a channel, to learn the order in which a step's writes are applied."""

    def __init__(self, steps: Steps) -> None:
        self._steps = steps

    def update(self, values: Sequence[Any]) -> bool:
        self._steps.append(list(values))
        return False

    def is_available(self) -> bool:
        return False

    consume = finish = is_available


def check_reducers(job: Job) -> list[Verdict]:
    session = Session(job, follow_subgraphs=True)
    histories: dict[tuple[str, str], dict[str, Steps]] = defaultdict(lambda: defaultdict(list))
    for _ in range(_TURNS):
        session.advance(0, calm=False)
        for run in session.runs:
            for tasks in (step() for step in run.steps):
                for name in {name for task in tasks for name, _ in task.writes}:
                    own = [
                        Task(t.path, t.name, [w for w in t.writes if w[0] == name], ())
                        for t in tasks
                    ]
                    steps = histories[run.graph, name][run.loop.namespace]
                    internals.apply_step({name: _Collector(steps)}, own)
    return [
        Verdict(
            f"{test.__name__.strip('_')}:{'/'.join(filter(None, (graph, name)))}",
            *_judge(test, channel, histories[graph, name]),
        )
        for graph, channels in session.channels().items()
        for name, channel in channels.items()
        if kind_of(channel) != "value"
        for test in (_deterministic, _batching)
    ]


def _judge(test: Any, channel: Any, histories: dict[str, Steps]) -> tuple[str, str]:
    count = sum(len(step) for steps in histories.values() for step in steps)
    if test is _batching and internals.DeltaChannel is None:
        return "unsupported", "this release has no DeltaChannel"
    if not count:
        return "unsupported", f"nothing wrote to it in {_TURNS} turns"
    examples = (
        found for steps in histories.values() for found in test(channel, steps[:_LONGEST_HISTORY])
    )
    example = next(examples, None)
    return ("fail", example) if example else ("pass", f"on {count:,} writes")


def _states(channel: Any, steps: Steps) -> Iterator[Any]:
    """The value before each step, and after the last, as a live run has them."""
    live = channel.from_checkpoint(MISSING)
    for step in [*steps, []]:
        yield copy.deepcopy(live.get()) if live.is_available() else MISSING
        live.update(copy.deepcopy(step))


def _deterministic(channel: Any, steps: Steps) -> Iterator[str]:
    first, second = list(_states(channel, steps)), list(_states(channel, steps))
    for index, step in enumerate(steps, 1):
        if difference(first[index], second[index], "value"):
            yield (
                f"from {_show(first[index - 1])}, the writes {brief(step)} gave "
                f"{_show(first[index])}, and then {_show(second[index])}"
            )


def _batching(channel: Any, steps: Steps) -> Iterator[str]:
    """A restore replays many steps as one batch. Short ones come first, for a small example."""
    delta, states = converter("delta")(channel), list(_states(channel, steps))
    spans = [(start, start + n) for n in (1, 2, 3) for start in range(len(steps) - n + 1)]
    for start, end in [*spans, *((start, len(steps)) for start in range(0, len(steps), 10))]:
        batch = functools.reduce(list.__add__, steps[start:end])
        replayed = delta.from_checkpoint(copy.deepcopy(states[start]))
        replayed.replay_writes([("", "", write) for write in copy.deepcopy(batch)])
        if difference(replayed.get(), states[end], "value"):
            yield (
                f"from {_show(states[start])}, the writes {brief(batch)} give {_show(states[end])} "
                f"step by step, but {_show(replayed.get())} as one batch"
            )


def _show(value: Any) -> str:
    return "no value" if value is MISSING else brief(value)
