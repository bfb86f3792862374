"""ckptbench's speed, as ratios within one sitting: against the hand-written loop, against another
checkout, and at ten times the usual size."""

import argparse
import io
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from loopback_provider import Provider
from timing import CKPTBENCH, INPUTS, cost_of, timed

import ckptbench
from ckptbench.backends.postgres.cluster import find_binaries, private_cluster

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "examples" / "support_agent" / "langgraph.json"
COMPARE = ["compare", "1.2.17", "1.2.18", "chat"]


def ours(*arguments, checkout=ROOT, **variables):
    """Another checkout runs with this one's packages."""
    variables["PYTHONPATH"] = str(checkout / "bench")
    return cost_of(sys.executable, "-m", "ckptbench", *arguments, "--quiet", variables=variables)


def race(file, turns):
    grid = [INPUTS / file, "--turns", turns, "--reducer", "plain,delta:100,delta:1000"]
    grid += ["--durability", "async", "--backend", "sqlite,postgres"]
    with tempfile.TemporaryDirectory() as out:
        # Before and after the loop, since a shared machine's speed drifts.
        before = ours("run", *grid, "--threads", 1, "--out", out).seconds
        rows = pd.read_csv(Path(out, "summary.csv"))
    with private_cluster(find_binaries()) as server:
        loop = cost_of(sys.executable, INPUTS / "plain_loop.py", *grid, "--postgres-url", server)
    after = ours("run", *grid, "--threads", 1).seconds
    both = rows.merge(pd.read_csv(io.StringIO(loop.output)), on=["reducer", "backend", "turns"])
    error = (both["logical_bytes_x"] / both["logical_bytes_y"] - 1).abs().max()
    print(
        f"{Path(file).name} {turns}: loop {loop.seconds:.1f} s, ckptbench {before:.1f} and "
        f"{after:.1f} s: {2 * loop.seconds / (before + after):.1f}x. Bytes are within "
        f"{error:.2%}, and {rows['busy'].sum()} of {len(rows)} rows are busy"
    )


def untuned():
    """These two are kept for this: do not profile ckptbench on them."""
    race(ROOT / "benchmarks" / "reviewed_drafts.py", "25,50,100,200")
    race("growth/summarizing.py", "25,50,100,200")


def sooner(other, name, *arguments, warm_up=("run", "--turns", 2)):
    """The warm-up builds what each checkout keeps in the cache."""
    for checkout in filter(None, (ROOT, other)):
        ours(*warm_up, checkout=checkout)
    before = ours(*arguments).seconds
    if not other:
        return print(f"{name}: {before:.1f} s")
    theirs, after = ours(*arguments, checkout=other).seconds, ours(*arguments).seconds
    ratio = 2 * theirs / (before + after)
    print(f"{name}: {other} {theirs:.1f} s, this {before:.1f} and {after:.1f} s: {ratio:.1f}x")


def size_example(other):
    fleet = ["--threads-per-day", 5000, "--retention", "30d", "--lengths", "median=4,p99=30,max=40"]
    sooner(other, "size", "size", EXAMPLE, *fleet, "--backend", "postgres", "--measure-for", "1m")


def compare(other):
    sooner(other, "compare", *COMPARE, warm_up=[*COMPARE, "--turns=2", "--rounds=1", "--no-checks"])


def make_bench(other):
    make = ["make", "--dry-run", "--no-print-directory", "bench", "READY=Makefile.none", "ARGS="]
    recipe = subprocess.check_output([*make, "--old-file=Makefile.none"], cwd=ROOT, text=True)
    sooner(other, "make bench", *shlex.split(recipe.replace("\\\n", " "))[1:])


def turns_in_a_minute(other):
    fleet = ["--threads-per-day", 1000, "--retention", "30d", "--measure-for", "1m"]
    fleet += ["--lengths", "median=8,p99=500,max=5000"]
    for checkout in filter(None, (ROOT, other)):
        with tempfile.TemporaryDirectory() as out:
            cost = ours("size", INPUTS / "research.py", *fleet, "--out", out, checkout=checkout)
            turns = pd.read_csv(Path(out, "sizing.csv"))["measured_turns"]
        print(
            f"size research.py for 1m, {checkout}: {turns.min():,.0f} turns in its slowest case, "
            f"{turns.max():,.0f} in its quickest, and {cost.seconds:.0f} s in all"
        )


def ten_times():
    def scaled(name, usual, command, **variables):
        small, large = (ours(*command(size), **variables) for size in (usual, 10 * usual))
        print(
            f"{name}: {usual} take {small.seconds:.1f} s ({small.cpu_seconds:.1f} of CPU), "
            f"{10 * usual} take {large.seconds:.1f} s ({large.cpu_seconds:.1f}): "
            f"{large.cpu_seconds / small.cpu_seconds:.1f} times the CPU"
        )

    with tempfile.TemporaryDirectory() as folder, Provider(0) as provider:
        scaled(
            "record, turns",
            10,
            lambda n: ["record", EXAMPLE, "--turns", n, "--out", f"{folder}/{n}"],
            SHOP_URL=provider.url,
            **provider.variables,
        )
        replay = ["run", EXAMPLE, "--reducer", "as-is", "--backend", "sqlite", "--recording"]
        scaled(
            "replay, turns",
            10,
            lambda n: [*replay, f"{folder}/{n}", "--turns", n],
            SHOP_URL=provider.url,
        )
    pilot = ["run", ROOT / "benchmarks" / "many_routes.py", "--backend", "sqlite", "--dry-run"]
    scaled("the pilot, routes", 4, lambda n: [*pilot, "--set", f"desks={n}"])
    scaled("MongoDB, turns", 40, lambda n: ["run", "chat", "--backend", "mongodb", "--turns", n])


def long_threads():
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        grid = {"turns": "2500,5000,10000", "reducer": "delta:100,delta:1000", "measure": "memory"}
        rows = ckptbench.run("append", **grid, out=out, quiet=True).summary
        print(f"append to 10,000 turns: {time.perf_counter() - start:.1f} s, {set(rows['status'])}")
    print((rows.groupby("turns")[["state_bytes", "worker_memory_bytes"]].max() / 1e6).round(1))


def help_text():
    print(f"--help: {min(timed(CKPTBENCH, '--help')[0] for _ in range(5)):.2f} s")


def main():
    parts = {
        "small": lambda: race("chat.py", "25,50,100"),
        "chat": lambda: race("chat.py", "125,250,500,1000"),
        "agent": lambda: race("support_agent.py", "50,100,200,400"),
        "send": lambda: race("research.py", "25,50,100,200"),
        "untuned": untuned,
        "size": lambda: size_example(given.against),
        "minute": lambda: turns_in_a_minute(given.against),
        "compare": lambda: compare(given.against),
        "bench": lambda: make_bench(given.against),
        "tenfold": ten_times,
        "long": long_threads,
        "help": help_text,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; or else all")
    parser.add_argument("--against", metavar="CHECKOUT", type=lambda path: Path(path).resolve())
    given = parser.parse_intermixed_args()
    if unknown := set(given.parts) - parts.keys():
        parser.error(f"there is no part {min(unknown)}")
    if given.against and not (given.against / "bench" / "ckptbench").is_dir():
        parser.error(f"{given.against} is not a checkout of ckptbench")
    sys.stdout.reconfigure(line_buffering=True)
    for name in given.parts or parts:
        parts[name]()


if __name__ == "__main__":
    main()
