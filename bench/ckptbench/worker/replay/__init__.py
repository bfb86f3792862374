"""Play back what really happened, to any length.

## What is recorded

A recording has the inputs, the answers to pauses, and these answers from outside:

- HTTP through httpx, requests, urllib3, urllib, http.client or aiohttp, whole or streamed, with its
  timeouts and connection errors. A model call that was retried counts once.
- MCP over any transport. A replay starts no server.
- Each tool's result. In a replay the tool runs, and the recorded result is used if it is refused or
  fails. A tool that runs a graph is never replaced.

Outside a tool, other protocols and HTTP clients in C or Rust are not recorded. Nor are WebSockets,
or responses past 50 MB. A response is read to its end, so `record` waits for ever on an endless
stream. It records at most 1,000 turns, and exits with 1 if its own replay of them differs.

If a node or a tool turns out midway to need the async API, that turn and the rest of its thread are
recorded as a new thread.

A call is matched by its node, its task, its tool and the form of answer that it wants, and then by
its order. vcrpy is not used because it matches by content, which changes on each lap.

## Past the recorded turns

A thread starts at the first turn of a recorded thread, and goes round all the recorded turns in
laps. On later laps, ids and paths are new and words are swapped, but keys, labels, dates, numbers
and the words that the app's code names stay. A turn that goes otherwise in other words is repeated
word for word, and the report says so. What only opens a thread, such as a system message, is left
out, and a model's count of input tokens follows the real history.

A call that only other turns made gets one of their answers. A model call that the recording lacks,
such as a late summary, gets a stand-in, and any other is refused. tiktoken's tables are not
recorded, so an app that trims by its count may keep a few more or fewer messages.
"""
