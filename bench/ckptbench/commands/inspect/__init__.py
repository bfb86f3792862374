"""`inspect`: what fills an existing store?"""

from dataclasses import dataclass
from pathlib import Path

from ckptbench.analysis.store.alarms import Alarm, parse_alarm
from ckptbench.analysis.store.changes import StoreChange, parse_change, parse_cleanup
from ckptbench.commands.command import Argument, Command
from ckptbench.engine.declaring import declare
from ckptbench.engine.options import OutputOptions, row_limit_option
from ckptbench.model.cleanup_policy import CleanupPolicy
from ckptbench.model.option import listed, single, switch
from ckptbench.model.thread_list import ThreadList
from ckptbench.support.errors import InputError
from ckptbench.support.files import read_lines
from ckptbench.support.units import counting_to, parse_fraction

_MOST_JOBS = 32
_LARGEST_LIST, _MOST_PATTERNS = 10_000_000, 1000
_USUAL_GROUP_KEYS = ("graph_id", "assistant_id")


def _share(text: str, option: str) -> float:
    if not 0 < (share := parse_fraction(text, option)) <= 1:
        raise InputError(f"{option} is a share of the threads, above 0% and up to 100%")
    return share


def _thread_list(name: str, option: str) -> ThreadList:
    """Space around a line is taken for a slip. For `--except` it may also be part of the id."""
    file = Path(name)
    lines = [line for line in read_lines(file, _LARGEST_LIST) if line.strip()]
    excepts = option == "--except"
    if excepts and not lines:
        raise InputError(f"{option}: {file.name} names no thread, so it would protect none")
    threads = ThreadList.of([*map(str.strip, lines), *(lines if excepts else ())])
    if len(threads.patterns) > _MOST_PATTERNS:
        raise InputError(f"{option}: {file.name} is past the limit of {_MOST_PATTERNS:,} patterns")
    return threads


@dataclass(frozen=True, kw_only=True)
class InspectOptions(OutputOptions):
    """Inspect options say which part of a store is read, and which changes are sized."""

    schema: str | None = declare(
        single(
            "The schema, or MongoDB's two collections. [default: the store that is found]", "NAME"
        )
    )
    what_if: tuple[StoreChange, ...] = declare(
        listed(
            "Changes to size: delta:K, exit, no-repeats, keep:20, orphans, prune, prune:7d, "
            "retention:30d. Join some with + to make them together.",
            parse_change,
        )
    )
    cleanup: StoreChange | None = declare(
        single(
            "Write and rehearse cleanup.sql for any of keep:20+orphans+prune:7d+retention:90d.",
            "CHANGE",
            parse_cleanup,
        )
    )
    include_paused: bool = declare(switch("Let retention delete threads that wait for a human."))
    only: ThreadList | None = declare(
        single(
            "Clean only these threads: one id or glob pattern a line.",
            "FILE", _thread_list, names_files=True,
        )
    )  # fmt: skip
    except_: ThreadList | None = declare(
        single(
            "Never clean these threads, listed as for --only.",
            "FILE",
            _thread_list,
            names_files=True,
        )
    )
    fail_on: tuple[Alarm, ...] = declare(
        listed("Exit with 1 on any of: broken, disk:500GB.", parse_alarm)
    )
    row_limit: int | None = declare(
        row_limit_option("List the threads that have a row near this size, such as 400kB.")
    )
    by: str | None = declare(
        single("Split bytes by this metadata key. [default: graph_id or assistant_id]", "KEY")
    )
    thread: str | None = declare(single("Show one thread, row by row.", "ID"))
    sample: float | None = declare(
        single("Read only this share of the threads, such as 5%.", "PERCENT", _share)
    )
    jobs: int = declare(
        single("Readers side by side. [default: 2]", "N", counting_to(_MOST_JOBS), default=2)
    )

    def __post_init__(self) -> None:
        if self.thread is not None and self.sample:
            raise InputError("--thread reads one thread whole, so it takes no --sample")
        if self.thread is not None and self.cleanup:
            raise InputError(
                "--cleanup writes a script for the whole store, so it takes no --thread"
            )
        if self.include_paused and not any(c.cleanup.retention for c in self.changes(0)):
            raise InputError("--include-paused needs retention in --cleanup or --what-if")
        if (self.only or self.except_) and not any(c.cleanup.deletes for c in self.changes(0)):
            raise InputError(
                "--only and --except bound a cleanup; give one in --cleanup or --what-if"
            )
        if self.thread is not None and any(alarm.kind == "disk" for alarm in self.fail_on):
            raise InputError("--fail-on disk is about the whole store, so it takes no --thread")

    @property
    def group_keys(self) -> tuple[str, ...]:
        return (self.by.strip(),) if self.by else _USUAL_GROUP_KEYS

    def changes(self, started: float) -> list[StoreChange]:
        """Those of --what-if and --cleanup, each once, for an audit that started then."""
        typed = {change.typed: change for change in (*self.what_if, self.cleanup) if change}
        bounds = CleanupPolicy(
            include_paused=self.include_paused,
            audited=started,
            only=self.only,
            excepted=self.except_,
        )
        return [change.within(bounds) for change in typed.values()]


COMMAND = Command(
    "inspect",
    "Show what fills an existing database, and what each change would save. It only reads.",
    (Argument("FILE|URL", "A SQLite file, or a Postgres or MongoDB URL."),),
    InspectOptions,
)
