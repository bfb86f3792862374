"""Play a saved conversation back, turn by turn."""

import functools
import json
from random import Random
from typing import Any

from langchain_core.messages import BaseMessage, messages_from_dict

from ckptbench.model.conversation import Fields, SavedConversation
from ckptbench.worker.replay.rewording import Rewording, Vocabulary
from ckptbench.worker.stand_ins import model_time
from ckptbench.worker.stand_ins.messages import model_message, seeded_id

_TYPES = {"user": "human", "assistant": "ai", "system": "system", "tool": "tool"}
_UNIQUE_BYTES = 6  # Enough that no two of a million messages are likely to get the same id.


class Replay:
    """A replay gives each turn's input and replies, and starts over, reworded, at the end."""

    def __init__(self, conversation: SavedConversation) -> None:
        self._name, self._turns = conversation.name, conversation.turns
        self._replies: list[BaseMessage] = []
        self._rewording = functools.lru_cache(1)(lambda lap: Rewording(self._vocabulary, lap))
        self._first_use: dict[str, tuple[int, int]] = {}
        for index, turn in enumerate(self._turns):
            for number, (_, body) in enumerate(turn):
                self._first_use.setdefault(str(_fields(body).get("id")), (index, number))

    @functools.cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary([[_fields(body) for _, body in turn] for turn in self._turns])

    def user_turn(self, turn: int, seed: int) -> dict[str, Any]:
        saved = self._turns[turn % len(self._turns)]
        messages = [self._message(turn, number, seed) for number in range(len(saved))]
        replies = (n for n, (role, _) in enumerate(saved) if role in ("assistant", "tool"))
        split = next(replies, len(saved))
        self._replies = messages[split:]
        return {"messages": messages[:split]}

    def replies(self) -> list[BaseMessage]:
        """Those of the turn last asked for."""
        for reply in self._replies:
            if reply.type == "ai":
                model_time.wait()
        return list(self._replies)

    def _message(self, turn: int, number: int, seed: int) -> BaseMessage:
        lap, index = divmod(turn, len(self._turns))
        role, body = self._turns[index][number]
        fields, key = _fields(body), f"{seed}/{turn}/{number}"
        saved_id = str(fields.get("id") or "")
        if lap:
            fields = self._rewording(lap)(fields)
        if role == "assistant" and not (isinstance(body, Fields) and body.complete):
            calls = fields.get("tool_calls", ())
            usual = model_message(key, str(fields["content"]), [(c["name"], {}) for c in calls])
            fields = usual.model_dump() | fields
        elif not saved_id:
            fields["id"] = seeded_id(key)
        elif self._first_use[saved_id] != (turn, number):
            fields["id"] = _another_id(saved_id, key)  # add_messages would replace the first.
        kind = fields.pop("type", role)
        kind = _TYPES.get(kind, kind)
        if kind == "tool":
            fields.setdefault("tool_call_id", seeded_id(f"call {key}"))
        try:
            return messages_from_dict([{"type": kind, "data": fields}])[0]
        except (ValueError, TypeError, KeyError):  # Their text would quote the message.
            where = f"{self._name}: message {number + 1} of turn {index + 1}"
            raise ValueError(f"{where} has fields that LangChain does not accept") from None


def _fields(body: str | Fields) -> dict[str, Any]:
    return {"content": body} if isinstance(body, str) else dict(json.loads(body.json))


def _another_id(saved: str, key: str) -> str:
    """An id as long as the saved one, unless that is too short to be unique."""
    random = Random(f"id {key}")
    prefix = saved[: -2 * _UNIQUE_BYTES]
    varied = (random.choice("0123456789abcdef") if c in "0123456789abcdef" else c for c in prefix)
    return "".join(varied) + random.randbytes(_UNIQUE_BYTES).hex()
