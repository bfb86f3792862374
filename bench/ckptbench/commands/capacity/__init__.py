"""`capacity`: how many turns a second can be served, and what stops it going further?"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from ckptbench.backends import USUAL
from ckptbench.commands.command import Argument, Command
from ckptbench.engine.declaring import declare, declare_each
from ckptbench.engine.options import GridOptions
from ckptbench.model.case import AXES
from ckptbench.model.option import listed, single, switch
from ckptbench.model.source import Source
from ckptbench.support.errors import InputError
from ckptbench.support.units import counting_to, parse_amount, parse_count, parse_seconds

LEAST_RATE, MOST_RATE = 0.01, 10_000
MOST_POOL, MOST_PROCESSES = 256, 64
USUAL_LENGTHS = "median=6,p99=30,max=100"
USUAL_MODEL_SECONDS = 0.5
_MOST_MODEL_SECONDS, _MOST_DURATION_SECONDS = 60, 600
_AXES = {axis.option_name or name: axis.option for name, axis in AXES.items() if axis.option}
_BACKEND = GridOptions.declared()["backend"]
_BACKEND_HELP = f"{_BACKEND.help.partition('[default')[0]}[default: {USUAL}, if it is to be had]"
_REDUCER_HELP = "as-is, plain, delta, delta:K, transcript. [default: the app's own]"


def _rate(text: str, option: str) -> float:
    rate = parse_amount(text.removesuffix("/s"), option)
    if not LEAST_RATE <= rate <= MOST_RATE:
        raise InputError(
            f"{option}: {text!r} is not between {LEAST_RATE} and {MOST_RATE:,} turns a second"
        )
    return rate


def _seconds(text: str, option: str, most: int, zero: bool) -> float:
    if (seconds := parse_seconds(text, option, zero)) > most:
        raise InputError(f"{option} is past the limit of {most} s")
    return seconds


@dataclass(frozen=True, kw_only=True)
class CapacityOptions(GridOptions):
    """Capacity options describe a load, and the processes that serve it."""

    rate: tuple[float, ...] = declare(
        listed(
            "Turns a second to offer. [default: search for the highest that is served]",
            _rate,
            counts=True,
        )
    )
    restore_p95: float | None = declare(
        single("A rate is served only if restore p95 is within this.", "TIME", parse_seconds)
    )
    """In seconds."""
    lengths: str = declare(
        single(
            f"Turns in a thread, as for `size`. [default: {USUAL_LENGTHS}]",
            "SPEC|FILE.csv", default=USUAL_LENGTHS, names_files=True,
        )
    )  # fmt: skip
    pool: tuple[int, ...] = declare(
        listed(
            "Connections in each process's pool; 0 is one connection and no pool. [default: 0]",
            lambda text, option: parse_count(text, option, MOST_POOL, least=0),
        )
    )
    processes: tuple[int, ...] = declare(
        listed("Processes that share the load. [default: 1]", counting_to(MOST_PROCESSES))
    )
    model_time: float | None = declare(
        single(
            f"How long each reply of the model takes. [default: {USUAL_MODEL_SECONDS * 1000:g}ms]",
            "TIME",
            lambda text, option: _seconds(text, option, _MOST_MODEL_SECONDS, zero=True),
        )
    )
    """In seconds."""
    duration: float | None = declare(
        single(
            "How long each rate is measured, after warming up. [default: 5s; longer at low rates]",
            "TIME",
            lambda text, option: _seconds(text, option, _MOST_DURATION_SECONDS, zero=False),
        )
    )
    """In seconds."""
    no_remedy: bool = declare(switch("Name the limit, but try no change that might lift it."))
    backend: Mapping[str, Source | None] = declare(replace(_BACKEND, help=_BACKEND_HELP))
    axes: Mapping[str, tuple[Any, ...]] = declare_each(
        _AXES | {"reducer": replace(_AXES["reducer"], help=_REDUCER_HELP)}
    )


COMMAND = Command(
    "capacity",
    "Find how many turns a second can be served, and what the limit is.",
    (Argument("APP", "langgraph.json, FILE.py[:name], module:name or a built-in name."),),
    CapacityOptions,
    without=("turns", "threads", "measure", "no_shortcuts", "jobs"),
)
