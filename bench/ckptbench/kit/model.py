"""A chat model that needs no provider."""

from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool

from ckptbench.model.profile import Distribution
from ckptbench.model.text import Text
from ckptbench.worker.stand_ins import model_time, turns
from ckptbench.worker.stand_ins.installation import StandIns, serving
from ckptbench.worker.stand_ins.messages import model_message
from ckptbench.worker.stand_ins.providers import reasoning
from ckptbench.worker.stand_ins.replies import tokens
from ckptbench.worker.stand_ins.replies.decision import REPLY_BYTES, Decision
from ckptbench.worker.stand_ins.replies.requests import from_messages

ToolCall = tuple[str, dict[str, Any]]


class ScriptedChatModel(BaseChatModel):
    """A scripted chat model gives seeded replies, with a real model's size and metadata.

    A conversation is the same under every reducer and backend.
    """

    size: int = REPLY_BYTES
    """Bytes in a reply."""
    payload: str = "text"
    tool_calls: int = 0
    """How many of the bound tools it calls, in parallel, before each answer."""
    script: Callable[[list[BaseMessage]], str | list[ToolCall] | AIMessage | None] | None = None
    """Decides a reply: its text, its (tool, arguments) calls, or None for the usual answer."""
    tools: list[dict[str, Any]] = []  # noqa: RUF012 (Pydantic copies defaults)
    tool_choice: Any = None

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools: Sequence[Any], **options: Any) -> "ScriptedChatModel":
        schemas = [convert_to_openai_tool(tool).get("function") for tool in tools]
        bound = {"tools": list(filter(None, schemas)), "tool_choice": options.get("tool_choice")}
        return self.model_copy(update=bound)

    async def _agenerate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **options: Any
    ) -> ChatResult:
        await model_time.wait_async()
        return await super()._agenerate(messages, stop, run_manager, has_waited=True, **options)

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **options: Any
    ) -> ChatResult:
        if not options.get("has_waited"):
            model_time.block()
        # Not the message's id, which LangGraph makes up at random where there is none.
        key = f"{len(messages)} {str(messages[-1].content)[:100]}"
        stand_ins = serving()
        reply = self.script(messages) if self.script else None
        is_profiled = reply is None and "size" not in self.model_fields_set
        if reply is None:
            reply = self._usual(stand_ins, messages, key)
        elif isinstance(reply, list):
            stand_ins.tools.scripted.update(name for name, _ in reply)
        elif isinstance(reply, AIMessage):
            stand_ins.tools.scripted.update(call["name"] for call in reply.tool_calls)
        if isinstance(reply, str | list):
            text, calls = (reply, []) if isinstance(reply, str) else ("", reply)
            read = tokens.count(tokens.characters_in_messages(messages), {"tools": self.tools})
            reply = model_message(f"{key} {messages[-1].id}", text, calls, read)
            if is_profiled:
                reply.additional_kwargs |= reasoning.as_extras(stand_ins, str(reply.id))
        return ChatResult(generations=[ChatGeneration(message=reply)])

    def _usual(
        self, stand_ins: StandIns, messages: list[BaseMessage], key: str
    ) -> str | list[ToolCall]:
        """What the arguments say, and the profile's choice wherever they were left out."""
        request = from_messages(messages, {"tools": self.tools, "tool_choice": self.tool_choice})
        turn = stand_ins.turn() or turns.TurnState(0, len(messages), _turns_in(messages))
        decision, profile = (
            Decision(stand_ins, request, turn, self.payload),
            stand_ins.agent_profile(),
        )
        rounds, width = profile.rounds or Distribution.fixed(0), profile.parallel_calls
        if self.script or "tool_calls" in self.model_fields_set:
            count = 0 if self.script else self.tool_calls
            rounds, width = Distribution.fixed(min(count, 1)), Distribution.fixed(count)
        may_call = request.must_call or rounds.mean
        if may_call and (calls := decision.calls(rounds, width)):
            return list(calls)
        if "size" not in self.model_fields_set:
            if not self.script and (formed := decision.formed_answer()):
                return formed
            if profile.reply_bytes:
                return decision.prose()
            stand_ins.tally.add_bytes("reply", self.size, profiled=False)
        text = Text(self.payload)(key, self.size)
        stand_ins.note("reply", "a model's reply", text, "Give the ScriptedChatModel a `script`.")
        return text


def _turns_in(messages: list[BaseMessage]) -> int:
    return sum(isinstance(message, HumanMessage) for message in messages)
