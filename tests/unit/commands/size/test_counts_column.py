"""The counts beside the turns of a --lengths file are used, or asked about."""

import pytest

from ckptbench import InputError
from ckptbench.commands.size.lengths_file import read_counts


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


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("tenant_id,turns,users\na,6,1200\n", "name it `threads`"),
        ("turns,share\n6,.9\n", "name it `threads`"),
        ("turns,volume\n6,1.2M\n", "name it `threads`"),
        ("thread_id,turns\na,6\nb,150\n,156\n", "remove a row of totals"),
    ],
)
def test_what_may_be_a_weight_or_a_total_is_asked_about(tmp_path, text, cause):
    (tmp_path / "l.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_counts(tmp_path / "l.csv")
