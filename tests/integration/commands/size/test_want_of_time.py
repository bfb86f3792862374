"""What `size` says when its time ends before the longest length."""

import pytest

import ckptbench
from ckptbench.analysis.forecast import allocation
from ckptbench.engine.sizing.runner import Runner
from ckptbench.support.units import format_bytes


@pytest.fixture
def size_stopped_at(monkeypatch, tmp_path, no_reports):
    """Delta's thread ends at this turn, and plain's at the 12th, of 40."""
    monkeypatch.setattr(allocation, "allocate", lambda *_: [])

    def size(turn):
        def stopped(_, specs, seconds):
            lengths = [[turn if spec.case.reducer.is_delta else 12] for spec in specs]
            return [s.with_lengths(n) for s, n in zip(specs, lengths, strict=True)]

        monkeypatch.setattr(Runner, "sharing", stopped)
        return ckptbench.size(
            "chat", reducer="plain,delta:100", backend="sqlite", lengths=40, retention="30d",
            threads_per_day="1M", measure_for="1h", out=tmp_path / "size", quiet=True,
        )  # fmt: skip

    return size


def test_the_forecast_saving_is_given_as_not_confirmed(size_stopped_at):
    sized = size_stopped_at(12)
    plain, delta = map(format_bytes, sized.table["total_bytes"])
    said = f"`delta:100` is forecast to take {delta}, against {plain} with `plain`."
    assert sized.advice["text"][0].startswith(f"{said} That was not confirmed: it was run to 12 of")
    assert "Stay" not in sized.markdown()
    assert not (sized.folder / "exit").exists()


def test_a_delta_thread_too_short_for_a_forecast_is_no_reason_to_stay(size_stopped_at):
    assert size_stopped_at(2).advice["text"][0].startswith("No advice on reducers: no delta")
