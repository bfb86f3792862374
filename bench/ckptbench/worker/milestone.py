"""Describe the state that a case's threads have reached."""

from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import BaseMessage

from ckptbench.model.digest import digest
from ckptbench.model.observations import Channel, Coverage, Milestone
from ckptbench.worker.graph_under_test import GraphUnderTest
from ckptbench.worker.serializers import serde_of
from ckptbench.worker.swap import declaration, kind_of
from ckptbench.worker.verification.expected_state import State
from ckptbench.worker.verification.verifier import Verifier


def milestones_of(
    subject: GraphUnderTest,
    verifiers: Sequence[Verifier],
    states: Sequence[State],
    coverage: Coverage,
) -> list[Milestone]:
    """One for each saver, since its serializer decides the sizes. `states` has each thread's."""
    values = {name: [s[name] for s in states if name in s] for name in subject.originals[""]}
    digests = {name: digest([digest(_content(v)) for v in found]) for name, found in values.items()}
    fault = next(filter(None, (verifier.fault for verifier in verifiers)), None)
    edited = tuple(sorted({name for verifier in verifiers for name in verifier.edited}))
    changes = {name: how for verifier in verifiers for name, how in verifier.changes.items()}

    def milestone(serde: Any) -> Milestone:
        def size(items: Sequence[Any]) -> int:
            return sum(len(serde.dumps_typed(item)[1]) for item in items)

        channels = tuple(
            Channel(
                name,
                kind_of(subject.graph.channels[name]),
                getattr(subject.graph.channels[name], "snapshot_frequency", None),
                size(found),
                *declaration(subject.originals[""][name]),
                digests[name],
            )
            for name, found in values.items()
        )
        return Milestone(size(states), channels, fault, edited, changes, coverage)

    by_name = {serde_of(saver.serde): saver.serde for saver in subject.savers}
    found = {name: milestone(serde) for name, serde in by_name.items()}
    return [found[serde_of(saver.serde)] for saver in subject.savers]


def _content(value: Any) -> Any:
    """What a digest covers, so that it is equal across processes and releases."""
    if isinstance(value, BaseMessage):  # Ids are random, and metadata varies with the client.
        calls = [(call["name"], call["args"]) for call in getattr(value, "tool_calls", ())]
        return value.type, str(value.text), calls
    if isinstance(value, Mapping):
        return [(_content(key), _content(item)) for key, item in value.items()]
    if isinstance(value, list | tuple | deque):
        return list(map(_content, value))
    if isinstance(value, set | frozenset):
        return sorted(repr(_content(item)) for item in value)
    if repr(value) == object.__repr__(value):  # It gives only an address.
        return type(value).__name__, _content(getattr(value, "__dict__", None))
    return value
