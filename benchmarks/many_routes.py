"""An app for the pilot: each desk is behind a word of one reply, and its escalation another."""

from langgraph.graph import END, START, MessagesState, StateGraph

from ckptbench import ScriptedChatModel

model = ScriptedChatModel()


def answer(state):
    return {"messages": [model.invoke(state["messages"][-1:])]}


def scenario(desks=4):
    names = [f"desk_{number}" for number in range(desks)]

    def route(state):
        word = model.invoke(f"Name the desk: {', '.join(names)}.").text.strip()
        return word if word in names else END

    def is_settled(state):
        return "SOLVED" in model.invoke("Write SOLVED or OPEN.").text

    builder = StateGraph(MessagesState).add_conditional_edges(START, route, [*names, END])
    for name in names:
        builder.add_node(name, answer).add_node(f"{name}_closing", answer)
        builder.add_conditional_edges(name, is_settled, {True: f"{name}_closing", False: END})
    return builder.compile()
