"""The pilot finds the answers that reach an app's branches, and the run is given them."""

import json
from textwrap import dedent

import pytest
from conftest import INPUTS, assert_ok

from ckptbench.engine.context import RunContext
from ckptbench.engine.options import GridOptions
from ckptbench.engine.planning.interpreters import start_environments
from ckptbench.engine.planning.pilot import piloted
from ckptbench.engine.planning.sources import find_scenarios
from ckptbench.engine.planning.workloads import workloads_of
from ckptbench.results.profile_file import read_profile

APPS = INPUTS / "apps" / "branching.py"
TEXT = "<made up>"


@pytest.fixture(scope="module")
def found():
    """The pilot's choices for one app, each with its values' shares."""
    with RunContext(GridOptions.of({"quiet": True})) as context:
        environments = start_environments(context)
        context.launchers["current"].preload(["ckptbench.kit.model"])

        def found(app, **options):
            sources = find_scenarios([app if "/" in app else f"{APPS}:{app}"])
            workloads = workloads_of(sources, GridOptions.of(options))
            choices = piloted(workloads, environments, context).found
            assert not context.notes
            return {
                c.field: {v: w / sum(c.weights) for v, w in zip(c.values, c.weights, strict=True)}
                for c in choices
            }

        yield found


def as_json(**fields):
    return json.dumps(fields)


EXPECTED = {
    "word": {"idle.reply": ["rechnung", TEXT]},
    "word_in_prose": {"idle.reply": [f"REFUND {TEXT}", TEXT]},
    "tagged": {"idle.reply": [f"<team>billing</team> {TEXT}", TEXT]},
    "number": {"idle.reply": [1, 5]},
    "json_keys": {"idle.reply": [as_json(intent=v, summary=TEXT) for v in ("billing", TEXT)]},
    "json_example": {"idle.reply": ["<as prompted>"]},
    "node_names": {"__start__.reply": ["sales", "support"]},
    "one_per_line": {"__start__.reply": ["\n".join([TEXT] * 5)]},
    "second_call": {"help_out.reply1": ["billing", TEXT]},
    "field": {"Ticket.team": ["billing", TEXT]},
    "index": {"Ticket.pick": [0, 1]},
    "context_word": {"context.region": ["eu"]},
    "essay": {"input.essay": [TEXT]},
    "pair": {"leaflet.result": [json.dumps([0, TEXT])]},
    "password": {},
}


@pytest.mark.parametrize("app", EXPECTED)
def test_each_branch_gets_a_value(found, app):
    values = {field: set(shares) for field, shares in found(app).items()}
    assert values == {field: set(each) for field, each in EXPECTED[app].items()}


@pytest.mark.parametrize(
    ("app", "approval", "refusal"),
    [
        ("truth", True, False),
        ("refusal_only", "yes", "no"),
        ("flag", as_json(approved=True), as_json(approved=False)),
        ("mapping", as_json(action="approve"), as_json(action="reject", feedback=TEXT)),
    ],
)
def test_nine_answers_in_ten_approve(found, app, approval, refusal):
    (shares,) = found(app).values()
    assert shares[approval] == pytest.approx(0.9)
    assert refusal in shares


def test_with_the_network_only_what_the_caller_gives_is_kept(found):
    assert found("word", allow_network=True) == {}
    assert found("essay", allow_network=True).keys() == {"input.essay"}


def test_with_the_network_no_words_are_tried_in_vain_and_no_retry_is_waited_for(found, tmp_path):
    """The app tells on the pilot with a missing key."""
    code = """
        import itertools
        from langgraph.graph import START, MessagesState, StateGraph
        from ckptbench import ScriptedChatModel
        from ckptbench.worker.stand_ins.tools import waiting
        turns = itertools.count(1)
        def chat(state, config):
            if next(turns) > 8:
                config["configurable"]["too_many"]
            if waiting._shortened(0.4) > 0.1:
                config["configurable"]["slept"]
            prompt = "Say one of: red, green, blue, cyan, pink, grey, teal, lime, gold."
            return {"messages": [ScriptedChatModel().invoke(prompt)]}
        builder = StateGraph(MessagesState).add_node(chat).add_node("never", lambda state: {})
        graph = builder.add_edge(START, "chat")
    """
    (file := tmp_path / "colours.py").write_text(dedent(code))
    assert found(str(file)).keys() == {"config.too_many"}
    assert found(str(file), allow_network=True) == {}


def test_an_app_with_nothing_left_to_reach_is_played_for_two_turns(found, tmp_path):
    """The pilot's files are thrown away, so a third turn tells on itself with a missing key."""
    code = """
        import itertools
        from langgraph.graph import START, MessagesState, StateGraph
        from ckptbench import ScriptedChatModel
        turns = itertools.count(1)
        def chat(state, config):
            if next(turns) > {most}:
                config["configurable"]["too_many"]
            return {{"messages": [ScriptedChatModel().invoke(state["messages"])]}}
        graph = StateGraph(MessagesState).add_node(chat).add_edge(START, "chat")
    """
    for most, expected in ((1, {"config.too_many"}), (2, set())):
        (file := tmp_path / f"chat{most}.py").write_text(dedent(code.format(most=most)))
        assert found(str(file)).keys() == expected


def chat_app(folder, body):
    """`turns` counts the node's runs in all trials, so that the body can tell on the pilot."""
    code = f"""
        import itertools
        from langgraph.graph import START, MessagesState, StateGraph
        from ckptbench import ScriptedChatModel
        turns, model = itertools.count(1), ScriptedChatModel()
        WORDS = [f"word{{n}}" for n in range(40)]
        def chat(state, config):
            {body}
        graph = StateGraph(MessagesState).add_node(chat).add_edge(START, "chat")
    """
    (file := folder / "chat.py").write_text(dedent(code))
    return str(file)


def test_words_that_change_nothing_are_given_up_once_every_node_has_run(found, tmp_path):
    body = """if next(turns) > 20:
                config["configurable"]["too_many"]
            reply = model.invoke(" ".join(WORDS))
            if reply.content in WORDS[:0]:
                return {}
            return {"messages": [reply]}"""
    assert found(chat_app(tmp_path, body)) == {}


def test_a_thread_is_left_once_it_is_large(found, tmp_path):
    body = """if len(state["messages"]) > 2:
                config["configurable"]["second_turn"]
            return {"messages": [("ai", "x" * SIZE)]}"""
    for size, expected in (("1", {"config.second_turn"}), ("51_000_000", set())):
        assert found(chat_app(tmp_path, body.replace("SIZE", size))).keys() == expected


def test_a_refused_argument_is_dropped_though_the_right_one_meets_more_trouble(found, tmp_path):
    code = """
        from langchain.agents import create_agent
        from ckptbench import ScriptedChatModel
        def search(topic: str) -> str:
            "Search."
            raise LookupError
        def browse(topic: str) -> str:
            "Browse."
            raise LookupError
        helper = create_agent(ScriptedChatModel(tool_calls=2), [search, browse])
        HELPERS = {"reader": helper}
        def task(kind: str) -> str:
            "Delegate."
            if kind not in HELPERS:
                return "Error: the only kind is `reader`."
            return HELPERS[kind].invoke({"messages": ["Go."]})["messages"][-1].content
        graph = create_agent(ScriptedChatModel(tool_calls=1), [task])
    """
    (file := tmp_path / "delegates.py").write_text(dedent(code))
    assert found(str(file))["task.kind"] == {"reader": 1}


@pytest.fixture(scope="module")
def run(measure):
    names = "review no_issues supervisor two_questions counters untyped keyed_factory faulty_body"
    return measure(*(f"{APPS}:{name}" for name in names.split()), turns=6, reducer="as-is")


def calls_in(run, app):
    rows = run.with_cases(run.coverage).query(f"scenario == 'branching.py:{app}'")
    return dict(zip(rows["name"], rows["calls"], strict=True))


def test_loops_end_and_keys_are_supplied_but_a_fault_is_not_hidden(run):
    *others, faulty = run.summary["detail"].fillna("")
    assert others == [""] * 7
    assert "ZeroDivisionError" in faulty
    # Half of the turns are approved at once, and the others at their second pass.
    assert calls_in(run, "review") == calls_in(run, "no_issues") == {"idle": 9}
    assert all(calls_in(run, "supervisor").values())


def test_what_was_found_is_in_the_results_profile(run):
    choices = {c.field: c.values for c in read_profile(run.folder / "profile.toml").choices}
    assert sorted(choices) == sorted(run.manifest.found_choices)
    counters = {name.partition("counters:")[2]: values for name, values in choices.items()}
    del counters[""]
    assert counters == {
        "input.topic": (TEXT,),
        "input.limit": (TEXT,),
        "input.count": (0,),
        "input.history": ("[]",),
    }


def test_a_users_choice_wins_and_the_found_profile_gives_the_same_run(measure, run, tmp_path):
    apps, options = [f"{APPS}:supervisor", f"{APPS}:word"], {"turns": 6, "reducer": "as-is"}
    profile = tmp_path / "profile.toml"
    own = '"branching.py:word:idle.reply" = "rechnung"\n'
    profile.write_text((run.folder / "profile.toml").read_text() + own)
    again = measure(*apps, profile=profile, **options)
    assert_ok(again)
    assert again.manifest.found_choices == []
    assert calls_in(again, "supervisor") == calls_in(run, "supervisor")
    assert calls_in(again, "word") == {"idle": 6, "first": 6, "second": 0}
