// node write_store.mjs store.db: an agent on LangGraph.js, with messages of known sizes.
// store.db.gz is from @langchain/langgraph 1.8.2, core 1.5.7 and checkpoint-sqlite 1.0.4.
import { AIMessage, AIMessageChunk, HumanMessage, ToolMessage } from "@langchain/core/messages";
import { END, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";

const text = (bytes) => "word ".repeat(bytes / 5);

// The first turn calls a tool. Its answer is a chunk, as a model that streams leaves.
function agent({ messages }) {
  if (messages.length === 1) {
    const call = { name: "search", args: { q: text(95) }, id: "call_1", type: "tool_call" };
    const content = [{ type: "thinking", thinking: text(50), signature: "c2ln".repeat(50) }];
    const additional_kwargs = { function_call: undefined, tool_calls: undefined };
    return { messages: [new AIMessage({ content, tool_calls: [call], additional_kwargs })] };
  }
  const Reply = messages.length === 3 ? AIMessageChunk : AIMessage;
  return { messages: [new Reply({ content: text(600), id: `reply_${messages.length}` })] };
}

function tools() {
  const fields = { content: text(300), tool_call_id: "call_1", artifact: undefined };
  return { messages: [new ToolMessage(fields)] };
}

const graph = new StateGraph(MessagesAnnotation)
  .addNode("agent", agent)
  .addNode("tools", tools)
  .addEdge(START, "agent")
  .addEdge("tools", "agent")
  .addConditionalEdges("agent", ({ messages }) => (messages.at(-1).tool_calls?.length ? "tools" : END));

const checkpointer = SqliteSaver.fromConnString(process.argv[2]);
const app = graph.compile({ checkpointer });
for (const input of [new HumanMessage(text(60)), { role: "user", content: text(60) }]) {
  await app.invoke({ messages: [input] }, { configurable: { thread_id: "a" } });
}
checkpointer.db.close();
