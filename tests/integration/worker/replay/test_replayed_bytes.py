"""A replayed conversation stores what the real messages store, also when it starts over."""

import base64
import itertools
import json
import runpy
import uuid
from random import Random

import psycopg
import pytest
from conftest import INPUTS, assert_ok
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, messages_to_dict
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.graph import START, MessagesState, StateGraph

from ckptbench.engine.planning.conversation import read_conversation
from ckptbench.worker.replay.conversation import Replay


def language(first, last, lengths, space=" ", words=5000):
    """A writer of endless new text, whose words follow Zipf's law."""
    random, letters = Random(0), [chr(code) for code in range(ord(first), ord(last) + 1)]
    vocabulary = [
        "".join(random.choices(letters, k=random.randint(*lengths))) for _ in range(words)
    ]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, words + 1)))
    return lambda random: space.join(random.choices(vocabulary, cum_weights=weights, k=80))


WRITERS = {
    "latin": language("a", "z", (2, 9)),
    "russian": language("\u0430", "\u044f", (2, 9)),
    "few russian words": language("\u0430", "\u044f", (2, 9), words=60),
    "arabic": language("\u0627", "\u063a", (2, 7)),
    "chinese": language("\u4e00", "\u5a00", (1, 3), space=""),
    "digits": lambda random: ",".join(str(random.getrandbits(24)) for _ in range(80)),
    "base64": lambda random: base64.b64encode(random.randbytes(600)).decode(),
}


def real_turns(write, count):
    random = Random(1)

    def new_id():
        return str(uuid.UUID(int=random.getrandbits(128)))

    return [
        [HumanMessage(write(random)[:150], id=new_id()), AIMessage(write(random), id=new_id())]
        for _ in range(count)
    ]


def save(folder, turns):
    file = folder / "saved.json"
    file.write_text(json.dumps(messages_to_dict([m for turn in turns for m in turn])))
    return file


def stored_bytes(server, messages, method):
    _, blob = JsonPlusSerializer().dumps_typed(messages)
    with psycopg.connect(server) as connection:
        connection.execute(f"create temporary table t (blob bytea compression {method})")
        connection.execute("insert into t values (%s)", [blob])
        return connection.execute("select pg_column_size(blob) from t").fetchone()[0]


def repeated_over_real(server, folder, turns, saved_turns, method):
    replay = Replay(read_conversation(save(folder, turns[:saved_turns])))
    repeated = [
        m for n in range(len(turns)) for m in replay.user_turn(n, 0)["messages"] + replay.replies()
    ]
    real = [message for turn in turns for message in turn]
    return stored_bytes(server, repeated, method) / stored_bytes(server, real, method)


@pytest.mark.postgres
@pytest.mark.parametrize("script", WRITERS)
def test_repeated_text_compresses_as_new_text_does(server, tmp_path, script):
    turns = real_turns(WRITERS[script], 60)
    for saved_turns, method in ((5, "pglz"), (20, "pglz"), (20, "lz4")):
        ratio = repeated_over_real(server, tmp_path, turns, saved_turns, method)
        assert ratio == pytest.approx(1, abs=0.1), (saved_turns, method)


def test_the_bytes_are_those_of_a_plain_loop(measure, tmp_path):
    turns = real_turns(WRITERS["russian"], 4)
    for n, turn in enumerate(turns):
        call = {"name": "look", "args": {"page": n}, "id": f"call_{n}"}
        turn[1:1] = [
            AIMessage("", tool_calls=[call], additional_kwargs={"thought": "t" * 900}, id=f"a{n}"),
            ToolMessage("found", tool_call_id=call["id"], artifact=list(range(2000)), id=f"t{n}"),
        ]
    run = measure(conversation=save(tmp_path, turns), turns=4, reducer="plain")
    assert_ok(run)

    replies = (turn[1:] for turn in turns)
    graph = StateGraph(MessagesState).add_node("reply", lambda _: {"messages": next(replies)})
    loop = runpy.run_path(str(INPUTS / "plain_loop.py"))
    with loop["sqlite_store"](None) as (saver, sizes):
        compiled = graph.add_edge(START, "reply").compile(saver)
        loop["grow"](compiled, lambda turn, _: {"messages": turns[turn][:1]}, 4, "async")
        _, _, logical, _ = sizes()
    assert run.summary["logical_bytes"][0] == pytest.approx(logical, rel=0.002)
