"""No secret is shown or saved."""

import json

import pytest
from conftest import INPUTS

from ckptbench.support import masking

KEY, PASSWORD = "zk9-Qw7rT2", "pw8Xv3mN"


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch, no_reports):
    monkeypatch.chdir(tmp_path)


def saved(folder):
    return "".join(f.read_text(errors="ignore") for f in folder.rglob("*") if f.is_file())


def test_a_default_and_a_url_stay_secret_and_are_needed_again(cli, tmp_path):
    dsn = f"--set=dsn=postgresql://db/app?password={PASSWORD}"
    grid = [INPUTS / "faults" / "secret_default.py", "--turns=2", "--reducer=as-is", dsn]
    grid += ["--backend=sqlite"]
    runs = [cli("run", *grid, last, env={"MY_KEY": KEY}) for last in ("--dry-run", "--out=r")]
    shown = saved(tmp_path / "r") + "".join(done.stdout + done.stderr for done in runs)
    assert KEY not in shown and PASSWORD not in shown and "size=600" in shown
    refusal = cli("run", "--resume", "--out=r", dsn, env={"MY_KEY": "other-k3y"}, status=2).stderr
    assert "same value as then" in refusal and KEY not in refusal and PASSWORD not in refusal


def test_a_typed_key_and_the_secrets_that_an_exception_quotes_are_masked(
    measure, write_graph, tmp_path, monkeypatch
):
    in_shell, in_file, typed = "vt-55Hh1Lm", "Vn7-qq81LxB4tr09Zm", "Tk4-zz90Pw"
    monkeypatch.setenv("VENDOR_TOKEN", in_shell)
    (tmp_path / ".env").write_text(f"VENDOR={in_file}")
    (tmp_path / "own.env").write_text("SEARCH=se-31Kd8Qa")
    (tmp_path / "langgraph.json").write_text('{"graphs": {"a": "./a.py:graph"}, "env": ".env"}')
    quoting = """
        from os import environ
        import dotenv
        dotenv.load_dotenv(__file__.replace("a.py", "own.env"))
        def node(state):
            quoted = environ["VENDOR_TOKEN"], environ["VENDOR"][-8:].lower(), environ["SEARCH"]
            raise ValueError(" or ".join([*quoted, "sk-" + "Zz9Yy8" * 5]))
    """
    write_graph(quoting, "a.py")
    keyed = write_graph(after="def scenario(api_key=''): return graph")
    run = measure("langgraph.json", keyed, turns=1, reducer="as-is", set=f"api_key={typed}")
    shown = saved(run.folder).lower()
    assert [key for key in (in_shell, in_file[-8:], typed) if key.lower() in shown] == []
    assert "ValueError: *** or *** or *** or ***" in " ".join(run.summary["detail"])


@pytest.mark.parametrize(
    "words", ["size --threads-per-day=9 --lengths=9 --retention=1d", "report", "inspect a.db"]
)
def test_a_misplaced_url_is_not_quoted(cli, words):
    done = cli(*words.split(), f"postgresql://me:{PASSWORD}@localhost/app", status=2)
    assert PASSWORD not in done.stdout + done.stderr


def test_names_are_kept_apart_whatever_an_apps_variables_hold(
    measure, write_graph, tmp_path, monkeypatch
):
    """Some are ordinary settings, and the passwords equal names of the app's or of ours."""
    for remembered in ("_secrets", "_pieces"):
        monkeypatch.setattr(masking, remembered, set())
    passwords = ["support_agent", "ticket_notes", "node", "sqlite", "turns", "cases", "blobs"]
    variables = {"INDEX": "product_docs", "COLLECTION": "ticket_notes"}
    variables |= {f"PASSWORD_{number}": word for number, word in enumerate(passwords)}
    app = {"graphs": {"support_agent": "./support_agent.py:graph"}, "env": variables}
    (tmp_path / "langgraph.json").write_text(json.dumps(app))
    two_channels = """
        class State(TypedDict):
            product_docs: Annotated[list, operator.add]
            ticket_notes: Annotated[list, operator.add]
        def node(state):
            return {"product_docs": ["d" * 3000], "ticket_notes": ["n" * 100]}
        def turn_input(turn, seed):
            return {"ticket_notes": []}
    """
    write_graph(two_channels, "support_agent.py")
    run = measure("langgraph.json", turns=2, reducer="as-is")
    [row] = run.summary.itertuples()
    assert (row.scenario, row.backend, row.status) == ("support_agent", "sqlite", "ok")
    assert [row.case_id] == run.manifest.cases and list(run.manifest.scenarios) == [row.scenario]
    assert run.manifest.settings["backend"] == "sqlite"
    written = run.nodes.query("node == 'node'").set_index("channel")["bytes"]
    assert written["product_docs"] == pytest.approx(2 * 3000, abs=20)
    assert written["ticket_notes"] == pytest.approx(2 * 100, abs=20)
    assert "`product_docs`" in run.markdown()
