"""A question and an answer each turn, with the ids and metadata of real messages."""

from typing import Any

from langgraph.graph import START, MessagesState, StateGraph

from ckptbench import answer, think, user_turn
from ckptbench.model.conversation import SavedConversation
from ckptbench.worker.replay.conversation import Replay


def scenario(
    size: int = 600,
    payload: str = "text",
    node_ms: float = 0.0,
    conversation: SavedConversation | None = None,
) -> dict[str, Any]:
    saved = Replay(conversation) if conversation else None

    def reply(state: MessagesState) -> dict[str, Any]:
        think(node_ms)
        messages = state["messages"]
        return {"messages": saved.replies() if saved else [answer(messages, payload, size)]}

    def turn_input(turn: int, seed: int) -> dict[str, Any]:
        return saved.user_turn(turn, seed) if saved else user_turn(turn, seed, payload, size // 3)

    graph = StateGraph(MessagesState).add_node(reply).add_edge(START, "reply")
    return {"graph": graph, "turn_input": turn_input}
