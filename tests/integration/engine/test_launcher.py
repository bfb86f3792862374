"""Workers start on any supported Python, and after their fork server is killed."""

import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from ckptbench.engine.environments.releases import Environment
from ckptbench.engine.workers import Launcher
from ckptbench.support.errors import Failure


def find_python(version):
    installed = Path.home().glob(f".pyenv/versions/{version}.*/bin/python")
    for python in filter(None, (*installed, shutil.which(f"python{version}"))):
        if subprocess.run([python, "-V"], capture_output=True).returncode == 0:
            return str(python)
    return pytest.skip(f"this machine has no Python {version}")


@pytest.mark.parametrize("version", ["3.11", "3.12", "3.13", "3.14"])
def test_another_python_answers_and_finds_the_extra_path_last(version, tmp_path):
    (tmp_path / "extra.py").write_text("import sys\ndef last(): return sys.path[-1]")
    environment = Environment("other", find_python(version), extra_path=(str(tmp_path),))
    with Launcher(environment, threading.Event()) as launcher:
        assert launcher.call(60, "platform:python_version").startswith(version)
        assert launcher.call(60, "copy:copy", tmp_path) == tmp_path
        assert launcher.call(60, "extra:last") == str(tmp_path)
    assert not (tmp_path / "__pycache__").exists()


@pytest.mark.sweep
def test_a_killed_fork_server_is_replaced_and_reported():
    notes = []
    with Launcher(Environment("current", sys.executable), threading.Event(), notes) as launcher:
        with launcher.worker(60) as worker:
            server = worker.call("os:getppid")
            os.kill(server, signal.SIGKILL)
            assert worker.call("operator:add", 1, 2) == 3
        assert launcher.call(60, "os:getppid") != server
    assert notes == ["The process that starts workers was ended by SIGKILL, and was started again."]


def test_an_interpreter_that_cannot_start_is_quoted(tmp_path):
    python = tmp_path / "python"
    python.write_text("#!/bin/sh\necho 'no libpython' >&2\nexit 3")
    python.chmod(0o755)
    with (
        Launcher(Environment("broken", str(python)), threading.Event()) as launcher,
        pytest.raises(Failure, match="exited with status 3: no libpython"),
    ):
        launcher.call(60, "os:getpid")
