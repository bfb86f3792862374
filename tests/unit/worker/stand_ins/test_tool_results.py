"""Made-up results have the sizes that a profile gives."""

import json

import pytest
from langchain_core.messages import ToolMessage
from langchain_core.tools import tool

from ckptbench.model.profile import Distribution, Profile, ToolProfile
from ckptbench.worker.stand_ins import StandIns, installation
from ckptbench.worker.stand_ins.tools.results import ToolResult

SIZES = (100, 200, 300, 400, 500, 600, 700, 40_000)


@pytest.fixture(autouse=True)
def no_turn_left_over():
    token = installation._caller.set((None, None))
    yield
    installation._caller.reset(token)


@tool
def search(query: str) -> str:
    """Search."""


@tool("search", response_format="content_and_artifact")
def retrieve(query: str) -> tuple[str, list]:
    """Search, and keep the documents."""


def profiled(*sizes):
    given = Distribution(sizes, (1,) * len(sizes))
    return StandIns(Profile(tools=(ToolProfile("search", result_bytes=given),)))


def test_a_models_calls_in_one_turn_take_each_size_once():
    stand_ins = profiled(*SIZES)
    stand_ins.begin_turn(0, 0)
    results = [ToolResult(stand_ins, search, "id", n, "").invented("failed") for n in range(8)]
    assert sorted(len(result.content) for result in results) == list(SIZES)
    assert len({result.content[:100] for result in results}) == 8


def test_a_nodes_calls_over_eight_turns_take_each_size_once():
    stand_ins, sizes = profiled(*SIZES), []
    for turn in range(8):
        stand_ins.begin_turn(0, turn)
        sizes.append(len(ToolResult(stand_ins, search, None, None, "").resized("real")))
    assert sorted(sizes) == list(SIZES)
    assert stand_ins.tally.drain().profiled == {"tool:search": sum(SIZES)}


@pytest.mark.parametrize(("stand_ins", "total"), [(profiled(9000), 9000), (StandIns(), 4000)])
def test_a_profiles_size_is_that_of_the_text_and_the_artifact_together(stand_ins, total):
    result = ToolResult(stand_ins, retrieve, "id", 0, "").invented("failed")
    assert len(result.content) + sum(len(each.page_content) for each in result.artifact) == total


def test_a_real_artifact_counts_towards_a_profiles_size():
    real = ToolMessage("real", tool_call_id="id", artifact="x" * 6000)
    result = ToolResult(profiled(9000), retrieve, "id", 0, "").resized(real)
    assert result.artifact == real.artifact
    assert len(result.content) == pytest.approx(3000, abs=10)


@pytest.mark.parametrize("size", [300, 9000])
def test_real_json_keeps_its_keys_at_a_profiles_size(size):
    real = json.dumps({"title": "x" * 1000, "rank": 1})
    result = ToolResult(profiled(size), search, None, 0, "").resized(real)
    assert json.loads(result)["rank"] == 1
    assert len(result) == pytest.approx(size, abs=2)
