"""A saved conversation is replayed at its own sizes."""

import json

import pytest
from conftest import assert_ok


def test_a_saved_conversation_is_replayed(measure, tmp_path):
    lines = [
        ("system", "s" * 10),
        ("user", "u" * 1000),
        ("assistant", "a" * 5000),
        ("Human", "u" * 2000),
        ("ai", "a"),
    ]
    file = tmp_path / "chat.jsonl"
    file.write_text(
        "\n\n".join(json.dumps({"role": role, "content": text}) for role, text in lines)
    )
    run = measure(conversation=file, turns="1,2,4", reducer="plain")
    assert_ok(run)
    first, second, both_laps = run.summary["state_bytes"]
    assert 6010 < first < 8000 and 2001 < second - first < 3500
    assert both_laps == pytest.approx(2 * second, rel=0.01)
