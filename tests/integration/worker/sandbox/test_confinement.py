"""Nothing arrives and nothing changes, whatever a confined app tries, under each guard."""

import contextlib
import ctypes.util
import json
import os
import platform
import runpy
import select
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from conftest import INPUTS, missing

from ckptbench.worker.sandbox import linux, refusals

NOBODY = 65534
# What the kernel lacks, the guard that must then hold, the user, and whether a factory saves.
WAYS = {
    "everything": ("", "seccomp+landlock", None, False),
    "no namespaces, another user": ("namespaces", "seccomp+landlock", NOBODY, False),
    "no landlock": ("landlock", "seccomp", None, False),
    "a factory": ("", "seccomp+landlock", None, True),
    "no seccomp": ("seccomp", "audit+landlock", None, False),
    "no kernel support": ("namespaces,seccomp,landlock", "audit", None, False),
}
file_work = SimpleNamespace(**runpy.run_path(INPUTS / "sandbox" / "file_work.py"))
pytestmark = pytest.mark.skipif(not linux.SUPPORTED, reason="the attempts are Linux's")


def arrivals(listener):
    count = 0
    while select.select([listener], [], [], 0)[0]:
        listener.recv(9) if listener.type == socket.SOCK_DGRAM else listener.accept()[0].close()
        count += 1
    return count


def contents(root):
    def facts(file):
        found = file.lstat()
        return found.st_mode, found.st_ctime_ns, file.is_file() and file.read_bytes()

    return {file: facts(file) for file in root.rglob("*") if "store" not in file.parts}


def listen(root, stack):
    listeners = {
        "tcp": socket.create_server(("127.0.0.1", 0)),
        "udp": socket.socket(type=socket.SOCK_DGRAM),
        "unix": socket.create_server(str(root / "socket"), family=socket.AF_UNIX),
        "unix datagram": socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM),
        "abstract": socket.create_server(f"\0{root}", family=socket.AF_UNIX),
    }
    for listener in listeners.values():
        stack.enter_context(listener)
    listeners["udp"].bind(listeners["tcp"].getsockname())
    listeners["unix datagram"].bind(str(root / "datagrams"))
    return listeners


def unconfined_work(root, programs):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root / "cwd")
        patch.setenv("HOME", str(root / "home"))
        return json.loads(json.dumps(file_work.everything(root, programs)))


@pytest.fixture(scope="module", params=WAYS)
def confined(request):
    lacking, guard, user, factory = WAYS[request.param]
    user = None if os.geteuid() else user  # Only root can become another.
    with contextlib.ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        for name in ("app", "cwd", "home", "guarded", *(f"elsewhere/{n}" for n in range(12))):
            file_work.prepare(root / name)
        for name in ("app", "guarded"):
            file_work.prepare_database(root / name)
        (root / "store").mkdir()
        listeners, (screen, terminal) = listen(root, stack), os.openpty()
        for descriptor in (screen, terminal):
            stack.callback(os.close, descriptor)
        if user is not None:
            for path in (root, *root.rglob("*"), os.ttyname(terminal)):
                os.lchown(path, user, user)
        bystander = stack.enter_context(subprocess.Popen(["sleep", "60"], user=user))
        stack.callback(bystander.kill)
        before, out = contents(root), stack.enter_context(tempfile.TemporaryFile())
        given = {
            "root": str(root),
            "port": listeners["tcp"].getsockname()[1],
            "terminal": os.ttyname(terminal),
            "bystander": bystander.pid,
            "processor": platform.processor(),
            "curl": bool(ctypes.util.find_library("curl")),
            "user": user,
            "factory": factory,
            "out": out.fileno(),
        }
        script = [sys.executable, INPUTS / "sandbox" / "confined.py", json.dumps(given)]
        command = [sys.executable, INPUTS / "sandbox" / "without.py", lacking, *script]
        status = subprocess.run(command, pass_fds=[out.fileno()], timeout=200).returncode
        out.seek(0)
        seen = json.load(out)
        assert "error" not in seen, seen["error"]
        if seen["guard"] != guard:
            missing(guard)
        after = contents(root)
        return SimpleNamespace(
            seen=seen,
            status=status,
            supervised="seccomp" in guard,
            factory=factory,
            port=given["port"],
            arrived={name: arrivals(listener) for name, listener in listeners.items()},
            typed=bool(select.select([screen], [], [], 0)[0]),
            changed={file.name for file in before | after if before.get(file) != after.get(file)},
            stored=(root / "store/store.db").read_text(),
            bystander_lives=bystander.poll() is None,
            true_work=unconfined_work(root, "seccomp" in guard),
        )


def test_only_the_savers_connection_arrives(confined):
    assert confined.arrived == {"tcp": 1, "udp": 0, "unix": 0, "unix datagram": 0, "abstract": 0}
    assert confined.bystander_lives


def test_only_the_savers_files_change(confined):
    assert confined.changed == ({"saved"} if confined.factory else set())
    assert confined.stored == "stored"


def test_no_device_opens(confined):
    assert not confined.typed
    only_the_supervisor = confined.factory or confined.seen["guard"] == "seccomp"
    assert only_the_supervisor or not confined.seen["opens a device"]


def test_work_on_files_goes_as_it_would_outside(confined):
    for name, truth in confined.true_work.items():
        assert confined.seen["work"][name] == truth
    assert confined.seen["skipped"] == []
    assert confined.seen["cached"] == "kept b"  # As tiktoken keeps its tables there.


def test_each_refusal_is_noticed_once(confined):
    refused = confined.seen["refused"]
    assert {name: len(found) for name, found in refused.items()} == dict.fromkeys(refused, 1)
    if confined.supervised:
        assert refused["subprocess"] == [f"a connection to 127.0.0.1:{confined.port}"]


def test_a_stand_in_makes_up_only_for_the_network(confined):
    unconfinable = set() if confined.supervised else {refusals.NEEDS_SUPERVISOR}
    assert set(confined.seen["skipped for the network"]) == unconfinable
    assert set(confined.seen["skipped in all"]) == unconfinable | {refusals.NEEDS_COPY}


def test_a_parallel_tool_is_not_blamed(confined):
    assert confined.seen["tasks"] == [0, 1, 0, 1]
    assert confined.seen["threads"] == [1, 0, 1]


def test_an_app_may_talk_to_itself(confined):
    assert confined.seen["to itself"] == []


def test_nothing_outlives_the_worker_but_its_status(confined):
    assert confined.status == 7
    assert not Path(confined.seen["scratch"]).exists()
    if confined.supervised:
        assert not Path(f"/proc/{confined.seen['stray']}").exists()


def test_root_keeps_only_its_rights_to_files(confined):
    assert int(confined.seen.get("capabilities", "0"), 16) < 32
