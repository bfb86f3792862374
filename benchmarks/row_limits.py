"""The turn at which a chat with 100 kB replies dies on MongoDB, against the forecast of it.

The threads that die are written by LangGraph alone. They take about 5 GB of disk.
"""

import itertools
import runpy
import sys
import tempfile

from langgraph.checkpoint.mongodb import MongoDBSaver
from pymongo.errors import DocumentTooLarge, WriteError
from timing import INPUTS

import ckptbench
from ckptbench.backends.mongodb import servers

FILE = INPUTS / "growth" / "long_replies.py"
REPLY_BYTES, MEASURED_TURNS = 100_000, 25
FREQUENCIES = {"as-is": None, "delta:100": 100}


def forecasts():
    options = {"reducer": list(FREQUENCIES), "turns": MEASURED_TURNS, "set": {"size": REPLY_BYTES}}
    with tempfile.TemporaryDirectory() as out:
        run = ckptbench.run(FILE, backend="mongodb", out=out, quiet=True, **options)
        return run.row_limits.set_index("reducer")["turn"]


def fatal_turn(frequency):
    app = runpy.run_path(FILE)
    with (
        servers.private_server(servers.find_program()) as url,
        MongoDBSaver.from_conn_string(url) as saver,
    ):
        graph = app["build"](REPLY_BYTES, frequency).compile(saver)
        for turn in itertools.count(1):
            try:
                graph.invoke(app["turn_input"](turn - 1, 0), {"thread_id": "t"})
            except (DocumentTooLarge, WriteError) as error:
                return turn, type(error).__name__


if __name__ == "__main__":
    misses = 0
    for reducer, forecast in forecasts().items():
        turn, error = fatal_turn(FREQUENCIES[reducer])
        print(
            f"{reducer}: forecast from {MEASURED_TURNS} turns to pass the limit at turn "
            f"{forecast:.0f}, and died of {error} at turn {turn}",
            flush=True,
        )
        misses += turn != forecast
    sys.exit(misses)
