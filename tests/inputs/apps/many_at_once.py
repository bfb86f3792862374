"""Run the same conversations one at a time, in threads and in tasks, and print them as JSON.

The argument is a URL at which nothing should arrive.
"""

import asyncio
import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph

from ckptbench import ScriptedChatModel, answer, user_turn
from ckptbench.model.profile import Distribution, Profile, ToolProfile
from ckptbench.worker import stand_ins
from ckptbench.worker.stand_ins import model_time

SEEDS, TURNS = range(3), range(3)
SIZES = Distribution((10, 100, 1000), (1, 1, 1))
installed = stand_ins.install(Profile(tools=(ToolProfile("clock", result_bytes=SIZES),)))
model = ChatOpenAI(model="gpt-4o", base_url=sys.argv[1])
pool = ThreadPoolExecutor(len(SEEDS))


def clock() -> str:
    """The same call in every conversation."""
    return "noon"


def own_threads(state):
    replies = [pool.submit(model.invoke, "Pool").result()]
    thread = threading.Thread(target=lambda: replies.append(ScriptedChatModel().invoke("Thread")))
    thread.start()
    thread.join()
    return {"messages": replies}


async def answers(state):
    return {"messages": [answer(state["messages"]), await ScriptedChatModel().ainvoke("Hi")]}


builder = StateGraph(MessagesState).add_node("agent", create_agent(model, [clock]))
graph = builder.add_node(own_threads).add_edge(START, "agent").add_edge("agent", "own_threads")
graph = graph.compile()
answering = StateGraph(MessagesState).add_node(answers).add_edge(START, "answers").compile()


def contents(state):
    return [message.content for message in state["messages"]]


def converse(seed):
    said = []
    for turn in TURNS:
        installed.begin_turn(seed, turn)
        said += contents(graph.invoke(user_turn(turn, seed)))
    return said


async def converse_async(seed):
    said = []
    for turn in TURNS:
        installed.begin_turn(seed, turn)
        said += contents(await graph.ainvoke(user_turn(turn, seed)))
    return said


async def together():
    return await asyncio.gather(*map(converse_async, SEEDS))


results = {"alone": list(map(converse, SEEDS))}
# Each reply waits until every conversation has asked for one, so that they interleave.
barrier = threading.Barrier(len(SEEDS), timeout=60)
waits = []
model_time._sleep = lambda seconds: (waits.append(f"sleep {seconds:g}"), barrier.wait())
model_time._sleep_async = lambda seconds: (waits.append(f"await {seconds:g}"), asyncio.sleep(0))[1]
stand_ins.set_model_seconds(7)
with ThreadPoolExecutor(len(SEEDS)) as threads:
    results["threads"] = list(threads.map(converse, SEEDS))
results["thread waits"], waits = waits, []
results["tasks"] = asyncio.run(together())
results["task waits"], waits = waits, []
asyncio.run(answering.ainvoke(user_turn(0, 0)))
print(json.dumps(results | {"answer waits": waits}))
