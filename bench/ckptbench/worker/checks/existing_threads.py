"""One side's part in a rehearsal: go on with the other side's threads, and start some for it."""

import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence

from ckptbench.model.finding import code, in_words
from ckptbench.model.jobs import Job
from ckptbench.model.verdicts import Break, LeftThread, Visit
from ckptbench.support.errors import AsyncOnly, Failure
from ckptbench.worker import explain, internals, savers
from ckptbench.worker.app.importing import with_edits
from ckptbench.worker.blame import refused_fields
from ckptbench.worker.checks.played_thread import PlayedThread, Steering
from ckptbench.worker.graph_under_test import GraphUnderTest

_SHORT_TURNS, _LONG_TURNS = 3, 50
_FURTHER_TURNS = 2
"""Beside the rest of a turn that was paused."""
_MOST_PAUSED, _MOST_STOPPED = 8, 3
Opener = Callable[[LeftThread], PlayedThread]


def visit(
    job: Job,
    edited: Mapping[str, bytes],
    threads: Sequence[LeftThread],
    first_seed: int | None,
    may_lack_fields: bool,
) -> Visit:
    """With these files' new text. Opening the saver runs its `setup()`."""
    with with_edits(edited):
        subject = GraphUnderTest(job)
        savers.relax_commits(job.case.backend, job.address, subject.saver, subject.runner, True)
        internals.watch(steering := Steering(subject))
        open_thread = functools.partial(PlayedThread, subject, steering)
        outcomes = [_go_on(open_thread(left), left, may_lack_fields) for left in threads]
        breaks = [each for each in outcomes if isinstance(each, Break)]
        sound = [each for each in outcomes if isinstance(each, LeftThread)]
        try:
            if first_seed is not None:
                sound += _start(open_thread, itertools.count(first_seed), job.case.turns[-1])
        except AsyncOnly:
            raise
        except Exception as error:
            if not threads:
                raise
            said = f"No thread could be written after the change: {explain.as_failure(error)}."
            return Visit(sound, breaks, said)
        return Visit(sound, breaks, in_words(subject.skipped()))


def _start(open_thread: Opener, seeds: Iterator[int], turns: int) -> Iterator[LeftThread]:
    """Threads that wait at each of the app's pauses, finished ones, and ones that were stopped."""
    met: set[tuple[tuple[str, ...], bool]] = set()

    def is_new(waits: tuple[str, ...], turn: int) -> bool:
        """A pause counts again once the thread has earlier turns."""
        if (waits, turn > 0) in met or len(met) >= most:
            return False
        met.add((waits, turn > 0))
        return True

    most, is_paused = _MOST_PAUSED, True
    while is_paused:
        thread = open_thread(LeftThread(next(seeds)))
        is_paused = thread.play(min(turns, _LONG_TURNS), is_new)
        yield thread.leave()

    short = min(turns, _SHORT_TURNS)
    thread = open_thread(LeftThread(next(seeds), snapshots=True))
    thread.play(short)
    yield thread.leave()

    most = len(met) + _MOST_STOPPED
    while True:
        thread = open_thread(LeftThread(next(seeds), stopped=True))
        thread.play(short - 1)
        if not thread.play(1, is_new, stops=True):
            return
        yield thread.leave()


def _go_on(thread: PlayedThread, left: LeftThread, may_lack_fields: bool) -> LeftThread | Break:
    doing = "is read"
    try:
        if loss := next(thread.losses(may_lack_fields), None):
            return Break(left, loss)
        thread.take_up()
        doing = "goes on"
        thread.play(_FURTHER_TURNS + bool(left.waits))
        if thread.passed_over:
            nodes = ", ".join(map(code, sorted(thread.passed_over)))
            return Break(left, f"is resumed without running {nodes}, and without an error")
        doing = "is read after it has gone on"
        after = thread.leave()
        if loss := next(thread.losses(may_lack_fields=False), None):
            return Break(left, f"goes on, but then {loss}")
    except AsyncOnly:
        raise
    except Exception as error:
        return Break(left, f"raises when it {doing}: {_cause(error)}")
    return after._replace(stopped=False)


def _cause(error: BaseException) -> str:
    """Without the blame on made-up values, since the side that wrote the thread ran on such too."""
    if isinstance(error, Failure) and error.__suppress_context__ and error.__context__:
        error = error.__context__
    said = str(explain.as_failure(error)).removesuffix(".")
    return (
        f"{said}; it refused the value of {fields}" if (fields := refused_fields(error)) else said
    )
