"""A relay that delays traffic to a server, as a network on the way would."""

import contextlib
import queue
import socket
import threading
import time
from pathlib import Path
from typing import Any

from ckptbench.backends.cleanup import scratch_folder

_READ_BYTES = 2**20


class DelayedLink(contextlib.ExitStack):
    """A delayed link is a relay to one server that holds traffic back while it is `active`.

    It listens as the server does, on a private unix socket or on loopback, so that TLS and
    authentication work as they would without it.
    """

    def __init__(self, upstream: str | tuple[str, int], rtt_ms: float) -> None:
        """`upstream` is a unix socket's path, or a host and a port."""
        super().__init__()
        self.active = True
        self._upstream, self._one_way_seconds = upstream, rtt_ms / 1000 / 2
        if isinstance(upstream, str):
            path = self.enter_context(scratch_folder(parent="/tmp")) / Path(upstream).name
            listener = socket.create_server(str(path), family=socket.AF_UNIX)
        else:
            listener = socket.create_server(("127.0.0.1", 0))
        self.address: str | tuple[str, int] = listener.getsockname()
        """A socket of the same name in another folder, or a port on loopback."""
        self._own(listener)
        _background(self._accept, listener)

    def _own(self, end: socket.socket) -> socket.socket:
        self.enter_context(end)
        self.callback(_shut, end, socket.SHUT_RDWR)  # Wakes the thread that waits on it.
        if end.family != socket.AF_UNIX:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return end

    def _accept(self, listener: socket.socket) -> None:
        while True:
            client = self._own(listener.accept()[0])
            if isinstance(self._upstream, str):
                server = self._own(socket.socket(socket.AF_UNIX))
                server.connect(self._upstream)
            else:
                server = self._own(socket.create_connection(self._upstream))
            for source, sink in ((client, server), (server, client)):
                in_flight: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()
                _background(self._receive, source, in_flight)
                _background(self._deliver, sink, in_flight)

    def _receive(self, source: socket.socket, in_flight: "queue.SimpleQueue[Any]") -> None:
        try:
            while data := source.recv(_READ_BYTES):
                delay = self._one_way_seconds if self.active else 0.0
                in_flight.put((time.monotonic() + delay, data))
        finally:
            in_flight.put(None)

    def _deliver(self, sink: socket.socket, in_flight: "queue.SimpleQueue[Any]") -> None:
        for due, data in iter(in_flight.get, None):
            # Threads, since asyncio's timers round up to a whole millisecond.
            if (wait := due - time.monotonic()) > 0:
                time.sleep(wait)
            sink.sendall(data)
        _shut(sink, socket.SHUT_WR)


def _shut(end: socket.socket, how: int) -> None:
    with contextlib.suppress(OSError):
        end.shutdown(how)


def _background(work: Any, *arguments: Any) -> None:
    def until_closed() -> None:
        with contextlib.suppress(OSError):
            work(*arguments)

    threading.Thread(target=until_closed, daemon=True).start()
