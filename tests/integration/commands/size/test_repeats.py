"""`size` measures an app without its writes that change nothing."""

import pytest
from conftest import INPUTS
from langgraph.channels import BinaryOperatorAggregate, LastValue

import ckptbench
from ckptbench.worker.repeats import StepFilter

LOAD = {"threads_per_day": "1M", "retention": "30d", "lengths": 8, "turns": 8, "threads": 1}


@pytest.mark.parametrize(
    "apps",
    [
        "whole_state",
        pytest.param(
            "history_returned_with_the_reply,files_in_every_input", marks=pytest.mark.sweep
        ),
    ],
)
def test_the_size_without_repeats_is_that_of_the_mended_app(tmp_path, no_reports, no_pilot, apps):
    sized = ckptbench.size(
        INPUTS / "faults" / "bloated.py",
        **LOAD,
        set={"app": apps.split(","), "mended": [False, True]},
        reducer="as-is",
        backend="postgres",
        out=tmp_path / "out",
        quiet=True,
    )
    mended = sized.table[sized.table["params"].str.contains("mended=True")]
    advice = sized.advice.dropna(subset="no_repeats_bytes")
    # The mended `whole_state` still writes one answer six times, which is left out too.
    assert list(advice["no_repeats_bytes"]) == pytest.approx(list(mended["disk_bytes"]), rel=0.04)
    assert advice["text"].str.startswith("Mend this").all()
    assert not advice["text"].str.contains("Stay with").any()


def test_only_writes_that_change_nothing_are_left_out():
    channels = {
        "same": LastValue(dict),
        "edited": LastValue(dict),
        "added": BinaryOperatorAggregate(list, lambda old, new: old + new),
        "merged": BinaryOperatorAggregate(dict, lambda old, new: old | new),
        "replaced": BinaryOperatorAggregate(list, lambda old, new: new),
    }
    for name, channel in channels.items():
        channel.update([["a"] if name in ("added", "replaced") else {"a": [1]}])
    keep = StepFilter(channels)
    channels["edited"].get()["a"].append(2)
    writes = {name: channel.get() for name, channel in channels.items()}
    writes |= {"merged": {"a": [1], "b": 2}, "replaced": ["a", "b"]}
    assert dict(keep(list(writes.items()))) == {
        "edited": {"a": [1, 2]},
        "added": ["a"],
        "merged": {"b": 2},
        "replaced": ["a", "b"],
    }
