"""Answer an app's model calls, and stand in for its tools where they cannot run.

## Models

A model's call is answered inside the app's own HTTP client, whole or streamed, in the format of
OpenAI (at any base URL), Anthropic, Gemini or Ollama. Another LangChain integration gets a generic
reply or vector, and an offline model gives its own. A missing `*_API_KEY` or `*_API_TOKEN` reads as
a dummy. `--allow-network` turns all of this off.

Replies are seeded, and the same under every reducer and backend. Tool arguments and structured
output are filled from their schemas. Booleans, enums, scores and tools are taken in turn, so that
branches are reached, and on a loop's third pass every boolean and score approves. If a made-up
value makes the app fail, the case's `detail` names it, and a profile's `choices` can replace it.

A reply reports one input token for every four characters of the request, and 1,000 for an image or
a file. tiktoken counts one for each word. A provider's client is given only the system prompt and
the last exchange, so a turn's time leaves out the converting of a long history. Middleware,
callbacks and a model with the app's own class, cache or HTTP client see every message.

## Assumed sizes

Without a profile, a user's message has 200 bytes, a reply 600 and a made-up tool result 2,000. A
string field has 16, 60 or 400 bytes, by its name, and an array two items. An answer comes after two
rounds of tool calls, or one with a single tool, and a round has one call for every 16 tools.

Reasoning and searches have the sizes of the responses that pydantic-ai has recorded for its tests.
Those prompts are short, so production's may be larger.

- OpenAI's encrypted reasoning has a median of 2,300 bytes and a mean of 3,400. The Responses API
  sends it with any effort but `none`, and unasked for the o series, gpt-5, and 5.5 on.
- Claude's signature and its thinking have 600 each, if it is set to think or is of the 5 series.
- Gemini's signature has 480, on calls from 2.5 on and on text from 3 on.
- An answer to a request that offers a web search has 24,500 more from Anthropic, 6,800 from OpenAI
  and 7,800 from Gemini.

## Tools

A tool runs for real, in the sandbox. A seeded result stands in if it is refused, raises on the
made-up arguments, answers them with a short "error" or "not found", or takes 20 seconds. Its sleeps
of a second or more are skipped. A profile's result size wins over the real one, but a real artifact
is kept whole. Errors stay errors where a `script` or an offline model made the call.

A node's own call of a LangChain retriever, vector store or loader, or of a Tavily, DuckDuckGo or
SearXNG client, counts as a tool that is named after its class. A tool that only the async API can
run starts the case again on that API.

Made-up text cannot replace what else a tool would have stored. So a case is `incomplete` if a tool
that got a stand-in can run a graph, return a `Command`, write to the state or the store, or pause.
The same holds if a tool can run a graph or return a `Command`, and never did. Every branch of its
code counts, but work that it hands to a queue or another process is not seen.
"""

from ckptbench.model.profile import Profile
from ckptbench.worker.stand_ins import keys
from ckptbench.worker.stand_ins.installation import StandIns as StandIns
from ckptbench.worker.stand_ins.model_time import set_model_seconds as set_model_seconds
from ckptbench.worker.stand_ins.providers import clients, lookups, models
from ckptbench.worker.stand_ins.tools import calls, waiting


def install(profile: Profile) -> StandIns:
    """Call it once, after the sandbox is up and before the app is imported."""
    stand_ins = StandIns(profile)
    stand_ins.serve()
    keys.supply()
    clients.intercept(stand_ins)
    models.intercept(stand_ins)
    lookups.intercept(stand_ins)
    waiting.shorten_waits()
    calls.intercept(stand_ins, may_stand_in=True)
    return stand_ins


def count_tools(profile: Profile) -> StandIns:
    """In place of `install` where models and tools are real. The profile sizes users' messages."""
    stand_ins = StandIns(profile)
    stand_ins.serve()
    calls.intercept(stand_ins, may_stand_in=False)
    return stand_ins
