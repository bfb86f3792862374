"""Real turns against a loopback provider, and their replay once that provider is gone."""

import base64
import json
import shutil
from pathlib import Path
from random import Random

import pytest
from conftest import INPUTS, assert_ok
from loopback_provider import KEY, Provider
from loopback_replies import Reply, prose

import ckptbench
from ckptbench import InputError

APPS = INPUTS / "recorded"
FORMAT_1 = INPUTS / "recording1"
REVIEW = {
    "action_requests": [{"name": "refund", "args": {}}],
    "review_configs": [{"action_name": "refund", "allowed_decisions": ["approve", "reject"]}],
}
TOKEN, COOKIE = "kq2Vd8sLx0PzR5mY", "plain-cookie-value"
SECRETS = (KEY, TOKEN, COOKIE, "Qk7vN2xWp9Lr4TzB", "hunter2-open", "bWU6aHVudGVyMi1vcGVu")
INPUT_LINES = f"""\
Where is my order?
{{"messages": [{{"role": "user", "content": "Count the rows. My key is {KEY}."}}]}}
I want a person.
{{"resume": "do it"}}

Thank you, that is all for today.
"""


class Site(Provider):
    def page(self, handler):
        if handler.path.startswith("/login"):
            body = json.dumps({"t": TOKEN, "asked": handler.path})
            return 200, {"Set-Cookie": f"sid={COOKIE}"}, body.encode()
        if handler.path == "/echo":
            assert COOKIE in handler.headers["Cookie"]
            return 200, {}, f"{handler.headers} me:hunter2-open".encode()
        if handler.path == "/image":
            return 200, {}, b"\x89PNG" + Random(0).randbytes(2000)
        if handler.path == "/hang-up":
            handler.connection.shutdown(2)
        return super().page(handler)

    def handle_error(self, *_):
        pass


def reply(asked):
    role, said = asked.said[-1]
    if role == "user" and "order" in said:
        return Reply(calls=[("order", {"number": "A1234"})])
    if role == "user" and "rows" in said:
        return Reply(calls=[("query", {"sql": prose(asked.random, 80)})])
    return Reply(prose(asked.random, 500) + " So I ESCALATE this." * ("person" in said))


def app_for(provider, name, folder):
    """A copy that sets its own variables, so that the tests' fork server can be shared."""
    file = folder / name
    file.write_text(
        f"import os; os.environ.update({provider.variables})\n{(APPS / name).read_text()}"
    )
    return file


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    (folder / "inputs.txt").write_text(INPUT_LINES)
    with Site(reply=reply) as provider:
        app = app_for(provider, "every_client.py", folder)
        made = ckptbench.record(app, inputs=folder / "inputs.txt", out=folder / "tape", quiet=True)
    return app, made


def test_every_client_replays_what_it_stored_even_in_other_words(recorded, measure):
    app, made = recorded
    assert not made.failed, made
    assert "4 turns in 2 threads" in repr(made)
    run = measure(app, recording=made, reducer="as-is", backend="memory", turns=[3, 12])
    assert_ok(run)
    turns = [json.loads(file.read_text()) for file in sorted(made.folder.glob("turn-*"))]
    real = sum(turn["stored"]["logical_bytes"] for turn in turns[:3])
    assert run.summary["logical_bytes"].iloc[0] == pytest.approx(real, rel=0.01)
    # Each lap adds what the real turns added, so no id came twice and every route held.
    lap = turns[2]["stored"]["state_bytes"] + turns[3]["stored"]["state_bytes"]
    assert run.summary["state_bytes"].iloc[1] == pytest.approx(3 * lap, rel=0.02)
    assert {call["node"] for call in turns[0]["calls"] if call["kind"] == "model"} == {"answer"}
    calls = run.coverage.set_index("name")["calls"]
    assert calls[["query", "order", "escalate"]].tolist() == [3, 3, 6]
    assert not run.coverage["stood_in"].any()
    assert "exact words" not in " ".join(run.manifest.substitutions)
    assert "After 12 turns, production's average thread may store from" in " ".join(
        repr(run).split()
    )
    saved = "".join(file.read_text() for file in run.folder.iterdir() if file.is_file())
    assert "my order" not in saved and run.manifest.recording.digest in run.summary["params"][0]


def test_a_recording_holds_content_and_no_secret(recorded):
    files = {file.name: file.read_text() for file in recorded[1].folder.iterdir()}
    text = "".join(files.values())
    assert "Where is my order?" in text and "conversation content" in files["recording.json"]
    assert "X-Session" in text  # The echo is there, without the value.
    assert [secret for secret in SECRETS if secret in text or secret[-10:] in text] == []
    images = [c for c in json.loads(files["turn-0001.json"])["calls"] if c["is_base64"]]
    assert [len(base64.b64decode(call["content"])) for call in images] == [2004]


def test_mcp_replays_without_its_server(tmp_path, write_graph, measure):
    server = Path(shutil.copy(APPS / "mcp_manuals.py", tmp_path))
    app = write_graph(f"""
        import sys
        from mcp import ClientSession, StdioServerParameters, stdio_client
        async def node(state):
            manuals = StdioServerParameters(command=sys.executable, args=[{str(server)!r}])
            async with stdio_client(manuals) as streams, ClientSession(*streams) as session:
                await session.initialize()
                page = await session.call_tool("read_manual", {{"topic": "a"}})
            return {{"log": [page.content[0].text]}}
        """)
    made = ckptbench.record(app, turns=1, out=tmp_path / "tape", quiet=True)
    server.unlink()
    run = measure(app, recording=made, reducer="as-is", backend="memory", turns=[1, 3])
    assert_ok(run)
    assert run.summary["logical_bytes"][0] == pytest.approx(made.logical_bytes, rel=0.01)
    first, later = run.summary["state_bytes"]
    assert first > 500 and later == pytest.approx(3 * first, rel=0.01)


def test_a_failed_record_keeps_the_turns_that_were_paid_for(tmp_path, measure, capfd):
    (tmp_path / "inputs.txt").write_text('One.\nTwo.\n{"resume": true}\nFour.\n')
    with Provider() as provider:
        app = app_for(provider, "plain_chat.py", tmp_path)
        with pytest.raises(InputError, match="line 3 of --inputs answers a pause") as raised:
            ckptbench.record(app, inputs=tmp_path / "inputs.txt", out=tmp_path / "tape", quiet=True)
        (tmp_path / "inputs.txt").write_text('One.\n{"role": "user", "content": "Two."}\n')
        with pytest.raises(InputError, match=r"line 2 .* input fields \(messages\)"):
            ckptbench.record(app, inputs=tmp_path / "inputs.txt", out=tmp_path / "no", quiet=True)
        assert len(provider.requests) == 2 and not (tmp_path / "no").exists()
    assert "really call its models and tools" in capfd.readouterr().err
    assert "has the 2 finished turns" in raised.value.__notes__[0]
    assert_ok(measure(app, recording=tmp_path / "tape", reducer="as-is", backend="memory", turns=2))


def test_a_graph_that_converses_through_pauses_is_given_the_lines(tmp_path, write_graph, measure):
    app = write_graph("""
        from langgraph.types import interrupt
        State = MessagesState
        def node(state):
            return {"messages": [("user", interrupt("What else would you like to say?"))]}
        """, after="graph.add_edge('node', 'node')")  # fmt: skip
    (tmp_path / "inputs.txt").write_text("Hello there.\n" + f"{'A long line. ' * 100}\n" * 3)
    made = ckptbench.record(app, inputs=tmp_path / "inputs.txt", out=tmp_path / "tape", quiet=True)
    run = measure(app, recording=made, reducer="as-is", backend="memory", turns=9)
    assert_ok(run)
    assert made.turns == 3 and 9 * 1300 < run.summary["state_bytes"][0] < 9 * 1600


@pytest.mark.parametrize(
    ("ask", "after"),
    [
        (f"interrupt({REVIEW})", ""),
        ("", "graph = graph.compile(interrupt_before=['node'])"),
    ],
)
def test_only_the_user_lets_a_real_run_go_on_from_a_pause(tmp_path, write_graph, ask, after):
    refund, inputs = tmp_path / "refunded", tmp_path / "inputs.txt"
    node = f"""
        from langgraph.types import interrupt
        def node(state):
            {ask}
            open({str(refund)!r}, "w").close()
            return {{"log": ["done"]}}
        """
    app = write_graph(node, after=after)
    inputs.write_text('{"log": []}\n')
    for given in ({"inputs": inputs}, {"turns": 1}):
        with pytest.raises(InputError, match="paused in turn 1"):
            ckptbench.record(app, **given, out=tmp_path / "tape", quiet=True)
    assert not refund.exists()
    inputs.write_text('{"log": []}\n{"resume": true}\n')
    made = ckptbench.record(app, inputs=inputs, out=tmp_path / "tape", quiet=True)
    assert refund.exists() and made.turns == 1 and not made.failed


def edited_chat(folder, old, new):
    file = folder / "plain_chat.py"
    file.write_text((APPS / "plain_chat.py").read_text().replace(old, new))
    return file


def test_format_1_opens_in_every_command(tmp_path, no_reports, storage_budget):
    app, given = APPS / "plain_chat.py", {"recording": FORMAT_1, "quiet": True}
    run = storage_budget(app, turns=12, max_bytes="1MB", recording=FORMAT_1)
    real = sum(turn.logical_bytes for turn in run.manifest.recording.turns)
    assert real == 15702
    assert not ckptbench.check(app, out=tmp_path / "check", **given).failed
    load = {"lengths": 12, "threads_per_day": 1, "retention": "1d"}
    sized = ckptbench.size(run, out=tmp_path / "size", quiet=True, **load).table.iloc[0]
    assert sized["status"] == "ok" and sized["disk_bytes_high"] > 1.3 * sized["disk_bytes"]


def test_a_call_that_the_recording_lacks_is_stood_in_for_and_counted(tmp_path, measure):
    late = """if len(state["messages"]) == 15:
        state = {"messages": [summary(state)]}
    return {"messages\""""
    app = edited_chat(tmp_path, 'return {"messages"', late)
    app.write_text(app.read_text() + "summary = lambda state: ask('Sum it up.')\n")
    run = measure(app, recording=FORMAT_1, reducer="as-is", backend="memory", turns=10)
    assert_ok(run)
    lacking = run.coverage[run.coverage["kind"] == "model"]
    assert lacking[["name", "stood_in"]].to_numpy().tolist() == [["answer", 1]]
    assert any("recording lacks" in caveat.text for caveat in run.caveats)


def test_a_replay_that_stores_otherwise_is_incomplete(tmp_path, measure):
    app = edited_chat(tmp_path, '["content"], id', '["content"] + " " * 30, id')
    run = measure(app, recording=FORMAT_1, reducer="as-is", backend="memory", turns=2)
    assert run.summary["status"].tolist() == ["incomplete"] and run.failed
    assert "where the real run had" in run.summary["detail"][0]


def test_turns_whose_exact_words_matter_are_repeated_as_they_are(tmp_path, measure):
    # It keeps a reply only if it knows its first words, which no constant of its code names.
    known = (
        'from pydoc_data.topics import topics; KNOWN = " ".join(" ".join(topics.values()).split())'
    )
    app = edited_chat(tmp_path, "def answer(state):\n", f"{known}\ndef answer(state):\n")
    keep = """reply = ask(state["messages"][-1].text)
    return {"messages": [reply] * (reply.text[:40] in KNOWN)} #"""
    with Provider() as provider:
        text = app.read_text().replace('return {"messages"', keep)
        app.write_text(f"import os; os.environ.update({provider.variables})\n{text}")
        made = ckptbench.record(app, turns=2, out=tmp_path / "tape", quiet=True)
    run = measure(app, recording=made, reducer="as-is", backend="memory", turns=[2, 6])
    assert_ok(run)
    first, later = run.summary["state_bytes"]
    assert later == pytest.approx(3 * first, rel=0.01)
    assert "exact words of 2" in " ".join(run.manifest.substitutions)


def test_a_recording_of_another_app_is_refused(write_graph, measure):
    with pytest.raises(InputError, match=r"made from another app.*plain_chat"):
        measure(write_graph(), recording=FORMAT_1, turns=2)
    with pytest.raises(InputError, match="--allow-network"):
        measure(APPS / "plain_chat.py", recording=FORMAT_1, allow_network=True)


def test_runs_of_different_recordings_are_neither_merged_nor_compared(tmp_path, measure):
    app, given = APPS / "plain_chat.py", {"reducer": "as-is", "backend": "memory", "turns": 2}
    replayed, made_up = measure(app, recording=FORMAT_1, **given), measure(app, **given)
    with pytest.raises(InputError, match="different recordings"):
        ckptbench.compare(replayed.folder, made_up.folder, out=tmp_path / "compare")
    with pytest.raises(InputError, match="the recording has changed"):
        measure(app, resume=True, out=replayed.folder, **given)
