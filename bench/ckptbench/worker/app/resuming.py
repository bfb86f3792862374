"""Answer a paused thread as a person mostly would: by approving."""

import re
from collections.abc import Mapping, Sequence
from random import Random
from typing import Any

from langgraph.types import Command, Interrupt

from ckptbench.model.profile import Profile
from ckptbench.model.text import Text
from ckptbench.worker.app.expectations import Expectation, expectation_of, words_in
from ckptbench.worker.stand_ins.values.schema import fill

_APPROVAL_RATE = 0.9
"""Assumed. Refusals reach their branches, and a loop that waits for approval soon ends."""
_REPLY_BYTES = 80
_APPROVING = re.compile(
    r"(y|yes|ok|okay|true|(is_)?(approv|accept|confirm)\w*|continue|proceed|allow|done)", re.I
)
_REFUSING = re.compile(r"(n|no|false|deny|denied|(reject|cancel|declin|abort)\w*)", re.I)
_CONFIRMATION = re.compile(
    r"\b(yes|y/n|approv\w*|confirm\w*|proceed|continue|are you sure|ok(ay)?)\b", re.I
)
_OPTION_KEYS = ("options", "choices", "allowed_responses")
# The agent inbox's permissions, with the type of response that each allows.
_INBOX = {
    "allow_accept": "accept",
    "allow_respond": "response",
    "allow_ignore": "ignore",
    "allow_edit": "edit",
}


def answer(
    interrupts: Sequence[Interrupt], key: object, profile: Profile | None = None
) -> Command[Any] | None:
    """The input that resumes a thread; None after `interrupt_before` or `interrupt_after`.

    `key` seeds the answers, so it must differ from one pause to the next.
    """
    if not interrupts:
        return None
    # Always by id: LangGraph would take a bare None or an empty dict for no answer at all.
    answers = {
        interrupt.id: _Person(f"{key}/{place}", profile or Profile()).answer(interrupt)
        for place, interrupt in enumerate(interrupts)
    }
    return Command(resume=answers)


class _Person:
    """A person answers one interrupt, in the form that it asks for."""

    def __init__(self, key: str, profile: Profile) -> None:
        self._key, self._profile = key, profile
        self._random = Random(f"answer {key}")
        self._approves = self._random.random() < _APPROVAL_RATE
        self._text = Text()(f"answer {key}", _REPLY_BYTES)

    def answer(self, interrupt: Interrupt) -> Any:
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
            case {"action_request": _, "config": _}:
                response = self._inbox_response(value)
                return response if expectation_of(value).named_keys else [response]
        if schema:
            return self._approving(fill(schema, self._key, self._profile), schema)
        return self._expected(expectation_of(value), value)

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

    def _expected(self, expected: Expectation, question: Any, name: str = "") -> Any:
        if expected.named_keys:
            return {k: self._expected(v, question, k) for k, v in expected.named_keys.items()}
        if 0 in expected.keys:
            return [self._expected(expected.keys[0], question, name)]
        if expected.kind in (int, float):
            return self._random.randint(1, 3)
        if expected.kind is dict:
            return {}
        if expected.values:
            options = [*expected.values, *_options(question)]
            if all(_REFUSING.fullmatch(str(option)) for option in options):
                options.append(True if isinstance(options[0], bool) else "yes")
            elif all(_APPROVING.fullmatch(str(option)) for option in options):
                options.append(False if isinstance(options[0], bool) else "no")
            elif len(options) == 1:  # Such as "quit"; any other reply takes the other branch.
                options.append(self._text)
            return self._choose(options)
        if expected.kind is bool or (expected.kind is None and _APPROVING.fullmatch(name)):
            return self._approves
        if name:
            return question.get(name, self._text) if isinstance(question, Mapping) else self._text
        if options := _options(question):
            return self._choose(options)
        if _CONFIRMATION.search(" ".join(words_in(question))):
            return "yes" if self._approves else "no"
        return self._text

    def _choose(self, options: Sequence[Any]) -> Any:
        approving = [option for option in options if _APPROVING.fullmatch(str(option))]
        others = [option for option in options if option not in approving]
        if approving and (self._approves or not others):
            return approving[0]
        return self._random.choice(others)


def _options(question: Any) -> list[Any]:
    lists = [question.get(key) for key in _OPTION_KEYS] if isinstance(question, Mapping) else []
    return next((list(found) for found in lists if found and isinstance(found, list | tuple)), [])
