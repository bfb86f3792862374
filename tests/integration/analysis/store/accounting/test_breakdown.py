"""Whatever a thread holds, each of its bytes is in one class."""

import contextlib
import runpy
from collections import Counter
from types import SimpleNamespace

import pytest
import stores
from conftest import INPUTS
from mixed_threads import random_specs, write_threads
from stores import execute, open_saver, totals

from ckptbench.analysis.store.accounting import contents
from ckptbench.analysis.store.accounting.breakdown import breakdown_of
from ckptbench.analysis.store.accounting.without_repeats import without_repeats
from ckptbench.analysis.store.channels import reduced_in
from ckptbench.backends import backend_at
from ckptbench.backends.reader import ThreadRange
from ckptbench.engine.reading.batches import ThreadReader
from ckptbench.model.reducer import Reducer
from ckptbench.model.rows import channel_kind, logical_bytes, namespace_kind
from ckptbench.worker.swap import swap

fresh = stores.fresh


def write_random_graphs(store):
    scenario = runpy.run_path(INPUTS / "random_graph.py")["scenario"]
    with open_saver(store) as saver:
        for shape in range(8):
            parts = scenario(shape)
            graph = parts["graph"].compile(saver)
            swap(graph.channels, Reducer.parse("delta:3" if shape % 2 else "as-is"))
            for turn in range(3):
                durability = "exit" if shape % 4 == 2 else "sync"
                config = {"thread_id": f"shape {shape}"}
                graph.invoke(parts["turn_input"](turn, 0), config, durability=durability)


@stores.postgres_in_sweeps
def test_the_classes_add_up_by_channel_in_random_threads(fresh, monkeypatch):
    store = fresh()
    write_threads(store, random_specs(1, 10))
    write_random_graphs(store)
    # Some threads lose checkpoints from their middle, which leaves orphans.
    lost = "select checkpoint_id from checkpoints where thread_id like 'shape%' order by 1"
    execute(store, f"delete from checkpoints where checkpoint_id in ({lost} limit 3 offset 2)")
    user_store = backend_at(str(store)).user_store(str(store), None)
    with contextlib.closing(user_store.open()) as reader:
        threads = list(ThreadReader(reader).threads(ThreadRange()))
        breakdowns = []
        for most_bytes in (contents.MOST_BYTES, 2000):
            monkeypatch.setattr(contents, "MOST_BYTES", most_bytes)
            breakdowns += [breakdown_of(t, reader.payloads, reduced_in(t), {}) for t in threads]
    for breakdown in breakdowns:
        stored, booked = Counter(), Counter()
        for row in breakdown.thread.rows:
            for name, size in row.parts:
                stored[namespace_kind(row.namespace), channel_kind(name)] += size
        for entry, size in breakdown.classes.items():
            assert size > 0
            booked[entry.namespace, entry.channel] += size
        assert booked == stored
        assert 0 < logical_bytes(without_repeats(breakdown).rows) <= 1.05 * stored.total()
    assert sum(breakdown.classes.total() for breakdown in breakdowns) == 2 * totals(store)[2]
    assert len({entry.kind for breakdown in breakdowns for entry in breakdown.classes}) >= 6


@pytest.mark.parametrize(
    "payload",
    [b"\x91" * 5000 + b"\xc0", b"\xc7\x40\x05" + b"\xff" * 64, b"\xdd\xff\xff\xff\xff" * 9],
)
def test_a_malformed_or_deep_value_is_outlined_as_far_as_it_goes(payload):
    row = SimpleNamespace(type="msgpack")
    assert contents._Outliner().of_row(row, payload).size == len(payload)
