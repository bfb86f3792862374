"""The counts beside the turns of a --lengths file are used, or asked about."""

import pytest

from ckptbench import InputError
from ckptbench.engine.planning.lengths import read_counts


@pytest.mark.parametrize("name", ["conversations", "Sessions", "num_chats", "count(*)", "n"])
def test_a_column_of_counts_is_used(tmp_path, name):
    (tmp_path / "l.csv").write_text(f"turns,{name}\n6,1200\n150,3\n")
    assert read_counts(tmp_path / "l.csv") == {6: 1200, 150: 3}


@pytest.mark.parametrize("name", ["users", "Anzahl", "share", ""])
def test_other_numbers_beside_the_turns_are_never_ignored(tmp_path, name):
    (tmp_path / "l.csv").write_text(f"turns,{name}\n6,1200\n150,3\n")
    with pytest.raises(InputError, match="name it `threads`"):
        read_counts(tmp_path / "l.csv")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("thread_id,turns,count\na,6,18\nb,150,450\n", {6: 1, 150: 1}),
        ("tenant_id,turns,cnt\n7,6,1200\n7,150,3\n", {6: 1200, 150: 3}),
        ("user_id,turns\n7,6\n7,150\n", {6: 1, 150: 1}),
        ("thread_id,turns\na,6\nb,150\nAverage,78\n", {6: 1, 150: 1}),
    ],
)
def test_each_thread_is_counted_once(tmp_path, text, expected):
    (tmp_path / "l.csv").write_text(text)
    assert read_counts(tmp_path / "l.csv") == expected
