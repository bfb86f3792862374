"""A case whose database refused a row: its figures up to the turn before, and the turn."""

from dataclasses import replace

from ckptbench.engine.measuring.spec import CaseSpec
from ckptbench.engine.measuring.summary import blank_row
from ckptbench.model.jobs import Interpreter
from ckptbench.results.tables import SummaryRow
from ckptbench.support.errors import Failure


def ending_before(turn: int, spec: CaseSpec) -> CaseSpec:
    """The refused turn left half of its rows behind, so the figures come from a new store."""
    last = turn - 1
    turns = (*(count for count in spec.case.turns if count < last), last)
    lengths = tuple(min(length, last) for length in spec.lengths)
    return replace(spec, case=replace(spec.case, turns=turns), lengths=lengths)


def refused_rows(
    turn: int, refusal: Failure, case_id: str, spec: CaseSpec, interpreter: Interpreter
) -> list[SummaryRow]:
    """For that turn, and for each turn count after it."""
    detail = f"At turn {turn:,}, {refusal.detail}, so the thread cannot go on."
    counts = [turn, *(count for count in spec.case.turns if count > turn)]
    blanks = (blank_row(case_id, spec.case, interpreter, count) for count in counts)
    return [replace(row, status=refusal.status, detail=detail) for row in blanks]
