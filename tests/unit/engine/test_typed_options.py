"""What people type as an option is read as they mean it, or gets a message."""

import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ckptbench import InputError
from ckptbench.commands.run import RunOptions
from ckptbench.commands.size import SizeOptions
from ckptbench.engine.typed_command import settings_of


@given(
    st.sampled_from(["turns", "reducer", "rtt", "set", "threads", "measure", "seed"]),
    st.text("0123456789,:=.-_ deltams%²", max_size=12),
)
def test_any_option_text_is_read_or_refused(name, text):
    with contextlib.suppress(InputError):
        options = RunOptions.of({name: text})
        assert all(count >= 1 for counts in options.turns.values() for count in counts)
        assert all(rtt >= 0 for rtt in options.axes["rtt"])
        assert all(threads >= 1 for threads in options.axes["threads"])


def test_lists_may_be_typed_loosely():
    loose = RunOptions.of(
        {
            "turns": [" 50, 25,,50 ", "chain=2,1"],
            "reducer": "Plain, DELTA:0100",
            "set": {"size": [1, 2]},
        }
    )
    assert loose.turns == {"": (25, 50), "chain": (1, 2)}
    assert list(map(str, loose.axes["reducer"])) == ["plain", "delta:100"]
    assert loose.set == {"size": ["1", "2"]}


def fleet(**typed):
    return SizeOptions.of({"threads_per_day": 1, "lengths": 5, "retention": "1d"} | typed).fleet()


@pytest.mark.parametrize(
    ("option", "text", "field", "value"),
    [
        ("threads_per_day", "20k", "threads_per_day", 20_000),
        ("threads_per_day", "1.5M", "threads_per_day", 1_500_000),
        ("threads_per_day", 20.125, "threads_per_day", 20.125),
        ("retention", "2 weeks", "days", 14),
        ("retention", "6 months", "days", 182.5),
        ("retention", "1 Year", "days", 365),
        ("disk", "500G", "disk_bytes", 500 * 10**9),
        ("disk", "2Ti", "disk_bytes", 2 * 2**40),
        ("price_per_gb", "$0.115", "price_per_gb", 0.115),
    ],
)
def test_a_load_as_people_type_it(option, text, field, value):
    assert getattr(fleet(**{option: text}), field) == value


@pytest.mark.parametrize(
    "typed",
    [
        {"threads_per_day": "20.000"},
        {"threads_per_day": "1.500"},
        {"disk": "1.000 GB"},
        {"disk": "1.500GB"},
        {"lengths": "median=6,p99=1.500"},
    ],
)
def test_a_point_that_may_mark_thousands_is_refused(typed):
    with pytest.raises(InputError, match="may be"):
        fleet(**typed)


def test_a_comma_that_may_mark_thousands_gets_a_message():
    doubtful, plain = (RunOptions.of({"turns": text}) for text in ("1,500", "50,200,2k"))
    assert (doubtful.turns, plain.turns) == ({"": (1, 500)}, {"": (50, 200, 2000)})
    assert "read as a list of 1 and 500" in doubtful.remarks()[0]
    assert not plain.remarks()
    with pytest.raises(InputError, match="write 20,000 as 20000"):
        RunOptions.of({"set": "size=20,000"})
    assert fleet(lengths="median=6,p99=900,max=1,500").lengths.longest == 1500


def test_parameters_are_saved_as_they_were_typed():
    typed = RunOptions.of({"set": ["route=/api/v1,/b", "url=http://a/?x=1,http://b/?x=2"]})
    expected = {"route": ["/api/v1", "/b"], "url": ["http://a/?x=1", "http://b/?x=2"]}
    assert RunOptions.of(settings_of(typed)).set == expected
