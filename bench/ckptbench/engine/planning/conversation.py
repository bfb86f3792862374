"""Read a file of saved chat messages, as JSON or JSON Lines, into one conversation."""

import contextlib
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ckptbench.engine.planning.exports import (
    is_run,
    lower_keys,
    messages_in,
    runs_to_read,
    start_time,
    why_no_message,
)
from ckptbench.engine.planning.saved_messages import SHAPE, SavedMessage, join_items, read_message
from ckptbench.model.conversation import Fields, Message, SavedConversation
from ckptbench.support.errors import InputError
from ckptbench.support.files import read_text

MAX_BYTES = 100_000_000
_VALUE_START = re.compile(r"[^\s,\ufeff]")


def read_conversation(file: Path) -> SavedConversation:
    turns: list[list[Message]] = [[]]
    asked = False
    for message in _without_repeats(map(join_items, _histories(file))):
        if message.role == "user" and asked:
            turns.append([])
        asked = asked or message.role == "user"
        turns[-1].append(_frozen(message))
    if not asked:
        raise InputError(f"{file.name} has no message whose role is user")
    return SavedConversation(file.name, tuple(map(tuple, turns)))


def _records(file: Path) -> Iterator[tuple[str, Any]]:
    """Each JSON value in the file, or each item of one that is a list, with where it stands."""
    if file.suffix.lower() == ".parquet":
        raise InputError(f"{file.name} is Parquet; save its rows as JSON Lines first")
    text, decoder = read_text(file, MAX_BYTES), json.JSONDecoder()
    line, counted, end = 1, 0, 0
    while start := _VALUE_START.search(text, end):
        line, counted = line + text.count("\n", counted, start.start()), start.start()
        try:
            value, end = decoder.raw_decode(text, counted)
        except (ValueError, RecursionError) as error:
            line = getattr(error, "lineno", line) if text[counted] == "[" else line
            raise InputError(f"{file.name}, line {line}: not JSON; {SHAPE}") from None
        yield from _unwrapped(f"{file.name}, line {line}", value)


def _unwrapped(where: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list) and value and not isinstance(value[0], str):
        if len(value) > 1:
            yield "", None  # A list is a history of its own.
        for number, item in enumerate(value, 1):
            yield from _runs_of(f"{where}, item {number}" if len(value) > 1 else where, item)
    else:
        yield from _runs_of(where, value)


def _runs_of(where: str, value: Any) -> Iterator[tuple[str, Any]]:
    """A trace, or a page of a query's results, holds its runs or examples in a list."""
    held = (value.get("runs") or value.get("examples")) if isinstance(value, dict) else None
    if isinstance(held, list):
        yield from ((f"{where}, run {number}", run) for number, run in enumerate(held, 1))
    else:
        yield where, value


def _histories(file: Path) -> Iterator[list[SavedMessage]]:
    """The messages of each record. Records that are single messages make one history together."""
    loose: list[SavedMessage] = []
    traces: dict[str, list[dict[str, Any]]] = {}
    places: dict[str, str] = {}
    for where, record in _records(file):
        with _reading(where):
            if isinstance(record, dict) and (message := read_message(lower_keys(record))):
                loose.append(message)
            elif is_run(record):
                trace = str(record.get("trace_id") or where)
                traces.setdefault(trace, []).append(record)
                places.setdefault(trace, where)
            else:
                found = messages_in(record)
                # A ChatGPT conversation or a thread may be empty.
                if where and not found and not _is_thread(record):
                    raise InputError(why_no_message(record))
                yield from (loose, found)
                loose = []
    yield loose
    for trace in sorted(traces, key=lambda trace: min(map(start_time, traces[trace]))):
        with _reading(places[trace]):
            yield from [messages_in(run) for run in runs_to_read(traces[trace])]


def _is_thread(record: object) -> bool:
    return isinstance(record, dict) and bool(record.keys() & {"mapping", "values", "messages"})


@contextlib.contextmanager
def _reading(where: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    except (AttributeError, LookupError, TypeError, RecursionError):
        raise InputError(f"{where}: a field is missing or has the wrong type; {SHAPE}") from None


def _without_repeats(histories: Iterable[list[SavedMessage]]) -> list[SavedMessage]:
    """Requests, runs and states each repeat their thread so far. Give each message once.

    The histories are laid over each other as a tree, whose nodes are numbered from the root, 0.
    """
    threads: list[list[SavedMessage]] = []
    children: dict[tuple[int, str], int] = {}
    thread_at: dict[int, list[SavedMessage]] = {}
    ends: set[int] = set()
    seen: set[tuple[str, str]] = set()
    previous: list[SavedMessage] = []
    for history in filter(None, histories):
        path, known = [0], len(children)
        for message in history:
            path.append(children.setdefault((path[-1], message.key), len(children) + 1))
        shared = sum(0 < node <= known for node in path)
        # Unrelated conversations may open with the same system prompt and greeting.
        replied = any(message.role == "assistant" for message in history[:shared])
        if replied or path[shared] in ends or shared == len(history):
            thread = thread_at[path[shared]]
            new = history[shared:]
        elif overlap := _overlap(previous, history):
            new = history[overlap:]  # It goes on with the thread of the previous history.
        else:
            new, thread = history, []
            threads.append(thread)
        # A history that was trimmed has another start, but its messages keep their ids.
        thread += [m for m in new if (str(m.fields.get("id")), m.key) not in seen]
        seen.update((str(m.fields["id"]), m.key) for m in new if m.fields.get("id"))
        thread_at |= dict.fromkeys(path[1:], thread)
        ends.add(path[-1])
        previous = history
    return [message for thread in threads for message in thread]


def _overlap(earlier: list[SavedMessage], later: list[SavedMessage]) -> int:
    """How many messages of a history, trimmed to its last few, were the end of the one before."""
    start = 1 if later[0].role == "system" else 0
    before, after = [m.key for m in earlier], [m.key for m in later[start:]]
    # One message alone may be the same by chance.
    for length in range(min(len(before), len(after)), 1, -1):
        if before[-length] == after[0] and before[-length:] == after[:length]:
            return start + length
    return 0


def _frozen(message: SavedMessage) -> Message:
    content = message.fields["content"]
    plain = isinstance(content, str) and len(message.fields) == 1
    text = content if plain else json.dumps(message.fields, ensure_ascii=False)
    text = text.encode(errors="replace").decode()  # JSON can hold half a surrogate pair.
    return message.role, text if plain else Fields(text, message.complete)
