"""Launchers that hand their fork server on to the next test, which so need not import LangGraph.

Each worker is still a fresh process. Tests that use the `cli` fixture start their own server.
"""

import contextlib
import os
import threading

from ckptbench.engine import workers

_MOST_IDLE = 4
_idle = []
_lock = threading.Lock()


class WarmLauncher(workers.Launcher):
    def __init__(self, environment, stop, notes=None):
        self._folder = environment.working_folder or os.getcwd()  # noqa: PTH109
        super().__init__(environment, stop, notes)

    @contextlib.contextmanager
    def _start(self):
        environment = self.environment
        variables = workers._variables(environment) | {"PYTEST_CURRENT_TEST": ""}
        key = (environment.python, environment.extra_path, variables)
        with _lock:
            found = next((pair for pair in _idle if pair[0] == key), None)
            if found:
                _idle.remove(found)
        server = found[1] if found else workers._ForkServer(environment)
        try:
            yield server
        finally:
            reusable = server._process.poll() is None and not self._stop.is_set()
            with _lock:
                if reusable:
                    _idle.append((key, server))
                else:
                    server.close()
                if len(_idle) > _MOST_IDLE:
                    _idle.pop(0)[1].close()

    @contextlib.contextmanager
    def worker(self, *arguments, **options):
        with super().worker(*arguments, **options) as worker:
            worker.call("os:chdir", self._folder)
            yield worker


def close_all():
    while _idle:
        _idle.pop()[1].close()
