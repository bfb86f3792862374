"""A deepagents agent that writes a file each turn, and hands every third one to a subagent."""

from deepagents import create_deep_agent
from langchain_core.messages import HumanMessage

from ckptbench import ScriptedChatModel, Text, user_turn


def script(messages):
    last = messages[-1]
    if not isinstance(last, HumanMessage) or last.content.startswith("Look"):
        return None
    if sum(isinstance(message, HumanMessage) for message in messages) % 3 == 0:
        return [("task", {"description": "Look it up.", "subagent_type": "general-purpose"})]
    return [("write_file", {"file_path": f"/{last.id}.md", "content": Text()(last.id, 900)})]


graph = create_deep_agent(ScriptedChatModel(script=script))
turn_input = user_turn
