import json
import shutil

import pytest
from conftest import INPUTS

from ckptbench import InputError
from ckptbench.results.recording_folder import read_recording

FORMAT_1 = INPUTS / "recording1"


def test_format_1_opens_whole_however_it_is_formatted(tmp_path):
    recording = read_recording(FORMAT_1)
    assert recording.threads == [range(3), range(3, 4)]
    assert [call.kind for turn in recording.turns for call in turn.calls] == ["model"] * 4
    assert "How do I reset my password?" in recording.turns[0].input
    for file in FORMAT_1.glob("*.json"):
        text = json.dumps(json.loads(file.read_text()), indent="\t", sort_keys=True)
        (tmp_path / file.name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    again = read_recording(tmp_path)
    assert (again.digest, again.turns) == (recording.digest, recording.turns)


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        (
            "turn-0001.json",
            lambda text: text.replace("reset", "change"),
            "0001.json has been edited",
        ),
        ("turn-0002.json", lambda text: text[:-40], "0002.json is cut short"),
        ("turn-0004.json", None, "lacks .*0004.json"),
        ("recording.json", None, "is not a recording"),
        ("recording.json", lambda text: "[]", "recording.json is cut short or damaged"),
        ("recording.json", lambda text: text.replace('"sync"', '"async"'), "has been edited"),
        ("recording.json", lambda text: text.replace('version": 1', 'version": 2'), "newer"),
    ],
)
def test_damage_is_named(tmp_path, name, change, cause):
    file = shutil.copytree(FORMAT_1, tmp_path / "copy") / name
    file.write_text(change(file.read_text())) if change else file.unlink()
    with pytest.raises(InputError, match=cause):
        read_recording(file.parent)
