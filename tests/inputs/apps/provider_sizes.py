"""The bytes that real clients keep of a stand-in's reply. provider_calls.py prints them."""

import statistics
import sys
import zlib

import msgspec
from langchain_anthropic import ChatAnthropic
from langchain_core.language_models import BaseChatModel
from langchain_google_genai import ChatGoogleGenerativeAI
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from ckptbench import ScriptedChatModel
from ckptbench.analysis.store.messages import MessageFinder
from ckptbench.model.profile import Distribution, Profile
from ckptbench.worker.stand_ins.installation import serving

URL = sys.argv[1]
installed = serving()


class Converse(BaseChatModel):
    """What the stand-ins read of ChatBedrockConverse, which is not installed."""

    model_id: str = "us.anthropic.claude-sonnet-4-20250514-v1:0"
    additional_model_request_fields: dict | None = None
    _llm_type = "amazon_bedrock_converse_chat"

    def _generate(self, *_, **__):
        raise AssertionError("it must not be called")

    def _get_ls_params(self, **_):
        return {"ls_provider": "amazon_bedrock"}


Converse._generate.__module__ = "langchain_aws.chat_models.bedrock_converse"


def openai(model, **more):
    return ChatOpenAI(model=model, base_url=URL, use_responses_api=True, **more)


def claude(model, **more):
    return ChatAnthropic(model=model, base_url=URL, **more)


def gemini(model, **more):
    return ChatGoogleGenerativeAI(model=model, base_url=URL, **more)


def stored(model, turn=0, streamed=False):
    installed.begin_turn(0, turn)
    if streamed:
        first, *others = model.stream("Hi")
    message = sum(others, first) if streamed else model.invoke("Hi")
    return message, JsonPlusSerializer().dumps_typed(message)[1]


def beyond_text(model, turns=1):
    replies = (stored(model, turn) for turn in range(turns))
    return statistics.median(len(data) - len(message.text) for message, data in replies)


def learnt(model, **how):
    """Text, encrypted reasoning, thinking and search, as `inspect` finds them."""
    (found,) = MessageFinder().find(msgspec.msgpack.decode(stored(model, **how)[1]))
    return [found.size, found.reasoning, found.thinking, found.search]


THINKING = {"type": "enabled", "budget_tokens": 1024}
CLAUDE_SEARCH = [{"type": "web_search_20250305", "name": "web_search"}]
OPENAI_SEARCH, GEMINI_SEARCH = [{"type": "web_search"}], [{"google_search": {}}]
gpt5 = openai("gpt-5")
encrypted = [stored(gpt5, turn)[0].content[0]["encrypted_content"] for turn in range(20)]
results = {
    "OpenAI encrypted reasoning": statistics.median(map(len, encrypted)),
    "OpenAI encrypted reasoning, mean": statistics.mean(map(len, encrypted)),
    "compressed": len(zlib.compress("".join(encrypted).encode())) / sum(map(len, encrypted)),
    "Anthropic search": beyond_text(claude("claude-sonnet-4-5").bind_tools(CLAUDE_SEARCH)),
    "OpenAI search": beyond_text(gpt5.bind_tools(OPENAI_SEARCH), turns=11),
    "Gemini search": beyond_text(gemini("gemini-2.5-pro").bind_tools(GEMINI_SEARCH)),
    "Gemini 3 text": beyond_text(gemini("gemini-3-pro-preview")),
    "Bedrock text": beyond_text(Converse()),
    "Bedrock reasoning": beyond_text(
        Converse(additional_model_request_fields={"thinking": THINKING})
    ),
}
UNASKED = {
    **{name: openai(name) for name in ("gpt-4.1", "o3", "gpt-5.2", "gpt-5-chat-latest", "gpt-5.5")},
    **{name: claude(name) for name in ("claude-haiku-4-5", "claude-opus-5")},
    **{name: gemini(name) for name in ("gemini-2.5-pro", "gemini-3-flash-preview")},
    "gpt-5, told not to": openai("gpt-5", reasoning={"effort": "none"}),
    "claude-opus-5, told not to": claude("claude-opus-5", thinking={"type": "disabled"}),
}
results["reason"] = [name for name, model in UNASKED.items() if learnt(model)[1]]

fixed = Distribution.fixed
installed.profile = Profile(
    reply_bytes=fixed(900),
    reasoning_bytes=fixed(5000),
    thinking_bytes=fixed(700),
    search_bytes=fixed(12_000),
)
results["learnt"] = {}
for form in (None, "v0", "v1"):
    SEARCHING = {
        "openai": openai("gpt-5", output_version=form).bind_tools(OPENAI_SEARCH),
        "claude": claude("claude-opus-5", output_version=form).bind_tools(CLAUDE_SEARCH),
        "gemini": gemini(
            "gemini-3-pro-preview", include_thoughts=True, output_version=form
        ).bind_tools(GEMINI_SEARCH),
    }
    for name, model in SEARCHING.items():
        for streamed in (False, True):
            results["learnt"][f"{name} {form} {streamed}"] = learnt(model, streamed=streamed)
results["generic"] = [learnt(Converse()), learnt(ScriptedChatModel())]
