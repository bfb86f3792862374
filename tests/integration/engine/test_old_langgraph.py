"""An environment with langgraph 0.x is refused for that, whatever else it lacks."""

import sysconfig
import venv
from pathlib import Path

import pytest

from ckptbench import InputError


def test_the_release_is_named_before_a_missing_saver(measure, write_graph, tmp_path):
    venv.create(environment := tmp_path / "old", symlinks=True)
    packages = sysconfig.get_path("purelib", "venv", {"base": environment})
    (installed := Path(packages, "langgraph-0.6.7.dist-info")).mkdir()
    (installed / "METADATA").write_text("Name: langgraph\nVersion: 0.6.7\n")
    with pytest.raises(InputError, match=r"has langgraph 0.6.7, .* 1.0 or later.*inspect` works"):
        measure(write_graph(), python=environment)
