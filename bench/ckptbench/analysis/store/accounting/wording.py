"""What each cause in an app is called, and its remedy."""

from typing import Literal

from ckptbench.support.units import format_bytes

CauseKind = Literal[
    "repeats", "growing", "rewritten history", "snapshots", "before delta", "unchanged", "large",
    "copy", "sends", "subgraph", "metadata", "overhead",
]  # fmt: skip
FREQUENCY = 100
"""The snapshot frequency for which a saving is worked out, which is LangGraph's default."""
_OUTSIDE = "in a store or in the context, and only its key in the state."

WORDING: dict[CauseKind, tuple[str, str]] = {
    "repeats": (
        "values are written back unchanged",
        "Have nodes return, and inputs carry, only what they change: no `{**state}`, and only the "
        "new items of a list.",
    ),
    "growing": (
        "a growing history is saved whole again and again",
        f"Make it a `DeltaChannel` with `snapshot_frequency={FREQUENCY}`.",
    ),
    "rewritten history": (
        "a growing history is written and saved whole again and again",
        "Write only the new part, to a `DeltaChannel` whose reducer adds it, with "
        f"`snapshot_frequency={FREQUENCY}`.",
    ),
    "snapshots": (
        "a delta channel takes snapshots too often",
        f"Raise its `snapshot_frequency` to {FREQUENCY}.",
    ),
    "before delta": (
        "history from before the channel became a `DeltaChannel` is still stored",
        "The app needs no change. `--cleanup prune` deletes it, with all other checkpoints that "
        "only time travel needs.",
    ),
    "unchanged": ("an unchanged value is saved again at every step", f"Keep it {_OUTSIDE}"),
    "large": (
        "large content, such as files, images or tools' results, is kept in the state",
        f"Keep each piece of 10 kB or more {_OUTSIDE}",
    ),
    "copy": (
        "a channel holds a copy of another's content",
        "Remove the channel, and have the nodes that read it use the original.",
    ),
    "sends": (
        "Send payloads carry copies of the state",
        "Send each task a key or an index in place of content that the state holds.",
    ),
    "subgraph": (
        "a subgraph saves its own copy of the state at each call",
        "Compile it with `checkpointer=False` if it never pauses, or else give it less state.",
    ),
    "metadata": (
        "large metadata is saved with every checkpoint",
        "Pass it in the run's context. Text in a config's `metadata` or `configurable` is saved.",
    ),
    "overhead": (
        "LangGraph adds its own records at every step",
        'Pass `durability="exit"`, if you can afford to lose a turn in a crash.',
    ),
}


def left_in_place(size: float) -> str:
    return (
        f"Each checkpoint here holds such a value whether it is written or not, so "
        f"{format_bytes(size)} more goes only once it is delta, or outside the state."
    )


def allowed_remedy(kind: str, remedy: str, against_delta: str) -> str:
    """`against_delta` is why a `DeltaChannel` is not advised on the saver, if it is not."""
    if against_delta and kind in ("growing", "rewritten history"):
        return f"Trim or summarize it. A `DeltaChannel` would save this, but {against_delta}."
    return remedy
