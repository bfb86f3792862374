"""A run's cases, set against a fleet."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from ckptbench.analysis.forecast import latency
from ckptbench.analysis.forecast.course import Course
from ckptbench.analysis.forecast.extrapolation import FEWEST_TURNS, level_from
from ckptbench.analysis.forecast.fleet import Fleet
from ckptbench.analysis.forecast.forecast import Demand, Forecast, forecast
from ckptbench.analysis.forecast.history import DISK
from ckptbench.analysis.forecast.pruning import Pruning, pruning
from ckptbench.analysis.forecast.thread_model import ThreadModel
from ckptbench.backends import backend_named
from ckptbench.commands.size.cases import family, outcomes, thread_models
from ckptbench.model.growth import diagnosis
from ckptbench.model.rows import METADATA, qualified
from ckptbench.report.run.result import Run
from ckptbench.report.run.runaways import fastest_runaway
from ckptbench.results.size_tables import SizingRow
from ckptbench.results.tables import CASE_COLUMNS, RetentionRow
from ckptbench.support.units import format_bytes, plural


class Forecaster:
    """A forecaster gives the figures of a run's cases for one fleet."""

    def __init__(self, run: Run, fleet: Fleet) -> None:
        self.run, self.fleet = run, fleet
        self.retention: Sequence[RetentionRow] = ()
        self._samples: dict[ThreadModel, pd.DataFrame] = {}
        self._refusals: dict[str, dict[str, Any]] = {}
        self.models = [model for model in self.add(run) if self._can_size(model)]

    def add(self, run: Run) -> list[ThreadModel]:
        """Take in a further run, whose timings then count too."""
        models, samples = thread_models(run), run.samples
        self._samples |= {m: samples[samples["case_id"] == m.case.case_id] for m in models}
        return models

    def _can_size(self, model: ThreadModel) -> bool:
        history = model.history
        if history.turns >= self.fleet.lengths.longest:
            return True
        found = fastest_runaway(history.growth)
        if found and found.turns_to_double:
            sharing = [space for space, name in history.places if space and name == found.channel]
            status, detail = "over_budget", " ".join(diagnosis(found, sharing))
        elif history.turns < FEWEST_TURNS:
            status, detail = "unsupported", f"longer threads need a run of {FEWEST_TURNS} turns"
        else:
            return True
        self._refusals[model.case.case_id] = {"status": status, "detail": detail}
        return False

    def p95(
        self, model: ThreadModel, metric: str = "restore", frequency: int | None = None
    ) -> float | None:
        """For another frequency, delta cases are pooled: alone, size and replay look the same."""
        pool = [
            other
            for other in self._samples
            if other.frequencies and family(other.case, "reducer") == family(model.case, "reducer")
        ]
        timings = {}
        for each in [model, *(pool if frequency else [])]:
            rows = self._samples[each]
            rows = rows[rows["metric"] == metric].sort_values(["turn", "ms"])
            timings[each] = rows if is_busy(each) else rows[rows["busy"] == 0]
        return latency.p95(model, timings, self.fleet.lengths, frequency)

    def live_threads(self, model: ThreadModel) -> float:
        return Course(self.fleet, self._pruning(model).share).live_threads

    def rows(self) -> list[SizingRow]:
        return [each.row for each in self.forecasts()]

    def forecasts(self) -> list[Forecast]:
        """One for each case of the run, with or without figures."""
        models, found = {model.case.case_id: model for model in self.models}, []
        for case in outcomes(self.run).to_dict("records"):
            names = (*CASE_COLUMNS, "environment", "status", "detail")
            refusal = self._refusals.get(case["case_id"], {})
            row = SizingRow(**{name: refusal.get(name) or case[name] for name in names})
            model = models.get(row.case_id)
            found.append(self._forecast(row, model) if model else Forecast(row, []))
        return found

    def _forecast(self, row: SizingRow, model: ThreadModel) -> Forecast:
        lengths, history, pruned = self.fleet.lengths, model.history, self._pruning(model)
        server = self.run.manifest.servers.get(row.backend)
        demand = Demand(
            model.turn_bytes(lengths.longest),
            history.turns,
            model.sampling_error(lengths),
            self._commits_per_turn(model),
            _wal_per_disk_byte(model),
            server.settings if server else {},
            pruned.share,
        )
        row = replace(
            row,
            detail=pruned.words,
            threads_run=len(history.lengths),
            turns_run=int(history.lengths.sum()),
            restore_p95_ms=self.p95(model),
            turn_p95_ms=self.p95(model, "turn"),
            busy=int(is_busy(model)),
            growth=_growth_in_words(model),
        )
        return forecast(row, demand, self.fleet)

    def _pruning(self, model: ThreadModel) -> Pruning:
        if not self.fleet.prune_after_days:
            return Pruning(1.0, "")
        trials = [row for row in self.retention if row.case_id == model.case.case_id]
        return pruning(model, self.fleet.lengths, trials)

    def _commits_per_turn(self, model: ThreadModel) -> float:
        """A saver commits each checkpoint, and the writes of each task together."""
        growth, turns = model.history.growth, model.history.lengths.sum()
        checkpoints = growth.loc[growth["channel"] == METADATA, "rows"].sum()
        writes = growth.loc[growth["table"] == "writes", "rows"].sum()
        coverage = self.run.coverage
        nodes = coverage[(coverage["kind"] == "node") & (coverage["case_id"] == model.case.case_id)]
        if nodes.empty:  # Then each checkpoint but a turn's last is taken to be followed by a task.
            return float(checkpoints + min(writes, checkpoints - turns)) / float(turns)
        # Taking in its input is a task of each graph, too.
        subgraphs = {qualified(*name.rpartition("|")[::2]) for name in growth["namespace"].unique()}
        inputs = turns + nodes.loc[nodes["name"].isin(subgraphs), "calls"].sum()
        return float(checkpoints + min(writes, nodes["calls"].sum() + inputs)) / float(turns)


def is_busy(model: ThreadModel) -> bool:
    """Whether its timings were taken on a busy machine."""
    return bool(model.case.busy)


def _wal_per_disk_byte(model: ThreadModel) -> float | None:
    case, history = model.case, model.history
    if pd.isna(case.wal_bytes) or not backend_named(case.backend).is_database:
        return None
    # The summary speaks of the run's own threads, which come first.
    own = history.added(history.growth)[DISK, : case.threads, : case.turns]
    return float(case.wal_bytes * case.threads / own.sum())


def _growth_in_words(model: ThreadModel) -> str:
    history = model.history
    added = model.turn_bytes(history.turns).expected[model.metric]
    if level_from(model.state_bytes(history.turns)) is not None:
        shape = "linear, as the state stops growing"
    elif (found := fastest_runaway(history.growth)) and not model.frequencies:
        shape = "exponential" if found.turns_to_double else "faster than quadratic"
    else:
        shape = "quadratic through snapshots" if model.frequencies else "quadratic"
    return f"{shape}: {format_bytes(added.sum())} at {plural(history.turns, 'turn')}"
