"""One process of a service under load. The host fills it with threads, and then offers turns."""

import heapq
import itertools
import threading
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import cast

from ckptbench.backends import backend_named
from ckptbench.model.jobs import Job
from ckptbench.model.load import LiveThread, Meters, Offer, Played, TurnTimes
from ckptbench.model.observations import Coverage
from ckptbench.support.errors import AsyncOnly, Failure
from ckptbench.worker import internals, sandbox, stand_ins
from ckptbench.worker.call_runner import executor_overrun
from ckptbench.worker.explain import as_failure
from ckptbench.worker.graph_under_test import GraphUnderTest
from ckptbench.worker.load.conversation import LiveConversation, WatcherByContext
from ckptbench.worker.load.meters import SaverMeters

_VERIFIED_EVERY = 8
"""One thread in this many is verified. Recording its writes takes a little of the load's CPU."""


class LoadSession:
    """A load session keeps some conversations live, and gives each turn to one that is idle.

    A thread that reaches its length gives way to a new one, so that the threads do not grow longer
    as the load goes on.
    """

    def __init__(self, job: Job, pool: int, seeds: range, lengths: Sequence[int]) -> None:
        """`lengths` are those of the new threads, in order, and are used over and over."""
        self._subject = subject = GraphUnderTest(job)
        subject.seeds, subject.configs = seeds, []
        asynchronous, connections = job.case.api == "async", None
        if pool:
            opener = backend_named(job.case.backend).saver()
            with sandbox.exempt():
                connections = opener.give_pool(
                    subject.saver, job.address, pool, asynchronous, subject.runner.wait
                )
        if asynchronous or subject.scenario.factory:  # A factory may be async under either API.
            subject.runner.share_loop()
        self._meters = SaverMeters(subject.saver, connections, asynchronous)
        internals.watch(cast(internals.Watcher, WatcherByContext(subject)))
        self._lengths, self._starting = itertools.cycle(lengths), threading.Lock()
        self._idle: deque[LiveConversation] = deque()
        self._filling: deque[tuple[LiveConversation, int]] = deque()
        self._sampled: list[LiveConversation] = []

    def add(self, threads: Sequence[LiveThread]) -> None:
        """They are live once `fill` has played their earlier turns."""
        self._filling += [(self._start(thread.length), thread.played) for thread in threads]

    def fill(self, seconds: float) -> int:
        """Play earlier turns for about this long, with an instant model. Gives how many remain."""
        stand_ins.set_model_seconds(0)
        deadline = time.monotonic() + seconds
        while self._filling and time.monotonic() < deadline:
            conversation, wanted = self._filling.popleft()
            if conversation.played < wanted:
                try:
                    conversation.play()
                finally:
                    sandbox.explain_failure()
                conversation.judge()
                self._filling.append((conversation, wanted))
            else:
                self._idle.append(conversation)
        return sum(wanted - conversation.played + 1 for conversation, wanted in self._filling)

    def play(self, offer: Offer, model_seconds: float) -> Played:
        """Each turn starts when it is due, or else as soon as a conversation is idle."""
        stand_ins.set_model_seconds(model_seconds)
        first, writes = self._meters.read(), self._meters.writes.entries
        readings: list[Meters] = []
        turns: list[Future[TurnTimes]] = []
        events = heapq.merge(
            ((due, "turn") for due in offer.due),
            ((at, "reading") for at in (offer.measured_from, offer.measured_to)),
        )
        with ThreadPoolExecutor(len(self._idle)) as clients:
            for at, event in events:
                time.sleep(max(offer.start + at - time.monotonic(), 0))
                if event == "turn":
                    turns.append(clients.submit(self._turn, offer, at))
                else:
                    readings.append(self._meters.read())
        before, after = readings
        return Played(
            [turn.result() for turn in turns],
            after.since(before),
            self._meters.read().since(first),
            self._meters.writes.entries - writes,
            executor_overrun(),
        )

    def verify(self) -> int:
        """Hold the sampled threads against their writes, and give how many there were."""
        checked = [each for each in self._sampled if each.played]
        for conversation in checked:
            conversation.judge()
            if verifier := conversation.verifier:
                if not verifier.fault:
                    verifier.audit()
                if verifier.fault:
                    raise Failure("wrong_state", verifier.fault)
        self._sampled = [each for each in self._sampled if each.played < each.length]
        return len(checked)

    def coverage(self) -> Coverage:
        subject = self._subject
        return Coverage(usage=subject.stand_ins.tally.drain(), skipped=subject.skipped())

    def _start(self, length: int | None = None) -> LiveConversation:
        subject = self._subject
        with self._starting:
            thread = len(subject.configs)
            subject.configs.append(subject.scenario.thread_config(subject.seeds[thread]))
            conversation = LiveConversation(
                subject, thread, length or next(self._lengths), thread % _VERIFIED_EVERY == 0
            )
            if conversation.verifier:
                self._sampled.append(conversation)
        return conversation

    def _turn(self, offer: Offer, due: float) -> TurnTimes:
        def now() -> float:
            return time.monotonic() - offer.start

        if now() > offer.give_up_at:
            return TurnTimes(due, offer.give_up_at, offer.give_up_at, None)
        conversation = self._idle.popleft()
        played, restored, error = conversation.played, None, ""
        try:
            with self._meters.turns:
                conversation.restore()
                restored = now()
                conversation.play()
        except AsyncOnly:
            self._idle.append(conversation)
            raise
        except BaseException as cause:  # An app may also call sys.exit.
            error = str(as_failure(cause))
        ended = now()
        if error and conversation.verifier:  # A failed turn leaves a state that nothing predicts.
            with self._starting:
                self._sampled.remove(conversation)
        goes_on = not error and conversation.played < conversation.length
        self._idle.append(conversation if goes_on else self._start())
        return TurnTimes(due, restored or ended, ended, played, error)
