import pytest

from ckptbench import InputError
from ckptbench.commands.record.inputs_file import read_inputs


def read(tmp_path, data):
    (file := tmp_path / "inputs.txt").write_bytes(data)
    return [[line.value for line in thread] for thread in read_inputs(file, None)]


@pytest.mark.parametrize(
    "data",
    [
        b'Hi, "you"\n{"a": 1}\n\n[urgent] Bye',
        b'\xef\xbb\xbf\r\nHi, "you" \r\n {"a": 1}\r\n \r\n\r\n[urgent] Bye\r\n\r\n',
        b'"Hi, ""you"""\r"{""a"": 1}"\r\r[urgent] Bye\r',
        b'"Hi, \\"you\\""\n{"a": 1}\n\n"[urgent] Bye"\n',
    ],
)
def test_files_as_editors_and_spreadsheets_save_them(tmp_path, data):
    assert read(tmp_path, data) == [['Hi, "you"', {"a": 1}], ["[urgent] Bye"]]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b" \n\n", "is empty"),
        (b'Hi\n{"a": 1,\n"b": 2}', "inputs.txt:2 is not JSON"),
        (b'[\n  "Hi"\n]', "inputs.txt:1 is not JSON"),
        ("Hi".encode("utf-16"), "not UTF-8"),
        ("Hi".encode("utf-16-le"), "not UTF-8"),
        (b"Hi\n" * 1001, "limit is 1,000"),
    ],
)
def test_what_cannot_be_read_names_its_cause(tmp_path, data, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, data)
