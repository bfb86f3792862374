import dataclasses
import datetime
import json
import lzma
import uuid
import zlib
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.documents import Document
from langchain_core.messages import ToolMessage
from langgraph.types import Command, Send
from loopback_formats import answer_chat, answer_messages, answer_responses
from loopback_replies import Asked, Reply, prose

from ckptbench import Rewind, Update
from ckptbench.model.recording import Call, RecordedApp, RecordedTurn, Recording
from ckptbench.worker.replay import plain_data
from ckptbench.worker.replay.contents import rewritten
from ckptbench.worker.replay.laps import Lap, RecordedVocabulary

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | st.text(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(), inner, max_size=4),
    max_leaves=12,
)


def laps(contents, count, code_words=()):
    calls = [Call("model", "", "node", content=content) for content in contents]
    turns = tuple(RecordedTurn(calls=(call,), code_words=code_words) for call in calls)
    words = RecordedVocabulary(Recording("", RecordedApp("", "", ()), RecordedTurn(), turns))
    later = [Lap(words, str(number), f"-{number:x}") for number in range(1, count + 1)]
    return [[lap.text(content, ids_only=False) for content in contents] for lap in later]


def shape(value):
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {key: shape(each) for key, each in items}
    return len(value.encode()) if isinstance(value, str) else type(value)


@settings(max_examples=25)
@given(st.dictionaries(st.text(), JSON), st.booleans())
def test_json_keeps_its_keys_types_and_sizes(value, escaped):
    text = json.dumps({"nested": json.dumps(value), **value}, ensure_ascii=escaped)
    assert rewritten(text, lambda _, same: same) == text
    turn = RecordedTurn(input=text)
    words = RecordedVocabulary(Recording("", RecordedApp("", "", ()), turn, (turn,)))
    changed, original = json.loads(Lap(words, "1", "").text(text, False)), json.loads(text)
    assert shape(json.loads(changed.pop("nested"))) == shape(json.loads(original.pop("nested")))
    assert shape(changed) == shape(original)


@pytest.mark.parametrize("compress", [zlib.compress, lzma.compress])
def test_later_laps_compress_no_better_than_more_real_text(compress):
    random = Random(0)
    real = [prose(random, 500, 0) for _ in range(60)]
    replayed = [*real[:10], *(text for lap in laps(real[:10], 5) for text in lap)]
    size = [len(compress(" ".join(texts).encode())) for texts in (real, replayed, real[:10] * 6)]
    assert size[2] < 0.3 * size[0] and size[0] <= size[1] < 1.5 * size[0]


def test_a_value_that_the_code_names_stays_unless_it_is_a_path_or_an_id():
    stay = {"size": "640x480", "engine": "v2.1-fast"}
    new = {"file": "fast.md", "folder": "/fast", "job_id": "v2", "key": "fast_7"}
    words = ("640x480", "v2", "1", "fast", "md")
    for first, _ in laps([json.dumps(stay | new), "{}"], 3, words):
        found = json.loads(first)
        assert {key for key, value in (stay | new).items() if found[key] == value} == stay.keys()


def test_ids_and_paths_are_new_on_every_lap_and_routing_words_stay():
    def reply(n):
        arguments = {"path": f"/notes/{n}.md", "team": "billing", "day": "2026-03-14"}
        text = f"{prose(Random(n), 100)} FINAL ANSWER: <verdict>{n}</verdict> score 7"
        ids = {"id": f"chatcmpl-{n}", "item_id": str(uuid.UUID(int=Random(n).getrandbits(128)))}
        return json.dumps(ids | {"content": text, "arguments": json.dumps(arguments)})

    later = laps([reply(n) for n in range(3)], 300, ("final", "answer", "score", "notes"))
    replies = [json.loads(text) for lap in later for text in lap]
    arguments = [json.loads(each["arguments"]) for each in replies]
    assert len({each["id"] for each in replies}) == len({a["path"] for a in arguments}) == 900
    assert len({uuid.UUID(each["item_id"]) for each in replies}) == 900
    assert {(a["team"], a["day"], a["path"][-3:]) for a in arguments} == {
        ("billing", "2026-03-14", ".md")
    }
    assert all("FINAL ANSWER: <verdict>" in each["content"] for each in replies)
    assert all(each["content"].endswith("</verdict> score 7") for each in replies)
    assert len({each["content"] for each in replies}) > 800


@pytest.mark.parametrize("speak", [answer_chat, answer_responses, answer_messages])
def test_a_stream_is_changed_as_the_whole_reply_would_be(speak):
    def answer(asked: Asked):
        asked.random = Random(1)
        text = prose(asked.random, 300)
        return Reply(text, [("save", {"long_name_of_a_field": text[n:]}) for n in (5, 9)])

    said = [{"role": "user", "content": "Hi"}]
    whole, events = speak({"model": "m", "messages": said, "input": said}, answer, 10)
    stream = "".join(f"data: {json.dumps(event)}\r\n\r\n" for event in events)
    [[whole, stream, *_]] = laps([json.dumps(whole), stream, "", "", ""], 1)
    pieces = []
    for line in stream.split("\r\n\r\n")[:-1]:
        event = json.loads(line.removeprefix("data: "))
        delta = event.get("delta") or (event.get("choices") or [{}])[0].get("delta", {})
        delta = {"text": delta} if isinstance(delta, str) else delta
        calls = [call["function"]["arguments"] for call in delta.get("tool_calls", ())]
        pieces += [*calls, *(delta.get(key) or "" for key in ("content", "text", "partial_json"))]
    text, *calls = "".join(pieces).split('{"long_name_of_a_field": ')
    assert json.dumps(text) in whole and text != prose(Random(1), 300)
    assert [len(json.loads(call[:-1])) for call in calls] == [len(text) - 5, len(text) - 9]


@dataclasses.dataclass(frozen=True)
class Row:
    at: datetime.date


def test_values_come_back_from_plain_data():
    def result(call_id):
        artifact = [Document("text"), Row(datetime.date(2026, 1, 2)), b"\xff", {1: (2,), "$": 3}]
        message = ToolMessage("", tool_call_id=call_id, artifact=artifact)
        return Command(update={"messages": [message]}, goto=[Send("node", {"a": uuid.UUID(int=1)})])

    assert plain_data.loads(plain_data.dumps(result("old"), "old"), "new") == result("new")
    for value in (Update({"a": 1}), Rewind(1, Update({}, "node", None))):
        assert plain_data.loads(plain_data.dumps(value)) == value
    assert plain_data.loads('{"$": "os:system", "value": "x"}') == "x"
