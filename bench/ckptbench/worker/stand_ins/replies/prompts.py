"""Read the JSON that a prompt shows, as a schema or as an example."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

from ckptbench.worker.stand_ins.values.schema import Schema

_KINDS = {bool: "boolean", int: "integer", float: "number"}
_OBJECTS = 200  # No more are tried, since a prompt may quote a whole history of them.


def schema_in(prompt: str) -> Schema | None:
    """The prompt's last schema, or else that of its last example."""
    objects = list(_objects(prompt))
    if schemas := [found for found in objects if isinstance(found.get("properties"), dict)]:
        return schemas[-1]
    return _describe(objects[-1]) if objects else None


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
    return {"type": _KINDS.get(type(example), "string")}
