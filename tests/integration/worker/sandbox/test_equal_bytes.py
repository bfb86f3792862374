"""An offline tool stores the same under each guard, and its changes reach no real file."""

import subprocess
import sys

import pytest
from conftest import INPUTS

import ckptbench
from ckptbench.worker.sandbox import linux

TURNS, PAGE_BYTES = 3, 20_000
APP = """
import operator
from pathlib import Path
from typing import Annotated

from langchain.agents import AgentState, create_agent
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import ToolMessage
from langchain_openai import ChatOpenAI
from langgraph.types import Command

PAGE = Path(__file__).with_name("page.txt")


class State(AgentState):
    pages: Annotated[list, operator.add]


@tool
def take_page(runtime: ToolRuntime) -> Command:
    '''Take the page, and mark it as read.'''
    page = PAGE.read_text()
    PAGE.write_text(page.upper())
    done = ToolMessage("taken", tool_call_id=runtime.tool_call_id)
    return Command(update={"pages": [page], "messages": [done]})


graph = create_agent(ChatOpenAI(model="gpt-4o"), [take_page], state_schema=State)
"""


@pytest.mark.skipif(not linux.SUPPORTED, reason="the kernel's features are taken away as on Linux")
def test_an_offline_tool_stores_the_same_whatever_the_kernel_offers(tmp_path):
    (tmp_path / "app.py").write_text(APP)
    (tmp_path / "page.txt").write_text("x" * PAGE_BYTES)
    grid = f"--turns={TURNS} --reducer=as-is --backend=sqlite --quiet".split()
    sizes = []
    for number, lacking in enumerate(["", "namespaces", "namespaces,seccomp,landlock"]):
        without = [sys.executable, INPUTS / "sandbox" / "without.py", lacking]
        command = [sys.executable, "-m", "ckptbench", "run", "app.py", *grid, f"--out={number}"]
        subprocess.run([*without, *command], cwd=tmp_path, check=True, timeout=400)
        run = ckptbench.load(tmp_path / str(number))
        (row,) = run.summary.itertuples()
        calls = run.coverage.set_index("name")["calls"]["take_page"]
        assert row.status == "ok" and calls and row.state_bytes > calls * PAGE_BYTES
        sizes.append(row.logical_bytes)
    assert run.manifest.environments["current"].guard == "audit"
    assert sizes == pytest.approx([sizes[0]] * 3, rel=0.001)
    assert (tmp_path / "page.txt").read_text() == "x" * PAGE_BYTES
