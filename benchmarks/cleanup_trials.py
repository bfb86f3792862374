"""The long run of the cleanup's property test, over many seeds and every way to go on."""

import argparse
import collections
import functools
import itertools
import tempfile
from pathlib import Path

from cleanup_property import judge
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from mixed_threads import random_specs
from stores import new_database

from ckptbench.backends.postgres.cluster import find_binaries, private_cluster

AES = EncryptedSerializer.from_pycryptodome_aes(key=b"0" * 16)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seeds", type=int, nargs="+", default=range(8))
parser.add_argument("--threads", type=int, default=40)
parser.add_argument("--trials", type=int, default=10, help="From the head, and from before it.")
parser.add_argument("--backend", nargs="+", default=["sqlite", "postgres"])
options = parser.parse_args()
total = collections.Counter()
with private_cluster(find_binaries()) as server:
    for seed, backend in itertools.product(options.seeds, options.backend):
        with tempfile.TemporaryDirectory() as name:
            files = (Path(name, f"{number}.db") for number in itertools.count())
            fresh = (
                functools.partial(new_database, server) if backend == "postgres" else files.__next__
            )
            keep, serde = (None, 1, 2)[seed % 3], AES if seed % 4 == 3 else None
            specs = random_specs(seed, options.threads)
            outcomes = judge(fresh, Path(name), specs, keep, seed, options.trials, serde)
        print(f"seed {seed}, {backend}: {dict(outcomes)}", flush=True)
        total += outcomes
print(f"{total['same']} went on as an untouched copy did, and {total['refused']} were refused.")
