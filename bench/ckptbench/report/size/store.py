"""What a forecast takes from an inspection, and what it must say about that."""

from collections.abc import Collection, Iterator

from ckptbench.analysis.forecast.inspected import Inspected
from ckptbench.analysis.forecast.store import trend
from ckptbench.model.finding import Finding
from ckptbench.report.inspect.result import Inspection
from ckptbench.results.inspect_tables import ThreadRow
from ckptbench.results.sheet import find_table, read_sheet
from ckptbench.support.units import format_number


def inspected(found: Inspection) -> Inspected:
    return Inspected(
        found.manifest,
        found.facts,
        found.growth,
        found.turns,
        found.threads,
        found.tables,
        found.what_if,
    )


def store_caveats(found: Inspection, pruned: int) -> Iterator[Finding]:
    yield from found.caveats
    if pruned:
        evidence = (
            f"{pruned:,} of the {len(found.threads):,} threads that were read have been pruned. "
            "The forecast rests on the others, and is for threads kept whole."
        )
        yield Finding("pruned_store", "threads", evidence, "`--what-if prune` sizes pruning.")
    file = find_table(found.folder, "threads")
    if (
        found.facts.delta_threads
        and file
        and "whole" not in read_sheet(file, ThreadRow).header.names
    ):
        evidence = (
            "This folder does not say which delta threads the saver's `prune` has shortened. "
            "If any were, the forecast is too low."
        )
        yield Finding("pruned_store", "threads", evidence, "Run `inspect` again.")


def store_notes(found: Inspection, typed: Collection[str]) -> Iterator[str]:
    """On what stands in for the options that were not `typed`."""
    if "threads_per_day" not in typed and (rate := found.facts.threads_per_day):
        day = found.facts.newest[:10]
        yield f"Threads a day are the store's own up to {day}: {format_number(rate)}."
    if "lengths" not in typed:
        yield (
            "Thread lengths are the store's own, with its younger threads taken to go on as its "
            "older ones did. lengths.csv has them."
        )
    if "growth" not in typed and (monthly := trend(found.days)):
        yield (
            f"The store's new threads {'rose' if monthly > 0 else 'fell'} by {abs(monthly):.0%} "
            f"a month. The forecast holds them level; `--growth={monthly:.0%}/month` goes on so."
        )
