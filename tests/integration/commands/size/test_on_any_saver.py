"""The forecast and the advice follow what a factory's saver stores, and its checks."""

import pytest
from factory_savers import factory  # noqa: F401

import ckptbench

# ruff: noqa: F811

LOAD = {"threads_per_day": "1M", "retention": "30d", "quiet": True}
THREADS = 30e6


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch, no_reports):
    monkeypatch.chdir(tmp_path)


@pytest.mark.sweep
def test_valkeys_memory_is_forecast_and_delta_is_not_advised(measure, factory):
    run = measure("chat", turns=10, threads=2, reducer="plain,delta:100", backend=factory("valkey"))
    remedy = run.findings.set_index("kind")["remedy"]["growth"]
    assert remedy.startswith("Keep `plain`") and "delta_parallel_order" in remedy
    sized = ckptbench.size(run, **LOAD, lengths=10)
    plain, delta = sized.table["disk_bytes"]
    assert delta < plain / 2 and list(sized.advice["reducer"]) == ["plain"]
    assert "delta_parallel_order" in sized.advice["text"][0]
    assert [plain, delta] == pytest.approx(list(THREADS * run.summary["disk_bytes"]), rel=0.001)
    assert "of logical bytes" not in sized.markdown()


@pytest.mark.parametrize("name", ["valkey", "shallow"])
def test_longer_threads_are_forecast_as_the_store_then_holds_them(measure, factory, name):
    grid = {"reducer": "plain", "backend": factory(name)}
    sized = ckptbench.size(measure("chat", turns=12, **grid), **LOAD, lengths=24)
    measure("chat", turns=24, **grid)
    figure = "disk_bytes" if name == "valkey" else "logical_bytes"
    assert sized.table[figure][0] == pytest.approx(THREADS * factory.held()[-1], rel=0.12)


def test_delta_is_advised_on_a_saver_that_passes_the_checks(measure, factory):
    run = measure("chat", turns=10, reducer="plain,delta:100", backend=factory("memory"))
    assert "in a `DeltaChannel`" in run.findings.set_index("kind")["remedy"]["growth"]
    assert "Its store may take more or less" in run.markdown()
