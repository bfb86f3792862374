"""The risks of a patch, and the steps that follow from its rehearsal."""

from importlib.resources import files
from types import SimpleNamespace

import pandas as pd
import pytest

from ckptbench.model.verdicts import Verdict
from ckptbench.report import delta_risks
from ckptbench.report.size import rollout


def test_every_known_fault_has_words():
    known = pd.read_csv(files("ckptbench.results") / "known_faults.csv")["delta_faults"].dropna()
    worded = " ".join([*delta_risks.HARMS.values(), *delta_risks.WRONG_AFTER.values()])
    assert set(" ".join(known).split()) == set(worded.split())
    said = delta_risks.risks("1.2.6", "sqlite")
    assert "reads a delta thread as empty once the edits are taken back" in said
    assert "as empty" not in delta_risks.risks("1.2.16", "sqlite")


@pytest.mark.parametrize(
    ("upgrade", "rollback", "warning", "step"),
    [
        ("pass", "pass", "", "(2) Deploy the edits."),
        ("fail", "unsupported", "the edits break existing threads. Why.", "to new threads only"),
        ("pass", "fail", "taking the edits back breaks threads. Why.", "(2) Back up"),
        ("pass", "timeout", "not proven on existing threads. Why.", "(2) Back up"),
    ],
)
def test_only_a_rehearsal_that_passed_both_ways_allows_a_plain_deployment(
    upgrade, rollback, warning, step
):
    advice = SimpleNamespace(
        case=SimpleNamespace(release="1.3.6", backend="sqlite"),
        rehearsal=[Verdict("upgrade", upgrade, "Why."), Verdict("rollback", rollback, "Why.")],
    )
    said = " ".join(rollout.warnings(advice))
    assert said.endswith(warning) and bool(said) == bool(warning)
    assert step in rollout.steps(advice, "agent.py")
