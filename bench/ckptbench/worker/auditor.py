"""Hold what one thread restores against what it wrote."""

from collections.abc import Iterator

from ckptbench.errors import Failure, ShortcutUnsafe
from ckptbench.records import Expected, namespace_kind
from ckptbench.worker.difference import difference
from ckptbench.worker.oracle import Oracle, State, state_of
from ckptbench.worker.recorder import Run
from ckptbench.worker.rig import Rig
from ckptbench.worker.swap import kind_of


class Auditor:
    """On the fast path any doubt raises ShortcutUnsafe. Only the slow path gives a verdict."""

    def __init__(self, rig: Rig, thread: int, shortcuts: bool) -> None:
        self._rig, self._thread, self._shortcuts = rig, thread, shortcuts
        self._oracles: dict[tuple[str, str], Oracle] = {}
        self._live: dict[tuple[str, str], State] = {}
        self.heads: list[str] = []
        """The root's last checkpoint after each turn."""
        self.fault: str | None = None

    def follow(self, runs: list[Run], snapshotted: bool) -> None:
        """Take in the runs of one turn. The root's is the first."""
        self.heads.append(runs[0].loop.checkpoint_id)
        for run in runs:
            if not self.fault:
                self._follow(run, snapshotted)

    def _follow(self, run: Run, snapshotted: bool) -> None:
        loop, place = run.loop, (run.graph, run.loop.namespace)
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
            # A snapshot made from memory would cover up whatever the store lost before it.
            if snapshotted:
                self._check_start(run, oracle)
        elif difference(live, oracle.state):
            self._check_start(run, oracle)
            self._excuse(run, oracle, live)

    def _check_start(self, run: Run, oracle: Oracle) -> None:
        if not run.loop.began_empty:
            stored = self._rig.read(self._thread, run.graph, run.loop.namespace, run.loop.began_at)
            if found := self._rig.differs(stored, oracle.at(run.loop.began_at)):
                self._fail(f"the state restored at its start differs from its writes: {found}")

    def _excuse(self, run: Run, oracle: Oracle, live: State) -> None:
        """The turn began well, so the graph itself departed from the fold of its writes.

        It changes state in place, or its reducer stamps the time. A channel that keeps its own
        reducer and is stored whole is right if the store holds what the graph had.
        """
        stored = self._rig.read(self._thread, run.graph, run.loop.namespace)
        for name in live.keys() & stored.keys():
            channel = run.loop.specs[name]
            whole = channel is oracle.originals[name] and kind_of(channel) != "delta"
            if whole and not self._rig.differs({name: stored[name]}, {name: live[name]}):
                oracle.adopt(name, stored[name])

    def audit(self) -> State:
        """Restore the head for real, judge it, and give the root's state."""
        states = {place: self._rig.read(self._thread, *place) for place in self._oracles}
        for place, restored in states.items():
            if self._shortcuts and (found := difference(restored, self._live[place])):
                raise ShortcutUnsafe(f"the state in memory is not the one restored: {found}")
            if not self.fault and (
                found := self._rig.differs(restored, self._oracles[place].state)
            ):
                self._fail(f"restored state differs from its writes: {found}")
        return states["", ""]

    def live(self) -> Iterator[tuple[tuple[str, str], object]]:
        """Each channel's value after the last turn, by namespace kind and name."""
        for (_, namespace), state in self._live.items():
            yield from (((namespace_kind(namespace), name), state[name]) for name in state)

    def expectations(self) -> list[Expected]:
        if self.fault:
            raise Failure("wrong_state", self.fault)
        dump = self._rig.saver.serde.dumps_typed
        return [Expected(self._thread, *at, dump(o.state)) for at, o in self._oracles.items()]

    def _fail(self, what: str) -> None:
        if self._shortcuts:
            raise ShortcutUnsafe(what)
        self.fault = f"turn {len(self.heads)}: {what}"
