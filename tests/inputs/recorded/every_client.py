"""An app that reaches out in every way that a recording must hold, and stores all that it gets."""

import asyncio
import gzip
import http.client
import operator
import os
import socket
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import aiohttp
import httpx
import requests
from langchain_core.messages import ToolMessage
from langchain_core.tools import InjectedToolCallId, tool
from langchain_openai import ChatOpenAI
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, Send, interrupt

URL, ADDRESS = os.environ["MINE"], os.environ["MINE"].removeprefix("http://")
GREETING = urllib.request.urlopen(f"{URL}/greeting").read().decode()[:300]
ORDERS = {"A1234": "Shipped on Monday, in three parcels. " * 20}


class State(MessagesState):
    pages: Annotated[list, operator.add]
    greeting: str


@tool
def query(sql: str, call: Annotated[str, InjectedToolCallId]) -> Command:
    """Ask a database, in a protocol of its own."""
    with socket.create_connection(("127.0.0.1", int(ADDRESS.partition(":")[2]))) as line:
        line.sendall(f"GET /rows/{len(sql)} HTTP/1.0\r\n\r\n".encode())
        rows = line.makefile(encoding="utf-8").read().partition("\n\n")[2]
    return Command(update={"pages": [rows], "messages": [ToolMessage("Done.", tool_call_id=call)]})


@tool
def order(number: str) -> str:
    """Look an order up in the app's own data."""
    return ORDERS.get(number, "None.")


async def asynchronously(path):
    async with httpx.AsyncClient() as client, aiohttp.ClientSession(URL) as session:
        first, second = await asyncio.gather(
            client.get(f"{URL}/a/{path}"), session.get(f"/b/{path}")
        )
        return [first.text, b"".join([line async for line in second.content]).decode()]


def fetch(state):
    path = len(state["messages"][-1].text)
    login = requests.Session()
    token = login.get(f"{URL}/login", params={"api_key": "Qk7vN2xWp9Lr4TzB"}).json()["t"]
    echo = login.get(f"{URL}/echo", headers={"X-Session": token}, auth=("me", "hunter2-open"))
    zipped = urllib.request.Request(f"{URL}/c/{path}", headers={"Accept-Encoding": "gzip"})
    line = http.client.HTTPConnection(ADDRESS)
    line.request("GET", "/image")
    pages = [echo.text, line.getresponse().read(), *asyncio.run(asynchronously(path))]
    pages.append(gzip.decompress(urllib.request.urlopen(zipped).read()).decode())
    try:
        requests.get(f"{URL}/hang-up")
    except requests.ConnectionError:
        pages.append("The other server is down.")
    return {"pages": pages, "greeting": GREETING}


def read(task):
    return {"pages": [httpx.get(f"{URL}/pages/{task['page']}").text[: 400 * task["share"]]]}


def answer(state):
    model = ChatOpenAI(model="gpt-4o", streaming=True).bind_tools([query, order])
    with ThreadPoolExecutor() as pool:  # Its thread knows nothing of the node.
        return {"messages": [pool.submit(model.invoke, state["messages"]).result()]}


def route(state):
    last = state["messages"][-1]
    return "tools" if last.tool_calls else "escalate" if "ESCALATE" in last.text else END


def escalate(state):
    return {"pages": ["Sent to a person. " * 50 * (interrupt("Do you approve?") == "do it")]}


def fan_out(state):
    return [Send("read", {"page": len(state["pages"]) + n, "share": n + 1}) for n in range(3)]


builder = StateGraph(State).add_node(fetch).add_node(read).add_node(answer).add_node(escalate)
builder.add_node("tools", ToolNode([query, order])).add_edge("tools", "answer")
builder.add_edge(START, "fetch").add_conditional_edges("fetch", fan_out).add_edge("read", "answer")
graph = builder.add_conditional_edges("answer", route).compile()
