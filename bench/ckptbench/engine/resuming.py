"""Take up a run that was cut short. Unlike runs refuse to merge."""

from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from ckptbench.engine.cluster.executor import WITHHELD
from ckptbench.engine.options import OutputOptions
from ckptbench.engine.typed_command import (
    SECRET_DIFFERS,
    masked_options,
    recorded_options,
    settings_of,
)
from ckptbench.model.jobs import ServerFacts
from ckptbench.results.cells import read_frame
from ckptbench.results.folder import HOME
from ckptbench.results.manifest import Manifest, read_manifest
from ckptbench.results.tables import SummaryRow
from ckptbench.support.errors import InputError
from ckptbench.support.masking import MARK

Given = TypeVar("Given", bound=OutputOptions)
_LIMITS = ("jobs", "timeout", "disk_budget", "row_limit")
"""They change no figure, and some may be why the run stopped."""


def recall(scenarios: list[str], options: Given) -> tuple[list[str], Given]:
    """The run to finish: `--out`, or else the newest. Its grid need not be typed again."""
    earlier = sorted(HOME.glob("run-*/run.json"))
    if not options.out and not earlier:
        raise InputError(f"--resume: there is no run under {HOME}/; name its folder with --out")
    folder = Path(options.out or earlier[-1].parent)
    manifest, given = read_manifest(folder), settings_of(options)
    if manifest.verb != "run":
        raise InputError(f"--resume: {folder} was written by `{manifest.verb}`, not by `run`")
    again = given.keys() - set(_LIMITS)
    typed = dict(options.typed)
    if not scenarios and again <= masked_options(manifest):
        scenarios, typed = manifest.arguments, recorded_options(manifest, typed)
    return scenarios, options.of(typed | {"out": folder})


def finished(folder: Path, now: Manifest) -> set[str]:
    """The cases that need not run again."""
    then, now = read_manifest(folder), now.masked()
    summary = read_frame(folder, "summary", SummaryRow)
    unlike = {
        "the recording": then.recording != now.recording,
        "the grid": then.cases != now.cases,
        "--measure": then.settings.get("measure") != now.settings.get("measure"),
        "a scenario's code or profile": then.scenarios != now.scenarios,
        "the packages": then.environments != now.environments,
        "a database server": any(
            not _same_server(then.servers.get(n), facts) for n, facts in now.servers.items()
        ),
        "the machine": then.machine != now.machine,
        "what the app runs without (see --scheduler)": _withheld(then) != _withheld(now),
    }
    if changed := [what for what, differs in unlike.items() if differs]:
        hint = SECRET_DIFFERS if MARK.search(" ".join(summary["params"]) + then.command) else ""
        raise InputError(
            f"--resume: {changed[0]} has changed since `{then.command}` began {folder}{hint}"
        )
    again = summary[summary["status"].isin(["error", "timeout", "over_budget"])]
    return set(summary["case_id"]) - set(again["case_id"])


def _withheld(manifest: Manifest) -> list[str]:
    return [text for text in manifest.substitutions if text.startswith(WITHHELD)]


def _same_server(then: ServerFacts | None, now: ServerFacts) -> bool:
    """An earlier folder may have recorded fewer settings."""
    return then is not None and then == replace(
        now, settings={name: now.settings.get(name, "") for name in then.settings}
    )
