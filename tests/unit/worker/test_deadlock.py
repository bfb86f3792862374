"""Only a wait that nothing could end is a deadlock."""

import asyncio
import contextlib
import operator
import queue
import select
import socket
import threading
import time
from concurrent.futures import Future
from pathlib import Path
from typing import Annotated, TypedDict

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.pregel import _loop

from ckptbench.worker.deadlock import explanation, stuck_frames


@contextlib.contextmanager
def waiting(wait, end, daemon=False):
    """A thread, once it has stopped at one place."""
    thread = threading.Thread(target=wait, daemon=daemon)
    thread.start()
    try:
        clock, used = time.pthread_getcpuclockid(thread.ident), None
        while used != (used := time.clock_gettime(clock)) or not is_asleep(thread):
            time.sleep(0.01)
        yield thread
    finally:
        end()
        thread.join()


def is_asleep(thread):
    stat = Path(f"/proc/self/task/{thread.native_id}/stat").read_text()
    return stat.rpartition(")")[2].split()[0] == "S"


def on_event(timeout=None):
    event = threading.Event()
    return lambda: event.wait(timeout), event.set


def on_future():
    future = Future()
    return future.result, lambda: future.set_result(None)


def on_queue():
    items = queue.Queue()
    return items.get, lambda: items.put(None)


def on_socket():
    ours, theirs = socket.socketpair()
    return lambda: (select.select([ours], [], []), ours.close()), theirs.close


def on_loop(timer=False, reads=False):
    loop, (ours, theirs) = asyncio.new_event_loop(), socket.socketpair()
    if timer:
        loop.call_later(600, print)
    if reads:
        loop.add_reader(ours, print)

    def run():
        with ours, theirs, contextlib.closing(loop):
            loop.run_forever()

    return run, lambda: loop.call_soon_threadsafe(loop.stop)


pytestmark = pytest.mark.skipif(not hasattr(select, "epoll"), reason="it reads Linux's /proc")


@pytest.mark.parametrize(
    ("wait", "stuck"),
    [
        (on_event, True),
        (on_future, True),
        (on_queue, True),
        (on_loop, True),
        (lambda: on_event(600), False),
        (on_socket, False),
        (lambda: on_loop(timer=True), False),
        (lambda: on_loop(reads=True), False),
    ],
)
def test_a_wait_is_endless_if_only_another_thread_could_end_it(wait, stuck):
    with waiting(*wait()) as thread:
        assert bool(stuck_frames([thread])) == stuck


def test_a_background_thread_may_yet_wake_the_app():
    with waiting(*on_event()) as app, waiting(*on_event(600), daemon=True) as helper:
        assert not stuck_frames([app, helper])


def test_langgraph_waiting_for_itself_is_named_on_the_releases_that_have_the_fault(monkeypatch):
    class State(TypedDict):
        log: Annotated[list, operator.add]

    never = Future()
    save = _loop.SyncPregelLoop._put_checkpoint_after_previous
    monkeypatch.setattr(  # The first save waits for an earlier one that never ends.
        _loop.SyncPregelLoop,
        "_put_checkpoint_after_previous",
        lambda loop, earlier, *rest: save(loop, earlier or never, *rest),
    )
    builder = StateGraph(State).add_node("node", lambda _: {}).add_edge(START, "node")
    graph, before = builder.compile(InMemorySaver()), set(threading.enumerate())

    def run():
        graph.invoke({"log": []}, {"configurable": {"thread_id": "1"}})

    with waiting(*on_event(600), daemon=True), waiting(run, lambda: never.set_result(None)):
        for _ in range(6000):
            if frames := stuck_frames(list(set(threading.enumerate()) - before)):
                break
            time.sleep(0.01)
        assert "known fault of langgraph 1.2.6" in explanation(frames, "1.2.6")
        assert "known fault" not in explanation(frames, "1.2.15")
        assert frames
