"""What a LangGraph server and its clients give an app, so that it runs as it is.

## langgraph.json

- `graphs` may name a graph, a builder, an `@entrypoint` or a factory. Each runs on the async API,
  with the file's folder as the working directory.
- The local projects and workspace members in `dependencies` and `source` can be imported. Packages
  come from `--python`.
- The values of `env` override the shell's, as under `langgraph dev`, unless they are blank. The
  file may be missing. LangSmith's tracing stays off.
- Of `checkpointer`, the `serde` is used, and so is `LANGGRAPH_AES_KEY`. What msgpack cannot store
  is pickled, unless `pickle_fallback` is false. Its `path` and `ttl` are not used.
- The blob handlers of `encryption` run, with an empty context, and the JSON handlers do not. If
  they need a key or a service that is missing, `--serde aes` measures another cipher.
- `store` gives an empty store in memory, with the `index`. Its `path` is never opened.
- The handlers of `auth` do not run. Each thread has a made-up `langgraph_auth_user`.

Each checkpoint stores the twelve keys of metadata that `langgraph dev` (langgraph-api 0.16.7) gives
it, such as `run_id` and `graph_id`, in about 410 bytes. A subgraph's checkpoints get about 330
more. Two keys that the server's source marks as not to be stored are left out, and so are the
server's own tables `thread` and `run`.

## Factories

A name may lead through objects, as in `service.py:desk.build`. A factory may take a `config`, a
`runtime`, both or neither, and may be async, cached, a partial or a context manager. It is called
as the app loads, for each run or answer to a pause, for each `Update`, and once for all timed
restores, each time with the `access_context` that a server gives. Its time counts only under
`capacity`. Every run uses the first graph's long-term store.

## Inputs and pauses

Without a `turn_input`, a turn's input is a user's message, in `messages` or else in the first text
field. The required fields of the input and the context get seeded values, and so do the keys, also
of the config, without which the pilot saw a turn fail. A case is `incomplete` if nothing of some
turn's input reached the state, as when a `run_id` is bound with `with_config`.

A paused thread is resumed within its turn, and nine answers in ten approve. The answer is one of
the allowed decisions of `HumanInTheLoopMiddleware` or the agent inbox, a value of the
`response_schema`, or what the pilot found. Failing those, it is one of the question's `options`, or
a sentence. If a node asks for text a second time in one turn, that answer starts the next turn.

## The app's own store and checkpointer

A graph without a long-term store gets an empty one. A compiled-in store is read, and what the graph
writes to it is kept in memory. A store on a server is read only with `--allow-network`, so
otherwise what the graph would fetch from it is not counted.

A compiled-in checkpointer is replaced, and only its serializer is kept. The app may open a
connection or a pool for it and call `setup()`, but nothing is connected, and a query is refused.
"""
