"""What the loopback provider says, in no provider's format."""

import json
import re
from dataclasses import dataclass, field
from pydoc_data.topics import topics
from random import Random

_PROSE = " ".join(" ".join(dict.fromkeys(topics.values())).split())


def prose(random, median, spread=0.6):
    """Real English, of a log-normal length."""
    size = min(max(round(random.lognormvariate(0, spread) * median), 3), 100_000)
    start = random.randrange(len(_PROSE) - size)
    return _PROSE[start : start + size].strip() or "yes"


@dataclass
class Asked:
    """A request, in no provider's format."""

    said: list
    """Pairs of a role (`user`, `assistant` or `tool`) and its text."""
    tools: dict
    """The schema of each one's arguments, by name."""
    must_call: list
    schema: dict | None
    reasons: bool
    random: Random = None

    @property
    def rounds(self):
        """How often the model has had results since the user last spoke."""
        roles = "".join(role[0] for role, _ in self.said)
        return len(re.findall("t+", roles.rpartition("u")[2]))


@dataclass
class Reply:
    text: str = ""
    calls: list = field(default_factory=list)
    """Pairs of a tool's name and its arguments."""


def fill(schema, random, root=None, name="", depth=0):
    """A value of a JSON schema."""
    root = root or schema
    if "$ref" in schema:
        found = root
        for part in schema["$ref"].split("/")[1:]:
            found = found[part]
        return fill(found, random, root, name, depth)
    if options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        real = [each for each in options if each.get("type") != "null"] or options
        return fill(random.choice(real if depth < 5 else options), random, root, name, depth + 1)
    if values := schema.get("enum") or ([schema["const"]] if "const" in schema else None):
        return random.choice(values)
    kind = schema.get("type", "object" if "properties" in schema else "string")
    kind = (kind[0] if isinstance(kind, list) else kind).lower()
    if kind == "object":
        return {
            key: fill(inner, random, root, key, depth + 1)
            for key, inner in schema.get("properties", {}).items()
            if key in schema.get("required", [key] if depth < 5 else [])
        }
    if kind == "array":
        count = max(random.randint(1, 3) if depth < 5 else 0, schema.get("minItems", 0))
        items = range(min(count, schema.get("maxItems", count)))
        return [fill(schema.get("items", {}), random, root, name, depth + 1) for _ in items]
    if kind in ("integer", "number"):
        low = schema.get("minimum", schema.get("exclusiveMinimum", 0) + 1)
        return min(low + random.randint(0, 4), schema.get("maximum", low + 4))
    if kind in ("boolean", "null"):
        return random.random() < 0.5 if kind == "boolean" else None
    if schema.get("format") in ("date", "date-time"):
        return "2026-03-14" + "T09:30:00Z" * (schema["format"] != "date")
    if re.search("path|file", name):
        return f"/{random.randbytes(4).hex()}.md"
    text = prose(random, 900 if re.search("content|text|report|summary", name) else 60)
    return text.ljust(schema.get("minLength", 0), ".")[: schema.get("maxLength")]


def usual_reply(asked):
    """Mostly a call or two of random tools, less often after each result, and then text."""
    random = asked.random
    calls = random.random() < (0.7, 0.3, 0.1, 0)[min(asked.rounds, 3)]
    if names := asked.must_call or (calls and list(asked.tools)):
        count = 1 if asked.must_call else random.choice([1, 1, 1, 2])
        chosen = random.choices(names, k=count)
        return Reply(calls=[(name, fill(asked.tools[name], random)) for name in chosen])
    return Reply(json.dumps(fill(asked.schema, random)) if asked.schema else prose(random, 600))
