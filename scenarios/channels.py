"""Many delta channels with mixed snapshot frequencies, some written often and some rarely."""

from collections.abc import Sequence
from typing import Annotated, Any, TypedDict

from langgraph.channels.delta import DeltaChannel
from langgraph.graph import START, StateGraph

from ckptbench import Text

FREQUENCIES = (10, 50, 250)


def extend(state: list[str], writes: Sequence[list[str]]) -> list[str]:
    return [*state, *(item for write in writes for item in write)]


def scenario(channels: int = 12, size: int = 200, payload: str = "text") -> dict[str, Any]:
    text = Text(payload)
    fields: dict[str, Any] = {
        f"notes_{n}": Annotated[list, DeltaChannel(extend, snapshot_frequency=FREQUENCIES[n % 3])]
        for n in range(channels)
    }
    schema: Any = TypedDict("State", {"turn": int, "seed": int, **fields})  # type: ignore[misc]

    def note(state: Any) -> dict[str, Any]:
        due = [name for n, name in enumerate(fields) if state["turn"] % (n + 1) == 0]
        return {name: [text((state["seed"], state["turn"], name), size)] for name in due}

    graph = StateGraph(schema).add_node(note).add_edge(START, "note")
    return {"graph": graph, "turn_input": lambda turn, seed: {"turn": turn, "seed": seed}}
