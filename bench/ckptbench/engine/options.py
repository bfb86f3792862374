"""The options that several commands share."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ckptbench.backends import BACKENDS, backend_named
from ckptbench.engine.code_names import find_code
from ckptbench.engine.declaring import Options, declare, declare_each
from ckptbench.model.case import AXES, MAX_TURNS
from ckptbench.model.option import Option, listed, single, switch
from ckptbench.model.source import Source
from ckptbench.support.errors import InputError
from ckptbench.support.lists import Listed, Named, one_of, read_list, read_named
from ckptbench.support.masking import remember
from ckptbench.support.processes import cores
from ckptbench.support.units import counting_to, parse_bytes, parse_count, parse_seconds

MEASURES = ("first_restore", "old_restore", "history", "memory")
AXIS_OPTIONS = {axis.option_name or name: axis.option for name, axis in AXES.items() if axis.option}
_STREAM_MODES = ("values", "updates", "messages", "custom", "checkpoints", "tasks", "debug")
_MOST_JOBS, _USUAL_JOBS = 64, 4  # Past four, cases mostly wait for each other's timings.


def file_option(help: str, metavar: str, **more: Any) -> Option:
    return single(help, metavar, lambda text, _: Path(text), names_files=True, **more)


def row_limit_option(help: str) -> Option:
    return single(
        f"{help} [default: the database's own, which is 16MiB on MongoDB]",
        "SIZE",
        partial(parse_bytes, zero=False),
    )


def _backends(typed: Listed, option: str) -> dict[str, Source | None]:
    names = {alias: name for name, backend in BACKENDS.items() for alias in backend.aliases}
    backends: dict[str, Source | None] = {}
    for text in read_list(typed, option):
        if (factory := find_code(text) if ":" in text else None) and factory.attribute:
            backends[factory.name] = factory
        elif "://" in text:
            flags = " or ".join(f"--{b.name}-url" for b in BACKENDS.values() if b.has_server)
            raise InputError(f"--backend takes a name; give a server's URL to {flags}")
        else:
            name = names.get(text.lower(), text)
            backends[one_of(*BACKENDS, "module:factory")(name, option)] = None
    return backends


def _turns(typed: Named, option: str) -> dict[str, tuple[int, ...]]:
    return {
        scenario: tuple(sorted({parse_count(n, option, MAX_TURNS) for n in counts}))
        for scenario, counts in read_named(typed, option).items()
    }


def _parameters(typed: Named, option: str) -> dict[str, list[str]]:
    named = read_named(typed, option)
    for name, values in named.items():
        for value in values:
            remember(name, value)  # Before any message quotes it.
    if "" in named:
        raise InputError("--set: write NAME=VALUE, as in --set size=500")
    return named


def _measures(typed: Listed, option: str) -> tuple[str, ...]:
    parse = one_of(*MEASURES, "all")
    chosen = [parse(text.replace("-", "_"), option) for text in read_list(typed, option)]
    return MEASURES if "all" in chosen else tuple(dict.fromkeys(chosen))


@dataclass(frozen=True, kw_only=True)
class OutputOptions(Options):
    """Output options are those of every command that writes a results folder."""

    out: Path | None = declare(
        file_option(
            "A new folder for the results. [default: under results/]", "DIR", recorded=False
        )
    )
    quiet: bool = declare(switch("Show no progress.", recorded=False))


@dataclass(frozen=True, kw_only=True)
class ContextOptions(OutputOptions):
    """Context options are those of every command that starts workers."""

    backend: Mapping[str, Source | None] = declare(
        Option(
            f"{', '.join(BACKENDS)}, or module:factory for another saver.",
            "LIST", _backends, repeats=True, names_files=True,
            default_text="each database that is to be had",
        )
    )  # fmt: skip
    """By name, with the factory of each that is not built in."""
    urls: Mapping[str, str | None] = declare_each(
        {
            f"{backend.name}_url": single(
                "Use a scratch database on this server, not a private one. "
                f"{backend.url_variable} does the same, and keeps the password out of `ps`.",
                "URL",
                recorded=False,
            )
            for backend in BACKENDS.values()
            if backend.has_server
        }
    )
    release: tuple[str, ...] = declare(
        listed(
            "LangGraph releases as they shipped (1.2.17), latest, current, pins "
            "(1.2.17+langgraph-checkpoint==4.2.0), a requirements file or a checkout's folder.",
            names_files=True,
        )
    )
    with_: tuple[str, ...] = declare(
        listed(
            "Packages, or a requirements file, that your graph needs in each release.",
            names_files=True,
        )
    )
    python: str | None = declare(
        single("Measure inside this environment of yours.", "PATH", names_files=True)
    )
    recording: Path | None = declare(
        file_option("Replay the app's real turns, as `record` saved them.", "DIR")
    )
    profile: Path | None = declare(
        file_option(
            "Sizes and a mix of tool calls, as `inspect` learns them. [default: assumed]",
            "FILE.toml",
        )
    )
    allow_network: bool = declare(
        switch("Turn off the sandbox and the stand-ins, so that models and tools are real.")
    )
    row_limit: int | None = declare(
        row_limit_option("Find the turn at which a row passes this size, such as 400kB.")
    )
    jobs: int = declare(
        single(
            "Cases side by side. [default: the cores, up to 4]",
            "N", counting_to(_MOST_JOBS), default=min(cores(), _USUAL_JOBS),
        )
    )  # fmt: skip

    def limits_rows(self, backends: Iterable[str]) -> bool:
        """Whether a limit on a row applies, with `--row-limit` or on one of these backends."""
        return bool(self.row_limit) or any(backend_named(name).own_row_limit for name in backends)


@dataclass(frozen=True, kw_only=True)
class ClusterOptions(ContextOptions):
    """Cluster options are those of every command that can hand its work to other machines."""

    scheduler: str | None = declare(
        single(
            "Measure on the machines of this Dask cluster, such as tcp://10.0.0.5:8786.",
            "ADDRESS",
            recorded=False,
        )
    )


@dataclass(frozen=True, kw_only=True)
class GridOptions(ContextOptions):
    """Grid options are those of every command that measures a grid of cases."""

    turns: Mapping[str, tuple[int, ...]] = declare(
        Option(
            "Thread lengths; SCENARIO=LIST for one scenario alone. [default: 25,50,100,200]",
            "LIST", _turns, repeats=True, counts=True,
        )
    )  # fmt: skip
    """By scenario; the empty name is for all the others."""
    axes: Mapping[str, tuple[Any, ...]] = declare_each(AXIS_OPTIONS)
    set: Mapping[str, list[str]] = declare(
        Option(
            "Vary a scenario's parameter; see `ckptbench list`.",
            "NAME=LIST", _parameters, repeats=True, counts=True,
        )
    )  # fmt: skip
    channel: tuple[str, ...] = declare(
        listed("Swap the reducers of these channels only. [default: all, in subgraphs too]")
    )
    conversation: Path | None = declare(
        file_option("Replay saved messages through `chat`.", "FILE")
    )
    stream: tuple[str, ...] = declare(
        listed(
            "Run each turn with all these stream modes, such as messages. [default: invoke]",
            one_of(*_STREAM_MODES),
        )
    )
    measure: tuple[str, ...] = declare(
        Option(f"Also {', '.join(MEASURES)}, or all.", "LIST", _measures, repeats=True)
    )
    timeout: float = declare(
        single(
            "The longest that a case may work. [default: 15m]", "TIME", parse_seconds, default="15m"
        )
    )
    """In seconds."""
    disk_budget: int | None = declare(
        single(
            "Stop a case before it takes this much, with any WAL. [default: half the free space]",
            "SIZE",
            parse_bytes,
        )
    )
    no_shortcuts: bool = declare(
        switch("Grow each thread as production would, reading it back at every turn. It is slower.")
    )

    def values_of(self, axis: str) -> tuple[Any, ...]:
        """Those that were asked for, which may be none."""
        return self.axes.get(AXES[axis].option_name or axis) or ()
