"""Look through many of an app's inputs for large ones that are rare."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from ckptbench.analysis.forecast import rare_inputs
from ckptbench.analysis.forecast.lengths import Floats, Lengths
from ckptbench.analysis.forecast.rare_inputs import LargeInput, Sizes, large_among
from ckptbench.engine import remote
from ckptbench.engine.sizing.runner import Runner
from ckptbench.model.case import Case
from ckptbench.support.errors import Failure
from ckptbench.support.progress import announce

SCANNED_SEEDS = 2_000_000
"""How far past a case's own seed the scanned threads start."""
_FIRST_INPUTS, _MOST_INPUTS = 100_000, 2_000_000
_ENOUGH_LARGE = 2500
"""So many give their rate within 4%."""
_LOADING_SECONDS = 20


@dataclass(frozen=True, eq=False)
class Scan:
    """A scan is the sizes of many inputs of one workload, among which some are large and rare."""

    case: Case
    sizes: Sizes
    limits: Floats
    repeats: bool = True
    """Whether a turn and a seed always give the same input, so that a large one can be run."""


def first_scan(runner: Runner, case: Case, lengths: Lengths, seconds: float) -> Scan | None:
    """None unless it finds such inputs. With the network, making an input may cost money."""
    workload = case.workload
    is_own = not workload.source.builtin or runner.options.profile or runner.options.conversation
    if workload.allow_network or workload.recording or not is_own:
        return None
    threads = enumerate(rare_inputs.lengths_to_scan(lengths, _FIRST_INPUTS), SCANNED_SEEDS)
    if not (sizes := _sizes(runner, case, threads, seconds)):
        return None
    if (limits := rare_inputs.size_limits(sizes, lengths.longest_to_run)) is None:
        runner.context.notes.append(
            f"No rare large input was found among {sum(map(len, sizes)):,} inputs of "
            f"{workload.source.name}."
        )
        return None
    found = large_among(sizes, limits)[0]
    again = _sizes(runner, case, [(SCANNED_SEEDS + found.thread, found.turn)], seconds)
    repeats = any(large.turn == found.turn for large in large_among(again, limits))
    return Scan(case, sizes, limits, repeats)


def scan_further(runner: Runner, scan: Scan, lengths: Lengths, seconds: float) -> Scan:
    """Until the rate of its large inputs is known well enough."""
    done, large = sum(map(len, scan.sizes)), len(large_among(scan.sizes, scan.limits))
    wanted = min(math.ceil(done * _ENOUGH_LARGE / large), _MOST_INPUTS) - done
    if wanted > 0 and seconds > 0:
        announce("Scanning more inputs for large ones", runner.options.quiet)
        planned = rare_inputs.lengths_to_scan(lengths, wanted)
        more = _sizes(
            runner, scan.case, enumerate(planned, SCANNED_SEEDS + len(scan.sizes)), seconds
        )
        scan = replace(scan, sizes=[*scan.sizes, *more])
    runner.context.notes.append(
        f"Of {sum(map(len, scan.sizes)):,} inputs of {scan.case.workload.source.name} that were "
        f"scanned, {len(large_among(scan.sizes, scan.limits)):,} are large."
    )
    return scan


def large_in(runner: Runner, scan: Scan, threads: Sequence[tuple[int, int]]) -> list[LargeInput]:
    """In threads that are run, each given by its seed past the case's and by its turns."""
    if not scan.repeats:
        return []
    return large_among(_sizes(runner, scan.case, threads, runner.seconds), scan.limits)


def _sizes(runner: Runner, case: Case, threads: Iterable[tuple[int, int]], seconds: float) -> Sizes:
    """An app that fails here is left to fail in its run, which says why."""
    launcher = runner.context.launchers[case.environment]
    seeded = [(case.seed + seed, turns) for seed, turns in threads]
    try:
        return launcher.call(
            seconds + _LOADING_SECONDS, remote.input_sizes.scan, case.workload, seeded, seconds
        )
    except Failure as failure:
        runner.context.notes.append(f"Inputs were not scanned for large ones: {failure.detail}")
        return []
