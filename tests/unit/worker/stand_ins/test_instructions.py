"""Replies take the form that a prompt asks for, and stay prose where it asks for none."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ckptbench.model.profile import Choice, Profile
from ckptbench.model.text import Text
from ckptbench.worker.stand_ins import StandIns, turns
from ckptbench.worker.stand_ins.replies import instructions
from ckptbench.worker.stand_ins.replies.decision import decide
from ckptbench.worker.stand_ins.replies.exchange import HistoryItem, ModelRequest
from ckptbench.worker.stand_ins.values.app_code import AppCode
from ckptbench.worker.stand_ins.values.schema import fill

PROSE = 600


class Code(AppCode):
    def names(self, word):
        return word.lower() in ("billing", "support", "approved", "final answer", "yes", "user")

    def splits_text(self):
        return True

    def compared_with(self, field):
        return ["billing", "untold"] if field == "intent" else []


def replies(prompt, choices=()):
    stand_ins = StandIns(Profile(choices=choices), Code())
    requests = (ModelRequest([HistoryItem("user", prompt)]) for _ in range(6))
    return [
        decide(stand_ins, request, turns.TurnState(0, n, n)).text
        for n, request in enumerate(requests)
    ]


@pytest.mark.parametrize(
    ("prompt", "expected"),
    {
        "Classify the request as one of: billing, support, other.": "billing support other",
        "Reply with exactly one of: red, green": "red green",
        "Is it about cats? Answer yes or no.": "yes no",
        "Give a binary score 'yes' or 'no' to say whether it is relevant.": "yes no",
        "Classify this message into billing, support or chat.\n\nHello": "billing support chat",
        "If it is about money, respond with 'billing'. If not, reply `support`.": "billing support",
        "Choose a team:\n\n- billing: money\n- **support**: faults\n- x\nHi": "billing support x",
        "Respond with one of the following:\nBILLING, SUPPORT": "BILLING SUPPORT",
        "Answer APPROVED or REVISE.": "APPROVED REVISE",
        "Rate it from 1 to 5. Reply with only the number.": "1 5",
        "Return only the index of the best one.": "0",
    }.items(),
)
def test_each_offered_word_is_given(prompt, expected):
    assert set(replies(prompt)) == set(expected.split())


@pytest.mark.parametrize(
    "prompt",
    [
        "Answer the question. If you don't know, say 'I do not know'.",
        "Respond in English or French.",
        "Ask the user to answer yes or no.",
        "Do not answer yes or no.",
        "Answer questions about billing, shipping, returns or warranties.",
        "Reply to the user, politely.",
        "Return the USER of the best one.",
        "Decide what to update:\n- If it is personal, call the tool with `user`\n- Or `billing`",
        "Answer as the user's friend would, and give only the number of examples that is needed.",
    ],
)
def test_a_prompt_that_wants_prose_gets_it(prompt):
    assert set(map(len, replies(prompt))) == {PROSE}


def test_a_lone_word_is_said_on_some_turns():
    said = replies("If it is good, reply APPROVED. If not, give feedback.")
    assert [len(reply) for reply in said] == [PROSE, len("APPROVED")] * 3
    said = replies("When you are done, prefix your response with FINAL ANSWER so the team stops.")
    assert [reply.startswith("FINAL ANSWER ") for reply in said] == [False, True] * 3
    assert min(map(len, said)) == PROSE


def test_a_decision_on_the_way_to_an_answer_does_not_shorten_it():
    said = replies("Determine whether it is billing or support. Then help the customer.")
    assert {reply.split()[0] for reply in said} == {"billing", "support"}
    assert min(map(len, said)) > PROSE


def test_invented_text_is_never_taken_for_an_instruction():
    quoted = (f"Sum this up:\n{Text()(key, 10_000)}" for key in range(300))
    assert not any(instructions.form_in(prompt, Code()) for prompt in quoted)
    assert set(replies(f"{Text()(0, 10_000)}\nAnswer yes or no.")) == {"yes", "no"}


def test_a_profile_steers_a_word():
    assert set(replies("Answer yes or no.", (Choice("reply", ("no",), (1,)),))) == {"no"}


def test_a_list_has_the_length_that_is_asked_for():
    assert len(replies("Write five search queries, one per line.")[0].splitlines()) == 5
    assert len(replies("Name 3 topics as a comma-separated list.")[0].split(",")) == 3
    assert list(map(type, json.loads(replies("Return a JSON array of queries.")[0]))) == [str, str]


@pytest.mark.parametrize(
    "prompt",
    [
        'Reply in JSON: {"intent": "billing or other", "urgent": true, "steps": ["a"]}',
        'Reply in JSON: {"intent": "billing" | "other", "urgent": true/false, "steps": [...]}',
        "Return JSON with the keys intent (billing or other), urgent (boolean) and steps (a list).",
        "Return a JSON object with these fields:\n- `intent`: one of billing, other\n"
        "- urgent: true or false\n- steps: a list of steps\nThank you.",
    ],
)
def test_json_that_is_described_in_words_is_given(prompt):
    found = [json.loads(reply) for reply in replies(prompt)]
    assert {(each["intent"], each["urgent"]) for each in found} == {
        (intent, urgent) for intent in ("billing", "other") for urgent in (False, True)
    }
    assert {tuple(each) for each in found} == {("intent", "urgent", "steps")}
    assert {len(each["steps"]) for each in found} == {2}


@given(
    st.lists(st.sampled_from([*"\n:,'\"{}[]|-.", " or ", "reply ", "JSON ", "keys ", "yes", "1"]))
)
def test_any_prompt_gets_a_reply(pieces):
    assert all(replies("".join(pieces)))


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
    assert [call.name for call in decide(StandIns(), request, turns.TurnState(0, 1)).calls] == [
        "search"
    ]
