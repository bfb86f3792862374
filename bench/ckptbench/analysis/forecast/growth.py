"""From the rows that cases gave, to a model of each one's threads."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ckptbench.analysis.cases import fastest_runaway
from ckptbench.analysis.forecast.course import Existing
from ckptbench.analysis.forecast.extrapolation import FEWEST_TURNS
from ckptbench.analysis.forecast.history import History, Place, growth_frame
from ckptbench.analysis.forecast.rare_inputs import set_apart
from ckptbench.analysis.forecast.thread_model import ThreadModel, commits_per_turn
from ckptbench.backends import backend_named
from ckptbench.model.case import AXES
from ckptbench.model.growth import diagnosis
from ckptbench.model.reducer import Reducer
from ckptbench.model.rows import METADATA, qualified
from ckptbench.results.manifest import Manifest
from ckptbench.results.size_tables import Doubt, GrownRun
from ckptbench.results.tables import WITH_FIGURES, CaseCauseRow, GrowthRow, Measurement, SummaryRow
from ckptbench.support.units import plural

_MOST_UNRECORDED = 0.05
"""A replay keeps its range while stand-ins make up no more than this share of its text."""


@dataclass(frozen=True)
class Growth:
    """Growth is what a run or a store shows of how threads grow. Every forecast starts from it."""

    manifest: Manifest
    cases: Sequence[SummaryRow]
    """One row for each: its first failure, or else its longest."""
    models: Mapping[str, ThreadModel]
    """By case id, for those that have figures."""
    existing: Existing = field(default_factory=Existing)
    pruned_share: float | None = None
    """What pruning leaves of a thread, where that is known without a trial."""
    causes: Sequence[CaseCauseRow] = ()
    """Of each case's first threads, with the largest saving first."""

    def up_to(self, longest: int) -> "Growth":
        """A case whose threads cannot be carried to this length loses its model, and says why."""
        refused = {
            id_: case for id_, model in self.models.items() if (case := _refused(model, longest))
        }
        return replace(
            self,
            cases=[refused.get(case.case_id, case) for case in self.cases],
            models={id_: model for id_, model in self.models.items() if id_ not in refused},
        )


def family(case: SummaryRow, *without: str) -> tuple[object, ...]:
    """The same for cases that differ only on these axes."""
    axes = (axis for axis in ("scenario", "params", *AXES) if axis not in without)
    return tuple(getattr(case, axis, None) for axis in axes)


def outcome(found: Measurement) -> SummaryRow:
    """A thread that reached its database's limit on a row is sized by the turns before that."""
    rows = [row for row in found.summary if row.status != "too_large"] or found.summary
    return next((row for row in rows if row.status not in WITH_FIGURES), rows[-1])


def measured_models(run: GrownRun) -> list[ThreadModel]:
    """Of each case as far as it has figures, whatever became of it then."""
    models = [
        _model(rows[-1], found, run)
        for found in run.measurements
        if (rows := [row for row in found.summary if row.status in WITH_FIGURES])
    ]
    return [replace(model, lead=_lead(model, models)) for model in models]


def growth_of(run: GrownRun) -> Growth:
    cases = [outcome(found) for found in run.measurements]
    if "api" not in run.manifest.settings:
        # A case that failed early never learnt that its graph needs the async API.
        apis = {case.scenario: case.api for case in cases if case.status in WITH_FIGURES}
        cases = [
            case
            if case.status in WITH_FIGURES
            else replace(case, api=apis.get(case.scenario, case.api))
            for case in cases
        ]
    models = [
        _model(case, found, run)
        for case, found in zip(cases, run.measurements, strict=True)
        if case.status in WITH_FIGURES
    ]
    related = (
        replace(model, relatives=_relatives(model, models), lead=_lead(model, models))
        for model in models
    )
    causes = [cause for found in run.measurements for cause in found.causes]
    by_case = {model.case.case_id: model for model in related}
    return Growth(run.manifest, cases, by_case, causes=causes)


def _model(case: SummaryRow, found: Measurement, run: GrownRun) -> ThreadModel:
    rows = growth_frame(found.growth)
    large = [row for row in run.large_inputs if row.case_id == case.case_id]
    whole, (ordinary, rare) = History.of(rows), set_apart(rows, large)
    interpreter = run.manifest.environments[case.environment]
    return ThreadModel(
        case,
        ordinary,
        _commits_per_turn(whole, found),
        first=History.of(rows[rows["thread"] == 0]),
        rare=rare,
        frequencies=_frequencies(case, found, whole, interpreter.default_snapshot_frequency),
        superstep_bound=interpreter.superstep_bound,
        restores=[sample for sample in found.samples if sample.metric == "restore"],
        channels=found.channels,
        wal_per_disk_byte=_wal_per_disk_byte(case, found.growth),
        doubt=_doubt(case, found, has_unmeasured_inputs=bool(large) and not rare),
        recording=run.manifest.recording,
        refused_at=min((r.turns for r in found.summary if r.status == "too_large"), default=None),
    )


def _relatives(model: ThreadModel, models: Collection[ThreadModel]) -> list[History]:
    own = family(model.case, "reducer", "durability")
    return [each.history for each in models if family(each.case, "reducer", "durability") == own]


def _lead(model: ThreadModel, models: Collection[ThreadModel]) -> ThreadModel | None:
    leads = (
        each
        for each in models
        if family(each.case, "reducer") == family(model.case, "reducer")
        and each.reducer.is_delta
        and set(each.history.numbers) > set(model.history.numbers)
    )
    return max(leads, key=lambda each: len(each.history.numbers), default=None)


def _doubt(case: SummaryRow, found: Measurement, has_unmeasured_inputs: bool) -> Doubt:
    if case.status == "incomplete":
        return "too_high" if case.too_high else "incomplete"
    assumed, recorded = (
        sum(row.bytes for row in found.sizes if row.source == source)
        for source in ("assumed", "recording")
    )
    if assumed > _MOST_UNRECORDED * recorded:
        return "assumed_sizes"
    return "large_inputs" if has_unmeasured_inputs else ""


def _frequencies(
    case: SummaryRow, found: Measurement, history: History, default: int | None
) -> dict[Place, int]:
    frequencies = {
        ("", row.channel): row.snapshot_frequency
        for row in found.channels
        if row.snapshot_frequency
    }
    # A subgraph that keeps its own state was swapped along with the root.
    if (reducer := Reducer.parse(case.reducer)).is_delta:
        frequencies |= {
            (namespace, name): reducer.frequency or default or 1
            for namespace, name in history.states
            if namespace and history.places[namespace, name]["updates"].any()
        }
    return frequencies


def _commits_per_turn(history: History, found: Measurement) -> float:
    growth, turns = history.growth, history.lengths.sum()
    checkpoints = growth.loc[growth["channel"] == METADATA, "rows"].sum()
    writes = growth.loc[growth["table"] == "writes", "rows"].sum()
    if not (calls := {row.name: row.calls for row in found.coverage if row.kind == "node"}):
        return commits_per_turn(checkpoints, writes, turns)
    # Taking in its input is a task of each graph, too.
    subgraphs = {qualified(*name.rpartition("|")[::2]) for name in growth["namespace"].unique()}
    inputs = turns + sum(calls.get(name, 0) for name in subgraphs)
    return commits_per_turn(checkpoints, writes, turns, tasks=sum(calls.values()) + inputs)


def _wal_per_disk_byte(case: SummaryRow, growth: Iterable[GrowthRow]) -> float | None:
    if case.wal_bytes is None or not backend_named(case.backend).is_database:
        return None
    # The summary speaks of the run's own threads, which come first.
    own = (row for row in growth if row.thread < case.threads and row.turn <= case.turns)
    return case.wal_bytes * case.threads / sum(row.page_bytes or 0 for row in own)


def _refused(model: ThreadModel, longest: int) -> SummaryRow | None:
    history = model.history
    if history.turns >= longest:
        return None
    found = fastest_runaway(history.growth)
    if found and found.turns_to_double:
        sharing = [space for space, name in history.places if space and name == found.channel]
        return replace(model.case, status="over_budget", detail=" ".join(diagnosis(found, sharing)))
    if history.turns < FEWEST_TURNS:
        detail = (
            f"its longest thread has {plural(history.turns, 'turn')}, so the growth of one of "
            f"{longest:,} is unknown; measure threads of {FEWEST_TURNS} turns or more"
        )
        return replace(model.case, status="unsupported", detail=detail)
    return None
