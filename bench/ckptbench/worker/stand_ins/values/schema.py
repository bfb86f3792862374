"""Seeded values for JSON schemas, in the standard dialect and in Gemini's."""

import ast
import contextlib
import json
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from ckptbench.model.profile import Choice, Profile
from ckptbench.model.text import Text
from ckptbench.worker.stand_ins import draws
from ckptbench.worker.stand_ins.values import choices, strings
from ckptbench.worker.stand_ins.values.choices import MADE_UP, Slot
from ckptbench.worker.stand_ins.values.meanings import first_index, is_ending, is_fault, is_score

Schema = dict[str, Any]

_ITEMS = 2  # In an array: enough to fan out.
_DEPTH = 6  # Below this, and inside a recursion, only what is required is filled.
_PATIENCE = 3  # A loop's repeats before a choice named like an ending is taken.
# A loop's repeats at which every field of an output approves. Other choices alternate, so
# both odd and even ones are among them.
_APPROVING_REPEATS = (2, 5, 11)
STEERED_REPEATS = 5
"""A loop's repeats before a choice gives way, or keeps to its first value, so that it ends."""
_LARGEST_NUMBER = 3
_QUOTED = r"""['"`]([\w -]{1,30})['"`]"""
_APPENDED = re.compile(r"(?:^|\n\n)\{(\w+: .*)\}$")
_TEXT_KEYWORDS = ("pattern", "format")
_VALUE_KEYWORDS = re.compile(r"m(in|ax)[A-Zi]\w+|exclusive\w+|multipleOf|(unique|prefix)Items")


def fill(schema: Schema, key: object, profile: Profile = Profile(), title: str = "") -> Any:  # noqa: B008
    """A value that fits the schema, and depends only on the arguments."""
    return Filler(schema, key, profile, draws.number(str(key)), title=title).value()


class Filler:
    """A filler makes one value for a schema. Successive positions cycle through its choices."""

    def __init__(
        self,
        schema: Schema,
        key: object,
        profile: Profile,
        position: int,
        *,
        title: str = "",
        repeat: int = 0,
        is_output: bool = False,
        payload: str = "text",
        prompt: str = "",
        referred: Mapping[str, str] | None = None,
    ) -> None:
        self._profile, self._referred = profile, referred or {}
        self._prompt, self._is_output = prompt, is_output
        self._approves = is_output and repeat in _APPROVING_REPEATS
        self._root, self._key, self._position, self._repeat = schema, key, position, repeat
        self._title = title or schema.get("title", "")
        self._text = Text(payload)
        self._choices: dict[str, int] = {}
        self._scale, self._free_bytes = 1.0, 0

    def value(self, size: int | None = None) -> Any:
        """With a size, free text is stretched so that the JSON has about that many bytes."""
        value = self._value(self._root, "", "", ())
        if size is None or not self._free_bytes:
            return value
        self._scale = max(0, 1 + (size - len(json.dumps(value))) / self._free_bytes)
        return self._value(self._root, "", "", ())

    def _value(self, schema: Any, name: str, path: str, refs: tuple[str, ...]) -> Any:
        schema = _restored(schema) if isinstance(schema, dict) else {}
        if ref := schema.get("$ref") or schema.get("ref"):
            rest = {k: v for k, v in schema.items() if k not in ("$ref", "ref")}
            return self._value(self._resolve(ref) | rest, name, path, (*refs, ref))
        brief = len(refs) > len(set(refs)) or path.count("/") > _DEPTH
        for keyword in ("allOf", "anyOf", "oneOf", "any_of"):
            if parts := schema.get(keyword):
                rest = {k: v for k, v in schema.items() if k != keyword}
                if keyword == "allOf":
                    return self._value(self._merged([*parts, rest]), name, path, refs)
                # LangChain cuts a recursion short with an empty schema, which only null fits.
                options = [part for part in parts if part and _kind_of(part) != "null"]
                if not options or (brief and len(options) < len(parts)):
                    return None
                if list(map(_kind_of, options)) == ["number", "string"]:
                    options = options[:1]  # A Decimal, whose string must be a number too.
                if brief:
                    options = [min(options, key=lambda option: str(option).count("ref'"))]
                return self._value(rest | self._choose(options, f"{name}|"), name, path, refs)
        if name and (steered := self._steered(schema, name, path)) != MADE_UP:
            return steered
        if "const" in schema:
            return schema["const"]
        if options := [option for option in schema.get("enum") or () if option is not None]:
            # A list's items differ, except verdicts, which a loop may need to agree.
            return self._choose(options, name, _item_number(path) if options[2:] else 0)
        kind = _kind_of(schema)
        if kind == "boolean":
            return not is_fault(name) if self._approves else self._choose([False, True], name)
        if schema.get("default") not in (None, "", [], {}) and not is_score(name):
            return schema["default"]
        match kind:
            case "null":
                return None
            case "object":
                return self._object(schema, name, path, refs, brief)
            case "array":
                return self._array(schema, name, path, refs, brief)
            case "integer" | "number":
                return self._number(schema, name, path, kind == "integer")
        return self._string(schema, name, path)

    def _steered(self, schema: Schema, name: str, path: str) -> Any:
        """The value that a choice gives, or else MADE_UP. A list's choice may be for its items."""
        kind = "enum" if "enum" in schema or "const" in schema else _kind_of(schema)
        if not schema.get("properties") and (kind == "object" or "type" not in schema):
            kind = "any" if kind in ("object", "string") else kind
        has_options = kind in ("enum", "boolean") or (kind != "string" and is_score(name))

        def pick(choice: Choice) -> Any:
            is_late = self._repeat >= STEERED_REPEATS
            if is_late and has_options:
                return MADE_UP
            if (is_late and self._is_output) or (self._approves and MADE_UP in choice.values):
                return choice.values[0]
            if len(set(choice.weights)) == 1:
                return self._in_turn(choice.values, name)
            return choices.at(self._position, choice)

        told = (str(schema.get("description", "")), self._prompt)
        value = choices.chosen(self._profile, Slot(f"{self._title}.{name}", kind, told), pick)
        if value == MADE_UP or choices.REFERENCE.fullmatch(str(value)):
            return self._referred.get(value, MADE_UP)
        size = strings.assumed_bytes(name) * str(value).count(MADE_UP)
        value = choices.written_out(value, self._text, f"{self._key} {path}", size)
        value = value if kind == "string" else choices.decoded(value)
        return MADE_UP if kind == "array" and not isinstance(value, list) else value

    def _resolve(self, ref: str) -> Schema:
        node = self._root
        for part in ref.split("/")[1:]:
            node = node.get(part) or node.get(part.lstrip("$")) or {}
        return node

    def _merged(self, parts: list[Schema]) -> Schema:
        merged: Schema = {}
        for part in parts:
            joined = {k: merged[k] | part[k] for k in ("properties",) if k in merged and k in part}
            if "$ref" in part and any("properties" in other for other in parts):
                merged = self._merged([merged, self._resolve(part["$ref"])])
            else:
                merged |= part | joined
        return merged

    def _choose(self, options: Sequence[Any], name: str, later: int = 0) -> Any:
        endings = [option for option in options if isinstance(option, str) and is_ending(option)]
        if endings and self._repeat >= _PATIENCE:
            options = endings
        return self._in_turn(options, name, later)

    def _in_turn(self, options: Sequence[Any], name: str, later: int = 0) -> Any:
        if len(options) == 1:
            return options[0]
        # Each later field slips a place on laps of its own, so that combinations come up too.
        field = self._choices.setdefault(name, len(self._choices))
        lap = self._position // len(options)
        return options[(self._position + later + (lap & field).bit_count()) % len(options)]

    def _object(
        self, schema: Schema, name: str, path: str, refs: tuple[str, ...], brief: bool
    ) -> dict[str, Any]:
        fields, required = schema.get("properties") or {}, schema.get("required", ())
        if not fields and isinstance(values := schema.get("additionalProperties"), dict):
            fields = dict.fromkeys(self._keys(schema), values)
            required = fields if schema.get("minProperties") else ()
        return {
            field: self._value(inner, field, f"{path}/{field}", refs)
            for field, inner in fields.items()
            if not brief or field in required
        }

    def _keys(self, schema: Schema) -> list[str]:
        """Those of a mapping. Its schema never says that they must be numbers, so they are."""
        names = schema.get("propertyNames") or {}
        names = self._resolve(names["$ref"]) if "$ref" in names else names
        count = max(1, int(_bound(schema, "minProperties", 1)))
        made = (strings.formatted(names, "", f"{self._key} {n}") for n in range(count))
        return names.get("enum") or [key or str(n) for n, key in enumerate(made, 1)]

    def _array(
        self, schema: Schema, name: str, path: str, refs: tuple[str, ...], brief: bool
    ) -> list[Any]:
        items = schema.get("prefixItems") or schema.get("items")
        if not isinstance(items, list):
            least = int(_bound(schema, "minItems", 0))
            most = int(_bound(schema, "maxItems", max(least, _ITEMS)))
            is_least = brief or items == {}
            items = [items] * (least if is_least else max(least, min(most, _ITEMS)))
        values = [self._value(item, name, f"{path}/{n}", refs) for n, item in enumerate(items)]
        if schema.get("uniqueItems"):
            return [value for n, value in enumerate(values) if value not in values[:n]]
        return values

    def _number(self, schema: Schema, name: str, path: str, whole: bool) -> float:
        span = _bound(schema, "exclusiveMaximum", math.inf) - _bound(schema, "exclusiveMinimum", 0)
        step = schema.get("multipleOf") or (1 if whole else min(0.01, abs(span) / 4 or 0.01))
        low = max(
            _bound(schema, "minimum", -math.inf),
            _bound(schema, "exclusiveMinimum", -math.inf) + step,
        )
        high = min(
            _bound(schema, "maximum", math.inf), _bound(schema, "exclusiveMaximum", math.inf) - step
        )
        # The numbers in a list count upwards, so that they suit a set or a range too.
        item = _item_number(path)
        drawn = 1 + draws.number(str(self._key), path.removesuffix(f"/{item}")) % _LARGEST_NUMBER
        # A pilot meets the largest, in case it picks an item of a list that is too short for it.
        value: float = (_LARGEST_NUMBER if choices.listeners else drawn) + item
        if whole and (first := first_index(schema, name)) is not None:
            # Only the first item is sure to exist. An array of indexes names that many.
            value = first + item
        elif is_score(name):
            # Apps loop until a score passes a threshold, so it takes both ends of its range.
            said = re.search(r"(\d+)(?:\.0)? ?(?:-|to|and) ?(\d+)", str(schema.get("description")))
            ends = [int(end) for end in said.groups()] if said else [0, 100 if whole else 1]
            pairs = zip((low, high), ends, strict=True)
            extremes = [end if math.isinf(limit) else limit for limit, end in pairs]
            value = extremes[-1] if self._approves else self._choose(extremes, name)
        elif strings.words_of(name)[-1] == "year":
            value += 2023
        value = min(max(value, low), high)
        if schema.get("multipleOf") or whole:
            value = math.ceil(value / step) * step
            value = value - step if value > high else value
        return int(value) if whole else float(value)

    def _string(self, schema: Schema, name: str, path: str) -> str:
        description = str(schema.get("description"))
        if re.search(rf"{_QUOTED}[^.]*\bor\b[^.]*{_QUOTED}", description):
            return str(self._choose(re.findall(_QUOTED, description), name))
        if re.search(r"\byes ?(or|/) ?no\b", description, re.IGNORECASE):
            return str(self._choose(["no", "yes"], name))
        key = f"{self._key} {path}"
        least, most = _bound(schema, "minLength", 1), _bound(schema, "maxLength", math.inf)
        # A setting may become part of a path or of a store's namespace.
        is_setting = self._title in ("config", "context") and not strings.is_paragraph(name)
        value = strings.formatted(schema, name, key, "slug" if is_setting else "")
        if value is not None and ("pattern" in schema or least <= len(value) <= most):
            return value
        size = int(min(max(round(strings.assumed_bytes(name) * self._scale), least), most))
        self._free_bytes += size
        text = self._text(key, size)
        text = text.replace(".", ",") if self._title == "input" else text
        return f"{text[:-1]}s" if text.endswith(" ") else text


def _item_number(path: str) -> int:
    """A value's place in its list, or 0 where it is in none."""
    last = path.rpartition("/")[2]
    return int(last) if last.isdigit() else 0


def _restored(schema: Schema) -> Schema:
    """Anthropic's client moves the keywords that its API lacks to the end of the description."""
    description = str(schema.get("description"))
    if not (appended := _APPENDED.search(description)):
        return schema
    schema = schema | {"description": description[: appended.start()]}
    for pair in re.split(r", (?=\w+: )", appended[1]):
        keyword, _, value = pair.partition(": ")
        if keyword in _TEXT_KEYWORDS:
            schema[keyword] = value
        elif _VALUE_KEYWORDS.fullmatch(keyword):
            with contextlib.suppress(ValueError, SyntaxError):
                schema[keyword] = ast.literal_eval(value)
    return schema


def _kind_of(schema: Schema) -> str:
    kinds = schema.get("type") or []
    named = [kind.lower() for kind in ([kinds] if isinstance(kinds, str) else kinds)]
    if named:
        return str(next((kind for kind in named if kind != "null"), "null"))
    if "properties" in schema:
        return "object"
    return "array" if "items" in schema else "string"


def _bound(schema: Schema, keyword: str, default: float) -> float:
    """Gemini spells keywords in snake case too, and sends whole numbers as strings."""
    value = schema.get(keyword, schema.get("_".join(strings.words_of(keyword))))
    return default if value is None or isinstance(value, bool) else float(value)
