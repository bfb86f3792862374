"""Launchers that hand their fork server on to the next test, which so need not import LangGraph.

Each worker is still a fresh process. A command that runs in a process of its own starts its own
server.
"""

import contextlib
import os
import re
import sys
import tempfile
import threading
from pathlib import Path

from ckptbench.engine import remote, workers

_MOST_IDLE = 6
_READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_", "HOME", "TMPDIR")
"""A server is shared only where the variables with such names are equal."""
_ENTER = """
import os, tempfile
from ckptbench.worker import explain
os.chdir(folder)
tempfile.tempdir = temporary
for known in (os.environ, explain._SHELL):
    known.clear()
    known.update(variables)
"""
_PROVIDERS = re.compile("openai|anthropic|genai|deepagents|mcp")
"""A server that has imported these has twice as much to fork and patch, so other apps avoid it."""
_LAZILY_IMPORTED = {
    "openai": ("openai.resources.chat", "openai.resources.responses"),
    "anthropic": ("anthropic.resources.messages",),
    "genai": ("google.genai",),
    "mcp": ("langchain_mcp_adapters.client",),
}
_idle = []
_answers = {}
_lock = threading.Lock()


class WarmLauncher(workers.Launcher):
    def __init__(self, environment, stop, notes=None):
        folder = environment.working_folder or os.getcwd()  # noqa: PTH109
        variables = workers._variables(environment)
        self._place = {"folder": folder, "variables": variables, "temporary": tempfile.tempdir}
        early = sorted(each for each in variables.items() if each[0].startswith(_READ_AT_START))
        self._key = (environment.python, environment.extra_path, *early)
        self._has_providers = False
        super().__init__(environment, stop, notes)

    @contextlib.contextmanager
    def _start(self):
        key = (*self._key, self._has_providers)
        with _lock:
            found = next((pair for pair in reversed(_idle) if pair[0] == key), None)
            if found:
                _idle.remove(found)
        server = found[1] if found else workers._ForkServer(self.environment)
        try:
            yield server
        finally:
            with _lock:
                if server._process.poll() is None:
                    _idle.append((key, server))
                else:
                    server.close()
                if len(_idle) > _MOST_IDLE:
                    # This environment's servers are needed most, and have imported most.
                    oldest = min(_idle, key=lambda pair: pair[0][0] == sys.executable)
                    _idle.remove(oldest)
                    oldest[1].close()

    @contextlib.contextmanager
    def worker(self, *arguments, **options):
        with super().worker(*arguments, **options) as worker:
            worker.call("builtins:exec", _ENTER, self._place)
            yield worker

    def preload(self, modules):
        self._prepare_for(" ".join(modules))
        super().preload(modules)

    def _prepare_for(self, text):
        """Move to the server of the providers' libraries, if the text names one."""
        if self.environment.python != sys.executable or not (named := _PROVIDERS.findall(text)):
            return
        with self._lock:
            if not self._has_providers:
                self._has_providers = True
                self._server = self.enter_context(self._start())
        super().preload([each for name in set(named) for each in _LAZILY_IMPORTED.get(name, ())])

    def call(self, seconds, function, *arguments, **named):
        if function == remote.probe.parameters:
            with contextlib.suppress(OSError):
                self._prepare_for(Path(arguments[0].source.location).read_text(errors="ignore"))
        if not self._is_constant(function, *arguments):
            return super().call(seconds, function, *arguments, **named)
        question = (self._key, function, *arguments)
        if question not in _answers:
            _answers[question] = super().call(seconds, function, *arguments, **named)
        return _answers[question]

    def _is_constant(self, function, *arguments):
        """No test changes the packages of this environment, or a built-in scenario."""
        if self.environment.python != sys.executable:
            return False
        if function in (remote.probe.parameters, remote.probe.shape):
            return arguments[0].source.builtin
        return function == remote.interpreter.describe


def close_all():
    while _idle:
        _idle.pop()[1].close()
