"""The `capacity` command that tests a fleet's peak."""

import shlex
from dataclasses import replace

from ckptbench.analysis.forecast.forecast import Forecast
from ckptbench.backends import backend_named
from ckptbench.commands.size import SizeOptions
from ckptbench.engine.recording import settings_of
from ckptbench.model.option import flag
from ckptbench.results.manifest import Manifest

_OF_THE_APP = ("python", "profile", "set")


def app_of(run: Manifest, scenario: str) -> str:
    """The argument of a run that names one of its scenarios."""
    named = (typed for typed in run.arguments if typed.endswith(scenario))
    return next(named, run.arguments[0] if run.arguments else scenario)


def with_capacity_command(found: Forecast, run: Manifest | None, options: SizeOptions) -> Forecast:
    """A store's app is not known, so its command has `APP` to fill in."""
    row = found.row
    if not row.peak_turns_per_second or row.backend != backend_named(row.backend).name:
        return found
    app = app_of(run, row.scenario) if run else "APP"
    rate = f"{float(f'{row.peak_turns_per_second:.2g}'):f}".rstrip("0").rstrip(".")
    words = ["ckptbench", "capacity", app, "--rate", rate]
    words += ["--lengths", settings_of(options)["lengths"], "--backend", row.backend]
    if run:
        words += ["--reducer", row.reducer]
        words += [] if row.durability == "async" else ["--durability", row.durability]
        for name in (name for name in _OF_THE_APP if name in run.settings):
            values = run.settings[name]
            for value in values if isinstance(values, list) else [values]:
                words += [flag(name), value]
    return found._replace(row=replace(row, capacity_command=shlex.join(words)))
