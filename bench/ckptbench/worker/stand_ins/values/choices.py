"""The slots into which made-up values go, and the profile's choices that steer them.

## Choices

These are the keys under `[choices]`. With several apps in a run, `APP:` may stand before each.

- `Schema.name` or `tool.name` is a field of structured output or an argument, and `name` alone is
  that of every schema and tool. `tool.result` is the form of a made-up result.
- `NODE.reply` is a model's text in that node and its routers, with `__start__` for a router at the
  start. `reply` alone is for every node for which the pilot finds words.
- `NODE.resume` is the answer to that node's `interrupt()`. For a subgraph, name the root's node.
- `NODE.reply2` and `NODE.resume2` steer only the second reply in a step, or pause in a turn.
- `input.KEY`, `config.KEY` and `context.KEY` give that key, which is then present.

Some values have a meaning of their own:

- `<made up>` is the value that there would be without the choice. Within a text it is seeded words.
- `<as prompted>` is a reply in the form of the prompt's JSON schema or example.
- `<write_file.path>` is the first 60 characters of that argument in the agent's latest such call.
- JSON such as `'{"action": "send"}'` is that mapping or list, where no text is expected.

From a loop's sixth pass, a choice keeps to its first value, so put first the one that ends the
loop.
"""

import contextlib
import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from ckptbench.model.profile import Choice, Profile
from ckptbench.model.text import Text
from ckptbench.worker.stand_ins import draws

MADE_UP = "<made up>"
"""As a whole value, the one that no choice steers. Within a text, seeded words."""
AS_PROMPTED = "<as prompted>"
"""A reply in the form of the JSON that the prompt shows."""
REFERENCE = re.compile(r"<([\w-]+)\.(\w+)>")
"""The value of an argument in an earlier call, as in `<write_file.path>`."""


class Slot(NamedTuple):
    """A slot is a place where an app is given a made-up value."""

    field: str
    """The name of the choice that steers it."""
    kind: str
    """`reply`, a pause's `answer`, a tool's `result`, a field's JSON type, or `any`."""
    told: tuple[str, ...] = ()
    """What a model or a person would have read before giving the value."""


listeners: list[Callable[[Slot, Any], None]] = []
"""Each is told of every slot, with the value that was chosen. Only a pilot's process has one."""


def choice_for(profile: Profile, slot: Slot, ordinal: int = 0) -> Choice | None:
    """`NODE.reply2` is for a node's second reply alone. A bare name is for a field anywhere."""
    names = [f"{slot.field}{ordinal or ''}", slot.field]
    if slot.kind not in ("reply", "answer", "result"):
        names.append(slot.field.rpartition(".")[2])
    found = filter(None, map(profile.choice, names))
    return next((choice for choice in found if choice.values != (MADE_UP,)), None)


def chosen(
    profile: Profile,
    slot: Slot,
    pick: Callable[[Choice], Any],
    ordinal: int = 0,
    usual: str = MADE_UP,
) -> Any:
    """What `pick` takes from the slot's choice, if there is one."""
    choice = choice_for(profile, slot, ordinal)
    if (value := pick(choice) if choice else MADE_UP) == MADE_UP:
        value = usual
    for listen in listeners:
        listen(slot, value)
    return value


def at(position: int, choice: Choice) -> Any:
    """Each value comes as often as its weight says."""
    return choice.values[draws.pick(choice.weights, position)[0]]


def keys_given(profile: Profile, owner: str) -> list[str]:
    """Those of the `input`, `config` or `context` that a choice names, and so makes present."""
    fields = (choice.field.partition(".") for choice in profile.choices)
    return list(dict.fromkeys(key for first, _, key in fields if first == owner and key))


def written_out(value: Any, text: Text, key: object, size: int) -> Any:
    """With seeded words for each mark, which share the size and hold no punctuation."""
    if not isinstance(value, str):
        return value
    first, *rest = value.split(MADE_UP)
    words = (text(f"{key} {n}", size // len(rest)) for n in range(len(rest)))
    bare = (re.sub(r"[,.]|^ | $", "s", each) for each in words)
    return first + "".join(each + after for each, after in zip(bare, rest, strict=True))


def decoded(value: Any) -> Any:
    """A profile holds a list or a mapping as its JSON."""
    if isinstance(value, str) and value.startswith(("[", "{")):
        with contextlib.suppress(ValueError):
            return json.loads(value)
    return value
