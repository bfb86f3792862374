"""`capacity`: how many turns a second can be served, and what stops it going further?"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ckptbench.backends import USUAL
from ckptbench.commands.command import Argument, Command
from ckptbench.engine.declaring import declare, declare_each
from ckptbench.engine.options import AXIS_OPTIONS, GridOptions
from ckptbench.model.load import (
    LEAST_RATE,
    MOST_POOL,
    MOST_PROCESSES,
    MOST_RATE,
    USUAL_LENGTHS,
    USUAL_MODEL_SECONDS,
)
from ckptbench.model.option import listed, single, switch
from ckptbench.model.source import Source
from ckptbench.support.errors import InputError
from ckptbench.support.units import counting_to, parse_amount, parse_count, parse_seconds

_MOST_MODEL_SECONDS, _MOST_DURATION_SECONDS = 60, 600
_BACKEND = replace(GridOptions.declared()["backend"], default_text=f"{USUAL}, if it is to be had")
_REDUCER = replace(AXIS_OPTIONS["reducer"], default_text="the app's own")


def _rate(text: str, option: str) -> float:
    rate = parse_amount(text.removesuffix("/s"), option)
    if not LEAST_RATE <= rate <= MOST_RATE:
        raise InputError(
            f"{option}: {text!r} is not between {LEAST_RATE} and {MOST_RATE:,} turns a second"
        )
    return rate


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
            partial(parse_count, most=MOST_POOL, least=0),
        )
    )
    processes: tuple[int, ...] = declare(
        listed("Processes that share the load. [default: 1]", counting_to(MOST_PROCESSES))
    )
    model_time: float | None = declare(
        single(
            f"How long each reply of the model takes. [default: {USUAL_MODEL_SECONDS * 1000:g}ms]",
            "TIME",
            partial(parse_seconds, zero=True, most=_MOST_MODEL_SECONDS),
        )
    )
    """In seconds."""
    duration: float | None = declare(
        single(
            "How long each rate is measured, after warming up. [default: 5s; longer at low rates]",
            "TIME",
            partial(parse_seconds, most=_MOST_DURATION_SECONDS),
        )
    )
    """In seconds."""
    no_remedy: bool = declare(switch("Name the limit, but try no change that might lift it."))
    backend: Mapping[str, Source | None] = declare(_BACKEND)
    axes: Mapping[str, tuple[Any, ...]] = declare_each(AXIS_OPTIONS | {"reducer": _REDUCER})


COMMAND = Command(
    "capacity",
    "Find how many turns a second can be served, and what the limit is.",
    (Argument("APP", "langgraph.json, FILE.py[:name], module:name or a built-in name."),),
    CapacityOptions,
    without=("turns", "threads", "measure", "no_shortcuts", "jobs"),
)
