"""The stand-ins, under the providers' real clients and LangChain's real agents."""

import json
import select
import socket
import subprocess
import sys
from pathlib import Path

import pytest

APPS = Path(__file__).parents[3] / "inputs" / "apps"


def printed(script, *arguments):
    """What a script prints, given the port of a server at which nothing may arrive."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        filled = [argument.format(port=server.getsockname()[1]) for argument in arguments]
        command = [sys.executable, APPS / script, *filled]
        output = subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=120).stdout
        assert not select.select([server], [], [], 0)[0]
    return json.loads(output)


@pytest.fixture(scope="module")
def calls():
    return printed("provider_calls.py", "http://127.0.0.1:{port}")


@pytest.mark.parametrize(
    ("provider", "id_length"),
    [("openai", 29), ("azure", 29), ("responses", 29), ("anthropic", 30), ("gemini", 36)],
)
def test_a_client_reads_the_same_reply_whole_and_streamed(calls, provider, id_length):
    whole, streamed = calls[f"{provider} whole"], calls[f"{provider} streamed"]
    for result in (whole, streamed):
        assert isinstance(result, dict), result
        assert result["types"] == ["human", "ai", "tool", "ai"]
        assert len(result["text"]) == 600
        assert len(result["call_id"]) == id_length
        assert [len(plan["steps"]) for plan in result["plans"]] == [2] * 4
        assert all(plan["note"] for plan in result["plans"])
        assert result["same without history"]
        assert result["tokens for 40,000 more characters"] == pytest.approx(10_000, abs=20)
        assert result["tokens of 40,000 characters"] == pytest.approx(10_000, abs=20)
    for part in ("text", "arguments", "plans", "tokens"):
        assert whole[part] == streamed[part]


@pytest.mark.parametrize(
    ("name", "expected"),
    {
        "grounding": 4,
        "instructed": 2,
        "json mode": ["city", "sure"],
        "openai search": ["reasoning", "web_search_call", "reasoning", "text"],
        "claude search": ["thinking", "server_tool_use", "web_search_tool_result", "text"],
        "openai vector": 1536,
        "gemini vector": 3072,
        "tiktoken": 3,
        "ollama": [600, 2],
        "refused output": True,
        "earlier messages": [4, 4],
        "early instruction": ["city"],
        "claude counts": True,
        "gemini counts": True,
    }.items(),
)
def test_other_calls_are_answered(calls, name, expected):
    assert calls[name] == expected


@pytest.mark.parametrize(
    ("reply", "recorded"),
    {
        "OpenAI encrypted reasoning": 2296,
        "OpenAI encrypted reasoning, mean": 3356,
        "Anthropic search": 24_149,
        "OpenAI search": 6811,
        "Gemini search": 7812,
        "Gemini 3 text": 948,
        "Bedrock text": 772,
        "Bedrock reasoning": 1988,
    }.items(),
)
def test_a_reply_is_as_large_as_real_ones(calls, reply, recorded):
    """Against the medians of pydantic-ai's recorded responses, beyond their visible text."""
    assert calls["sizes"][reply] == pytest.approx(recorded, rel=0.05)


def test_the_models_that_reason_unasked_do_and_it_does_not_compress(calls):
    assert calls["sizes"]["reason"] == ["o3", "gpt-5.5", "claude-opus-5", "gemini-3-flash-preview"]
    assert calls["sizes"]["compressed"] > 6 / 8  # A letter of base64 holds six bits.


def test_a_profiles_reasoning_and_search_are_sent_once_and_learnt_again(calls):
    """In each of LangChain's forms of a message, whole and streamed."""
    assert len(calls["sizes"]["learnt"]) == 18
    for way, (text, *parts) in calls["sizes"]["learnt"].items():
        assert 900 <= text < 1050, way
        assert parts == pytest.approx([5000, 700, 12_000], rel=0.03), way
    assert calls["sizes"]["generic"] == [[900, 5000, 700, 0]] * 2


@pytest.mark.sweep
def test_an_agent_summarizes_at_the_turns_at_which_a_provider_would_make_it():
    turns = printed("summarizing.py")
    for provider in ("openai", "anthropic"):
        real, stood_in = turns["loopback"][provider], turns["stand-ins"][provider]
        assert len(real) == 2
        assert stood_in == pytest.approx(real, abs=1)


def test_a_tool_runs_for_real_unless_it_fails_or_is_refused():
    results = printed("tool_calls.py", "{port}")
    assert results.pop("calls") == dict.fromkeys(
        ["works", "sized", "raises", "misses", "asks", "swallows", "pauses"], 1
    )
    reasons = results.pop("stood_in")
    assert reasons.pop("swallows")[0].startswith("was refused a connection to 127.0.0.1")
    assert reasons == {
        "asks": ["raised EOFError on made-up arguments"],
        "misses": ["answered made-up arguments with an error"],
        "raises": ["raised KeyError on made-up arguments"],
    }
    assert results == {
        "scripted": "raised",
        "works": len("real"),
        "sized": 77,
        "varied": [10] * 6 + [5000] * 2,
        "raises": 2000,
        "misses": 2000,
        "asks": 2000,
        "swallows": 2000,
        "pauses": "paused",
        "profiled": {"tool:sized": 77},
        "remote": 600,
        "artifact": 2000,
    }


@pytest.mark.sweep
def test_conversations_that_run_at_once_get_the_same_replies_and_wait_for_each():
    results = printed("many_at_once.py", "http://127.0.0.1:{port}")
    assert results["threads"] == results["tasks"] == results["alone"]
    assert len({str(conversation) for conversation in results["alone"]}) == 3
    # Each of nine turns has two replies in the agent, and two in threads of the app's own.
    assert results["thread waits"] == ["sleep 7"] * 36
    assert sorted(results["task waits"]) == ["await 7"] * 18 + ["sleep 7"] * 18
    assert results["answer waits"] == ["await 7"] * 2
