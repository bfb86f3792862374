"""Keep secrets out of everything that is shown or saved.

A secret is known by its place, such as a URL's login or `password=`, or by its value, once that
has been remembered. A value is found in any letter case, whole or by any piece that gives it away.
`mask` is called on the ways out: a CSV cell, run.json, `printable`, the command line's standard
error, an InputError and a worker's errors. Reports are drawn from the files.
"""

import functools
import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import quote, quote_plus, unquote

MASK = "***"
MARK = re.compile(r"\*\*\*[0-9a-f]{8}")
"""What stands for a secret in a parameter's value."""
KEY_SHAPE = re.compile(
    r"\b(?:sk-|lsv2_|tvly-|gsk_|hf_|xox[abp]-|gh[pous]_|github_pat_|AIza)(?=[\w-]*\d)[\w-]{24,}"
    r"|\bAKIA[A-Z\d]{16}\b"
)
"""A key of a well-known service."""

_ALWAYS_SECRET = (
    r"(?:pass(?:word|wd|phrase)|secret|credentials?|(?:api|access|secret|private|account)[_-]?key)"
)
# `sort_key` and `stop_token` are no secrets, so with these names the value decides.
_OFTEN_SECRET = (
    r"(?:key|token|(?<![a-z])"
    r"(?:pass|pwd|pw|pat|auth|authorization|bearer|jwt|creds|cookie|sig|signature|salt))"
)
_SECRET_NAME = re.compile(
    rf"{_ALWAYS_SECRET}(?![a-z])|(?:{_OFTEN_SECRET}|keys)[_\d]*$|(?<![a-z])(?:api|auth)_token", re.I
)
_PLACE = r"(?:dir|path|file)"
_PUBLIC_NAME = re.compile(
    rf"(?<![a-z])(?:model|provider|project|region|version|name|env|level|mode|{_PLACE}"
    r"|(?:sort|state|input|output|cache|partition)_key|(?:stop|eos|pad)_token)$",
    re.I,
)
# A password may hold a stray / or @, and a URL that was taken for a path has one slash.
_LOGIN = re.compile(
    r"(?P<before>://|:/(?=[^/\s:@]+:))(?!USER:PASSWORD@)"
    r"(?P<secret>[^/\s:@]*:(?!\d+[/,])(?:(?!://)\S)*|[^/\s?]+)(?=@)"
)
_ASSIGNED = re.compile(
    rf"(?P<before>{_ALWAYS_SECRET}=|{_ALWAYS_SECRET}['\"]: ?(?=['\"])|[?&][\w-]*?{_OFTEN_SECRET}="
    r"|\bBearer (?=\S*\d))(?P<secret>'[^']+'|\"[^\"]+\"|[^\s&'\"]+)",
    re.I,
)
_SIGN_OF_A_PLACE = re.compile(r"[@='\"]|Bearer ", re.I)
"""Each match of those two holds one. Most texts hold none, and this is five times as quick."""
_LABEL = rf"(?:{_ALWAYS_SECRET}|(?<!\w)(?:pwd|authorization|(?:access_|auth_)?token))"
_SCHEME = r"(?:Basic|Bearer|Token) "
_LABELLED = re.compile(
    rf"(?:{_LABEL}(?!: (?!{_SCHEME})[a-z]+ )['\"]? ?[=:] ?|--{_ALWAYS_SECRET} )"
    rf"['\"]?(?:{_SCHEME})?(?!/)(?P<secret>[^\s&;'\"]+)|^\w+:(?P<login>[^\s/@]+)@",
    re.I,
)
"""Looser forms, which would garble prose. They are sought only in values, such as a header."""
_GENERATED = re.compile(r"(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{20,}", re.I)
_RANDOM = re.compile(r"(?=[^\W_]*\d)(?=[^\W_]*[a-z])(?=[^\W_]*[A-Z])[^\W_]{16}", re.ASCII)
"""Digits among letters of both cases, as in most keys, and in no word, hash or UUID."""
_SETTING = re.compile(r"[~.]*/|\w+://|[\d.]+$|[A-Z]?[a-z]{1,11}(?: [a-z]+)*$|[A-Z]{1,11}$")
"""A path, a URL, a number or plain words."""
_PATH = re.compile(r"[~.]*/|\S+\.[a-z]\w{0,4}$")
_WORD = r"(?:[A-Z]?[a-z]+|[A-Z]+)"
_SCRAMBLED = re.compile(rf"(?<![^\W_])(?!(?:{_WORD}|\d+)(?![^\W_]))[^\W_]{{8}}[\w+/=-]*", re.ASCII)
"""A key from where it stops being words and numbers, which is after a prefix such as sk-live-."""
_MARK_ROUNDS = 50_000
_SHORTEST = 4
_SHORTEST_NUMBER = 6
_UNMISTAKABLE = 16
"""So many characters of a secret give it away, also in a longer word or a message cut short."""
_UNMISTAKABLE_SCRAMBLED = 8
"""So many do where they are scrambled. A provider may quote as many from the end of a key."""

_secrets: set[str] = set()
_pieces: set[str] = set()
_remembered: re.Pattern[str] | None = None


def remember_variables(
    variables: Mapping[str, str | None], shell: Mapping[str, str] = os.environ
) -> None:
    """Remember those values of an app's .env, or of the environment, that may be secret."""
    for name, value in variables.items():
        if not value:
            continue
        remember_within(value)
        if name in ("PWD", "OLDPWD"):
            continue
        _remember_keys(name, value)
        if _PUBLIC_NAME.search(name):
            continue
        # The environment is full of settings; what an app keeps in its .env is mostly private.
        private = shell.get(name) != value and not _SETTING.match(value)
        if private or _may_be_secret(name, value) or ("://" in value and _GENERATED.search(value)):
            remember_secret(value)
            for generated in _GENERATED.findall(value):
                remember_secret(generated)
        if _may_be_secret(name, value) and "://" not in value:
            for part in re.split(r"[,;:\s]", value):  # A list of keys, or a login.
                remember_secret(part)


def _remember_keys(name: str, value: str) -> None:
    """Remember what looks like a key, whatever holds it. A name like a secret's lowers the bar."""
    if _PUBLIC_NAME.search(name) and _PATH.match(value):
        return
    # A key is often given where the name of its file was asked for.
    held = re.sub(rf"[_-]?{_PLACE}$", "", name, flags=re.I)
    if held != name and _may_be_secret(held, value) and not re.fullmatch(r"[a-z_/-]+\d?", value):
        remember_secret(value)
    hinted = not _PUBLIC_NAME.search(held) and re.search(
        f"{_ALWAYS_SECRET}|{_OFTEN_SECRET}(?![a-z])", held, re.I
    )
    for word in re.findall(rf"[\w-]{{{_UNMISTAKABLE},}}", value):
        if _RANDOM.search(word) or (hinted and _GENERATED.search(word)):
            remember_secret(word)


def remember_within(text: str) -> None:
    """Remember the passwords in a URL or a connection string, and keys of well-known forms."""
    for key in filter(_GENERATED.search, KEY_SHAPE.findall(text)):
        remember_secret(key)
    for login in _LOGIN.finditer(text):
        user, _, password = login["secret"].partition(":")
        secret = password or user
        for form in (secret, unquote(secret), *secret.split(",")):
            remember_secret(form)
    for assigned in _ASSIGNED.finditer(text):
        remember_secret(unquote(assigned["secret"].strip("'\"")))
    for labelled in _LABELLED.finditer(text):
        remember_secret(labelled["secret"] or labelled["login"])


def remember_secret(secret: str) -> None:
    """An ordinary word, such as a default password, is masked only in a secret's place."""
    global _remembered
    if _folded(secret) in _secrets or secret.startswith(MASK) or _ordinary(secret):
        return
    forms = {secret, repr(secret)[1:-1], quote(secret, safe="", errors="replace")}
    forms |= {quote_plus(secret, errors="replace"), *secret.splitlines()}
    for form in (form for form in forms if not _ordinary(form)):
        _secrets.add(_folded(form))
        _pieces.update(map(_folded, _pieces_of(form)))
    _remembered = re.compile("|".join(map(_pattern, sorted(_secrets, key=len, reverse=True))))


def _pieces_of(secret: str) -> Iterator[str]:
    """The shortest runs that give a secret away. Any longer run is covered by several."""
    if "://" not in unquote(secret):  # A URL shares its host with others that are no secrets.
        for part in (secret[:_UNMISTAKABLE], *secret.split()):
            yield from _runs(part, _UNMISTAKABLE)
    for part in _SCRAMBLED.findall(secret):
        runs = _runs(part, _UNMISTAKABLE_SCRAMBLED)
        # A password that a person made up may hold a word, which is theirs to use elsewhere.
        generated = _GENERATED.search(part)
        yield from (run for run in runs if generated or not re.fullmatch(_WORD, run))


def _runs(text: str, length: int) -> list[str]:
    return [text[start : start + length] for start in range(len(text) - length + 1)]


def _folded(text: str) -> str:
    """In lower case, with each character where it was. Only the dotted I would become two."""
    return text.replace("\u0130", "i").lower()


def mask(text: str) -> str:
    return _hide_remembered(_hide_placed(text, marked=False), marked=False)


def mask_parameter(name: str, value: str) -> str:
    """A parameter's value as it is shown. Each secret leaves a mark that tells it from others."""
    return _hide_remembered(stable_parameter(name, value), marked=True)


def stable_parameter(name: str, value: str) -> str:
    """`mask_parameter`, by the name and value alone, so that it is the same in every process."""
    remember_within(value)
    _remember_keys(name, value)
    always = re.search(f"{_ALWAYS_SECRET}$", name, re.I)
    if value and (always or _may_be_secret(name, value)):
        remember_secret(value)
        return _mark(value)
    return _hide_placed(value, marked=True)


def _may_be_secret(name: str, value: str) -> bool:
    if not _SECRET_NAME.search(name) or _PUBLIC_NAME.search(name):
        return False
    if value.isdigit() and len(value) < _UNMISTAKABLE:  # Such as a limit on tokens.
        return bool(re.search(_ALWAYS_SECRET, name, re.I)) and not _ordinary(value)
    return not _ordinary(value)


def _hide_placed(text: str, marked: bool) -> str:
    if not _SIGN_OF_A_PLACE.search(text):
        return text

    def hidden(match: re.Match[str]) -> str:
        secret = match["secret"]
        if secret.lstrip("'\"").startswith(MASK) or secret in ("True", "False", "None"):
            return match[0]
        return match["before"] + (_mark(secret) if marked else MASK)

    return _ASSIGNED.sub(hidden, _LOGIN.sub(hidden, text))


def _hide_remembered(text: str, marked: bool) -> str:
    spans: list[tuple[int, int]] = []
    for start, end in sorted(_find_remembered(_folded(text))):
        if spans and start < spans[-1][1]:
            spans[-1] = (spans[-1][0], max(end, spans[-1][1]))
        else:
            spans.append((start, end))
    parts, shown = [], 0
    for start, end in spans:
        parts += [text[shown:start], _mark(text[start:end]) if marked else MASK]
        shown = end
    return "".join(parts) + text[shown:]


def _find_remembered(folded: str) -> Iterator[tuple[int, int]]:
    if _remembered is None:
        return
    yield from (match.span() for match in _remembered.finditer(folded))
    for length in (_UNMISTAKABLE_SCRAMBLED, _UNMISTAKABLE):
        for start, run in enumerate(_runs(folded, length)):
            if run in _pieces and not _ordinary_piece(run):
                yield start, start + length


def _pattern(secret: str) -> str:
    if secret.isdigit():
        return rf"(?<![\w.]){secret}(?!\w|\.\d)"
    if len(secret) < _UNMISTAKABLE:
        return rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])"
    return re.escape(secret)


@functools.cache
def _mark(secret: str) -> str:
    """Short and slow to compute, so that it is of little use in guessing the secret."""
    data = secret.encode(errors="replace")
    return MASK + hashlib.pbkdf2_hmac("sha256", data, b"ckptbench", _MARK_ROUNDS).hex()[:8]


def _ordinary(text: str) -> bool:
    """Whether masking this everywhere would garble figures, or ckptbench's own words."""
    if len(text.strip()) < _SHORTEST:
        return True
    if re.fullmatch(r"[\d.,]+", text):
        return not text.isdigit() or len(text) < _SHORTEST_NUMBER
    return bool(re.fullmatch(r"[\w:-]+", text)) and text.lower() in _own_words()


@functools.cache
def _ordinary_piece(piece: str) -> bool:
    """Whether it could be part of a figure, of a date, or of something that ckptbench says."""
    return not any(map(str.isalpha, piece)) or piece in _own_text()


@functools.cache
def _own_words() -> frozenset[str]:
    text = _own_text()
    return frozenset(re.findall(r"\w+", text)) | frozenset(re.findall(r"\w+[:-]\w+", text))


@functools.cache
def _own_text() -> str:
    package = Path(__file__).parents[1]
    files = [*package.rglob("*.py"), *package.glob("scenarios/*.py"), package / "model/words.txt"]
    return " ".join(file.read_text(encoding="utf-8") for file in files).lower()
