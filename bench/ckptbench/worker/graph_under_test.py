"""A case's graph, with its reducers swapped, on its real saver."""

import contextlib
import itertools
import random
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from langgraph.cache.memory import InMemoryCache
from langgraph.checkpoint.memory import InMemorySaver

from ckptbench.model.finding import Finding
from ckptbench.model.jobs import Job
from ckptbench.model.observations import Expected
from ckptbench.model.reducer import TRANSCRIPT
from ckptbench.model.storage_rules import superstep_bound
from ckptbench.model.turn_inputs import Update
from ckptbench.support.errors import Failure, SharingUnsafe
from ckptbench.worker import internals, loader, sandbox, savers, serializers
from ckptbench.worker.app.configs import run_config, stored_by_server
from ckptbench.worker.app.factories import READ, RUN, UPDATE
from ckptbench.worker.app.store import kept_apart
from ckptbench.worker.call_runner import CallRunner
from ckptbench.worker.graphs import Graphs
from ckptbench.worker.internals import Watcher
from ckptbench.worker.isolation import isolate
from ckptbench.worker.swap import kind_of, swap
from ckptbench.worker.verification.difference import difference
from ckptbench.worker.verification.expected_state import State, original_channels


class GraphUnderTest:
    """A graph under test is an app's graph, with one saver for each of its jobs.

    A factory builds the graph again for each run, which is never part of a timing.
    """

    def __init__(self, job: Job, *others: Job) -> None:
        case = self.case = job.case
        self.runner = CallRunner()
        self._async = case.api == "async"
        self.stand_ins = isolate(case.workload, job.address, case.factory)
        random.seed(case.seed)  # Channel versions hold a random number, which costs bytes.
        self.scenario = loader.load(case.workload, self.runner, self.stand_ins)
        internals.use_superstep_bound(superstep_bound())
        self._on_server = case.workload.source.deployment is not None
        if self._on_server:
            internals.add_to_metadata(stored_by_server)
        self._runs = Counter[int]()
        """By thread."""
        self.graph = self.scenario.graph
        self.seeds: Sequence[int] = range(case.seed, case.seed + case.threads)
        self.configs = [self.scenario.thread_config(seed) for seed in self.seeds]
        self.thread_ids = [config["configurable"]["thread_id"] for config in self.configs]
        if len(set(self.thread_ids)) < case.threads:
            raise Failure("error", "`config(seed)` must give each seed a thread_id of its own")

        self.graphs = Graphs(self.graph)
        # Other subgraphs start empty at each call, and hand what they make to their parent.
        self.stateful = {""} | {name for name, g in self.graphs.items() if g.checkpointer is True}
        _show_entrypoint_state(self.graph)
        self.originals = {name: original_channels(graph) for name, graph in self.graphs.items()}
        self._swap(self.graphs)

        self.size_function: Callable[[], Any] | None = None
        """For the store of a factory that gives one."""
        self.savers = [self._open(each) for each in (job, *others)]
        self.saver = self.graph.checkpointer = self.savers[0]
        self._memory = InMemorySaver()
        self._cache: InMemoryCache[Any] = InMemoryCache()
        self._require_transcript_support()
        with self._built(READ, 0, self.config(0), self.saver) as graph:
            # Each run restores the whole state, even if the graph for reads is only a stub.
            self._reader = (
                graph if self.originals[""].keys() <= graph.channels.keys() else self.graph
            )

    def use_async(self) -> None:
        """From now on. Only the in-memory saver serves both APIs."""
        self.case, self._async = replace(self.case, api="async"), True

    def add_thread(self, seed: int, thread_id: str, runs: int) -> int:
        """A new thread or, given its id, one that has had `runs` elsewhere. Gives its number."""
        config = self.scenario.thread_config(seed)
        thread_id = thread_id or config["configurable"]["thread_id"]
        if thread_id in self.thread_ids:  # As where `config(seed)` is meant for one thread.
            thread_id = f"{thread_id}-{seed}"
        config["configurable"]["thread_id"] = thread_id
        self.seeds = [*self.seeds, seed]
        self.configs.append(config)
        self.thread_ids.append(thread_id)
        self._runs[number := len(self.seeds) - 1] = runs
        return number

    def _swap(self, graphs: Graphs) -> None:
        for graph in graphs.values():
            swap(graph.channels, self.case.reducer, self.case.workload.channels)

    @contextlib.contextmanager
    def _built(self, purpose: str, thread: int, config: Any, saver: Any) -> Iterator[Any]:
        """The graph for one run, update or read."""
        if not (factory := self.scenario.factory):
            yield self.graph
            return
        # It is closed without the run's error, which a factory could otherwise swallow.
        with contextlib.closing(contextlib.ExitStack()) as opened:
            graph = factory.build(purpose, config, self.seeds[thread], self.runner, opened)
            graph.checkpointer, graph.store = saver, self.graph.store
            _show_entrypoint_state(graph)
            self._swap(graphs := Graphs(graph))
            with graphs.in_use():
                yield graph

    def _open(self, job: Job) -> Any:
        case, api = job.case, job.case.api or "sync"
        if case.factory:
            saver, self.size_function = savers.open_custom(case.factory, self.runner, api)
        else:
            saver = savers.open_saver(case.backend, job.address, self.runner, api)
        serializers.use_serde(saver, case.serde, self.scenario.serde, job.aes_key)
        saver.measured_by_ckptbench = True  # Survives the copies that LangGraph makes.
        return saver

    def _require_transcript_support(self) -> None:
        graphs = self.graphs.values()
        if any(kind_of(c) == "transcript" for graph in graphs for c in graph.channels.values()):
            for saver in itertools.filterfalse(savers.supports_transcripts, self.savers):
                name = type(saver).__name__
                raise Failure("unsupported", f"{name} cannot store a TranscriptChannel")
        elif self.case.reducer == TRANSCRIPT:
            raise Failure("unsupported", "the graph has no message channel")

    def prepare(self, arguments: dict[str, Any]) -> None:
        """Reach the graphs that cannot be seen from outside, such as one called by a tool."""
        self.stand_ins.tools.graph_started()
        if self.stand_ins.tape:
            self.stand_ins.tape.graph_started()
        swap(arguments["specs"], self.case.reducer, self.case.workload.channels)
        saver = arguments["checkpointer"]
        if saver and not hasattr(saver, "measured_by_ckptbench"):
            # A helper graph's own saver counts only if it would be a database in production.
            arguments["checkpointer"] = (
                self._memory if isinstance(saver, InMemorySaver) else self.graph.checkpointer
            )
        # A long-term store or a node cache that the graph brought may be production's.
        if arguments.get("store") is not None:
            arguments["store"] = kept_apart(arguments["store"])
        if arguments.get("cache") is not None and type(arguments["cache"]) is not InMemoryCache:
            arguments["cache"] = self._cache

    def skipped(self) -> list[Finding]:
        """All the work that has been cut short so far."""
        recording = self.case.workload.recording
        mismatches = recording.mismatches if recording else ()
        return [
            *mismatches,
            *self.scenario.skipped,
            *self.stand_ins.tools.skipped(),
            *sandbox.skipped(),
        ]

    def config(self, thread: int, checkpoint: str | None = None, **more: Any) -> dict[str, Any]:
        config = self.configs[thread]
        at = {"checkpoint_ns": "", "checkpoint_id": checkpoint} if checkpoint else {}
        return {**config, "configurable": {**config["configurable"], **at, **more}}

    def send(
        self, thread: int, value: Any, checkpoint: str | None, saver: Any, watcher: Watcher
    ) -> float:
        """Run the graph on an input, or apply an Update. Gives the seconds that it took."""
        config = self.config(thread, checkpoint)
        if isinstance(value, Update):
            with self._on(saver), self._built(UPDATE, thread, config, saver) as graph:
                return self._update(graph, config, value, watcher)
        self._runs[thread] += 1
        config = run_config(config, self._runs[thread], self._on_server)
        options: dict[str, Any] = {"durability": self.case.durability}
        if self.scenario.context:
            options["context"] = self.scenario.context(self.seeds[thread])
        with self._on(saver), self._built(RUN, thread, config, saver) as graph:
            if modes := list(self.case.workload.stream):
                events = self._method(graph, "stream")(value, config, stream_mode=modes, **options)
                return self._timed(self.runner.collect, events)
            return self._timed(self._method(graph, "invoke"), value, config, **options)

    def _update(self, graph: Any, config: Any, update: Update, watcher: Watcher) -> float:
        found = self.runner.wait(self._method(graph.checkpointer, "get_tuple")(config))
        with internals.watching_update(watcher, graph, found and found.checkpoint["id"]):
            call = self._method(graph, "update_state")
            return self._timed(call, config, update.values, update.as_node)

    @contextlib.contextmanager
    def _on(self, saver: Any) -> Iterator[None]:
        self.graph.checkpointer = self._reader.checkpointer = saver
        try:
            yield
        finally:
            self.graph.checkpointer = self._reader.checkpointer = self.saver

    def clean_up(self, method: str) -> bool:
        """The saver's `delete_thread` or `prune`, on every thread. False if it has none."""
        try:
            call = self._method(self.saver, method)
            for thread in self.thread_ids:
                self.runner.wait(call([thread] if method == "prune" else thread))
        except (AttributeError, NotImplementedError):
            return False
        return True

    def time_restore(self, thread: int, checkpoint: str | None = None, store: int = 0) -> float:
        with self._on(self.savers[store]):
            read = self._method(self._reader, "get_state")
            return self._timed(read, self.config(thread, checkpoint))

    def saved(self, thread_id: str, namespace: str, checkpoint: str | None) -> Any:
        """What the saver's `get_tuple` gives. A helper graph may have a thread id of its own."""
        thread = self.thread_ids.index(thread_id) if thread_id in self.thread_ids else 0
        config = self.config(thread, checkpoint, thread_id=thread_id, checkpoint_ns=namespace)
        return self.runner.wait(self._method(self.saver, "get_tuple")(config))

    def head(self, thread: int) -> Any:
        """What `get_state` gives."""
        return self.runner.wait(self._method(self._reader, "get_state")(self.config(thread)))

    def time_history(self, thread: int, store: int) -> float:
        history = self._method(self._reader, "get_state_history")
        with self._on(self.savers[store]):
            return self._timed(lambda: self.runner.collect(history(self.config(thread))))

    def read(
        self, thread: int, graph: str = "", namespace: str = "", checkpoint: str | None = None
    ) -> State:
        """The lasting state, as every real saver restores it."""
        first, *others = [self._read(s, thread, graph, namespace, checkpoint) for s in self.savers]
        if found := next(filter(None, (difference(other, first) for other in others)), None):
            raise SharingUnsafe(f"the stores restore different states: {found}")
        return first

    def _read(
        self, saver: Any, thread: int, graph: str, namespace: str, checkpoint: str | None
    ) -> State:
        inner = {"checkpoint_ns": namespace, internals.CHECKPOINTER_KEY: saver}
        config = self.config(thread, checkpoint, **(inner if graph else {}))
        with self._on(saver):
            values = self.runner.wait(self._method(self.graphs[graph], "get_state")(config)).values
        if isinstance(only := self.graphs[graph].stream_channels_asis, str):
            values = {} if values is None else {only: values}
        return {name: value for name, value in values.items() if name in self.originals[graph]}

    def differs(self, restored: State, expected: State) -> str | None:
        """The serializer may change a value's form, as from tuple to list; that is no fault."""
        if difference(restored, expected) is None:
            return None
        return difference(self.round_trip(restored), self.round_trip(expected))

    def verify(self, expectations: list[Expected]) -> None:
        for expected in expectations:
            place = (expected.thread, expected.graph, expected.namespace, expected.checkpoint)
            restored = self.read(*place)
            if found := self.differs(restored, self.saver.serde.loads_typed(expected.values)):
                raise Failure("wrong_state", f"restored state differs from its writes: {found}")
            if found := difference(self.read(*place), restored):
                raise Failure("wrong_state", f"two restores of one checkpoint differ: {found}")

    def round_trip(self, state: Any) -> Any:
        return self.saver.serde.loads_typed(self.saver.serde.dumps_typed(state))

    def _method(self, owner: Any, name: str) -> Any:
        return getattr(owner, f"a{name}" if self._async else name)

    def _timed(self, call: Any, *args: Any, **kwargs: Any) -> float:
        start = time.perf_counter()
        self.runner.wait(call(*args, **kwargs))
        return time.perf_counter() - start


def _show_entrypoint_state(graph: Any) -> None:
    if internals.ENTRYPOINT_STATE in graph.channels:  # `get_state` would leave it out.
        graph.stream_channels = [internals.ENTRYPOINT_STATE]
