"""Find the form of the JSON that a prompt asks for, where the request itself gives no schema."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

from ckptbench.worker.stand_ins.values.schema import Schema
from ckptbench.worker.stand_ins.values.strings import alternatives

_ASKS_FOR_JSON = re.compile(
    r"\b(respond|reply|answer|return|output|format\w*)\b[^.\n]{0,60}\bjson\b", re.IGNORECASE
)
_ASKS_FOR_ARRAY = re.compile(r"\bjson (array|list)\b|\b(array|list) in json\b", re.IGNORECASE)
_HOLDS_ARRAY = re.compile(r'\bjson object\b|^[^\[]*\{\s*"\w+"\s*:\s*\[', re.IGNORECASE)
_KEYS = re.compile(
    r"\bjson\b[^.\n]{0,60}?\b(?:keys?|fields?)\b:?"
    r"((?:\s*\n\s*(?:[-*]|\d+\.) [^\n]*)+|(?:\([^)]*\)|[^.\n])+)",
    re.IGNORECASE,
)
_FILLERS = ("and", "a", "an", "the", "named", "called")
# How a key is described, and how an example of its value would start.
_STARTS = {
    r"\b(list|array)\b": "[",
    r"\b(bool\w*|true)\b": "true",
    r"\b(int\w{0,4}|number|float)\b": "0",
}
_KINDS = {bool: "boolean", int: "integer", float: "number"}
_OBJECTS = 200  # No more are tried, since a prompt may quote a whole history of them.


def schema_in(prompt: str, json_mode: bool) -> Schema | None:
    """The prompt's last schema, or else that of its last example. None if it wants prose."""
    if not json_mode and not (("JSON" in prompt or "json" in prompt) and _asks(prompt)):
        return None
    schema = _object_in(prompt, json_mode)
    if not json_mode and _ASKS_FOR_ARRAY.search(prompt) and not _HOLDS_ARRAY.search(prompt):
        return {"items": schema or {"type": "string"}}
    return schema


def _object_in(prompt: str, json_mode: bool) -> Schema | None:
    objects = list(_objects(prompt))
    if schemas := [found for found in objects if isinstance(found.get("properties"), dict)]:
        return schemas[-1]
    if objects:
        return _describe(objects[-1])
    # An example with comments or placeholders is not JSON, but its keys are still quoted.
    fields = re.findall(r'"(\w+)"\s*:\s*(\[|true|false|bool|\d)?', prompt)
    fields = fields or _named_keys(prompt)
    if not fields and json_mode:
        fields = [(name, "") for name in re.findall(r"""[`'"](\w+)[`'"]""", prompt) or ["answer"]]
    kinds = {"": "string", "[": "array", "true": "boolean", "false": "boolean", "bool": "boolean"}
    properties = {name: {"type": kinds.get(start, "integer")} for name, start in fields}
    for name, schema in properties.items():
        schema["description"] = re.findall(rf"{name}\b(.*)", prompt)[-1].partition('",')[0]
    return {"properties": properties} if properties else None


def _named_keys(prompt: str) -> list[tuple[str, str]]:
    """Those of `with the keys a (a list) and b`, or of the bullets that follow such words."""
    if not (said := _KEYS.search(prompt)):
        return []
    bullets = re.findall(r"^\s*(?:[-*]|\d+\.) +\W*(\w+)(.*)", said[1], re.MULTILINE)
    inline = re.findall(r"(\w+)\W?( ?\([^)]*\))?", said[1])
    fields = bullets or [(name, about) for name, about in inline if name not in _FILLERS]
    return [
        (name, next((start for word, start in _STARTS.items() if re.search(word, about)), ""))
        for name, about in fields
    ]


def _asks(prompt: str) -> bool:
    return _ASKS_FOR_JSON.search(prompt) is not None


def _objects(prompt: str) -> Iterator[dict[str, Any]]:
    end, decoder = 0, json.JSONDecoder()
    for start in list(re.finditer(r'\{\s*"', prompt))[-_OBJECTS:]:
        if start.start() >= end:
            with contextlib.suppress(ValueError):
                found, end = decoder.raw_decode(prompt, start.start())
                yield found


def _describe(example: object) -> Schema:
    if isinstance(example, dict):
        return {"properties": {name: _describe(value) for name, value in example.items()}}
    if isinstance(example, list):
        return {"items": _describe(example[0] if example else "")}
    if isinstance(example, str) and (words := alternatives(example)):
        return {"enum": words}
    return {"type": _KINDS.get(type(example), "string")}
