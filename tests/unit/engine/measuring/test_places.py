"""Cases run on cores of their own, and nothing runs beside a timing that is taken alone."""

import contextlib
import itertools
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from ckptbench.engine.measuring import cores, places
from ckptbench.engine.measuring.places import Places

needs_two_cores = pytest.mark.skipif(not cores.divided(2), reason="needs two cores to pin")
PARENT = """
import subprocess, sys, threading
threading.Thread(target=threading.Event().wait, daemon=True).start()
child = subprocess.Popen(["cat"], start_new_session=True)
print(child.pid, flush=True)
child.wait()
"""


def test_nothing_runs_beside_a_timing_that_is_taken_alone():
    machine, inside, seen = Places(3, 3), [], []

    def case(_):
        with machine.take() as place:
            for turn in range(40):
                timed = turn % 4 == 0
                with place.alone() if timed else contextlib.nullcontext():
                    inside.append(timed)
                    time.sleep(0.001)
                    seen.append(list(inside))
                    inside.remove(timed)
                place.give_way()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(case, range(3)))
    assert all(present == [True] for present in seen if True in present)
    assert any(len(present) > 1 for present in seen)


@pytest.mark.parametrize(
    ("siblings", "speeds", "quota", "count", "shares"),
    [
        (["0", "1"], [], "max 100000", 2, [{0}, {1}]),
        (["0", "1"], [], "max 100000", 1, []),
        (["0", "1"], [], "max 100000", 3, []),
        (["0", "1"], [], "150000 100000", 2, []),
        (["0", "1", "2", "3", "4"], [], "", 2, [{0, 2, 4}, {1, 3}]),
        (["0,2", "1,3", "0,2", "1,3"], [], "", 2, [{0, 2}, {1, 3}]),
        (["0,2", "1,3", "0,2", "1,3"], [], "", 4, []),
        (["0", "1", "2", "3"], [1024, 1000, 600, 600], "", 2, [{0}, {1}]),
        (["0", "1", "2", "3"], [1024, 1000, 600, 600], "", 3, []),
        (["", ""], [], "", 2, []),
    ],
)
def test_shares_are_whole_cores_of_one_kind(
    tmp_path, monkeypatch, siblings, speeds, quota, count, shares
):
    files = {"fs/cgroup/cpu.max": quota}
    for name, values in {"topology/thread_siblings_list": siblings, "cpu_capacity": speeds}.items():
        files |= {f"devices/system/cpu/cpu{n}/{name}": value for n, value in enumerate(values)}
    for name, value in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{value}\n")
    monkeypatch.setattr(cores, "_SYS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(len(siblings)), raising=False)
    assert cores.divided(count) == shares


def test_cores_go_to_the_next_case_and_then_to_those_that_are_left(monkeypatch):
    monkeypatch.setattr(places, "divided", lambda count: [frozenset([n]) for n in range(count)])
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2}, raising=False)
    machine = Places(4, 3)
    with machine.take() as first:
        with machine.take() as second:
            with machine.take() as third:
                assert [first.share, second.share, third.share] == [{0}, {1}, {2}]
            with machine.take() as fourth:
                assert fourth.share == {2}
            assert [first.share, second.share] == [{0, 2}, {1}]
        assert first.share is None


@pytest.mark.parametrize(
    ("turns", "most_ticks"), [([60, 60, 60], 96), ([120, 60, 60], 126), ([40] * 5, 108)]
)
def test_the_last_cases_take_turns_and_no_core_is_left_idle(monkeypatch, turns, most_ticks):
    """A tick is one turn on each core that is in use. Without turns they would take 120."""
    monkeypatch.setattr(places, "divided", lambda count: [frozenset([n]) for n in range(count)])
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1}, raising=False)
    machine, change, ready, ended = Places(len(turns), 2), threading.Condition(), {}, []

    def case(count):
        with machine.take(count) as place:
            for left in reversed(range(count)):
                with change:
                    ready[place] = place.share
                    change.wait_for(lambda: place not in ready)
                place.has_left(left)
        ended.append(count)

    def is_settled():
        return len(ready) + len(machine._waiting) == min(len(turns) - len(ended), 3)

    with ThreadPoolExecutor(3) as pool:
        pool.map(case, turns)
        for ticks in itertools.count():  # noqa: B007
            while not is_settled():
                time.sleep(0.0002)
            if len(ended) == len(turns):
                break
            with change:
                assert len(ready) <= 2 and len(set(ready.values())) == len(ready)
                ready.clear()
                change.notify_all()
    assert sum(turns) / 2 <= ticks <= most_ticks


@needs_two_cores
def test_a_case_is_pinned_with_its_threads_and_programs_except_when_alone():
    everywhere, machine = os.sched_getaffinity(0), Places(2, 2)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", PARENT], **pipes) as parent:
        child = int(parent.stdout.readline())
        threads = [0, child, *map(int, os.listdir(f"/proc/{parent.pid}/task"))]  # noqa: PTH208

        def cpus():
            (found,) = {frozenset(os.sched_getaffinity(thread)) for thread in threads}
            return found

        with machine.take() as place:
            with place.holding([parent.pid]):
                assert cpus() == everywhere
                place.give_way()
                assert cpus() == place.share < everywhere
                with place.alone():
                    assert cpus() == everywhere
                place.give_way()
            assert cpus() == everywhere


@needs_two_cores
@pytest.mark.parametrize("processes", [None, [os.getpid()]])
def test_no_case_has_its_own_cores_beside_work_that_cannot_be_pinned(monkeypatch, processes):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "sched_setaffinity", refuse)
    machine = Places(2, 2)
    with machine.take() as one, machine.take() as other:
        with other.holding(processes):
            other.give_way()
            assert not one.has_own_cores
        assert one.has_own_cores
