"""Every export of one conversation replays as the same messages."""

import json
import pickle
from typing import get_args, get_type_hints

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.load import dumpd
from langchain_core.messages import (
    AIMessage,
    HumanMessage,
    ToolMessage,
    convert_to_openai_messages,
    messages_to_dict,
)
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from openai.types.responses import ResponseInputItemParam

from ckptbench.engine.planning.conversation import read_conversation
from ckptbench.support.errors import InputError
from ckptbench.worker.replay.conversation import Replay
from ckptbench.worker.replay.rewording import Rewording, Vocabulary

CALL = {"name": "search", "args": {"query": "погода"}, "id": "call_1"}
REAL = [
    HumanMessage("Какая погода?", id="question-00000001"),
    AIMessage("", tool_calls=[CALL], id="reply-000000001", additional_kwargs={"reasoning": "why"}),
    ToolMessage("rain", tool_call_id="call_1", artifact={"mm": [1.5, 300]}, id="result-00000001"),
    AIMessage("Дождь", id="reply-000000002", response_metadata={"model_name": "m"}),
    HumanMessage(
        [{"type": "image_url", "image_url": {"url": "data:,QUJD"}}], id="question-00000002"
    ),
    AIMessage("A cloud", id="reply-000000003"),
]
DUMPS = [message.model_dump() for message in REAL]
OPENAI = convert_to_openai_messages(REAL)
size = JsonPlusSerializer().dumps_typed


def run(number, inputs, outputs, **more):
    times = {"trace_id": f"t{number}", "start_time": f"2026-01-0{number}"}
    return times | {"inputs": {"messages": inputs}, "outputs": outputs} | more


def model_call(number, end):
    reply = {"generations": [[{"type": "ChatGeneration", "message": dumpd(REAL[end])}]]}
    return run(number, [list(map(dumpd, REAL[:end]))], reply, run_type="llm", parent_run_id="p")


LANGCHAIN = {
    "messages_to_dict": messages_to_dict(REAL),
    "dumpd": list(map(dumpd, REAL)),
    "model_dump": DUMPS,
    "thread state": [{"values": {"messages": DUMPS}, "next": []}],
    "state history": [{"values": {"messages": DUMPS[:n]}} for n in range(6, -1, -1)],
    "runs, newest first": [
        run(2, OPENAI[4:5], {"messages": DUMPS}),
        model_call(1, 3),
        run(1, [["user", REAL[0].content]], {"messages": DUMPS[:4]}),
    ],
    "model calls": [model_call(1, 1), model_call(1, 3), model_call(2, 5)],
    "examples": [
        {"inputs": {"messages": DUMPS[:1]}, "outputs": {"messages": DUMPS[1:4]}},
        {"inputs": {"messages": DUMPS[4:5]}, "outputs": {"output": DUMPS[5]}},
    ],
}
RUNS = LANGCHAIN["runs, newest first"]
# What `langsmith trace list --show-hierarchy` prints, and the rows of a bulk export.
LANGCHAIN["hierarchy"] = [
    {"trace_id": "t2", "run_count": 1, "runs": RUNS[:1]},
    {"trace_id": "t1", "run_count": 2, "runs": RUNS[1:]},
]
LANGCHAIN["JSON strings"] = [
    each | {key: json.dumps(each[key]) for key in ("inputs", "outputs")} for each in RUNS
]
LANGCHAIN["messages as a JSON string"] = [{"messages": json.dumps(DUMPS)}]
RESPONSES = [
    OPENAI[0],
    {"type": "reasoning", "id": "rs_1", "summary": []},
    {"type": "function_call", "call_id": "call_1", **OPENAI[1]["tool_calls"][0]["function"]},
    {"type": "function_call_output", "call_id": "call_1", "output": "rain"},
    *({"type": "message"} | message for message in OPENAI[3:]),
]
OTHERS = {
    "messages": OPENAI,
    "fine-tuning": [{"messages": OPENAI[:4], "tools": []}, {"messages": OPENAI[4:]}],
    "requests": [{"model": "m", "messages": OPENAI[:n]} for n in (1, 3, 5, 6)],
    "batch": [
        {"body": {"messages": OPENAI[:5]}, "response": {"choices": [{"message": OPENAI[5]}]}}
    ],
    "trimmed requests": [{"messages": OPENAI[start : start + 4]} for start in range(3)],
    "responses": RESPONSES,
    "responses body": [{"model": "m", "input": RESPONSES}],
}


@pytest.fixture(params=["json", "jsonl"])
def save(tmp_path, request):
    def save(records):
        file = tmp_path / f"saved.{request.param}"
        lines = "\n".join(map(json.dumps, records))
        file.write_text(lines if request.param == "jsonl" else json.dumps(records, indent=1))
        return read_conversation(file)

    return save


def replayed(conversation, laps=1):
    replay = Replay(conversation)
    turns = range(laps * len(conversation.turns))
    return [m for turn in turns for m in replay.user_turn(turn, 0)["messages"] + replay.replies()]


@pytest.mark.parametrize("form", LANGCHAIN)
def test_langchain_exports_give_the_real_messages(save, form):
    assert size(replayed(save(LANGCHAIN[form]))) == size(REAL)


@pytest.mark.parametrize("form", OTHERS)
def test_openai_exports_keep_tool_calls_and_blocks(save, form):
    messages = replayed(save(OTHERS[form]))
    assert [m.type for m in messages] == [m.type for m in REAL]
    assert [m.content for m in messages[2:]] == [m.content for m in REAL[2:]]
    assert messages[1].tool_calls == REAL[1].tool_calls and messages[2].tool_call_id == "call_1"


def test_no_item_that_openai_declares_is_dropped(save):
    hints = [get_type_hints(item)["type"] for item in get_args(ResponseInputItemParam)]
    kinds = {kind for hint in hints for kind in get_args(hint) if isinstance(kind, str)}
    kinds.remove("message")
    assert {"additional_tools", "compaction", "mcp_list_tools"} < kinds
    items = [{"type": kind, "output": f"<{kind}>"} for kind in sorted(kinds)]
    for records in ([OPENAI[0], *items], [{"input": [OPENAI[0], *items]}]):
        text = repr([message.content for message in replayed(save(records))])
        assert {kind for kind in kinds if text.count(f"<{kind}>") != 1} == set()


def test_items_go_where_langchain_keeps_them(save):
    tools = {"type": "additional_tools", "role": "developer", "tools": [{"name": "search"}]}
    compaction = {"type": "compaction", "id": "cmp_1", "encrypted_content": "QUJD"}
    servers = {"type": "mcp_list_tools", "id": "mcpl_1", "server_label": "s", "tools": []}
    messages = replayed(save([OPENAI[0], tools, compaction, servers]))
    assert [(m.type, m.content) for m in messages[1:]] == [
        ("system", [tools]),
        ("ai", [compaction, servers]),
    ]


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (
            {"trace_id": "t", "runs": [{"run_id": "r", "run_type": "chain"}]},
            "run 1: it has no inputs",
        ),
        ({"inputs": '{"messages": [{"role": "us'}, "inputs are text, but not a JSON object"),
        ({"input": [OPENAI[0], {"type": "item_reference", "id": "m"}]}, "only OpenAI's server"),
        ({"input": [OPENAI[0], {"type": "novel"}]}, "the type 'novel' is not"),
        ({"object": "response", "output": [{"type": "novel"}]}, "the type 'novel' is not"),
    ],
)
def test_an_export_that_lacks_its_content_is_refused_with_the_cause(save, record, cause):
    with pytest.raises(InputError, match=cause):
        save([record])


def test_chatgpt_gives_the_branch_last_shown(save):
    def node(parent, role, text):
        content = {"content_type": "text", "parts": [text]}
        return {"parent": parent, "message": {"author": {"role": role}, "content": content}}

    mapping = {
        "root": {"parent": None, "message": None},
        "hidden": node("root", "system", ""),
        "asked": node("hidden", "user", "Hi"),
        "shown": node("asked", "assistant", "Hello"),
        "regenerated": node("asked", "assistant", "Hey"),
    }
    saved = save([{"mapping": mapping, "current_node": "shown"}, {"mapping": {}}])
    assert saved.turns == ((("user", "Hi"), ("assistant", "Hello")),)


def test_conversations_that_open_alike_are_both_kept(save):
    chats = [[["user", "Hi"], ["assistant", reply]] for reply in "ab"]
    saved = save([{"messages": chat} for chat in chats])
    assert [m.content for m in replayed(saved)] == ["Hi", "a", "Hi", "b"]


def test_a_system_prompt_that_changes_does_not_repeat_the_thread(save):
    requests = [{"messages": [["system", f"It is day {n}"], *OPENAI[:n]]} for n in (1, 3, 6)]
    assert [m.type for m in replayed(save(requests))] == ["system", *(m.type for m in REAL)]


def test_later_laps_have_new_ids_and_the_same_size(save):
    messages = replayed(save(DUMPS), laps=30)
    assert len({message.id for message in messages}) == len(messages)
    assert [len(size(m)[1]) for m in messages] == [len(size(m)[1]) for m in REAL] * 30
    assert messages[7].tool_calls[0]["id"] == messages[8].tool_call_id != "call_1"


def test_a_conversation_is_a_value_that_shows_no_content(save):
    saved = save(DUMPS)
    assert {pickle.loads(pickle.dumps(saved))} == {saved}
    assert "rain" not in repr(saved) and repr(saved) != repr(save([*DUMPS[:5], DUMPS[3]]))


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"messages": [{"content": "private"}]}, "no role"),
        ({"role": "ai", "tool_calls": "private"}, "tool_calls has the wrong type"),
        ({"mapping": {"a": {"message": "private"}}}, "wrong type"),
        ({"prompt": "private"}, "no list of messages"),
    ],
)
def test_a_bad_record_is_refused_without_its_content(save, record, cause):
    with pytest.raises(InputError, match=f"line .*{cause}") as refusal:
        save([OPENAI[0], record])
    assert "private" not in str(refusal.value)


VALUES = st.recursive(
    st.text() | st.integers(-(2**40), 2**40) | st.floats() | st.booleans() | st.none(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)


@given(VALUES, VALUES, st.integers(1, 1000))
def test_rewording_keeps_the_serialized_size(first, second, lap):
    turns = [first, [second, first]]
    assert len(size(Rewording(Vocabulary(turns), lap)(turns))[1]) == len(size(turns)[1])
