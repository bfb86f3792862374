"""Keep keys, tokens and cookies out of a recording, also where an answer repeats them."""

import base64
import contextlib
import functools
import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from urllib.parse import parse_qsl

from ckptbench.model.recording import Call, RecordedTurn
from ckptbench.support import masking
from ckptbench.worker.replay.contents import rewritten, texts_in
from ckptbench.worker.replay.questions import json_in
from ckptbench.worker.stand_ins.providers.transports import Request, Response

_ORDINARY_HEADER = re.compile(
    r"accept.*|content-.*|host|user-agent|connection|origin|referer|x-stainless-.*|.*-version"
)
_SHORTEST = 8  # A shorter cookie or token is a setting, and would be found in ordinary text.


class Secrets:
    """Secrets are learnt from the environment and from each exchange, and then overwritten."""

    def __init__(self) -> None:
        self._shell, self._salt = dict(os.environ), os.urandom(16)
        self._known: frozenset[str] = frozenset()

    def learn_request(self, request: Request) -> None:
        masking.remember_within(request.url)
        for name, value in request.headers:
            if name == "cookie":
                _remember_each(pair.partition("=")[2] for pair in value.split(";"))
            elif name.endswith("authorization"):
                _remember_each(_credentials(value))
            elif not _ORDINARY_HEADER.fullmatch(name):
                masking.remember(name, value, private=True)
        _learn_fields(json_in(request.body).items())
        _learn_form(request.headers, request.body)

    def learn_response(self, response: Response) -> None:
        for name, value in response.headers:
            if name == "set-cookie":
                _remember_each([value.partition(";")[0].partition("=")[2]])
            else:
                masking.remember(name, value)
        _learn_form(response.headers, response.content)

    def learn_turn(self, turn: RecordedTurn) -> frozenset[str]:
        """Gives all that has been learnt since the last turn, in lower case."""
        masking.remember_variables(os.environ, self._shell)
        for text in turn.contents:
            _learn_fields(texts_in(text))
        earlier, self._known = self._known, masking.remembered()
        return self._known - earlier

    def without(self, turn: RecordedTurn) -> RecordedTurn:
        """Each secret gives way to a mark of its own length, so that no size changes."""
        hidden = functools.cache(lambda text: masking.overwrite(text, self._mark))

        def in_content(text: str) -> str:
            return hidden(rewritten(text, lambda _, inner: hidden(inner)))

        def in_call(call: Call) -> Call:
            content = call.content
            if content and call.is_base64:
                data = hidden(base64.b64decode(content).decode("latin-1"))
                content = base64.b64encode(data.encode("latin-1")).decode()
            elif content:
                content = masking.mask(content) if call.failure else in_content(content)
            headers = [(n, hidden(value)) for n, value in call.headers if n != "set-cookie"]
            return replace(call, name=hidden(call.name), headers=tuple(headers), content=content)

        return replace(
            turn,
            input=turn.input and in_content(turn.input),
            resumes=tuple(map(in_content, turn.resumes)),
            code_words=tuple(word for word in turn.code_words if hidden(word) == word),
            calls=tuple(map(in_call, turn.calls)),
        )

    def _mark(self, secret: str) -> str:
        """The same secret gets the same mark, and another gets another, since it may be an id."""
        letters = hashlib.shake_128(self._salt + secret.encode(errors="replace"))
        return (masking.MASK + letters.hexdigest(len(secret)))[: len(secret)]


def _credentials(authorization: str) -> Iterator[str]:
    scheme, _, token = authorization.rpartition(" ")
    yield token
    if scheme.lower() == "basic":
        with contextlib.suppress(ValueError):
            user, _, password = base64.b64decode(token).decode().partition(":")
            yield password or user


def _learn_form(headers: Iterable[tuple[str, str]], body: bytes) -> None:
    if "urlencoded" in dict(headers).get("content-type", ""):
        _learn_fields(parse_qsl(body.decode(errors="replace")))


def _learn_fields(fields: Iterable[tuple[str, object]]) -> None:
    named = (value for name, value in fields if masking.names_credential(name))
    # A schema describes such a field in words, and a stream's `token` is a piece of prose.
    _remember_each(value for value in named if isinstance(value, str) and " " not in value)


def _remember_each(values: Iterable[str]) -> None:
    for value in values:
        if len(value := value.strip('" ')) >= _SHORTEST:
            masking.remember_secret(value)
