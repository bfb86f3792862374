"""Two agents on reasoning models, each with a sub-agent. tests/sized_provider.py answers them."""

import os

import httpx

URL = os.environ.get("PROVIDER_URL", "http://127.0.0.1:9")
client = httpx.Client(base_url=URL, trust_env=False)


def page(query: str) -> str:
    """Read a page."""
    return client.post("/page").json()


def lookup(query: str) -> str:
    """Look a customer up."""
    return client.post("/lookup").json()


def lead():
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(model="gpt-5", base_url=URL, api_key="unused", use_responses_api=True)
    helper = create_agent(model, [page], name="helper")

    def task(description: str, subagent_type: str) -> str:
        """Hand a task to the helper."""
        return str(helper.invoke({"messages": description})["messages"][-1].text)

    return create_agent(model, [task, lookup])


def deep():
    from deepagents import create_deep_agent
    from langchain_anthropic import ChatAnthropic

    model = ChatAnthropic(
        model="claude-sonnet-4-6", base_url=URL, api_key="unused", thinking={"type": "adaptive"}
    )
    helper = {"name": "helper", "description": "Reads.", "system_prompt": "Read.", "tools": [page]}
    return create_deep_agent(model, [lookup], subagents=[helper])
