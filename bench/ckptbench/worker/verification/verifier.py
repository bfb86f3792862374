"""Hold what one thread restores against what it wrote."""

import operator
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Protocol

from langchain_core.messages import BaseMessage

from ckptbench.model.observations import Expected
from ckptbench.model.rows import namespace_kind, qualified
from ckptbench.support.errors import Failure, ShortcutUnsafe
from ckptbench.worker.internals import is_overwrite
from ckptbench.worker.swap import holds_messages, kind_of
from ckptbench.worker.verification.alteration import alteration
from ckptbench.worker.verification.difference import difference, is_list_of
from ckptbench.worker.verification.expected_state import ExpectedState, State, state_of
from ckptbench.worker.verification.recorder import RecordedRun

GraphNamespace = tuple[str, str]
"""A graph's name, and a namespace of it."""
_ROOT = ("", "")


class StoredGraph(Protocol):
    """A stored graph is a graph on its real saver, as far as a verifier needs it."""

    saver: Any
    stateful: set[str]
    originals: dict[str, dict[str, Any]]

    def read(self, thread: int, graph: str, namespace: str, checkpoint: str | None) -> State: ...

    def differs(self, restored: State, expected: State) -> str | None: ...

    def round_trip(self, state: Any) -> Any: ...


class Verifier:
    """A verifier follows one thread's writes, and judges what the store restores.

    On the fast path any doubt raises ShortcutUnsafe. Only the slow path gives a verdict.
    """

    def __init__(self, subject: StoredGraph, thread: int, shortcuts: bool) -> None:
        self._subject, self._thread, self._shortcuts = subject, thread, shortcuts
        self._expected: dict[GraphNamespace, ExpectedState] = {}
        self._live: dict[GraphNamespace, State] = {}
        self._agreed: dict[str, list[Any]] = {}
        """The expected lists of the root graph, as they were at the fast path's last head."""
        self._tried_messages: set[int] = set()
        self.turn = 0
        self.fault: str | None = None
        self.edited: set[str] = set()
        """The channels that the graph changes other than by its writes."""
        self.changes: dict[str, str] = {}
        """By channel, how the serializer changes its value."""

    def follow(
        self,
        runs: list[RecordedRun],
        snapshotted: bool,
        thorough: bool,
        unchanged: Mapping[str, int] | None = None,
    ) -> None:
        """Take in the runs of one call, of which the root's is the first.

        Each write is tried on the serializer, and whole values where the call is `thorough`.
        `unchanged` says how many items at the start of a root channel are as at an earlier head.
        """
        # Most subgraphs start empty at each call, and are restored only if they pause.
        paused = {
            (run.graph, run.loop.namespace)
            for run in runs
            if runs[0].loop.paused and run.loop.paused
        }
        paused = {place for place in paused if place[0] not in self._subject.stateful}
        for place in [
            p for p in self._expected if p[0] not in self._subject.stateful and p not in paused
        ]:
            del self._expected[place], self._live[place]
        for run in runs:
            place = (run.graph, run.loop.namespace)
            if not self.fault and (run.graph in self._subject.stateful or place in paused):
                self._follow(place, run, snapshotted, thorough or snapshotted)
                if self._shortcuts and place in self._live:
                    self._require_no_edit(place, unchanged if unchanged and not run.graph else {})
        for place in paused & self._expected.keys():
            self._audit(place)

    def _follow(
        self, place: GraphNamespace, run: RecordedRun, snapshotted: bool, thorough: bool
    ) -> None:
        loop = run.loop
        expected = self._expected.setdefault(
            place, ExpectedState(self._subject.originals[run.graph])
        )
        lost = expected.head is not None if loop.began_empty else not expected.knows(loop.began_at)
        if lost and run.graph:
            del self._expected[place]  # A rewind can start a subgraph anywhere in its past.
            self._live.pop(place, None)
            return
        if lost:
            return self._fail("the turn did not start from the last checkpoint written")
        expected.follow(run)
        live = self._live[place] = state_of(loop.channels, expected.originals)
        self._find_changes(run, live, thorough)
        if self._shortcuts:
            # A snapshot made from memory would cover up whatever the store lost before it.
            if snapshotted:
                self._check_start(place, run)
        elif difference(live, expected.state):
            self._check_start(place, run)
            self._judge_departures(place, run)
        for name in live:
            if qualified(run.graph, name) in self.changes:
                expected.pass_through(name, self._subject.round_trip)

    def _find_changes(self, run: RecordedRun, live: State, thorough: bool) -> None:
        """A tuple comes back from the store as a list, which the next turn could notice."""
        originals = self._subject.originals[run.graph]
        whole = {name for name in live if thorough and not is_list_of(BaseMessage, live[name])}
        for name, value in (w for step in run.steps for task in step() for w in task.writes):
            if name not in originals or qualified(run.graph, name) in self.changes:
                continue
            if is_overwrite(value) and not isinstance(value, dict):
                value = value.value
            if holds_messages(originals[name]) or is_list_of(BaseMessage, value):
                value = list(self._new_messages(value if isinstance(value, list) else [value]))
            if self._altered(value) and name in live:
                whole.add(name)
        for name in whole:
            if qualified(run.graph, name) not in self.changes and (
                how := self._altered(live[name])
            ):
                self.changes[qualified(run.graph, name)] = how

    def _new_messages(self, items: Iterable[Any]) -> Iterator[BaseMessage]:
        """A subgraph writes the whole history again, which need not be tried again."""
        for message in (item for item in items if isinstance(item, BaseMessage)):
            key = hash(repr(vars(message)))  # A message may be replaced under the same id.
            if message.id is None or key not in self._tried_messages:
                self._tried_messages.add(key)
                yield message

    def _altered(self, value: Any) -> str | None:
        serde = self._subject.saver.serde
        form, data = serde.dumps_typed(value)
        # Pickle stores an object once however often it is held, and a real restore makes copies.
        if self._shortcuts and form.startswith("pickle"):
            raise ShortcutUnsafe(
                "a value is pickled, so its size depends on which objects it shares"
            )
        how = alteration(serde.loads_typed((form, data)), value)
        if how and self._shortcuts:
            raise ShortcutUnsafe(f"the serializer changes a value: {how}")
        return how

    def _require_no_edit(self, place: GraphNamespace, unchanged: Mapping[str, int]) -> None:
        """Items that agreed before, and have changed on neither side, need no new comparison."""
        expected = self._expected[place]
        expected.take_ids(self._live[place])
        for name, live in self._live[place].items():
            folded = expected.state.get(name)
            if name in unchanged and type(folded) is list:
                agreed, self._agreed[name] = self._agreed.get(name, []), list(folded)
                count = len(agreed)
                if count == unchanged[name] <= len(folded) and all(
                    map(operator.is_, agreed, folded)
                ):
                    live, folded = live[count:], folded[count:]
            if difference(live, folded, name):
                raise ShortcutUnsafe(f"the graph changes `{name}` other than by its writes")

    def _check_start(self, place: GraphNamespace, run: RecordedRun) -> None:
        if not run.loop.began_empty:
            stored = self._subject.read(self._thread, *place, run.loop.began_at)
            if found := self._subject.differs(stored, self._expected[place].at(run.loop.began_at)):
                self._fail(f"the state restored at its start differs from its writes: {found}")

    def _judge_departures(self, place: GraphNamespace, run: RecordedRun) -> None:
        """The turn began well, so the graph itself departed from the fold of its writes.

        It changes state in place, or its reducer stamps the time. A channel that keeps its own
        reducer and is stored whole is right if the store holds what the graph had. Any other
        channel now holds something that the app's own would not.
        """
        expected, live, stored = self._expected[place], self._live[place], self._read(place)
        for name in sorted(live.keys() & stored.keys()) if not self.fault else ():
            had, label = {name: live[name]}, qualified(run.graph, name)
            if not (found := self._subject.differs(had, {name: expected.state.get(name)})):
                continue
            self.edited.add(label)
            kind = kind_of(run.loop.specs[name])
            if kind != kind_of(expected.originals[name]) or kind in ("delta", "transcript"):
                self._fail(
                    f"`{label}` does not hold what its writes should give ({found}). The graph "
                    "edits it in place, or its reducer gives another result in this form"
                )
            elif not self._subject.differs({name: stored[name]}, had):
                expected.adopt(name, stored[name])

    def audit(self) -> State:
        """Restore each head for real, judge it, and give the root's state, if it has one."""
        return {place: self._audit(place) for place in self._expected}.get(_ROOT, {})

    def _audit(self, place: GraphNamespace) -> State:
        restored = self._read(place)
        if self._shortcuts and (found := difference(restored, self._live[place])):
            raise ShortcutUnsafe(f"the state in memory is not the one restored: {found}")
        if not self.fault and (
            found := self._subject.differs(restored, self._expected[place].state)
        ):
            self._fail(f"{place[0] or 'the'} state as restored differs from its writes: {found}")
        return restored

    def _read(self, place: GraphNamespace) -> State:
        return self._subject.read(self._thread, *place, self._checkpoint(place))

    def _checkpoint(self, place: GraphNamespace) -> str | None:
        """The root's state includes its pending writes, and a subgraph's does not."""
        return self._expected[place].head if place[0] else None

    def live(self) -> Iterator[tuple[tuple[str, str], object]]:
        """Each lasting channel's value after the last turn, by namespace kind and name."""
        for (graph, namespace), state in self._live.items():
            if graph in self._subject.stateful:
                yield from (((namespace_kind(namespace), name), state[name]) for name in state)

    def expectations(self) -> list[Expected]:
        if self.fault:
            raise Failure("wrong_state", self.fault)
        dump = self._subject.saver.serde.dumps_typed
        return [
            Expected(self._thread, *place, self._checkpoint(place), dump(expected.state))
            for place, expected in self._expected.items()
        ]

    def _fail(self, what: str) -> None:
        if self._shortcuts:
            raise ShortcutUnsafe(what)
        self.fault = self.fault or f"turn {self.turn}: {what}"
