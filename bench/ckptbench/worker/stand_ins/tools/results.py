"""Invent a tool's result, or bring a real one to the size that the profile gives."""

import contextlib
import functools
import json
import typing
from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import ToolMessage
from pydantic import TypeAdapter

from ckptbench.model.text import Text
from ckptbench.worker.stand_ins import draws, turns
from ckptbench.worker.stand_ins.installation import StandIns
from ckptbench.worker.stand_ins.values import choices
from ckptbench.worker.stand_ins.values.schema import Filler

_Value = typing.TypeVar("_Value")
_RESULT_BYTES = 2000
_LET_RUN = "Use `ckptbench record`, or give its arguments [choices] in a `--profile`."
_DECLARE = "Use `ckptbench record`, declare the type that it returns, or pass --allow-network."
_TEXT = {"type": "string"}
_PAGES = {"items": {"properties": {"url": _TEXT, "title": _TEXT, "content": _TEXT}}}
# Nodes call these by hand and read their results, whose types are not declared.
_SHAPES: dict[str, dict[str, Any]] = {
    "TavilySearch": {"properties": {"query": _TEXT, "results": _PAGES}},
    "TavilySearchResults": _PAGES,
}


class ToolResult:
    """A tool result is what one call gives where its own outcome is not used as it is."""

    def __init__(
        self, stand_ins: StandIns, tool: Any, call_id: str | None, ordinal: int | None, prompt: str
    ) -> None:
        self._stand_ins = stand_ins
        self._tool, self._call_id, self._ordinal, self._prompt = tool, call_id, ordinal, prompt
        self._given = stand_ins.tool_profile(tool.name).result_bytes

    def invented(self, reason: str) -> Any:
        key, size = self._draw()
        slot = choices.Slot(f"{self._tool.name}.result", "result")
        pick = functools.partial(choices.at, draws.number(key))
        form = choices.chosen(self._stand_ins.profile, slot, pick)
        if self._call_id is None:
            if form == choices.MADE_UP:
                value = self._declared(key, size) or Text()(key, size)
            else:
                value = choices.decoded(choices.written_out(form, Text(), key, size))
            return stood_in(self._stand_ins, self._tool.name, reason, value, _DECLARE)
        has_artifact = self._tool.response_format == "content_and_artifact"
        # An artifact mostly holds the same documents again. A profile's size is that of both.
        text = Text()(key, size // 2 if has_artifact and self._given else size)
        if form != choices.MADE_UP:
            text = str(choices.written_out(form, Text(), key, len(text)))
        stood_in(self._stand_ins, self._tool.name, reason, text, _LET_RUN)
        artifact = [Document(text)] if has_artifact else None
        return ToolMessage(
            text, name=self._tool.name, tool_call_id=self._call_id, artifact=artifact
        )

    def resized(self, real: Any) -> Any:
        """A Command, and data that a node reads, stay as they are."""
        if self._given is None:
            return real
        if isinstance(real, ToolMessage):
            key, size = self._draw()
            # A node may read the artifact, so it stays, and the text has the rest of the size.
            kept = len(json.dumps(real.artifact, default=str)) if real.artifact else 0
            content = _resized(real.content, key, max(0, size - kept))
            return real.model_copy(update={"content": content})
        return _resized(real, *self._draw()) if isinstance(real, str) else real

    def _draw(self) -> tuple[str, int]:
        return draw(self._stand_ins, self._tool.name, self._ordinal, self._prompt)

    def _declared(self, key: str, size: int) -> Any:
        """A value of the type that the tool says it returns, or None."""
        tool, profile = self._tool, self._stand_ins.profile
        if shape := _SHAPES.get(type(tool).__name__):
            return Filler(shape, key, profile, 0).value(size)
        function = getattr(tool, "func", None) or getattr(tool, "coroutine", None) or tool._run
        # An annotation may be anything, and Pydantic has a schema for only some.
        with contextlib.suppress(Exception):
            adapter = TypeAdapter(typing.get_type_hints(function)["return"])
            if (schema := adapter.json_schema()) and schema != _TEXT:
                return adapter.validate_python(Filler(schema, key, profile, 0).value(size))
        return None


def stood_in(stand_ins: StandIns, name: str, reason: str, value: _Value, remedy: str) -> _Value:
    """Count a made-up result, and give it back."""
    stand_ins.tally.add_stand_in(name, reason)
    stand_ins.note("result", f"the result of `{name}`", value, f"`{name}` {reason}. {remedy}")
    return value


def draw(stand_ins: StandIns, name: str, ordinal: int | None, prompt: str) -> tuple[str, int]:
    """The key and the size of the result of the call that is being made now."""
    place = (stand_ins.turn() or turns.TurnState(0, 0)).place(name, prompt)
    stream = (place.sibling, *place.repeats) if ordinal is None else ()
    index = place.visit if ordinal is None else ordinal
    given = stand_ins.tool_profile(name).result_bytes
    size = stand_ins.tally.size(f"tool:{name}", given, _RESULT_BYTES, place.seed, stream, index)
    return place.key, size


def _resized(content: Any, key: str, size: int) -> str:
    """JSON stays JSON, with its keys, since a later node may parse it."""
    try:
        data = json.loads(content)
    except (TypeError, ValueError):
        data = None
    if not isinstance(data, dict | list):
        return Text()(key, size)
    spare = size - len(json.dumps(data))
    if spare < 0:
        bare = len(json.dumps(_shortened(data, 0)))
        data = _shortened(data, max(0, size - bare) / max(1, size - spare - bare))
    elif isinstance(holder := data[-1] if isinstance(data, list) and data else data, dict):
        holder["padding"] = Text()(key, max(0, spare - len(', "padding": ""')))
    else:
        holder.append(Text()(key, max(0, spare - len(', ""'))))
    resized = json.dumps(data)
    # Where its keys and numbers alone are far too large, the size matters more than the form.
    return resized if len(resized) <= 2 * size else Text()(key, size)


def _shortened(data: Any, share: float) -> Any:
    if isinstance(data, dict):
        return {name: _shortened(value, share) for name, value in data.items()}
    if isinstance(data, list):
        return [_shortened(value, share) for value in data]
    return data[: round(len(data) * share)] if isinstance(data, str) else data
