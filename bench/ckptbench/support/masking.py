"""Keep secrets out of what is shown or saved.

A secret is known by its place, such as a URL's login or `password=`, or by its value, once that
has been remembered. Only a name and a value's form decide what is remembered. `mask` is called on
the ways out: text in a CSV or in run.json, `printable`, the command line's standard error, an
InputError and a worker's errors. Reports are drawn from the files.

## Secrets

A secret is shown as `***` in every file, report and message. The name of a variable, a parameter or
a `NAME=VALUE` within a text decides whether its value is one:

- If it holds `password`, or ends in `secret`, `credentials`, `api_key` or the like, it always is.
- If it ends in `token`, `pass`, `jwt` or the like, it is unless it is a number.
- If it ends in `key`, `auth`, `cookie`, `signature` or `salt`, it is unless it is a number or a
  lower-case name.
- If it has such a word elsewhere, or the app's env file sets it, it is unless it reads as a
  setting: a number, a path, a URL, words, or a name such as `gpt-4o-mini`.
- Otherwise only a URL's login, a key of a well-known service, or 16 scrambled characters with
  digits and both letter cases is one. So a password that reads as a word needs a telling name.

A secret is masked in any letter case, and so is a part of 8 scrambled characters or 16 others. A
very short value, or a default such as `postgres`, is masked only in a URL's login or after its
name. Patches and the columns that name things, such as channels and nodes, are never masked, and
run.json's arguments keep a word that is also a password, so that the run can be repeated.
"""

import functools
import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from urllib.parse import quote, quote_plus, unquote

MASK = "***"
MARK = re.compile(r"\*\*\*[0-9a-f]{8}")
"""What stands for a secret in a parameter's value."""
KEY_SHAPE = re.compile(
    r"\b(?:sk-|lsv2_|tvly-|gsk_|hf_|xox[abp]-|gh[pous]_|github_pat_|AIza)(?=[\w-]*\d)[\w-]{24,}"
    r"|\bAKIA[A-Z\d]{16}\b"
)
"""A key of a well-known service."""

_PASSWORD_NAME = re.compile(
    r"pass(word|wd|phrase)(?!.*(file|path|dir)$)"
    r"|(secret|credentials?|(api|access|secret|private|account|signing|encryption)[_-]?keys?)"
    r"[_\d]*$",
    re.I,
)
_TOKEN = r"(?<!stop_)(?<!eos_)(?<!pad_)token|(?<![a-z])(pass|pwd|pw|pat|jwt|creds|bearer)"
_KEY = r"keys?|(?<![a-z])(auth|authorization|cookie|sig|signature|salt)"
_TOKEN_NAME, _KEY_NAME = (re.compile(rf"({words})[_\d]*$", re.I) for words in (_TOKEN, _KEY))
_TELLING_NAME = re.compile(
    rf"pass(word|wd|phrase)|secret|credential|({_TOKEN}|{_KEY})(?![a-z])", re.I
)

# A password may hold a stray / or @, and a URL that was taken for a path has one slash.
_LOGIN = re.compile(
    r"(?:://|:/(?=[^/\s:@]+:))(?!USER:PASSWORD@)"
    r"(?P<secret>[^/\s:@]*:(?!\d+[/,])(?:(?!://)\S)*|[^/\s?]+)(?=@)"
)
_ASSIGNED = re.compile(
    rf"""(?<![\w-]) (?=[\w-]*?(?i:{_TELLING_NAME.pattern})) (?P<flag>--)? (?P<name>[\w-]+)
    (?(flag) [ =] | (?: ['"]?\ ?=\ ? | ['"]:\ ? | (?<=Bearer)\ (?=\S*\d)
        | :\ (?![A-Za-z]+\ [a-z]+(?:[ .,]|$)) ))  # After a colon, two words are a sentence.
    (?: ['"]?(?:Basic|Bearer|Token)\ )?
    (?=(?P<secret> '[^']+' | "[^"]+" | [^\s&'"]+ ))""",
    re.VERBOSE,
)
"""NAME=VALUE, as a query, a connection string, JSON, a header or a command line writes it."""
_URL = re.compile(r"""://[^\s"'<>\\]+""")
_LOCATION = re.compile(r"[~.]*/|[\w+]+://")
_NAME_OR_WORDS = re.compile(r"[\w.,:/~+-]+|[\w\s.,:;'?!-]+")
_EVERYDAY = re.compile(
    r".{,3}|\d{,5}|\d*[.,][\d.,]*|true|false|none|null|default|local|test|example|admin|root|user"
    r"|password|secret|postgres|mongodb|langgraph|ckptbench",
    re.I,
)
"""Masking these wherever they stand would garble ordinary text, and so give them away."""
_UNMISTAKABLE, _UNMISTAKABLE_SCRAMBLED = 16, 8
"""So many characters of a secret give it away. A provider may quote eight from a key's end."""
_MARK_ROUNDS = 50_000

Span = tuple[int, int]
_secrets: set[str] = set()
_pieces: set[str] = set()


def mask(text: str) -> str:
    return _replaced(text, [*_placed(text), *_remembered(text)], lambda _: MASK)


def mask_argument(text: str) -> str:
    """For what may be run again. A password that is also the name of a folder stays in a path."""
    return _replaced(text, [*_placed(text), *_remembered_keys(text)], lambda _: MASK)


def holds_key(text: str) -> bool:
    """For what masking would ruin, such as a patch."""
    return bool(KEY_SHAPE.search(text) or _remembered_keys(text))


def overwrite(text: str, hide: Callable[[str], str]) -> str:
    """For conversation content, where a secret is known by its value or by its place in a URL."""
    in_urls = [
        (url.start() + start, url.start() + end)
        for url in _URL.finditer(text)
        for start, end in _placed(url[0])
    ]
    keys = (key.span() for key in KEY_SHAPE.finditer(text))
    return _replaced(text, [*in_urls, *keys, *_remembered(text)], hide)


def names_credential(name: str) -> bool:
    return bool(_PASSWORD_NAME.search(name) or _TOKEN_NAME.search(name))


def remembered() -> frozenset[str]:
    """In lower case."""
    return frozenset(_secrets)


def mask_parameter(name: str, value: str) -> str:
    """A parameter's value as it is shown. Each secret leaves a mark that tells it from others."""
    remember(name, value)
    shown = stable_parameter(name, value)
    return _replaced(shown, _remembered(shown), _mark)


def stable_parameter(name: str, value: str) -> str:
    """`mask_parameter`, by the name and value alone, so that it is the same in every process."""
    return _mark(value) if _is_secret(name, value) else _replaced(value, _placed(value), _mark)


def remember_variables(
    variables: Mapping[str, str | None], shell: Mapping[str, str] = os.environ
) -> None:
    """The shell is full of settings, while what an app keeps in its .env is often private."""
    for name, value in variables.items():
        if value and name not in ("PWD", "OLDPWD"):
            remember(name, value, private=shell.get(name) != value)


def remember(name: str, value: str, private: bool = False) -> None:
    """The value, if it is a secret, and any secrets within it."""
    remember_within(value)
    if private or _TELLING_NAME.search(name):
        for word in _scrambled(value):
            remember_secret(word[0])
    if _is_secret(name, value, private):
        remember_secret(value)
    if _is_secret(name, value) and "://" not in value:
        for part in re.split("[,;:]", value):  # A list of keys, or a login.
            remember_secret(part)


def remember_within(text: str) -> None:
    """Remember the passwords in a URL or a connection string, and what can only be a key."""
    found = KEY_SHAPE.findall(text) + re.findall(r"^\w+:([^\s/@]+)@", text)
    for login in _LOGIN.finditer(text):
        user, _, password = login["secret"].partition(":")
        if password or not _is_plain(user):  # A token may stand in the user's place.
            found += [password or user, *password.split(",")]
    for each in _assigned(text):
        value = each["secret"].strip("'\"")
        found += [value, *re.split("[,;]", value)]
    for word in (word[0] for word in _scrambled(text) if len(word[0]) >= _UNMISTAKABLE):
        if all(re.search(kind, word) for kind in ("[a-z]", "[A-Z]", r"\d")):  # No hash or UUID.
            found.append(word)
    for secret in found:
        remember_secret(secret)
        remember_secret(unquote(secret))


def remember_secret(secret: str) -> None:
    if _EVERYDAY.fullmatch(secret := secret.strip()) or secret.startswith(MASK):
        return
    quoted = quote(secret, safe="", errors="replace"), quote_plus(secret, errors="replace")
    for form in (secret, repr(secret)[1:-1], *quoted):
        _secrets.add(_folded(form))
    # A path or a URL shares its start with others that are no secrets.
    for part in re.split(r"[/.]" if _LOCATION.match(secret) else r"\s", secret):
        runs = _runs(part, _UNMISTAKABLE)
        if words := _scrambled(part):
            runs += _runs(part[words[0].start() : words[-1].end()], _UNMISTAKABLE_SCRAMBLED)
        _pieces.update(_folded(run) for run in runs if any(map(str.isalpha, run)))


def _is_secret(name: str, value: str, private: bool = False) -> bool:
    if _PASSWORD_NAME.search(name):
        return bool(value)
    if _EVERYDAY.fullmatch(value) or (value.isdigit() and len(value) < _UNMISTAKABLE):
        return False  # Such as a switch, or a limit on tokens.
    if _TOKEN_NAME.search(name):
        return True
    if _KEY_NAME.search(name):
        return not re.fullmatch("[a-z_.]+", value)  # Such as the name of a field to sort by.
    suspect = private or _TELLING_NAME.search(name)
    return bool(suspect) and not _LOCATION.match(value) and not _is_plain(value)


def _is_plain(text: str) -> bool:
    """Whether it is a name, a number or some words."""
    return bool(_NAME_OR_WORDS.fullmatch(text)) and not _scrambled(text)


def _scrambled(text: str) -> list[re.Match[str]]:
    """The words in which letters and digits, or small and capital letters, keep changing places."""

    def is_scrambled(word: str) -> bool:
        humps = len(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", word))
        return len(re.findall(r"\d+|\D+", word)) >= 4 or humps >= max(4, len(word) / 3)

    return [word for word in re.finditer(r"[a-zA-Z\d]{6,}", text) if is_scrambled(word[0])]


def _assigned(text: str) -> Iterator[re.Match[str]]:
    found = _ASSIGNED.finditer(text)
    return (each for each in found if _is_secret(each["name"], each["secret"].strip("'\"")))


def _placed(text: str) -> Iterator[Span]:
    for each in (*_LOGIN.finditer(text), *_assigned(text)):
        secret = each["secret"].lstrip("'\"")
        if not secret.startswith(MASK) and secret not in ("True", "False", "None", "VALUE"):
            yield each.span("secret")


def _remembered(text: str) -> Iterator[Span]:
    folded = _folded(text)
    for secret in (secret for secret in tuple(_secrets) if secret in folded):
        pattern = re.escape(secret)
        if secret.isdigit():
            pattern = rf"(?<![\w.]){pattern}(?!\w|\.\d)"
        elif len(secret) < _UNMISTAKABLE:
            pattern = rf"(?<![^\W_]){pattern}(?![^\W_])"
        yield from (match.span() for match in re.finditer(pattern, folded))
    for length in (_UNMISTAKABLE_SCRAMBLED, _UNMISTAKABLE) if _pieces else ():
        runs = enumerate(_runs(folded, length))
        yield from ((start, start + length) for start, run in runs if run in _pieces)


def _remembered_keys(text: str) -> list[Span]:
    return [(a, b) for a, b in _joined(_remembered(text)) if not _is_plain(text[a:b])]


def _replaced(text: str, spans: Iterable[Span], hide: Callable[[str], str]) -> str:
    parts, shown = [], 0
    for start, end in _joined(spans):
        parts += [text[shown:start], hide(text[start:end])]
        shown = end
    return "".join(parts) + text[shown:]


def _joined(spans: Iterable[Span]) -> list[Span]:
    """In order, with those that overlap made one."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start < joined[-1][1]:
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        else:
            joined.append((start, end))
    return joined


def _runs(text: str, length: int) -> list[str]:
    return [text[start : start + length] for start in range(len(text) - length + 1)]


def _folded(text: str) -> str:
    """In lower case, with each character where it was. Only the dotted I would become two."""
    return text.replace("\u0130", "i").lower()


@functools.cache
def _mark(secret: str) -> str:
    """Short and slow to compute, so that it is of little use in guessing the secret."""
    data = secret.encode(errors="replace")
    return MASK + hashlib.pbkdf2_hmac("sha256", data, b"ckptbench", _MARK_ROUNDS).hex()[:8]
