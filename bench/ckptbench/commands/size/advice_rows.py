"""Advice as rows of advice.csv, with what `exit` durability was measured to save."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ckptbench.analysis.forecast.thread_model import ThreadModel
from ckptbench.commands.size.advice import Advice
from ckptbench.commands.size.cases import family
from ckptbench.commands.size.choosing import Choice, scaled_like
from ckptbench.commands.size.forecaster import Forecaster
from ckptbench.results.known_faults import known_faults
from ckptbench.results.size_tables import AdviceRow
from ckptbench.support.masking import mask
from ckptbench.support.units import format_bytes

_EXIT_COST = (
    "A crash then loses the whole turn, and there are no checkpoints within a turn to go back to."
)


def wanting_exit(forecaster: Forecaster, advice: Sequence[Advice]) -> Iterator[ThreadModel]:
    """The cases of the advice whose twin under `exit` has not been run."""
    for choice in (choice for each in advice for choice in _weighed(each)):
        if choice.model in forecaster.models and not _twin(choice.model, forecaster.models):
            yield choice.model


def advice_rows(
    forecaster: Forecaster, advice: Sequence[Advice], exits: Sequence[ThreadModel], folder: Path
) -> Iterator[AdviceRow]:
    """It also writes each distinct patch."""
    patches: dict[str, str] = {}
    for each in advice:
        chosen, edits = each.best or each.today, each.edits
        sizes = {c: size for c in _weighed(each) if (size := _under_exit(forecaster, c, exits))}
        caveats = [edits.doubt if edits else "", _delta_caveat(each), _exit_caveat(each, sizes)]
        if edits and edits.patch and edits.patch not in patches:
            patches[edits.patch] = f"edits-{len(patches) + 1}.patch" if patches else "edits.patch"
            (folder / patches[edits.patch]).write_text(mask(edits.patch), "utf-8", newline="")
        yield AdviceRow(
            each.setting,
            str(chosen.model.reducer) if chosen else "",
            each.text,
            edits.code if edits else "",
            "\n".join(filter(None, caveats)),
            round(chosen.size) if chosen else None,
            round(sizes[chosen]) if chosen in sizes else None,
            patches.get(edits.patch, "") if edits else "",
        )


def _weighed(advice: Advice) -> list[Choice]:
    """The choices whose size under `exit` is worth giving. It was not run with partial edits."""
    is_partial = bool(advice.edits and advice.edits.missed)
    choices = filter(None, [advice.today, None if is_partial else advice.best])
    return [c for c in choices if advice.may_exit and c.model.case.durability != "exit"]


def _twin(model: ThreadModel, others: Sequence[ThreadModel]) -> ThreadModel | None:
    same = (o for o in others if family(o.case, "durability") == family(model.case, "durability"))
    return next((other for other in same if other.case.durability == "exit"), None)


def _under_exit(
    forecaster: Forecaster, choice: Choice, exits: Sequence[ThreadModel]
) -> float | None:
    model, lengths = choice.model, forecaster.fleet.lengths
    if twin := _twin(model, forecaster.models):
        return forecaster.live_threads(twin) * twin.mean_bytes(lengths)
    lone = _twin(model, exits)
    # How much of it pruning would leave was not measured.
    if lone and lone.history.turns >= model.history.turns and not forecaster.fleet.prune_after_days:
        return forecaster.live_threads(model) * scaled_like(model, lone, lengths)
    return None


def _exit_caveat(advice: Advice, sizes: dict[Choice, float]) -> str:
    if not _weighed(advice):
        return ""
    if not sizes:
        return "`exit` durability was not measured; `--durability async,exit` measures it."
    figures = " and ".join(
        f"{format_bytes(size)} with `{choice.model.reducer}`" for choice, size in sizes.items()
    )
    return f'Measured under `durability="exit"`, it takes {figures}. {_EXIT_COST}'


def _delta_caveat(advice: Advice) -> str:
    if not advice.best:
        return ""
    case = advice.best.model.case
    return f"DeltaChannel is in beta. {known_faults(case.release, case.backend)}"
