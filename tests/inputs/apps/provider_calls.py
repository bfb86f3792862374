"""Call the real clients in each way that apps do, and print what came back as JSON.

Every client is pointed at the URL given, where nothing should arrive.
"""

import asyncio
import json
import runpy
import sys
import traceback
from pathlib import Path
from typing import Annotated, Literal

from ckptbench.model.profile import Profile
from ckptbench.worker import blame, stand_ins

URL = sys.argv[1]
installed = stand_ins.install(Profile())

import httpx  # noqa: E402
from annotated_types import Predicate  # noqa: E402
from google import genai  # noqa: E402
from langchain.agents import create_agent  # noqa: E402
from langchain.agents.structured_output import ToolStrategy  # noqa: E402
from langchain_anthropic import ChatAnthropic  # noqa: E402
from langchain_core.caches import InMemoryCache  # noqa: E402
from langchain_core.messages import (  # noqa: E402
    AIMessage,
    ChatMessage,
    HumanMessage,
    SystemMessage,
)
from langchain_core.output_parsers import PydanticOutputParser  # noqa: E402
from langchain_google_genai import (  # noqa: E402
    ChatGoogleGenerativeAI,
    GoogleGenerativeAIEmbeddings,
)
from langchain_openai import AzureChatOpenAI, ChatOpenAI, OpenAIEmbeddings  # noqa: E402
from pydantic import BaseModel, Field  # noqa: E402


class Step(BaseModel):
    url: str
    minutes: int = Field(ge=10, le=90)  # Not every client sends limits as they are.


class Plan(BaseModel):
    """A plan."""

    steps: list[Step]
    mood: Literal["calm", "brisk"]
    note: str | None


def search(query: str) -> str:
    """Search."""
    return query


MODELS = {
    "openai": lambda **more: ChatOpenAI(model="gpt-4o", base_url=f"{URL}/api/v1", **more),
    "azure": lambda **more: AzureChatOpenAI(azure_deployment="a", azure_endpoint=URL, **more),
    "responses": lambda **more: ChatOpenAI(
        model="gpt-5", base_url=URL, reasoning={"effort": "low"}, **more
    ),
    "anthropic": lambda **more: ChatAnthropic(model="claude-sonnet-4-5", base_url=URL, **more),
    "gemini": lambda **more: ChatGoogleGenerativeAI(model="gemini-2.5-pro", base_url=URL, **more),
}


def conversation(model, wait):
    def call(runnable, value):
        installed.begin_turn(0, 0)
        return asyncio.run(runnable.ainvoke(value)) if wait else runnable.invoke(value)

    messages = call(create_agent(model, [search]), {"messages": "Hello"})["messages"]
    formatted = create_agent(model, [search], response_format=ToolStrategy(Plan))
    ended = call(formatted, {"messages": "Hello"})
    # With a cache, a client is given the whole history.
    history = [SystemMessage("Be kind"), *messages * 3, *messages[:3]]
    cached = model.model_copy(update={"cache": InMemoryCache()})
    short, whole = (call(each.bind_tools([search]), history) for each in (model, cached))
    longer = [history[0], HumanMessage("x" * 40_000), *history[1:]]
    return {
        "tokens for 40,000 more characters": (
            call(model.bind_tools([search]), longer).usage_metadata["input_tokens"]
            - short.usage_metadata["input_tokens"]
        ),
        "tokens of 40,000 characters": sum(
            (chunk.usage_metadata or {}).get("input_tokens", 0)
            for chunk in model.stream("x" * 40_000)
        ),
        "same without history": (short.content, short.response_metadata, short.usage_metadata)
        == (whole.content, whole.response_metadata, whole.usage_metadata),
        "types": [message.type for message in messages],
        "text": str(messages[-1].text),
        "arguments": messages[1].tool_calls[0]["args"],
        "call_id": messages[1].tool_calls[0]["id"],
        "tokens": messages[-1].usage_metadata["output_tokens"],
        "plans": [
            plan.model_dump()
            for plan in (
                call(model.with_structured_output(Plan), "Plan"),
                call(model.with_structured_output(Plan, method="function_calling"), "Plan"),
                call(model.with_structured_output(Plan, method="json_schema"), "Plan"),
                ended["structured_response"],
            )
        ],
    }


def grounding():
    client = genai.Client(http_options={"base_url": URL})
    config = {"tools": [{"google_search": {}}]}
    reply = client.models.generate_content(model="gemini-2.0-flash", contents="Hi", config=config)
    return len(reply.candidates[0].grounding_metadata.grounding_chunks)


def blocks(model, tool):
    return [block["type"] for block in model.bind_tools([tool]).invoke("Hi").content]


def instructed():
    parser = PydanticOutputParser(pydantic_object=Plan)
    return len((MODELS["openai"]() | parser).invoke(parser.get_format_instructions()).steps)


def json_mode():
    model = MODELS["openai"]().with_structured_output(method="json_mode")
    return sorted(model.invoke('Reply in JSON, as {"city": "Oslo", "sure": true}'))


def earlier_messages():
    """How many of four messages reach code of the app's that reads the request."""
    history = [HumanMessage("One"), AIMessage("Two"), HumanMessage("Three")]
    seen = []

    class Counting(ChatOpenAI):
        def _get_request_payload(self, messages, **options):
            seen.append(len(messages))
            return super()._get_request_payload(messages, **options)

    def count(request):
        seen.append(len(json.loads(request.content)["messages"]))

    hooked = MODELS["openai"](http_client=httpx.Client(event_hooks={"request": [count]}))
    for model in (Counting(base_url=URL), hooked):
        model.invoke([SystemMessage("Be kind"), *history])
    return seen


def early_instruction():
    told = ChatMessage('Reply in JSON, as {"city": "Oslo"}', role="developer")
    history = [told, HumanMessage("One"), AIMessage("Two"), HumanMessage("Three")]
    reply = MODELS["openai"]().invoke(history, response_format={"type": "json_object"})
    return list(json.loads(reply.content))


class Quote(BaseModel):
    ticker: Annotated[str, Predicate(str.isupper)]


def refused_output():
    agent = create_agent(MODELS["openai"](), response_format=ToolStrategy(Quote))
    try:
        return len(agent.invoke({"messages": "Hello"}, {"recursion_limit": 5})["messages"])
    except Exception as error:
        error.__cause__ = None  # As the worker raises it.
        return "refused the value of `ticker`" in blame.made_up_cause(error, installed)


def ollama():
    """As its client reads the API: a line of JSON for each piece."""
    body = {"model": "llama3.2", "messages": [{"role": "user", "content": "Hi"}]}
    lines = httpx.post(f"{URL}/api/chat", json=body).text.splitlines()
    return [sum(len(json.loads(line)["message"]["content"]) for line in lines), len(lines)]


CLAUDE_SEARCH = {"type": "web_search_20250305", "name": "web_search"}
THINKING = {"type": "enabled", "budget_tokens": 1024}
CALLS = {
    "grounding": grounding,
    "ollama": ollama,
    "refused output": refused_output,
    "earlier messages": earlier_messages,
    "early instruction": early_instruction,
    "instructed": instructed,
    "json mode": json_mode,
    "openai search": lambda: blocks(MODELS["responses"](streaming=True), {"type": "web_search"}),
    "claude search": lambda: blocks(
        MODELS["anthropic"](streaming=True, thinking=THINKING), CLAUDE_SEARCH
    ),
    "openai vector": lambda: len(OpenAIEmbeddings(base_url=URL).embed_query("Hi")),
    "gemini vector": lambda: len(
        GoogleGenerativeAIEmbeddings(model="gemini-embedding-001", base_url=URL).embed_query("Hi")
    ),
    "tiktoken": lambda: MODELS["openai"]().get_num_tokens("the of and"),
    "claude counts": lambda: (
        MODELS["anthropic"]().get_num_tokens_from_messages([HumanMessage("Hi")]) > 0
    ),
    "gemini counts": lambda: MODELS["gemini"]().get_num_tokens("Hi") > 0,
}
for name, make in MODELS.items():
    usage = {"stream_usage": True} if name in ("openai", "azure") else {}
    CALLS[f"{name} whole"] = lambda make=make, usage=usage: conversation(make(**usage), wait=False)
    CALLS[f"{name} streamed"] = lambda make=make, usage=usage: conversation(
        make(streaming=True, **usage), wait=True
    )

results = {}
for name, run in CALLS.items():
    try:
        results[name] = run()
    except Exception:
        results[name] = traceback.format_exc(-3)
results["sizes"] = runpy.run_path(Path(__file__).with_name("provider_sizes.py"))["results"]
print(json.dumps(results))
