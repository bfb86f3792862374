"""The `storage_budget` fixture. Nothing else is imported until a test uses it."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from ckptbench.report.run.result import Run


@pytest.fixture
def storage_budget(tmp_path_factory: pytest.TempPathFactory) -> Callable[..., "Run"]:
    """Fail unless a graph restores its state and stays within a budget at some turn count.

    storage_budget("my_agent.py", turns=100, max_bytes="5MB", max_doubling_ratio=2.6)
    """

    def assert_within(
        scenario: str | Path,
        *,
        turns: int,
        max_bytes: int | str | None = None,
        max_disk_bytes: int | str | None = None,
        max_doubling_ratio: float | None = None,
        allow_unreached: bool | str | Collection[str] = False,
        **options: Any,
    ) -> "Run":
        __tracebackhide__ = True
        from ckptbench.commands.run import RunOptions
        from ckptbench.commands.run.pipeline import measure
        from ckptbench.engine.measuring.schedule import Sampling
        from ckptbench.report.run.budget import Budget, breaches, gaps
        from ckptbench.support.errors import InputError

        usual = {"reducer": "as-is", "backend": "sqlite", "quiet": True}
        usual |= {"turns": [max(turns // 2, 1), turns], "out": tmp_path_factory.mktemp("ckptbench")}
        try:
            budget = Budget.of(max_bytes, max_disk_bytes, max_doubling_ratio)
            run = measure([scenario], RunOptions.of(usual | options), Sampling(1, 1))
            problems = [*gaps(run, allow_unreached), *breaches(run, budget)]
        except InputError as error:
            problems = [str(error)]
        if problems:
            pytest.fail("\n".join(problems), pytrace=False)
        return run

    return assert_within
