"""Secrets are hidden, and nothing else is."""

import pytest

from ckptbench import InputError
from ckptbench.model.case import Case, Workload
from ckptbench.model.source import Source
from ckptbench.report.figures import literal
from ckptbench.results.cells import without_secrets
from ckptbench.support import masking
from ckptbench.support.masking import mask, remember_secret, remember_variables


@pytest.fixture(autouse=True)
def nothing_remembered(monkeypatch):
    monkeypatch.setattr(masking, "_secrets", set())
    monkeypatch.setattr(masking, "_pieces", set())


def case_with(**params):
    return Case(Workload(Source("a.py", "/a.py"), tuple(params.items())), (2,), backend="sqlite")


@pytest.mark.parametrize(
    "text",
    [
        "postgresql://me:tr0ub4dor@db/app",
        "postgresql:/me:tr0ub4dor@db/app",
        "postgresql://me:a/b@tr0ub4dor@db/app",
        "redis://:tr0ub4dor@db",
        "https://tr0ub4dor@example.com/repo.git",
        "postgresql://db/app?sslmode=require&password=tr0ub4dor",
        "https://example.com/?access_token=tr0ub4dor",
        "host=db password='a tr0ub4dor'",
        "{'api_key': 'tr0ub4dor'}",
        "Authorization: Bearer tr0ub4dor",
        "X-Api-Key: tr0ub4dor",
        "psql --password tr0ub4dor",
    ],
)
def test_a_secret_is_known_by_its_place_on_each_way_out(text):
    for shown in (
        mask(text),
        str(InputError(text)),
        str(*without_secrets([[text]], ["detail"])),
        literal(text),
    ):
        assert "tr0ub4dor" not in shown and "***" in shown
    assert mask(mask(text)) == mask(text)


def test_an_apps_variables_are_hidden_however_a_message_quotes_them():
    key = "sk-live-4f9a8b7c6d5e4f3a2b1c"
    remember_variables(
        {"X_API_KEY": key, "VENDOR": "ac/me 77", "DB": "db://u:p%40zz9@h", "E": None}
    )
    assert mask(f"key_{key}. {key[:20]} ac%2Fme%2077 p@zz9") == "key_***. *** *** ***"


def test_figures_ids_and_ordinary_words_are_left_alone():
    remember_variables({"DB_PASSWORD": "postgres", "PIN_KEY": "200", "MAX_TOKEN": "100000"})
    remember_variables({"MODEL": "gpt-4o-mini", "TOPIC": "drafts", "RELEASE": "1.2.17"})
    for weak in ("1", "ok", "12ab"):
        remember_secret(weak)
    text = (
        "c12ab34cd5 plain delta:100 postgres ok 1.2.17 at 200 turns size=100000 gpt-4o-mini drafts "
        "use_api_key=True http://host:80/a@b git+https://host/repo@v1"
    )
    assert mask(text) == text
    assert mask("db://postgres:postgres@host") == "db://***@host"


@pytest.mark.parametrize(
    ("name", "form"), [("api_key", "{}"), ("token", "t0k-{}"), ("dsn", "db://me:{}@host")]
)
def test_cases_that_differ_only_in_a_secret_stay_distinct(name, form):
    first, second = (case_with(**{name: form.format(s)}) for s in ("zq1xv", "zq2xv"))
    assert first.id != second.id and mask(first.label) != mask(second.label)
    assert "zq1xv" not in first.label


def test_an_id_is_that_of_format_1_whatever_has_been_remembered():
    case = case_with(size=600, route="/api/v1", sort_key="created_at", note="zq3xv")
    remember_secret("zq3xv")
    assert case.id == "c07e7a960e"
    assert "zq3xv" not in case.label and "sort_key=created_at" in case.label


KEY, WEAK = "Zq7xW2mK9pL4vB8nR3tY6uH1", "tr0ub4dor"


@pytest.mark.parametrize(
    ("name", "form", "secret"),
    [
        ("conn", "Server=db;Uid=me;Pwd={};", WEAK),
        ("conn", "host=db password = {}", WEAK),
        ("conn", "me:{}@tcp(db:3306)/app", WEAK),
        ("headers", '{{"Authorization": "Basic {}"}}', WEAK),
        ("header", "X-Api-Key: {}", WEAK),
        ("settings", '{{"token": "{}"}}', WEAK),
        ("arguments", "--password {}", WEAK),
        ("url", "https://example.com/#access_token={}", WEAK),
        ("creds", "{}", WEAK),
        ("webhook", "https://example.com/services/T0/B0/{}", KEY),
        ("k", "sk-proj-{}", KEY),
        ("data_file", "sk-proj-{}", KEY),
        ("api_key_file", "{}", WEAK),
        ("token_path", "{}", KEY.encode().hex()),
        ("credentials_file", '{{"id": "a", "value": "{}"}}', KEY),
        ("model", "sk-{}", KEY),
        ("token_for_search", "{}", KEY.encode().hex()),
    ],
)
def test_a_secret_inside_a_parameter_is_hidden_there_and_in_messages(name, form, secret):
    label = case_with(**{name: form.format(secret)}).label
    assert secret not in label and masking.MARK.search(label)
    assert secret not in mask(f"refused {form.format(secret)}")


@pytest.mark.parametrize(
    ("name", "form", "secret"),
    [
        ("CONNECTION", "Server=db;Pwd={};", WEAK),
        ("API_KEYS", "first-k3y,{}", WEAK),
        ("BASIC_AUTH", "me:{}", WEAK),
        ("VENDOR_KEY", "sk-{}", KEY),
        ("DB_PASSWORD_FILE", "{}", WEAK),
        ("WEBHOOK", "https://example.com/services/{}", KEY),
    ],
)
def test_the_secret_part_of_a_variable_is_hidden_by_itself(name, form, secret):
    remember_variables({name: form.format(secret)})
    assert mask(f"{secret} was refused") == "*** was refused"


def test_long_values_that_are_no_secrets_are_shown():
    shown = {
        "commit": "5f1c0de9a7b34e2d8c6f0a1b2c3d4e5f6a7b8c9d",
        "tenant": "123e4567-e89b-12d3-a456-426614174000",
        "llm": "Meta-Llama-3-70B-Instruct",
        "image": "python:3.12@sha256",
        "key_file": "secrets/openai",
        "token_file": "token-2027.json",
        "input_dir": "/data/Report2024FinalVersion",
        "stop_token": "<|endoftext|>",
        "prompt": "Reset your password: click here",
    }
    assert case_with(**shown).workload.params_text == " ".join(f"{n}={v}" for n, v in shown.items())


@pytest.mark.parametrize("secret", [WEAK, f"sk-{KEY}", "pässwörd-7", "correct-horse-battery"])
@pytest.mark.parametrize("recase", [str.upper, str.lower, str.swapcase])
def test_a_secret_is_hidden_in_any_letter_case(secret, recase):
    remember_secret(secret)
    assert mask(f"İzmir refused {recase(secret)}.") == "İzmir refused ***."


@pytest.mark.parametrize(
    ("prefix", "rest", "shortest"),
    [
        ("sk-proj-", f"{KEY}_x-{KEY[::-1]}", 8),
        ("", "9f8e7d6c5b4aabcdefed3c2b1a0f", 8),
        ("", "correct-horse-battery-staple", 16),
    ],
)
def test_every_long_run_of_a_secret_is_hidden(prefix, rest, shortest):
    remember_secret(prefix + rest)
    for start in range(len(rest) - shortest + 1):
        for end in (start + shortest, None):
            assert mask(f"provided: ...{rest[start:end]}.") == "provided: ...***."


def test_words_and_figures_that_a_secret_holds_are_left_alone():
    for secret in (
        "MyCheckpointSaver2027",
        "Elephant99",
        "ab12345678cd",
        "gpt-4o-mini-2024-07-18",
        "You are a patient assistant for dentists.",
        f"https://hooks.example.com/services/{KEY}",
    ):
        remember_secret(secret)
    text = (
        "BaseCheckpointSaver wrote checkpoints of an elephant: "
        "12345678 bytes on 2024-07-18. gpt-4o-mini is a patient assistant for all, "
        "at https://hooks.example.com/services/status"
    )
    assert mask(text) == text


@pytest.mark.parametrize("word", ["snapshot", "checkpoint", "swordfish", "delta:100"])
def test_a_password_is_hidden_whether_or_not_ckptbench_knows_the_word(word):
    remember_variables({"DB_PASSWORD": word})
    assert mask(f"bad {word}.") == "bad ***."
    assert masking.MARK.fullmatch(masking.stable_parameter("token", word))


@pytest.mark.parametrize(
    "value",
    [
        "product_docs",
        "ticket-notes-v2",
        "SupportAgent",
        "us-east-1",
        "claude-3-5-sonnet-20241022",
        "text-embedding-3-small",
        "search,fetch",
        "./data/notes.db",
        "http://localhost:8000/v1?mode=fast",
        "You are a helper; be brief.",
    ],
)
def test_an_apps_settings_are_no_secrets(value):
    remember_variables({"PINECONE_INDEX": value, "TOKEN_COUNTER": value}, shell={})
    assert mask(f"see {value}") == f"see {value}"
    assert not masking.holds_key(value)


def test_a_users_name_and_a_field_to_sort_by_are_not_remembered():
    masking.remember_within("postgresql://agent@db/app?sort_key=turns")
    remember_variables({"MEMORY_KEY": "messages", "USE_AUTH": "true"})
    assert mask("agent turns messages true") == "agent turns messages true"


def test_a_hash_is_a_secret_in_an_apps_file_but_not_in_the_shell():
    commit = {"REVISION": "5f1c0de9a7b34e2d8c6f0a1b2c3d4e5f6a7b8c9d"}
    remember_variables(commit, shell=commit)
    assert mask("at 5f1c0de9") == "at 5f1c0de9"
    remember_variables(commit, shell={})
    assert mask("at 5f1c0de9") == "at ***"


def test_what_is_run_again_keeps_a_folder_that_is_also_a_password():
    remember_variables({"POSTGRES_PASSWORD": "helpdesk", "VENDOR_TOKEN": KEY})
    assert masking.mask_argument("helpdesk/graph.py") == "helpdesk/graph.py"
    assert masking.mask_argument(f"db://u:helpdesk@h/{KEY}") == "db://***@h/***"
    assert not masking.holds_key("from helpdesk import api_key\nchat(api_key=api_key)")
    assert masking.holds_key(f"chat('{KEY}')") and masking.holds_key("sk-" + "a1" * 16)
