"""Read a request from the arguments of a LangChain chat model, or of an OpenAI-style API."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.utils.function_calling import convert_to_openai_tool

from ckptbench.worker.stand_ins.replies.exchange import HistoryItem, ModelRequest
from ckptbench.worker.stand_ins.values.schema import Schema

_ROLES = {"human": "user", "system": "system", "tool": "result", "function": "result"}
_SCHEMA_KEYS = ("parameters", "input_schema", "parametersJsonSchema", "parameters_json_schema")
_LIMIT_KEYS = ("max_tokens", "max_completion_tokens", "max_output_tokens")


def from_messages(messages: Sequence[BaseMessage], options: Mapping[str, Any]) -> ModelRequest:
    system = text_of(messages[0].content) if messages and messages[0].type == "system" else ""
    return from_options(map(_message, reversed(messages)), system, options)


def from_options(
    history: Iterable[HistoryItem], system: str, options: Mapping[str, Any]
) -> ModelRequest:
    """The providers and LangChain's integrations spell the same few options in a few ways."""
    request = ModelRequest(history, system, dict(functions(options.get("tools") or ())))
    request.tools |= functions(options.get("functions") or ())
    request.parallel = options.get("parallel_tool_calls") is not False
    request.max_tokens = next(filter(None, map(options.get, _LIMIT_KEYS)), None)
    request.schema = _output_schema(options)
    choice = options.get("tool_choice") or options.get("function_call") or "auto"
    if isinstance(choice, dict):
        request.parallel &= not choice.get("disable_parallel_tool_use")
        allowed = choice.get("allowed_tools", choice)
        named = allowed.get("tools") or [choice.get("tool", choice)]
        names = [name for name, _ in functions(named)]
        mode = "any" if names else choice.get("type") or next(iter(choice))
        request.choose(allowed.get("mode", mode), names)
    elif choice in request.tools:
        request.choose("any", [choice])
    else:
        request.choose(choice)
    return request


def functions(tools: Iterable[Any]) -> Iterator[tuple[str, Schema]]:
    """The name and schema of each tool that the app, and not the provider, runs."""
    for tool in tools:
        if not isinstance(tool, dict):
            # Google's declarations are protocol buffers.
            is_message = hasattr(type(tool), "pb")
            tool = (
                type(tool).to_dict(tool, use_integers_for_enums=False)
                if is_message
                else convert_to_openai_tool(tool)
            )
        if group := tool.get("functionDeclarations") or tool.get("function_declarations"):
            yield from functions(group)
        elif spec := tool.get("toolSpec"):
            yield spec["name"], spec["inputSchema"]["json"]
        elif tool.get("type", "function") in ("function", "custom", "tool"):
            function = tool.get("function", tool)
            if "name" in function:
                yield function["name"], next(filter(None, map(function.get, _SCHEMA_KEYS)), {})


def text_of(content: Any) -> str:
    """The text of a message's content, which is a string or a list of blocks."""
    if isinstance(content, list):
        return "\n".join(map(text_of, content))
    return str(content.get("text") or "") if isinstance(content, dict) else str(content or "")


def _output_schema(options: Mapping[str, Any]) -> Schema | None:
    if bedrock := (options.get("output_config") or {}).get("textFormat"):
        return dict(json.loads(bedrock["structure"]["jsonSchema"]["schema"]))
    nested = (options.get(name) or {} for name in ("text", "output_config"))
    names = ("response_format", "output_format", "format", "response_schema")
    forms = [*map(options.get, names), *(group.get("format") for group in nested)]
    form = next(filter(None, forms), None)
    if isinstance(form, type):
        function = convert_to_openai_tool(form)["function"]
        return {"title": function["name"], **function["parameters"]}
    if not isinstance(form, dict):
        return {} if form == "json" else None
    if form.get("type") == "text":
        return None
    if form.get("type") == "json_object":
        return {}
    form = form.get("json_schema", form)
    return {"title": form.get("name", ""), **form.get("schema", form)}


def _message(message: BaseMessage) -> HistoryItem:
    if isinstance(message, AIMessage):
        return HistoryItem.of_reply(call["name"] for call in message.tool_calls)
    role = _ROLES.get(message.type, "user")
    return HistoryItem(role, text_of(message.content) if role == "user" else "")
