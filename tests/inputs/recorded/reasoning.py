"""An agent on a reasoning model, whose replies carry encrypted thoughts. It streams them."""

import os

import httpx
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI


def look_up(topic: str) -> str:
    """Look a topic up."""
    return httpx.get(f"{os.environ['MINE']}/topics", params={"topic": topic}).text


model = ChatOpenAI(model="gpt-5", reasoning={"effort": "medium"}, store=False, streaming=True)
graph = create_agent(model, [look_up])
