"""What a command found, as data."""

import re
from collections.abc import Iterable
from typing import NamedTuple

TOO_LOW, TOO_HIGH = "too_low", "too_high"
"""The kinds of finding by which a run is far from what is known of its app."""


class Finding(NamedTuple):
    """A finding is one thing that a user should know, with its evidence and what to do."""

    kind: str
    """A fixed name for the sort of finding."""
    subject: str
    """What it is about, such as an app or a channel."""
    evidence: str
    """One or more full sentences."""
    remedy: str = ""
    """What to do, if anything."""

    @property
    def text(self) -> str:
        return f"{self.evidence} {self.remedy}".strip()


def substituted(sentences: Iterable[str]) -> list[Finding]:
    """The caveats on what differed from production's."""
    return [Finding("substituted", "", sentence) for sentence in sentences]


def in_words(findings: Iterable[Finding]) -> str:
    """All their evidence and then their remedies, with each said once."""
    parts = [(finding.evidence, finding.remedy) for finding in findings]
    sentences = (part for column in zip(*parts, strict=True) for part in column if part)
    return " ".join(dict.fromkeys(sentences))


def code(name: object) -> str:
    """A name as code within a sentence, whatever backticks it holds itself."""
    text = str(name)
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"
