import re
import tomllib

import pytest
from conftest import FORMAT_1
from hypothesis import given, settings
from hypothesis import strategies as st

from ckptbench import InputError
from ckptbench.model.profile import Choice, Distribution, Profile, ToolProfile
from ckptbench.model.store_figures import CHECKPOINTS, Stage, StoreFigures
from ckptbench.results.profile_file import read_profile
from ckptbench.results.profile_writing import write_profile

WEIGHTS = st.floats(1e-9, 1e9)


@st.composite
def distributions(draw):
    pairs = sorted(draw(st.dictionaries(st.integers(1, 10_000), WEIGHTS, min_size=1)).items())
    return Distribution(*zip(*pairs, strict=True)) if pairs[1:] else Distribution.fixed(pairs[0][0])


SOME = st.none() | distributions()
TOOLS = st.builds(ToolProfile, st.text(min_size=1), st.none() | st.just(0) | WEIGHTS, SOME, SOME)
OPTIONS = st.text() | st.booleans() | st.integers(-9, 9) | st.floats(-9, 9)
CHOICES = st.builds(
    Choice, st.text(min_size=1), st.tuples(OPTIONS, OPTIONS), st.tuples(WEIGHTS, WEIGHTS)
)
AGENTS = st.builds(
    Profile, reply_bytes=SOME, reasoning_bytes=SOME, tools=st.lists(TOOLS, max_size=1).map(tuple)
)
STAGES = st.tuples(
    *(st.builds(Stage, st.just(n), st.integers(1, 9), *[WEIGHTS] * 3) for n in (1, 2))
)
STORES = st.builds(
    StoreFigures,
    st.tuples(st.tuples(st.just(CHECKPOINTS), STAGES), st.tuples(st.just("a|b/c.d"), STAGES)),
    st.integers(1, 500),
    st.booleans(),
)
STORE = "[store]\nup_to_turn = 1\n"


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("profile") / "profile.toml"


def read(file, text):
    file.write_text(text)
    return read_profile(file)


@settings(max_examples=40)
@given(
    st.builds(
        Profile,
        *[SOME] * 5,
        st.lists(TOOLS, unique_by=lambda tool: tool.name, max_size=2).map(tuple),
        st.lists(CHOICES, unique_by=lambda choice: choice.field, max_size=2).map(tuple),
        *[SOME] * 3,
        st.dictionaries(st.text(min_size=1), AGENTS, max_size=2).map(lambda d: tuple(d.items())),
        st.none() | STORES,
    )
)
def test_what_is_written_is_read_back(file, profile):
    write_profile(profile, file)
    assert read_profile(file) == profile


def test_the_template_is_empty_and_its_examples_work(file):
    write_profile(Profile(), file, "Where it\ncame from.")
    assert tomllib.loads(file.read_text()) == {}
    assert read(file, re.sub(r"(?m)^# (\[.*|\S+ = .*)$", r"\1", file.read_text())) == Profile(
        Distribution.fixed(200),
        Distribution((500, 8000), (9, 1)),
        Distribution.fixed(0),
        Distribution((0, 1, 2), (1, 1, 1)),
        Distribution.fixed(1),
        (ToolProfile("search", 3, Distribution.fixed(80), Distribution.fixed(20_000)),),
        (
            Choice("need_clarification", (False,), (1,)),
            Choice("Route.next", ("research", "answer"), (3, 1)),
        ),
        Distribution.fixed(2000),
        Distribution.fixed(600),
        Distribution.fixed(20_000),
    )


def test_the_profiles_of_the_first_release_open_whole():
    folder, fixed = FORMAT_1 / "profiles", Distribution.fixed
    assert read_profile(folder / "assumed.toml") == Profile()
    assert read_profile(folder / "steered.toml") == Profile(
        user_bytes=fixed(200),
        rounds=Distribution((0, 1, 2), (1, 1, 1)),
        tools=(ToolProfile("store", 0), ToolProfile("web.search", 0.5, fixed(80), fixed(20_000))),
        choices=(
            Choice("agents", (False,), (1,)),
            Choice("Route.next", ("research", "answer"), (3, 1)),
            Choice("reasoning_bytes", (3,), (1,)),
        ),
    )
    learnt = read_profile(folder / "learnt.toml")
    plain = tomllib.loads((folder / "learnt.toml").read_text())
    tables = [(learnt, plain), *((tool, plain["tools"][tool.name]) for tool in learnt.tools)]
    assert len(tables) == 4
    for read, table in tables:
        for key in table.keys() - {"tools", "weight"}:
            pairs = table[key] if isinstance(table[key], list) else [[table[key], 1]]
            assert getattr(read, key) == Distribution(*zip(*pairs, strict=True))
    assert learnt.store is None


def test_an_agent_has_its_own_settings_over_those_of_its_graph_and_of_the_app(file):
    profile = read(
        file,
        """
        reply_bytes = 1
        rounds = 2
        tools.read = {weight = 5, result_bytes = 70}
        [agents.team]
        reply_bytes = 10
        tools.write.weight = 1
        [agents."team/critic"]
        reply_bytes = 100
        [agents."(root)/team"]
        rounds = 0
        """,
    )

    def sizes(graph, *names):
        own = profile.for_agent(graph, names)
        return own.reply_bytes.mean, own.rounds.mean, {t.name: t.weight for t in own.tools}

    assert sizes("", "model") == sizes("other", "critic") == (1, 2, {"read": 5})
    assert sizes("", "team") == (1, 0, {"read": 5})
    assert sizes("team", "model") == (10, 2, {"read": None, "write": 1})
    assert sizes("team", "critic", "model") == (100, 2, {"read": None, "write": 1})
    assert profile.for_agent("team", []).tools[0].result_bytes == Distribution.fixed(70)


def test_values_are_sorted_and_merged_and_a_dotted_name_needs_no_quotes(file):
    found = read(file, 'user_bytes = ["2 KB", "5", 2000]\n[choices]\nA.b = 1\nc = 2\nA.d = true')
    assert found.user_bytes == Distribution((5, 2000), (1, 2))
    assert {c.field: c.values for c in found.choices} == {"A.b": (1,), "c": (2,), "A.d": (True,)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("user_byte = 1", "did you mean user_bytes"),
        ("[tool.a]", "did you mean tools"),
        ("[tools.a]\nresults = 1", "'tools.a.results'; did you mean result_bytes"),
        ("[tools.a]\nrounds = 1", "above the first"),
        ("[choices]\nrounds = 1", "above the first"),
        ("[tools]\na = 1", "tools.a must be a table"),
        ("user_bytes = 2kB", "line 1.*need quotes"),
        ("user_bytes = 1\nuser_bytes = 2", "already exists"),
        ("user_bytes = -1", "0 or more"),
        ("user_bytes = 2.000", "whole number"),
        ("user_bytes = true", "whole number"),
        ('user_bytes = "2 tokens"', "unit"),
        ('user_bytes = "2TB"', "past the limit"),
        ("user_bytes = []", "takes a value"),
        ("user_bytes = [1, [2, 3]]", "takes a value"),
        ("user_bytes = [[1, 0]]", "every weight is 0"),
        ("user_bytes = [[1, nan]]", "weight nan"),
        ("parallel_calls = 0", "1 or more"),
        ("[choices]\nnext = {a = 1, b = 2}", "choices.next takes a value"),
        ("[agents.a]\nreply_byte = 1", "'agents.a.reply_byte'; did you mean reply_bytes"),
        ("[agents.a]\nuser_bytes = 1", "above the first"),
        ("[agents.a.tools.b]\nweight = -1", "agents.a.tools.b: the weight"),
        ('[store]\ncheck = "false"', "true or false, without quotes"),
        ("[store]\nchecks = false", "did you mean check"),
        ("[store.bytes]\ncheck = false", "up_to_turn is missing.*under .store."),
        (f"{STORE}checkpoints = 5", "not as `inspect` wrote it"),
        (f"{STORE}checkpoints = [{{mean = 5}}]", "not as `inspect` wrote it"),
        ("[choices]\nday = 2020-01-01", "is not text"),
    ],
)
def test_a_mistake_is_named(file, text, message):
    with pytest.raises(InputError, match=f"profile.toml.*{message}"):
        read(file, text)
