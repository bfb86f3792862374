"""Answer a paused thread as a person mostly would: by approving."""

import functools
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from random import Random
from typing import Any

from langgraph.types import Command, Interrupt

from ckptbench.model.profile import Profile
from ckptbench.model.text import Text
from ckptbench.worker.stand_ins.values import choices
from ckptbench.worker.stand_ins.values.meanings import is_approving
from ckptbench.worker.stand_ins.values.schema import fill

_APPROVAL_RATE = 0.9
"""Assumed. Refusals reach their branches, and a loop that waits for approval soon ends."""
_REPLY_BYTES = 80
_REFUSING = re.compile(r"(n|no|false|deny|denied|(reject|cancel|declin|abort)\w*)", re.I)
_OPTION_KEYS = ("options", "choices", "allowed_responses")
# The agent inbox's permissions, with the type of response that each allows.
_INBOX = {
    "allow_accept": "accept",
    "allow_respond": "response",
    "allow_ignore": "ignore",
    "allow_edit": "edit",
}


def answer(
    asked: Mapping[str, Sequence[Interrupt]],
    key: tuple[int, ...],
    earlier: Counter[str],
    profile: Profile,
) -> Command[Any] | None:
    """The input that answers each node; None after `interrupt_before` or `interrupt_after`.

    `key` is the seed, the turn and the pause's number in it. `earlier` has how often each node has
    paused in this turn.
    """
    # Always by id: LangGraph would take a bare None or an empty dict for no answer at all.
    answers: dict[str, Any] = {}
    for node, interrupts in asked.items():
        for each in interrupts:
            person = _Person(f"{key}/{len(answers)}", profile)
            answers[each.id] = person.answer(each, node, sum(key), earlier[node] + 1)
    return Command(resume=answers) if answers else None


def is_refusal(value: Any) -> bool:
    return any(_REFUSING.fullmatch(word) for word in _words_in(choices.decoded(value)))


def weights_of(values: Sequence[Any]) -> list[float]:
    """Those that approve, or else those that do not refuse, share nine answers in ten."""
    others = [value for value in values if not is_refusal(value)]
    usual = [v for v in others if any(map(is_approving, _words_in(choices.decoded(v))))] or others
    share = round(_APPROVAL_RATE / (1 - _APPROVAL_RATE)) * (len(values) - len(usual))
    return [share if share and value in usual else len(usual) or 1 for value in values]


def _words_in(value: Any) -> list[str]:
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return [word for item in items for word in _words_in(item)]
    return [str(value)]


class _Person:
    """A person answers one interrupt, in the form that it asks for."""

    def __init__(self, key: str, profile: Profile) -> None:
        self._key, self._profile = key, profile
        self._random = Random(f"answer {key}")
        self._approves = self._random.random() < _APPROVAL_RATE
        self._text = Text()(f"answer {key}", _REPLY_BYTES)

    def answer(self, interrupt: Interrupt, node: str, position: int, ordinal: int) -> Any:
        value = interrupt.value
        schema = getattr(interrupt, "response_schema", None)
        match value:
            case {"action_requests": actions, "review_configs": reviews}:
                allowed = {r["action_name"]: r["allowed_decisions"] for r in reviews}
                return {"decisions": [self._decision(a, allowed[a["name"]]) for a in actions]}
            case {"type": "tool_approval"} if schema:
                mapping = schema.get("discriminator", {}).get("mapping")
                return self._decision(
                    value, list(mapping or [schema["properties"]["type"]["const"]])
                )
            case [{"action_request": _, "config": _}, *_]:
                return [self._inbox_response(request) for request in value]
        if schema:
            return self._approving(fill(schema, self._key, self._profile), schema)
        slot = choices.Slot(f"{node}.resume", "answer", (str(value),))
        form = choices.chosen(self._profile, slot, functools.partial(choices.at, position), ordinal)
        if form != choices.MADE_UP:
            return choices.decoded(choices.written_out(form, Text(), self._key, _REPLY_BYTES))
        match value:
            case {"action_request": _, "config": _}:
                return [self._inbox_response(value)]
        return self._choose(options) if (options := _options(value)) else self._text

    def _decision(self, action: Mapping[str, Any], allowed: list[str]) -> dict[str, Any]:
        """For LangChain's HumanInTheLoopMiddleware."""
        edited = {"name": action["name"], "args": action.get("args", action.get("arguments"))}
        details: dict[str, dict[str, Any]] = {
            "edit": {"edited_action": edited},
            "reject": {"message": self._text},
            "respond": {"message": self._text},
        }
        kind = self._choose(allowed)
        return {"type": kind, **details.get(kind, {})}

    def _inbox_response(self, request: Mapping[str, Any]) -> dict[str, Any]:
        allowed = [kind for flag, kind in _INBOX.items() if request["config"].get(flag)]
        kind = self._choose(allowed or ["accept"])
        arguments = {"response": self._text, "edit": request["action_request"]}
        return {"type": kind, "args": arguments.get(kind)}

    def _approving(self, value: Any, schema: Mapping[str, Any]) -> Any:
        """A value made from a schema, with this person's verdict in place of chance."""
        if isinstance(value, bool):
            return self._approves
        if "enum" in schema:
            return self._choose(schema["enum"])
        if isinstance(value, dict):
            properties = schema.get("properties", {})
            return {k: self._approving(v, properties.get(k, {})) for k, v in value.items()}
        return value

    def _choose(self, options: Sequence[Any]) -> Any:
        approving = [option for option in options if is_approving(option)]
        others = [option for option in options if option not in approving]
        if approving and (self._approves or not others):
            return approving[0]
        return self._random.choice(others)


def _options(question: Any) -> list[Any]:
    lists = [question.get(key) for key in _OPTION_KEYS] if isinstance(question, Mapping) else []
    return next((list(found) for found in lists if found and isinstance(found, list | tuple)), [])
