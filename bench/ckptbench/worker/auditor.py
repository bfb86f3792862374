"""Hold what one thread restores against what it wrote."""

from collections.abc import Iterator

from ckptbench.errors import Failure, ShortcutUnsafe
from ckptbench.records import Expected, namespace_kind
from ckptbench.worker.difference import difference
from ckptbench.worker.oracle import Oracle, State, state_of
from ckptbench.worker.recorder import Run
from ckptbench.worker.rig import Rig
from ckptbench.worker.swap import holds_messages, kind_of

Place = tuple[str, str]
"""A graph's name, and a namespace of it."""
_ROOT = ("", "")


class Auditor:
    """On the fast path any doubt raises ShortcutUnsafe. Only the slow path gives a verdict."""

    def __init__(self, rig: Rig, thread: int, shortcuts: bool) -> None:
        self._rig, self._thread, self._shortcuts = rig, thread, shortcuts
        self._oracles: dict[Place, Oracle] = {}
        self._live: dict[Place, State] = {}
        self.heads: list[str] = []
        """The root's last checkpoint after each turn."""
        self.fault: str | None = None
        self.excused: set[str] = set()

    def follow(self, runs: list[Run], snapshotted: bool) -> None:
        """Take in the runs of one turn. The root's is the first."""
        self.heads.append(runs[0].loop.checkpoint_id)
        # Most subgraphs start empty at each call, and are restored only if they pause.
        paused = {
            (run.graph, run.loop.namespace)
            for run in runs
            if runs[0].loop.paused and run.loop.paused
        }
        paused = {place for place in paused if place[0] not in self._rig.stateful}
        for place in [
            p for p in self._oracles if p[0] not in self._rig.stateful and p not in paused
        ]:
            del self._oracles[place], self._live[place]
        for run in runs:
            place = (run.graph, run.loop.namespace)
            if not self.fault and (run.graph in self._rig.stateful or place in paused):
                self._follow(place, run, snapshotted)
        for place in paused & self._oracles.keys():
            self._audit(place)

    def _follow(self, place: Place, run: Run, snapshotted: bool) -> None:
        loop = run.loop
        oracle = self._oracles.setdefault(place, Oracle(self._rig.originals[run.graph]))
        lost = oracle.head is not None if loop.began_empty else not oracle.knows(loop.began_at)
        if lost and run.graph:
            del self._oracles[place]  # A rewind can start a subgraph anywhere in its past.
            return
        if lost:
            return self._fail("the turn did not start from the last checkpoint written")
        oracle.follow(run)
        live = self._live[place] = state_of(loop.channels, oracle.originals)
        if self._shortcuts:
            self._check_round_trips(run, oracle)
            # A snapshot made from memory would cover up whatever the store lost before it.
            if snapshotted:
                self._check_start(place, run)
        elif difference(live, oracle.state):
            self._check_start(place, run)
            self._excuse(place, run)

    def _check_round_trips(self, run: Run, oracle: Oracle) -> None:
        """A tuple comes back from the store as a list, which the next turn could notice."""
        others = {name for name, spec in oracle.originals.items() if not holds_messages(spec)}
        for step in run.steps if others else ():
            for name, value in (w for task in step() for w in task.writes if w[0] in others):
                if found := difference(self._rig.round_trip(value), value, name):
                    raise ShortcutUnsafe(f"the serializer changes a value: {found}")

    def _check_start(self, place: Place, run: Run) -> None:
        if not run.loop.began_empty:
            stored = self._rig.read(self._thread, *place, run.loop.began_at)
            if found := self._rig.differs(stored, self._oracles[place].at(run.loop.began_at)):
                self._fail(f"the state restored at its start differs from its writes: {found}")

    def _excuse(self, place: Place, run: Run) -> None:
        """The turn began well, so the graph itself departed from the fold of its writes.

        It changes state in place, or its reducer stamps the time. A channel that keeps its own
        reducer and is stored whole is right if the store holds what the graph had.
        """
        oracle, live, stored = self._oracles[place], self._live[place], self._read(place)
        for name in live.keys() & stored.keys():
            channel, found = run.loop.specs[name], {name: stored[name]}
            whole = channel is oracle.originals[name] and kind_of(channel) != "delta"
            departs = self._rig.differs(found, {name: oracle.state.get(name)})
            if whole and departs and not self._rig.differs(found, {name: live[name]}):
                oracle.adopt(name, stored[name])
                self.excused.add(name)

    def audit(self) -> State:
        """Restore each head for real, judge it, and give the root's state."""
        return {place: self._audit(place) for place in self._oracles}[_ROOT]

    def _audit(self, place: Place) -> State:
        restored = self._read(place)
        if self._shortcuts and (found := difference(restored, self._live[place])):
            raise ShortcutUnsafe(f"the state in memory is not the one restored: {found}")
        if not self.fault and (found := self._rig.differs(restored, self._oracles[place].state)):
            self._fail(f"{place[0] or 'the'} state as restored differs from its writes: {found}")
        return restored

    def _read(self, place: Place) -> State:
        return self._rig.read(self._thread, *place, self._checkpoint(place))

    def _checkpoint(self, place: Place) -> str | None:
        """The root's state includes its pending writes, and a subgraph's does not."""
        return self._oracles[place].head if place[0] else None

    def live(self) -> Iterator[tuple[tuple[str, str], object]]:
        """Each lasting channel's value after the last turn, by namespace kind and name."""
        for (graph, namespace), state in self._live.items():
            if graph in self._rig.stateful:
                yield from (((namespace_kind(namespace), name), state[name]) for name in state)

    def expectations(self) -> list[Expected]:
        if self.fault:
            raise Failure("wrong_state", self.fault)
        dump = self._rig.saver.serde.dumps_typed
        return [
            Expected(self._thread, *place, self._checkpoint(place), dump(oracle.state))
            for place, oracle in self._oracles.items()
        ]

    def _fail(self, what: str) -> None:
        if self._shortcuts:
            raise ShortcutUnsafe(what)
        self.fault = f"turn {len(self.heads)}: {what}"
