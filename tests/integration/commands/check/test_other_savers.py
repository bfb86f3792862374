"""`check` on a factory's saver."""

import pytest
from factory_savers import factory  # noqa: F401

import ckptbench

# ruff: noqa: F811


@pytest.fixture
def check(factory, tmp_path, no_reports):
    return lambda name, checks: ckptbench.check(
        backend=factory(name), check=checks, out=tmp_path / "out", quiet=True
    )


def test_valkey_outlives_a_crash_and_its_own_fault_is_not_one_to_bisect(check):
    found = check("valkey", "crash_sync,resume_in_new_process,delta_parallel_order")
    rows = found.checks.set_index("check")
    assert rows["status"].to_dict() == {
        "crash_sync": "pass",
        "delta_parallel_order": "fail",
        "resume_in_new_process": "pass",
    }
    assert "0 of 30 steps lost" in rows["detail"]["crash_sync"]
    [remedy] = found.findings["remedy"]
    assert "bisect" not in remedy and "at fault in `delta_parallel_order`" in remedy


def test_a_saver_that_holds_back_its_rows_fails_the_crash_check(check):
    [row] = check("uncommitted", "crash_sync").checks.itertuples()
    assert (row.status, row.savers_fault) == ("fail", 1), row.detail
    assert "steps run twice" in row.detail


@pytest.mark.parametrize(
    ("name", "reason"),
    [("memory", "does not show one process what another"), ("postgres", "holds one connection")],
)
def test_a_store_that_no_second_process_can_use_says_so(check, name, reason):
    [row] = check(name, "resume_in_new_process").checks.itertuples()
    assert (row.status, reason in row.detail) == ("unsupported", True), row.detail
