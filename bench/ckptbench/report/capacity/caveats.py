"""What was under load in place of production's own."""

from collections.abc import Iterator, Sequence

from ckptbench.engine.load.trial import Trial
from ckptbench.model.finding import Finding
from ckptbench.report.run.caveats import USE_REAL_LENGTHS
from ckptbench.report.spans import code

LARGER_EXECUTOR = "Make sync nodes async, or give them more threads with `set_default_executor`."


def caveats_of(trials: Sequence[Trial], substitutions: Sequence[str]) -> Iterator[Finding]:
    for text in substitutions:
        yield Finding("substitution", "app", text)
    if tools := sorted({name for trial in trials for name in +trial.usage.stood_in}):
        yield Finding(
            "tool_stood_in",
            "tools",
            f"Made-up text replaced the results of {', '.join(map(code, tools))}, at no delay.",
        )
    if any(trial.usage.assumed.total() for trial in trials):
        yield Finding(
            "sizes_assumed",
            "messages",
            "The lengths of messages are assumed, not yours.",
            USE_REAL_LENGTHS,
        )
    if any(trial.executor_overrun for trial in trials):
        yield Finding(
            "executor_enlarged",
            "async",
            "Sync nodes got more threads than asyncio has by default, one for each model call.",
            LARGER_EXECUTOR,
        )
