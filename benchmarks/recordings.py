"""Ten recorded turns, against the same app's real run of sixty on a loopback provider."""

import os
import sys
import tempfile
from pathlib import Path

from loopback_provider import Provider
from loopback_replies import Reply, fill, usual_reply
from timing import INPUTS

import ckptbench
from ckptbench.support.units import format_bytes

RECORDED, TURNS = 10, 60
APPS = ("delegating", "mcp_agent", "optional_fetch", "reasoning")
GRID = {"reducer": "as-is", "backend": "sqlite,postgres", "quiet": True}


def reply(asked):
    """A deep agent hands about a third of its turns to one or two sub-agents."""
    if "task" in asked.tools and not asked.rounds and asked.random.random() < 1 / 3:
        tasks = [fill(asked.tools["task"], asked.random) for _ in range(asked.random.randint(1, 2))]
        return Reply(calls=[("task", task | {"subagent_type": "researcher"}) for task in tasks])
    used = ("search", "write_file", "ls", "look_up", "read_manual", "list_pages")
    asked.tools = {name: schema for name, schema in asked.tools.items() if name in used}
    return usual_reply(asked)


def trial(name, provider, folder):
    app = INPUTS / "recorded" / f"{name}.py"
    recording = ckptbench.record(app, turns=RECORDED, out=folder / "recording", quiet=True)
    asked = len(provider.requests)
    sized = ckptbench.size(
        app, recording=recording, lengths=TURNS, threads_per_day=1000, retention="1d",
        measure_for="10m", turns=TURNS, threads=1, out=folder / "size", **GRID,
    )  # fmt: skip
    assert len(provider.requests) == asked, "a replay reached the provider"
    real = ckptbench.run(app, allow_network=True, turns=TURNS, out=folder / "real", **GRID)
    truth = real.summary.set_index("backend")
    for row in sized.table.itertuples():
        actual = 1000 * truth.loc[row.backend, "disk_bytes"]
        held = row.disk_bytes_low <= actual <= row.disk_bytes_high
        print(
            f"{name:15} {row.backend:9} {row.status:4} real {format_bytes(actual / 1000):8} error "
            f"{row.disk_bytes / actual - 1:+6.1%}  range "
            f"{row.disk_bytes_low / row.disk_bytes - 1:+4.0%} "
            f"to {row.disk_bytes_high / row.disk_bytes - 1:+4.0%}  {'held' if held else 'MISSED'}",
            flush=True,
        )


if __name__ == "__main__":
    with Provider(int(os.environ.get("SEED", "0")), reply) as loopback:
        os.environ.update(loopback.variables)
        for each in sys.argv[1:] or APPS:
            with tempfile.TemporaryDirectory() as scratch:
                trial(each, loopback, Path(scratch))
