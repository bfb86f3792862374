"""Wide sweeps of the properties of which the tests keep a few small cases."""

import pytest
import stores
from conftest import INPUTS
from integration.commands.inspect.test_what_if import assert_within_5_percent
from integration.commands.size.test_from_a_run import assert_ten_times_is_foretold
from integration.worker.fast_path.test_both_paths import assert_same, both
from integration.worker.fast_path.test_plain_loop import assert_odd_graphs_match

import ckptbench
from ckptbench.scenarios import built_in_names

fresh, inspect = stores.fresh, stores.inspect


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch, no_reports):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("backend", "durability"), [("postgres", "async"), ("sqlite", "sync,exit")]
)
def test_both_paths_on_every_scenario(measure, backend, durability):
    grid = {"reducer": "plain,delta:5", "durability": durability, "backend": backend}
    assert_same(*both(measure, *built_in_names(), turns=[14, "chain=3"], set="nodes=6", **grid))


def test_both_paths_on_every_serializer_and_api(measure):
    grid = {"serde": "pickle,aes", "api": "sync,async", "backend": "sqlite,postgres"}
    grid |= {"reducer": "plain,delta:5", "durability": "sync"}
    assert_same(*both(measure, "approval", turns=8, **grid))


@pytest.mark.parametrize(("backend", "durability"), [("postgres", "exit"), ("sqlite", "async")])
def test_both_paths_on_random_graphs(measure, backend, durability):
    grid = {"reducer": "as-is,delta:4", "durability": durability, "backend": backend}
    assert_same(*both(measure, INPUTS / "random_graph.py", turns=10, set="shape=1,2,3,4", **grid))


def test_odd_graphs_against_the_plain_loop(tmp_path, monkeypatch):
    assert_odd_graphs_match(range(26), tmp_path, monkeypatch)


@pytest.mark.parametrize("scenario", ["chat", "tools", "fanout", "subgraph", "approval", "coding"])
def test_what_if_against_really_doing_it(fresh, inspect, scenario):
    assert_within_5_percent(fresh, inspect, scenario, [40, 22, 9, 9, 5, 3, 2, 1])


@pytest.mark.parametrize("scenario", ["chat", "trimming", "approval", "static"])
def test_forecasts_of_ten_times_the_measured_length(measure, scenario):
    grid = {"reducer": "plain,delta:100", "durability": "async,exit"}
    assert_ten_times_is_foretold(measure, scenario, 24, **grid)


def test_the_forecast_of_a_fleet_of_70_threads(measure):
    run = measure("chat", turns=24, reducer="plain,delta:60", backend="sqlite,postgres")
    load = {"threads_per_day": 20_000, "lengths": "median=6,p99=60,max=60", "retention": "30d"}
    rows = ckptbench.size(run, **load, verify=True, verify_threads=70, quiet=True).table
    assert rows["verify_error"].abs().max() < 0.05
    assert set(rows["verify_in_range"]) == {"yes"}
