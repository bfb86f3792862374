"""The worker's parent: it makes the copies, answers held calls, and clears up after the worker.

It must be the parent because Yama, as on Ubuntu, lets only an ancestor read a process's memory.
"""

import contextlib
import errno
import functools
import gc
import os
import select
import signal
import socket
from collections.abc import Callable
from typing import NoReturn

from ckptbench.worker.sandbox import linux
from ckptbench.worker.sandbox.scratch_copy import ScratchCopy
from ckptbench.worker.sandbox.supervisor import MESSAGE_BYTES, Supervisor


def fork_worker(copy: ScratchCopy, supervised: bool) -> socket.socket:
    """Returns in a new child, with its channel to this process, which ends as the child does."""
    kind = socket.SOCK_SEQPACKET if supervised else socket.SOCK_STREAM
    channel, keepers_channel = socket.socketpair(type=kind)
    jobs, keepers_jobs = socket.socketpair(type=socket.SOCK_DGRAM)
    if supervised:
        linux.call("prctl", linux.PR_SET_CHILD_SUBREAPER, 1)
    if worker := os.fork():
        try:
            _keep(worker, copy, keepers_channel, keepers_jobs, supervised)
        finally:
            os._exit(1)
    keepers_channel.close()
    keepers_jobs.close()
    copy.perform = functools.partial(_ask, jobs)
    # The keeper learns of the worker's end when this closes, so no child may keep it open.
    os.register_at_fork(after_in_child=channel.close)
    return channel


def _ask(jobs: socket.socket, job: str, place: str) -> None:
    """Each job brings a pipe for its answer, since threads and forked children share `jobs`."""
    answer, answering = os.pipe()
    try:
        try:
            socket.send_fds(jobs, [os.fsencode(f"{job} {place}")], [answering])
        finally:
            os.close(answering)
        number = int(os.read(answer, 8) or errno.EIO)
    finally:
        os.close(answer)
    if number:
        raise OSError(number, os.strerror(number))


def _do_job(copy: ScratchCopy, jobs: socket.socket) -> None:
    message, (answering,), _, _ = socket.recv_fds(jobs, MESSAGE_BYTES, 1)
    job, _, place = os.fsdecode(message).partition(" ")
    number = 0
    try:
        copy.perform(job, place)
    except OSError as error:
        number = error.errno or errno.EIO
    with contextlib.suppress(OSError):
        os.write(answering, b"%d" % number)
    os.close(answering)


def _keep(
    worker: int, copy: ScratchCopy, channel: socket.socket, jobs: socket.socket, supervised: bool
) -> NoReturn:
    # The worker is ended by a signal to its process group, which this process must outlive.
    with contextlib.suppress(OSError):
        os.setpgid(0, os.getpgid(os.getppid()))
    signal.signal(signal.SIGTERM, lambda *_: os.kill(worker, signal.SIGKILL))
    gc.disable()  # A finalizer might close a descriptor whose number is in use again.
    low, high = sorted((channel.fileno(), jobs.fileno()))
    for first, end in ((3, low), (low + 1, high), (high + 1, os.sysconf("SC_OPEN_MAX"))):
        os.closerange(first, end)
    with contextlib.ExitStack() as stack:
        stack.callback(copy.remove)
        handlers: dict[int, Callable[[], None]] = {jobs.fileno(): lambda: _do_job(copy, jobs)}
        if supervised:
            supervisor = stack.enter_context(Supervisor(channel, copy))
            handlers[supervisor.listener] = supervisor.answer_next
        with contextlib.suppress(ConnectionError):
            while True:
                ready = select.select([channel.fileno(), *handlers], [], [])[0]
                if channel.fileno() not in ready:
                    for descriptor in ready:
                        handlers[descriptor]()
                elif not channel.recv(1):
                    break
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        os.kill(worker, signal.SIGKILL)  # A process that is already ending keeps its status.
        status = os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])
    if status < 0:
        with contextlib.suppress(OSError):
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    os._exit(status)
