import pytest

from ckptbench import InputError
from ckptbench.commands.inspect import InspectOptions
from ckptbench.model.cleanup_policy import CleanupPolicy
from ckptbench.model.reducer import Reducer


def test_changes_are_read_in_any_order_case_and_spacing():
    options = {"cleanup": "Retention: 3 months + ORPHANS+prune:7d", "what_if": "exit+delta:5,prune"}
    both, prune, cleanup = InspectOptions.of(options).changes(started=9)
    assert (both.reducer, both.at_exit, both.cleanup.deletes) == (Reducer("delta", 5), True, False)
    assert prune.cleanup == CleanupPolicy(prune_after=0, audited=9)
    assert cleanup.cleanup == CleanupPolicy(True, 7 * 86_400, 365 * 86_400 / 4, audited=9)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"cleanup": "retention"}, "is not one of"),
        ({"cleanup": ""}, "is not one of"),
        ({"cleanup": "retention:90"}, "has no unit"),
        ({"cleanup": "retention:0d"}, "more than zero"),
        ({"cleanup": "retention:3m"}, "minutes or months"),
        ({"cleanup": "prune+prune:7d"}, "twice"),
        ({"cleanup": "orphans,prune"}, r"with \+"),
        ({"cleanup": "keep:0"}, "1 or more"),
        ({"cleanup": "keep"}, "is not one of"),
        ({"fail_on": "disk"}, "not one of broken, disk:500GB"),
        ({"fail_on": "disk:500"}, "has no unit"),
        ({"cleanup": "exit+prune"}, "changes to the app"),
        ({"cleanup": "prune", "thread": "t"}, "whole store"),
        ({"cleanup": "prune", "include_paused": True}, "needs retention"),
    ],
)
def test_a_cleanup_that_may_not_be_meant_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        InspectOptions.of(options)
