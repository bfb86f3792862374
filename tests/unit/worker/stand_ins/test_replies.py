"""The piece that decides replies: its values, its coverage and its means."""

import datetime
import json
import uuid
from collections import Counter
from decimal import Decimal
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langgraph.graph import END, START, StateGraph
from pydantic import BaseModel, Field, HttpUrl

from ckptbench import ScriptedChatModel
from ckptbench.model.profile import Choice, Distribution, Profile, ToolProfile
from ckptbench.worker.stand_ins import StandIns, installation
from ckptbench.worker.stand_ins.replies.decision import decide
from ckptbench.worker.stand_ins.replies.exchange import HistoryItem, ModelRequest
from ckptbench.worker.stand_ins.turns import TurnState
from ckptbench.worker.stand_ins.values.schema import fill


@pytest.fixture(autouse=True)
def stand_ins():
    """Those that a ScriptedChatModel finds, in this test alone."""
    made = StandIns()
    token = installation._caller.set((made, None))
    yield made
    installation._caller.reset(token)


class Node(BaseModel):
    id: uuid.UUID
    day: datetime.date
    link: HttpUrl
    code: str = Field(pattern=r"^[A-Z]{3}-\d{2,4}$")
    short: str = Field(min_length=3, max_length=5)
    count: int = Field(gt=10, le=40, multiple_of=7)
    share: float = Field(gt=0, lt=1)
    pair: tuple[int, str]
    price: Decimal = Field(gt=0, max_digits=5, decimal_places=2)
    tiny: float = Field(gt=0, lt=0.01)
    slug: str = Field(pattern="^[a-z_]+$", min_length=12)
    tags: set[Literal["x", "y", "z"]] = Field(min_length=3)
    numbers: set[int] = Field(min_length=4)
    by_number: dict[int, int] = Field(min_length=2)
    by_word: dict[Literal["a", "b"], int]
    children: list["Node"]
    parent: "Node | None"


@given(st.integers())
def test_a_filled_value_is_valid_and_has_no_needless_gaps(key):
    node = Node(**fill(Node.model_json_schema(), key))
    assert node.children and node.parent


def test_limits_that_anthropics_client_moves_to_a_description_hold():
    limited = {"description": "A code.\n\n{pattern: ^[A-Z]{3,4}$, maxLength: 3}", "type": "string"}
    schema = {"description": "{maxItems: 5, minItems: 5}", "type": "array", "items": limited}
    assert [(len(code), code.isupper()) for code in fill(schema, 0)] == [(3, True)] * 5


def test_a_profile_steers_a_field():
    profile = Profile(choices=(Choice("TimingLock.open", (False,), (1.0,)),))
    schema = {"title": "TimingLock", "type": "OBJECT", "properties": {"open": {"type": "BOOLEAN"}}}
    assert {fill(schema, key, profile)["open"] for key in range(20)} == {False}


def called(stand_ins, names, length):
    """The calls of an agent with these tools, in a thread of this length."""
    counts, tools = Counter(), {name: {} for name in names}
    for turn in range(length):
        stand_ins.begin_turn(0, turn)
        history = [HistoryItem("user", "Hello")]
        while calls := decide(stand_ins, ModelRequest(history, tools=tools)).calls:
            counts.update(call.name for call in calls)
            history = [HistoryItem("result"), HistoryItem("calls"), *history]
    return counts


@pytest.mark.parametrize("count", [1, 2, 3, 4, 7, 16, 17, 40])
def test_eight_turns_reach_every_tool(stand_ins, count):
    names = [f"tool_{n}" for n in range(count)]
    assert set(called(stand_ins, names, 8)) == set(names)


def test_calls_follow_the_profiles_mix(stand_ins):
    profile = Profile(
        rounds=Distribution((0, 1, 4), (1, 2, 1)),
        parallel_calls=Distribution((1, 3), (1, 1)),
        tools=(ToolProfile("often", 3), ToolProfile("seldom", 1)),
    )
    stand_ins.profile = profile
    # 64 turns have 1.5 rounds of 2 calls each.
    assert called(stand_ins, ["often", "seldom", "never"], 64) == pytest.approx(
        {"often": 144, "seldom": 48}, abs=2
    )


class Review(BaseModel):
    approved: bool
    needs_work: bool
    next: Literal["a", "b", "c", "d", "e", "f", "FINISH"]


@pytest.mark.parametrize(
    "ends",
    [lambda review: review.approved and not review.needs_work, lambda r: r.next == "FINISH"],
)
def test_a_review_loop_ends_and_takes_every_branch(stand_ins, ends):
    seen = []

    def review(state):
        seen.append(ScriptedChatModel().with_structured_output(Review).invoke("Review"))
        return {}

    builder = StateGraph(dict).add_node(review).add_edge(START, "review")
    builder.add_conditional_edges("review", lambda _: END if ends(seen[-1]) else "review")
    graph = builder.compile()
    for turn in range(8):
        stand_ins.begin_turn(0, turn)
        graph.invoke({}, {"recursion_limit": 6})
    assert len({review.next for review in seen}) == 7


def replies(prompt, *choices):
    stand_ins = StandIns(Profile(choices=choices))
    requests = (ModelRequest([HistoryItem("user", prompt)]) for _ in range(4))
    return [decide(stand_ins, each, TurnState(0, n, n)).text for n, each in enumerate(requests)]


def test_a_choice_for_a_reply_keeps_the_size_of_one_where_it_has_made_up_text():
    said = replies("Well?", Choice("model.reply", ("DONE <made up>", "no"), (1, 1)))
    assert [(reply[:2], len(reply)) for reply in said] == [("DO", 605), ("no", 2)] * 2
    (listed, *_) = replies("Well?", Choice("model.reply", ("<made up>,<made up>",), (1,)))
    assert list(map(len, listed.split(","))) == [300, 300]


def test_a_reply_follows_the_example_in_its_prompt():
    prompt = 'Reply as {"urgent": true, "steps": ["a"]}'
    said = map(json.loads, replies(prompt, Choice("model.reply", ("<as prompted>",), (1,))))
    assert [(each["urgent"], len(each["steps"])) for each in said] == [(False, 2), (True, 2)] * 2


@given(st.lists(st.sampled_from([*'\n:,"{}[]', '{"', '"properties": {', "a", "1"])))
def test_any_prompt_gets_a_reply(pieces):
    assert all(replies("".join(pieces), Choice("model.reply", ("<as prompted>",), (1,))))


def test_an_index_names_a_first_item():
    number = {"type": "integer"}
    fields = {
        "best_index": number,
        "pick": number | {"description": "1-based"},
        "indices": {"items": number},
    }
    assert fill({"properties": fields}, 5) == {"best_index": 0, "pick": 1, "indices": [0, 1]}


def test_an_agent_that_must_call_works_again_after_an_earlier_turns_ending():
    history = [HistoryItem("result"), HistoryItem.of_reply(["Done"])]
    history += [HistoryItem("result"), HistoryItem.of_reply(["search"]), HistoryItem("user", "Hi")]
    request = ModelRequest(history, tools={"search": {}, "Done": {}}, must_call=True)
    assert [call.name for call in decide(StandIns(), request, TurnState(0, 1)).calls] == ["search"]
