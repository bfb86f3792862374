"""A chat that posts to its provider by hand. ../recording1 was recorded from it."""

import json
import os
import urllib.request

from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph

URL = os.environ.get("MINE", "http://127.0.0.1:9")


def ask(text):
    body = json.dumps({"model": "gpt-4o", "messages": [{"role": "user", "content": text}]})
    reply = json.load(urllib.request.urlopen(f"{URL}/v1/chat/completions", body.encode()))
    return AIMessage(reply["choices"][0]["message"]["content"], id=reply["id"])


def answer(state):
    return {"messages": [ask(state["messages"][-1].text)]}


graph = StateGraph(MessagesState).add_node(answer).add_edge(START, "answer").compile()
