"""A run against a store's figures, where both are drawn from known distributions."""

from collections import Counter
from random import Random

import pytest

from ckptbench.analysis.agreement import disagreements
from ckptbench.analysis.store.turn_figures import figures_of
from ckptbench.model.store_figures import CHECKPOINTS


def thread(random, turns, scale=1.0, delegates=1 / 3, history=False, upload=0):
    """A chat with long tails, which hands some turns to a helper that may be given the history."""
    found, held = [], 0
    for number in range(turns):
        said = scale * 1000 * random.lognormvariate(0, 0.8)
        held += said
        turn = Counter({CHECKPOINTS: 4, "messages": said, "file": 0 if number else upload})
        if random.random() < delegates:
            turn[CHECKPOINTS] += 8
            turn["helper/messages"] = scale * 6000 * random.lognormvariate(0, 0.6) + history * held
        found.append(turn)
    return found


def store(lengths, **app):
    random = Random("store")
    return figures_of([thread(random, turns, **app) for turns in lengths], at_least=False)


def verdicts(figures, lengths, runs=100, **app):
    """The kinds and subjects that each of some runs is given."""
    randoms = map(Random, range(runs))
    every = ([thread(random, turns, **app) for turns in lengths] for random in randoms)
    return [{(each.kind, each.subject) for each in disagreements(run, figures)} for run in every]


STORES = {"one-shot": [1] * 200, "short": [1, 2, 3, 5, 8] * 20, "one": [60], "few": [4, 6, 9]}
RUNS = {"one long": [100], "one short": [12], "many short": [2] * 20}


@pytest.mark.parametrize("history", [False, True])
@pytest.mark.parametrize("run", RUNS)
@pytest.mark.parametrize("lengths", ["one-shot", "short", "one"])
def test_a_faithful_run_passes_whatever_the_lengths(lengths, run, history):
    """These draws are independent. A stand-in's are evenly spread, and stray less."""
    # A run that is as large as its store is not excused by chance.
    turns = [59] if (lengths, run) == ("one", "one long") else RUNS[run]
    found = verdicts(store(STORES[lengths], history=history), turns, history=history)
    assert sum(map(bool, found)) <= 4


@pytest.mark.parametrize("run", RUNS)
@pytest.mark.parametrize("lengths", STORES)
def test_a_run_that_writes_a_sixth_is_too_low(lengths, run):
    figures, random = store(STORES[lengths]), Random(0)
    parts = [stages for name, stages in figures.stages if name != CHECKPOINTS]
    first, later = (sum(stages[at].mean for stages in parts) for at in (0, -1))
    for _ in range(20):
        threads = [thread(random, turns) for turns in RUNS[run]]
        truth = sum(first + (len(each) - 1) * later for each in threads)
        written = sum(turn.total() - turn[CHECKPOINTS] for each in threads for turn in each)
        for turn in (turn for each in threads for turn in each):
            for name in turn.keys() - {CHECKPOINTS}:
                turn[name] *= truth / written / 6
        assert {each.kind for each in disagreements(threads, figures)} == {"too_low"}


@pytest.mark.parametrize("history", [False, True])
def test_a_helper_that_never_runs_is_named(history):
    figures = store(STORES["short"], history=history)
    for found in verdicts(figures, [60], runs=10, delegates=0, history=history):
        assert found == {("too_low", "helper/messages"), ("too_low", CHECKPOINTS)}


def test_a_run_that_writes_too_much_is_told_apart():
    for found in verdicts(store(STORES["short"]), [5] * 10, runs=10, scale=4):
        assert ("too_high", "messages") in found
        assert {kind for kind, _ in found} == {"too_high"}


@pytest.mark.parametrize(("scale", "kinds"), [(0.7, {"too_low"}), (1.4, {"too_high"}), (1, set())])
def test_a_long_run_must_come_near_a_large_store(scale, kinds):
    (found,) = verdicts(store([5] * 600), [5] * 400, runs=1, scale=scale)
    assert {kind for kind, _ in found} == kinds


@pytest.mark.parametrize(
    ("scale", "kinds"), [(0.88, ["too_low"]), (0.93, []), (1.08, []), (1.12, ["too_high"])]
)
def test_a_run_as_large_as_its_store_must_be_within_a_tenth(scale, kinds):
    def threads(scale):
        return [thread(Random(seed), 5, scale) for seed in range(6)]

    figures = figures_of(threads(1), at_least=False)
    assert [each.kind for each in disagreements(threads(scale), figures)] == kinds
    assert not disagreements(threads(scale)[:5], figures)


def test_a_store_that_kept_only_a_part_sets_no_upper_limit():
    partial = figures_of([thread(Random(0), 50, delegates=0)], at_least=True)
    assert not any(verdicts(partial, [50], runs=10))
    assert all(verdicts(partial, [50], runs=10, scale=0.1, delegates=0))


@pytest.mark.parametrize("lengths", ["one-shot", "short"])
def test_what_only_a_first_turn_writes_is_asked_of_no_other(lengths):
    figures = store(STORES[lengths], upload=500_000)
    assert not any(verdicts(figures, [100], runs=10, upload=500_000))
    assert all(("too_low", "file") in found for found in verdicts(figures, [100], runs=10))


def test_the_finding_gives_both_figures_and_the_way_out():
    def turns(size):
        return [[Counter({CHECKPOINTS: 3, "notes": size})] * 20]

    (found,) = disagreements(turns(500), figures_of(turns(3000), at_least=False))
    assert found.evidence == (
        "Over 20 turns the run wrote 500 B a turn to `notes`, against 3.00 kB in its store."
    )
    assert "set `check = false` under [store]" in found.remedy
