"""Find the form of free text that a prompt asks for: one of some words, a number, or a list.

A short reply in place of a long one would understate storage. So a prompt must either insist on
its words, or offer one that the app's code names too.
"""

import re
from dataclasses import dataclass

from ckptbench.model.text import without_invented
from ckptbench.worker.stand_ins.values.app_code import AppCode
from ckptbench.worker.stand_ins.values.schema import Schema
from ckptbench.worker.stand_ins.values.strings import series_in

_VERBS = (
    "respond|reply|answer|return|output|say|classify|categori[sz]e|choose|select|pick|decide|route"
    "|grade|label|give|rate|score|prefix|begin|start|end|determine"
)
# The verb, and the rest of its sentence, which may go on as a list of bullets.
_INSTRUCTION = re.compile(
    rf"(?<!user to )(?<!them to )(?<!n't )(?<!not )(?<!never )\b(?:{_VERBS})\b(?! is )"
    r"((?:[^.?!\n]|\.(?=\w)){1,300}"
    r"(?:(?<=:)(?:(?:\s*\n\s*(?:[-*•]|\d+[.)]) [^\n]*)+|\s*\n[^\n]{1,100}$))?)",
    re.IGNORECASE | re.MULTILINE,
)
_BULLET = re.compile(r"""^\s*(?:[-*•]|\d+[.)]) +\W*(\w[\w /-]{0,30}?)\W*(?:[:(]| - |$)""", re.M)
_QUOTED = re.compile(r"""(?<!\w)['"`*]+(\w[\w /-]{0,30}?):?['"`*]+(?!\w)""")
_CAPITALS = re.compile(r"\b[A-Z][A-Z_]+(?: [A-Z][A-Z_]+)?\b")
_ANY_BULLET = re.compile(r"\n\s*(?:[-*•]|\d+[.)]) ")
_OBJECT = re.compile(
    r"(?: (?:your \w+|it|with|only|ONLY|just|exactly|the (?:single )?(?:word|phrase)|as))*"
    r""":?\s+(?:['"`*]|[A-Z]{2})"""
)
_EMPHASIS = ("ONLY", "JSON", "NOT", "ONE", "MUST", "AND", "OR")
_INSISTS = re.compile(
    r"\b(one|single)[ -]word\b|\b(only|exactly|just|with) one of\b|\bone of( \w+){0,3}:"
    r"|^\W*(\w+ ){0,3}\W?yes\W? ?(or|/) ?\W?no\b",
    re.IGNORECASE,
)
_WITH_PROSE = re.compile(
    r"\b(followed by|prefix|(begin|start|end)\w* (\w+ ){0,3}with"
    r"|(and|then) (\w+ )?(explain|write))\b",
    re.I,
)
_DECIDES = re.compile("decide|determine|choose|select|pick|route", re.IGNORECASE)
_ONLY = re.compile(r"\b(respond|reply|answer|return|output) (with )?(only|just|one word)", re.I)
_GOES_ON = re.compile(r"\b(help\w*|assist\w*|write|explain|answer|respond)\b", re.IGNORECASE)
_NUMBER = re.compile(
    r"\b(only|just|single) (with )?(\w+ ){0,2}(number(?! of)|integer|digit|score|rating|index)\b"
    r"|\b(number|integer|score|index) only\b",
    re.IGNORECASE,
)
_LIST = re.compile(
    r"(?P<lines>\bone (\w+ )?per line|separated by (a )?new ?lines?|on (a|its own) (new )?line\b"
    r"|on separate lines)|comma[ -]separated|separated by commas",
    re.IGNORECASE,
)
_READ_LETTERS = 6000
_COUNTS = ("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_COUNT = re.compile(rf"\b([2-9]|10|{'|'.join(_COUNTS)}) (?:[a-z-]+ ){{0,3}}[a-z]+s\b")


@dataclass(frozen=True)
class TextForm:
    """A text form is the schema of a reply's text, which is not written as JSON."""

    schema: Schema
    """An empty string among its choices stands for a reply that says none of the others."""
    name: str = "reply"
    separator: str = ""
    """What stands between a list's items."""
    with_prose: bool = False


def form_in(prompt: str, code: AppCode) -> TextForm | None:
    # Instructions stand before or after whatever a prompt quotes.
    if len(prompt) > 2 * _READ_LETTERS:
        prompt = f"{prompt[:_READ_LETTERS]}\n{prompt[-_READ_LETTERS:]}"
    prompt = without_invented(prompt)
    found = list(_INSTRUCTION.finditer(prompt))
    offered = [(match, words) for match in found if (words := _words_in(match, code))]
    if options := list(dict.fromkeys(word for _, words in offered for word in words)):
        with_prose = any(_WITH_PROSE.search(match[0]) for match, _ in offered)
        # "Decide whether it is a or b" may be only the first step towards a long reply.
        if all(_DECIDES.match(match[0]) for match, _ in offered) and not _ONLY.search(prompt):
            with_prose = with_prose or _GOES_ON.search(prompt) is not None
        choices = options if len(options) > 1 else ["", *options]
        return TextForm({"enum": choices}, with_prose=with_prose)
    if number := next(filter(None, (_NUMBER.search(match[0]) for match in found)), None):
        name = "index" if "index" in number[0].lower() else "score"
        ranges = re.findall(r"\b\d+ ?(?:-|to|and) ?\d+\b", " ".join(m[0] for m in found))
        return TextForm({"type": "integer", "description": [*ranges, "1 to 10"][0]}, name)
    # A chat's rules of style may speak of lines too, but its code takes no reply apart.
    if (listed := _LIST.search(prompt)) and code.splits_text():
        schema: Schema = {"items": {"type": "string"}}
        if count := _COUNT.search(prompt):
            size = int(count[1]) if count[1].isdigit() else _COUNTS.index(count[1]) + 2
            schema |= {"minItems": size, "maxItems": size}
        return TextForm(schema, separator="\n" if listed["lines"] else ", ")
    return None


def _words_in(instruction: re.Match[str], code: AppCode) -> list[str]:
    """The words among which one instruction has the model choose."""
    text = instruction[1]
    sentence = text.partition("\n")[0] if _ANY_BULLET.search(text) else text
    capitals = [word for word in _CAPITALS.findall(sentence) if word not in _EMPHASIS]
    quoted = _QUOTED.findall(sentence)
    # A lone word counts only as the verb's own object, so not in "return the ID of the best".
    inline = [w if len(set(w)) > 1 or _OBJECT.match(sentence) else [] for w in (quoted, capitals)]
    marked = [_BULLET.findall(text), *inline]
    series = series_in(sentence)
    named = [words for words in marked if any(map(code.names, words))]
    # Code is full of everyday words, so of words that are not set apart it must name all but one.
    named += [words for words in series if sum(map(code.names, words)) >= max(2, len(words) - 1)]
    insisted = [words for words in (*marked[:2], *series) if words[1:] and _INSISTS.search(text)]
    return [*named, *insisted, []][0]
