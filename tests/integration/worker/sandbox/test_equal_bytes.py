"""An offline tool stores the same under each guard, and its changes reach no real file."""

import sys

import pytest
from conftest import INPUTS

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


@pytest.mark.sweep
@pytest.mark.skipif(not linux.SUPPORTED, reason="the kernel's features are taken away as on Linux")
def test_an_offline_tool_stores_the_same_whatever_the_kernel_offers(measure, tmp_path):
    (tmp_path / "app.py").write_text(APP)
    (tmp_path / "page.txt").write_text("x" * PAGE_BYTES)
    without = f"{sys.executable} {INPUTS / 'sandbox' / 'without.py'} namespaces,seccomp,landlock"
    (bare := tmp_path / "python").write_text(f'#!/bin/sh\nexec {without} {sys.executable} "$@"')
    bare.chmod(0o755)
    sizes = []
    for python in (None, bare):
        run = measure(tmp_path / "app.py", python=python, turns=TURNS, reducer="as-is")
        (row,) = run.summary.itertuples()
        calls = run.coverage.set_index("name")["calls"]["take_page"]
        assert row.status == "ok" and calls and row.state_bytes > calls * PAGE_BYTES
        sizes.append(row.logical_bytes)
    assert run.manifest.environments["own"].guard == "audit"
    assert sizes[1] == pytest.approx(sizes[0], rel=0.001)
    assert (tmp_path / "page.txt").read_text() == "x" * PAGE_BYTES
