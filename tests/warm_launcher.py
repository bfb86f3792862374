"""Launchers that hand their fork server on to the next test, which so need not import LangGraph.

Each worker is still a fresh process. A command that runs in a process of its own starts its own
server.
"""

import contextlib
import os
import sys
import threading

from ckptbench.engine import remote, workers

_MOST_IDLE = 6
_READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_", "HOME", "TMPDIR")
"""A server is shared only where the variables with such names are equal."""
_ENTER = """
import os
from ckptbench.worker import explain
os.chdir(folder)
for known in (os.environ, explain._SHELL):
    known.clear()
    known.update(variables)
"""
_ALSO_PRELOADED = {
    "openai": ("openai.resources.chat", "openai.resources.responses", "langchain_openai"),
    "anthropic": ("anthropic.resources.messages", "langchain_anthropic"),
    "ckptbench.kit.model": ("ckptbench.kit.messages", "langchain_core.output_parsers"),
    "langchain.agents": ("langchain_mcp_adapters.client", "langchain.tools"),
}
"""What the workers of such an app would otherwise import, in one test after another."""
_idle = []
_answers = {}
_lock = threading.Lock()


class WarmLauncher(workers.Launcher):
    def __init__(self, environment, stop, notes=None):
        folder = environment.working_folder or os.getcwd()  # noqa: PTH109
        variables = workers._variables(environment)
        self._place = {"folder": folder, "variables": variables}
        early = sorted(each for each in variables.items() if each[0].startswith(_READ_AT_START))
        self._key = (environment.python, environment.extra_path, *early)
        super().__init__(environment, stop, notes)

    @contextlib.contextmanager
    def _start(self):
        with _lock:
            found = next((pair for pair in reversed(_idle) if pair[0] == self._key), None)
            if found:
                _idle.remove(found)
        server = found[1] if found else workers._ForkServer(self.environment)
        try:
            yield server
        finally:
            with _lock:
                if server._process.poll() is None:
                    _idle.append((self._key, server))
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
        is_ours = self.environment.python == sys.executable
        more = [each for name in modules if is_ours for each in _ALSO_PRELOADED.get(name, ())]
        super().preload([*modules, *more, "langchain_core.tracers.context"])

    def call(self, seconds, function, *arguments, **named):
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
