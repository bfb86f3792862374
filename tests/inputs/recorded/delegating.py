"""A stock deep agent on Anthropic's API, with a search over HTTP and a sub-agent that uses it."""

import os

import requests
from deepagents import create_deep_agent
from langchain_anthropic import ChatAnthropic


def search(query: str) -> str:
    """Search the web."""
    return requests.get(f"{os.environ['MINE']}/search", params={"q": query}, timeout=30).text


researcher = {"name": "researcher", "description": "Looks things up.", "system_prompt": "Research."}
model = ChatAnthropic(model="claude-sonnet-4-5", streaming=True)
graph = create_deep_agent(model, [search], subagents=[researcher])
