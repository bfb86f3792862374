"""What a provider sends beside a reply's text: its reasoning, and its own web search."""

import re
from typing import NamedTuple

from ckptbench.model.profile import Distribution
from ckptbench.model.text import Text
from ckptbench.worker.stand_ins import draws
from ckptbench.worker.stand_ins.installation import StandIns
from ckptbench.worker.stand_ins.turns import TurnState

NOTHING = Distribution.fixed(0)
THINKING = Distribution.fixed(600)
"""Assumed, where a provider shows its reasoning or a summary of it."""
SIGNATURE = Distribution.fixed(600)
"""Claude's. With its thinking, that is what reasoning adds to a recorded reply from Bedrock."""
_BASE64_GROUP = 4
_SOURCE_TITLE = 50


class Thought(NamedTuple):
    """A thought is the reasoning of one reply. Either part may be empty."""

    text: str
    encrypted: str


class SearchHit(NamedTuple):
    """A search hit is a page that a provider's own search found, and the span that cites it."""

    url: str
    title: str
    start: int
    end: int


def thought(
    stand_ins: StandIns, key: str, text: Distribution = NOTHING, encrypted: Distribution = NOTHING
) -> Thought:
    """Of the profile's sizes or, where it gives none, of these."""
    profile = stand_ins.agent_profile()
    readable = _size(stand_ins, "thinking", profile.thinking_bytes, text)
    opaque = _size(stand_ins, "reasoning", profile.reasoning_bytes, encrypted)
    return Thought(Text()(f"{key} thinking", readable), ciphertext(f"{key} reasoning", opaque))


def as_extras(stand_ins: StandIns, key: str) -> dict[str, str]:
    """The profile's reasoning as a message's `additional_kwargs`, where its form is not known."""
    parts = zip(("reasoning_content", "reasoning_signature"), thought(stand_ins, key), strict=True)
    return {name: part for name, part in parts if part}


def claude_thinks(model: str, asked: object) -> bool:
    """From the 5 series on, it does unless it is told not to."""
    if isinstance(asked, dict):
        return asked.get("type") != "disabled"
    return re.search(r"claude-[a-z]+-[5-9]", model) is not None


def search_size(stand_ins: StandIns, assumed: int) -> int:
    """For an answer to a request that offers the provider's search. With 0 it does not search."""
    given = stand_ins.agent_profile().search_bytes
    return _size(stand_ins, "search", given, Distribution.fixed(assumed))


def sources(key: str, text: str, count: float) -> list[SearchHit]:
    """About so many, and at least one. Each is cited by an equal part of the text."""
    found, count = [], max(1, round(count))
    for n in range(count):
        title = Text()(f"{key} source {n}", _SOURCE_TITLE)
        url = f"https://example.com/{'-'.join(title.lower().split())}"
        found.append(SearchHit(url, title, n * len(text) // count, (n + 1) * len(text) // count))
    return found


def ciphertext(key: str, size: int) -> str:
    """Valid base64, since some clients decode it. It does not compress."""
    return Text("random")(key, _BASE64_GROUP * round(size / _BASE64_GROUP))


def _size(stand_ins: StandIns, kind: str, given: Distribution | None, assumed: Distribution) -> int:
    sizes = given or assumed
    size = sizes.values[0]
    if len(sizes.values) > 1:
        place = (stand_ins.turn() or TurnState(0, 0)).place(f"({kind})", "")
        size = draws.size(
            sizes, place.seed, (place.site, place.sibling, place.repeats), place.visit
        )
    stand_ins.tally.add_bytes(kind, size, profiled=given is not None)
    return size
