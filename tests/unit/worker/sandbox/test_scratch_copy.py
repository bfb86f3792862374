"""Only what is changed, or may be searched, is copied."""

import os
from pathlib import Path

import pytest

from ckptbench.worker.sandbox import scratch_copy
from ckptbench.worker.sandbox.scratch_copy import ScratchCopy, Use

FILES = ("app.py", "data/large.db", "data/small.txt", ".git/objects/a", "node_modules/a/b.js")


@pytest.fixture
def copy(tmp_path):
    for name in (*FILES, "env/pyvenv.cfg", "env/lib/a.py"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("x" * (1000 if "large" in name else 10))
    made = ScratchCopy([str(tmp_path)], None)
    yield made
    made.remove()


def copied(copy):
    files = (Path(folder, name) for folder, _, names in os.walk(copy.root) for name in names)
    return {file.name for file in files if not file.is_symlink()}


def test_reading_renaming_and_deleting_copy_no_data(copy, tmp_path):
    large = f"{tmp_path}/data/large.db"
    assert copy.locate(large, Use.READ) == large
    Path(copy.locate(f"{tmp_path}/data", Use.ENTRY)).rename(copy.inside(f"{tmp_path}/moved"))
    assert copy.locate(f"{tmp_path}/moved/large.db", Use.READ) == large
    Path(copy.locate(f"{tmp_path}/moved/large.db", Use.ENTRY)).unlink()
    assert copied(copy) == set()
    copy.locate(f"{tmp_path}/moved/small.txt", Use.WRITE)
    assert copied(copy) == {"small.txt"}


def test_a_tree_is_copied_without_tooling_or_its_largest_files(copy, tmp_path, monkeypatch):
    monkeypatch.setattr(scratch_copy, "_MOST_BYTES", 500)
    copy.copy_tree(copy.locate(str(tmp_path), Use.WRITE))
    assert copied(copy) == {"app.py", "small.txt"}


def test_the_kernels_files_are_never_copied(copy):
    assert copy.reached_by(f"{copy.root}/proc/version", Use.WRITE, os.getpid()) == "/proc/version"
    assert copied(copy) == set()


def test_a_path_that_steps_back_out_of_a_real_folder_still_sees_a_change(copy, tmp_path):
    changed = copy.locate(f"{tmp_path}/app.py", Use.WRITE)
    assert copy.locate(f"{tmp_path}/data/../app.py", Use.READ) == changed
