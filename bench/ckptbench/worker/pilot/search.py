"""Try answers, and keep those that reach something new, as a coverage-guided fuzzer does."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ckptbench.model.case import Workload
from ckptbench.model.profile import Choice
from ckptbench.worker.pilot.candidates import Candidates, interleaved, missing_keys
from ckptbench.worker.pilot.keeping import GIVEN, Kept, is_callers
from ckptbench.worker.pilot.trials import Player, Trial
from ckptbench.worker.stand_ins.values.choices import MADE_UP, Slot

_MOST_TASKS = 3000  # Runs of nodes, after which no more candidates are tried.
_MOST_TASKS_IF_REAL = 300  # Little of what is found is then kept. A missing key is always tried.
_IDLE_TASKS = 1000  # Since a trial last showed anything new, after which only keys are tried.
_IDLE_TASKS_IF_SOUND = 200  # The same, once every node has run and the turn can end well.
_IDLE_TRIALS_IF_SOUND = 10  # In a row that show nothing new, before such a trial is left.
_MOST_ROUNDS = 6
_MOST_TURNS = 24
_MOST_BYTES = 50_000_000  # Of one thread, since a state may double at every turn.
_QUIET_TURNS = 3  # In a row that reach nothing new, before a thread is left.


class Search:
    """A search plays a thread, varies each turn that did something new, and then plays it again."""

    def __init__(self, workload: Workload, api: str | None) -> None:
        self._player = Player(replace(workload, allow_network=False), api)
        self._kept, self._is_real = Kept(self._player), workload.allow_network
        self._reached: set[object] = set()
        self._covered: set[object] = set()
        self._mended: set[object] = set()
        self._tried: set[object] = set()
        self._corpus: list[tuple[Trial, Trial]] = []
        """The trials to vary, each with the thread's own turn, of which it is a variant."""
        self._varied = 0
        self._idle_tasks = 0

    def run(self) -> list[Choice]:
        """The choices of the thread that went best. An endless one is the worst."""
        player, results = self._player, []
        for rounds_left in reversed(range(_MOST_ROUNDS)):
            thread = self._play_thread()
            nodes = {node for trial in thread for node in trial.nodes}
            rank = (not thread[-1].is_endless, len(nodes), bool(thread[-1].end), -rounds_left)
            results.append((rank, player.found))
            if not rounds_left or (found := self._improve()) == player.found:
                break
            player.found = found
        _, best = max(results, key=lambda result: result[0])
        return [choice for choice in best if not self._is_real or self._kept.is_callers(choice)]

    def _improve(self) -> list[Choice]:
        """The wide candidates are many, so they wait until the others bring nothing more."""
        for trial, turn in self._corpus[self._varied :]:
            self._vary(trial, turn, wide=False)
        if self._kept.choices() == self._player.found:
            for trial, turn in self._corpus:
                self._vary(trial, turn, wide=True)
        self._varied = len(self._corpus)
        return self._kept.choices()

    def _play_thread(self) -> list[Trial]:
        player = self._player
        thread: list[Trial] = []
        seen: set[object] = set()
        point, quiet = player.first, 0
        while len(thread) < _MOST_TURNS:
            thread.append(turn := player.play(point, {}))
            did = turn.reached | turn.trace.covered.keys()
            quiet = quiet + 1 if did <= seen else 0
            seen |= did
            self._note(turn)
            self._kept.note_updates(turn)
            if not quiet or turn.skipped or not turn.end:
                self._corpus.append((turn, turn))
            is_settled = not (player.found or player.has_nodes_left or player.has_tools_left)
            patience = 1 if is_settled else _QUIET_TURNS
            if not player.skipped <= self._mended:
                # The tool comes up again after all the others, whose arguments it may need.
                patience = len(player.usage.tools)
            if not turn.end or quiet >= patience or turn.end.value_bytes > _MOST_BYTES:
                break
            point = turn.end
        return thread

    def _note(self, trial: Trial) -> None:
        self._covered |= trial.trace.covered.keys()
        self._reached |= {("failed", n) for n in trial.nodes} if trial.failed else trial.reached

    def _vary(self, parent: Trial, turn: Trial, wide: bool) -> None:
        """Depth first, so that an answer is built up step by step while each step gets further."""
        is_brief = self._is_real and not missing_keys([parent.error], ())
        idle_trials = 0
        for slot, value, candidates in self._steps(parent, turn, wide):
            if self._player.tasks > (_MOST_TASKS_IF_REAL if is_brief else _MOST_TASKS):
                return
            is_key = slot.kind == "any" and value == MADE_UP
            if not is_key and self._is_stalled(parent, turn, idle_trials):
                return
            child = self._player.play(parent.start, parent.held | {slot.field: value})
            self._idle_tasks += child.nodes.total() + 1
            idle_trials += 1
            is_new = not child.trace.covered.keys() <= self._covered
            is_sound = not child.failed and child.troubles - {None} <= parent.troubles
            is_fuller = is_sound and candidates.is_fuller(value, child)
            # A branch within a node counts only if an answer is meant to take it.
            is_meant = slot.kind == "answer" or (not wide and candidates.is_meant(value))
            if self._gains(child, turn) or is_fuller or (is_new and is_sound and is_meant):
                child = self._kept.add(child, slot, turn, alone=is_fuller)
                passed = filter(child.passes, turn.troubles)
                self._mended |= {_key(trouble, turn) for trouble in passed}
            elif not is_new or any(isinstance(t, str) for t in child.troubles - parent.troubles):
                continue  # To break a tool is no step forward.
            self._idle_tasks = idle_trials = 0
            self._note(child)
            first = len(self._corpus)
            self._corpus.append((child, turn))
            # Once a missing key is there, the thread's later turns show what is left to reach.
            if not (is_key and child.end):
                self._vary(child, turn, wide=False)
            mends = (each.end and each.passes(parent.cause) for each, _ in self._corpus[first:])
            if is_fuller or (parent.failed and any(mends)):
                return  # Another trial has taken its place.

    def _is_stalled(self, parent: Trial, turn: Trial, idle_trials: int) -> bool:
        """The limits are counts, so that a search finds the same on any machine."""
        if parent.skipped or self._is_wanting(turn):
            return self._idle_tasks > _IDLE_TASKS
        return self._idle_tasks > _IDLE_TASKS_IF_SOUND or idle_trials >= _IDLE_TRIALS_IF_SOUND

    def _is_wanting(self, turn: Trial) -> bool:
        """Whether a node has yet to run, or the turn has yet to end well."""
        is_mended = turn.end or _key(turn.cause, turn) in self._mended
        return self._player.has_nodes_left or not is_mended

    def _steps(
        self, trial: Trial, turn: Trial, wide: bool
    ) -> Iterator[tuple[Slot, Any, Candidates]]:
        player = self._player
        if trial.failed and not wide:
            # An entrypoint's input has no schema that would name its keys.
            is_open = not hasattr(player.subject.graph, "builder")
            keys = missing_keys([trial.error], trial.trace.lines.values() if is_open else ())
            for key, given in itertools.product(keys, GIVEN):
                if (slot := Slot(f"{given}.{key}", "any")).field not in trial.held:
                    yield slot, MADE_UP, Candidates(player, trial, slot, wide)
        slots = [met.slot for _, met in sorted(trial.slots.items())]
        if self._is_real and trial.end:
            # A model's words are then thrown away. They only lead to nodes that need a key.
            is_spent = wide or not player.has_nodes_left
            slots = [s for s in slots if is_callers(s.field, s.kind) or not is_spent]
        free = [Candidates(player, trial, slot, wide) for slot in slots]
        for candidates, value in interleaved(zip(itertools.repeat(each), each) for each in free):
            slot = candidates.slot
            owner = slot.field.partition(".")[0]
            # A candidate is tried again only where the app has done something else.
            setting: object = frozenset(trial.trace.covered)
            if owner in trial.skipped:
                is_wanted = owner not in self._mended
                setting = (turn, str([v for k, v in trial.held.items() if k.startswith(owner)]))
            else:
                is_wanted = not wide or self._is_wanting(turn)
            tried = (slot.field, repr(value), wide or setting)
            if is_wanted and tried not in self._tried:
                self._tried.add(tried)
                yield slot, value, candidates

    def _gains(self, trial: Trial, turn: Trial) -> bool:
        """A new node counts even if it then fails, since the app's real runs go there too."""
        if trial.failed:
            return any(self._reached.isdisjoint({("node", n), ("failed", n)}) for n in trial.nodes)
        mended = {_key(trouble, turn) for trouble in filter(trial.passes, turn.troubles)}
        return not (trial.reached <= self._reached and mended <= self._mended)


def _key(trouble: object, turn: Trial) -> object:
    """A tool is mended once and for all, and an error in each turn that has it."""
    return trouble if isinstance(trouble, str) else (trouble, turn)
