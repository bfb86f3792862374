"""A change is advised only if it was seen to help."""

from dataclasses import replace

import pytest

from ckptbench.report.capacity.answers import findings_of
from ckptbench.results.capacity_tables import CapacityRow, RemedyRow
from ckptbench.results.cells import as_frame
from ckptbench.results.tables import CASE_COLUMNS

BEHIND = CapacityRow(
    **dict.fromkeys(CASE_COLUMNS, "") | {"rtt_ms": 0, "backend": "postgres"},
    pool=4, processes=1, rate=100, turns_per_second=48, restore_p95_ms=900, outcome="behind",
    limit="saver_lock", lock_share=0.99, lock_wait_ms=700, errors=0, given_up=0,
)  # fmt: skip


@pytest.mark.parametrize(
    ("after", "advice"),
    [
        (
            {"turns_per_second": 100, "restore_p95_ms": 3, "outcome": "served"},
            "Use a pool: offered 100 a second, it did 100 rather than 48.0, with a restore p95 of "
            "3.00 ms rather than 900 ms.",
        ),
        ({"turns_per_second": 60, "busy": 1}, "Confirm `--pool 16` on a quiet machine."),
        ({"turns_per_second": 54}, "Trying a pool did not lift it here."),
        ({"turns_per_second": 90, "errors": 1}, "Trying a pool did not lift it here."),
    ],
)
def test_the_advice_follows_from_what_the_change_did(after, advice):
    tried = RemedyRow(**vars(replace(BEHIND, **after)), change="a pool", options="--pool 16")
    *_, limit = findings_of("It", as_frame([BEHIND], CapacityRow), as_frame([tried], RemedyRow))
    assert limit.kind == "limit_saver_lock" and limit.remedy.startswith(advice)


@pytest.mark.parametrize(("version", "first"), [("3.2.0", "Upgrade the"), ("3.3.0", "Use 2 proc")])
def test_a_saver_that_locks_its_pool_is_upgraded_before_processes_are_added(version, first):
    behind = replace(BEHIND, saver_version=version)
    served = replace(behind, turns_per_second=100, outcome="served")
    tried = RemedyRow(**vars(served), change="2 processes", options="--processes 2")
    *_, limit = findings_of("It", as_frame([behind], CapacityRow), as_frame([tried], RemedyRow))
    assert limit.remedy.startswith(first) and "Use 2 processes" in limit.remedy
