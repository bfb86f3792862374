"""Give a generic reply for a chat model whose provider's wire format is not spoken here."""

import functools
import importlib.metadata
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.outputs import ChatGeneration, ChatResult

from ckptbench.worker import sandbox
from ckptbench.worker.imports import when_imported
from ckptbench.worker.stand_ins import model_time
from ckptbench.worker.stand_ins.installation import StandIns
from ckptbench.worker.stand_ins.messages import model_message
from ckptbench.worker.stand_ins.providers import bedrock, history, reasoning
from ckptbench.worker.stand_ins.replies import tokens
from ckptbench.worker.stand_ins.replies.decision import decide
from ckptbench.worker.stand_ins.replies.requests import from_messages
from ckptbench.worker.stand_ins.tool_log import ToolLog

_WIRE_PACKAGES = {"langchain_openai", "langchain_anthropic", "langchain_groq", "langchain_ollama"}
_FIRST_GENAI_OVER_HTTP = 4  # Before this major version, langchain-google-genai used gRPC.
_refused: set[type] = set()


def intercept(stand_ins: StandIns) -> None:
    base: Any = BaseChatModel
    generate, agenerate = base._generate_with_cache, base._agenerate_with_cache
    should_stream = base._should_stream

    def generating(model: Any, messages: Any, *args: Any, **options: Any) -> Any:
        if _route(model, stand_ins) == "wire":
            with history.shortened(model, messages, options) as needed:
                return generate(model, needed, *args, **options)
        if _route(model, stand_ins) == "own":
            with _Trial(model, stand_ins.tools) as trial:
                trial.result = generate(model, messages, *args, **options)
            if not trial.refused:
                return trial.result
        model_time.block()
        return _generic(stand_ins, model, messages, options)

    async def agenerating(model: Any, messages: Any, *args: Any, **options: Any) -> Any:
        if _route(model, stand_ins) == "wire":
            with history.shortened(model, messages, options) as needed:
                return await agenerate(model, needed, *args, **options)
        if _route(model, stand_ins) == "own":
            with _Trial(model, stand_ins.tools) as trial:
                trial.result = await agenerate(model, messages, *args, **options)
            if not trial.refused:
                return trial.result
        await model_time.wait_async()
        return _generic(stand_ins, model, messages, options)

    def streaming(model: Any, **options: Any) -> bool:
        """`stream` falls back to `invoke` where this is false."""
        if stand_ins.tape and not stand_ins.tape.may_stream():
            return False
        return _route(model, stand_ins) != "generic" and should_stream(model, **options)

    base._generate_with_cache, base._agenerate_with_cache = generating, agenerating
    base._should_stream = streaming
    when_imported("langchain.agents.factory", functools.partial(_forbid_retries, stand_ins.tools))


def _forbid_retries(tools: ToolLog, factory: Any) -> None:
    """An agent stores each output that its validators refuse, and a real model makes few."""
    handle = getattr(factory, "_handle_structured_output_error", None)

    def handling(error: Exception, *args: Any) -> Any:
        is_invented = getattr(error, "tool_name", None) in tools.invented.keys() - tools.scripted
        return (False, "") if is_invented or not handle else handle(error, *args)

    factory._handle_structured_output_error = handling


class _Trial(sandbox.WatchedCall):
    """A trial is a call of the app's own model, which is replaced if it tries to reach out."""

    def __init__(self, model: Any, tools: ToolLog) -> None:
        super().__init__()
        self._model, self._tools = model, tools

    def __exit__(self, *raised: Any) -> bool:
        handled = super().__exit__(*raised)
        if self.refused:
            _refused.add(type(self._model))
        elif self.result:
            replies = (generation.message for generation in self.result.generations)
            calls = (call for reply in replies for call in getattr(reply, "tool_calls", ()))
            self._tools.scripted.update(call["name"] for call in calls)
        return handled


def _route(model: Any, stand_ins: StandIns) -> str:
    """`wire` if it may simply be called, `generic` if it must not be, or else `own`."""
    if stand_ins.tape:  # It may have the answer, in any provider's format.
        return "wire" if _route_of(model.__class__) == "wire" else "own"
    if type(model) in _refused or getattr(model, "_use_vertexai", False):
        return "generic"
    return _route_of(model.__class__)


@functools.cache
def _route_of(kind: Any) -> str:
    if any(base.__module__ == "ckptbench.kit.model" for base in kind.__mro__):
        return "wire"
    module = kind._generate.__module__
    package = module.partition(".")[0]
    if package == "langchain_google_genai":
        major = int(importlib.metadata.version(package).partition(".")[0])
        return "wire" if major >= _FIRST_GENAI_OVER_HTTP else "generic"
    if not package.startswith("langchain_") or package == "langchain_core" or "fake" in module:
        return "own"
    packages = {base.__module__.partition(".")[0] for base in kind.__mro__}
    return "wire" if packages & _WIRE_PACKAGES else "generic"


def _generic(stand_ins: StandIns, model: Any, messages: Any, options: dict[str, Any]) -> ChatResult:
    own = {"format": model.format} if getattr(model, "format", None) else {}
    request = from_messages(messages, own | options)
    reply = decide(stand_ins, request)
    stand_ins.note_reply()
    schemas = {"tools": request.tools, "format": request.schema}
    read = tokens.count(tokens.characters_in_messages(messages), schemas)
    message = model_message(reply.key, reply.text, reply.calls, read)
    provider = model._get_ls_params().get("ls_provider")
    if provider == bedrock.PROVIDER:
        bedrock.reshape(stand_ins, model, message, reply.key)
    else:
        message.additional_kwargs |= reasoning.as_extras(stand_ins, reply.key)
    # LangChain trusts a reply's token counts only if the model's own provider gave them.
    message.response_metadata["model_provider"] = provider
    return ChatResult(generations=[ChatGeneration(message=message)])
