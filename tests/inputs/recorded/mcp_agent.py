"""An agent whose tools are those of an MCP server over stdio, with one session for all turns."""

import asyncio
import sys
from pathlib import Path

from langchain.agents import create_agent
from langchain_mcp_adapters.client import MultiServerMCPClient
from langchain_mcp_adapters.tools import load_mcp_tools
from langchain_openai import ChatOpenAI

server = str(Path(__file__).with_name("mcp_manuals.py"))
client = MultiServerMCPClient(
    {"manuals": {"transport": "stdio", "command": sys.executable, "args": [server]}}
)
tools = asyncio.Queue()
held = []


async def hold_session():
    async with client.session("manuals") as session:
        tools.put_nowait(await load_mcp_tools(session))
        await asyncio.Event().wait()


async def graph():
    if not held:
        held.append(asyncio.create_task(hold_session()))
        held.append(await tools.get())
    return create_agent(ChatOpenAI(model="gpt-4o"), held[1])
