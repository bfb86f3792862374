"""Tell the code in a sentence from its words. Code stands between backticks, as in Markdown."""

import re
from typing import NamedTuple

_CODE = re.compile(r"(?<!`)(`+)(?!`)(.+?)(?<!`)\1(?!`)", re.DOTALL)


class TextSpan(NamedTuple):
    """A span is a stretch of a sentence that is all words or all code."""

    text: str
    is_code: bool = False


def spans(sentence: str) -> list[TextSpan]:
    found, position = [], 0
    for match in _CODE.finditer(sentence):
        fence, text = match.groups()
        if len(fence) > 1:
            text = text.removeprefix(" ").removesuffix(" ")
        found += [TextSpan(sentence[position : match.start()]), TextSpan(text, is_code=True)]
        position = match.end()
    return [span for span in (*found, TextSpan(sentence[position:])) if span.text]


def without_backticks(sentence: str) -> str:
    return "".join(span.text for span in spans(sentence))
