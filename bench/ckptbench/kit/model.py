"""A chat model that needs no provider."""

import time
from collections.abc import Callable, Sequence
from random import Random
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool

from ckptbench.kit.messages import model_message
from ckptbench.kit.text import Text

ToolCall = tuple[str, dict[str, Any]]


class ScriptedChatModel(BaseChatModel):
    """Stands in for a real model: seeded replies of realistic size, with realistic metadata.

    It keeps no state, so a conversation is the same under every reducer and backend.
    """

    size: int = 600
    """Bytes in a reply."""
    payload: str = "text"
    tool_calls: int = 0
    """How many of the bound tools it calls, in parallel, before each answer."""
    script: Callable[[list[BaseMessage]], str | list[ToolCall] | AIMessage | None] | None = None
    """Decides a reply: its text, its (tool, arguments) calls, or None for the usual answer."""
    tools: list[dict[str, Any]] = []  # noqa: RUF012 (Pydantic copies defaults)

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools: Sequence[Any], **_: Any) -> "ScriptedChatModel":
        schemas = [convert_to_openai_tool(tool)["function"] for tool in tools]
        return self.model_copy(update={"tools": schemas})

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **_: Any
    ) -> ChatResult:
        # Not the message's id, which LangGraph makes up at random where there is none.
        key = f"{len(messages)} {str(messages[-1].content)[:100]}"
        reply = self.script(messages) if self.script else self._calls(messages[-1], key)
        if reply is None:
            reply = Text(self.payload)(key, self.size)
        if isinstance(reply, str):
            reply = model_message(f"{key} {messages[-1].id}", reply)
        elif isinstance(reply, list):
            reply = model_message(f"{key} {messages[-1].id}", "", reply)
        return ChatResult(generations=[ChatGeneration(message=reply)])

    def _calls(self, last: BaseMessage, key: str) -> list[ToolCall] | None:
        if not (self.tools and self.tool_calls and isinstance(last, HumanMessage)):
            return None
        tools = Random(key).choices(self.tools, k=self.tool_calls)
        return [(t["name"], self._arguments(t, f"{key} {i}")) for i, t in enumerate(tools)]

    def _arguments(self, tool: dict[str, Any], key: str) -> dict[str, Any]:
        by_type = {"integer": 1, "number": 1.0, "boolean": True, "array": [], "object": {}}
        schema = tool.get("parameters", {})
        required = {name: schema["properties"][name] for name in schema.get("required", ())}
        return {
            name: field["enum"][0]
            if "enum" in field
            else by_type.get(field.get("type"), Text(self.payload)(f"{key} {name}", 40))
            for name, field in required.items()
        }


def think(ms: float) -> None:
    """Take as long as a model would. `async` durability saves the last step in that time."""
    if ms:
        time.sleep(ms / 1000)
