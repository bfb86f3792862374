"""The public names that a scenario answers with. They run in the worker, on its stand-ins.

## Scenario files

A file may define these beside its `graph`:

- `turn_input(turn, seed)` gives one turn's input, counted from 0. If that is a `Command`, None, a
  `Rewind` or an `Update`, a pause is left for it to answer. Thread i has the seed `--seed` + i.
- `config(seed)` gives production's thread id and metadata, which cost bytes and override a
  server's. The default id is a UUID, and a `run_id` is replaced for each run.
- `context(seed)` gives the run's context.
- `scenario(**params)` returns all of them in a dict instead. `--set` varies its keyword defaults.

It can import these from `ckptbench`, in any environment that is measured:

- `Update(values, as_node=None, then=...)` calls `update_state`, and then runs the graph on `then`.
- `Rewind(turns, input=None)` undoes up to 16 turns, and forks with `input`, or else replays.
- `ScriptedChatModel(size, payload, tool_calls, script)` gives seeded replies. `script(messages)`
  may return text, `[(tool, arguments)]`, or None for the usual reply.
- `Text(payload)(key, size)` gives seeded `text`, one-letter `filler`, or `random` bytes.
- `user_turn(turn, seed)` is a user's input, and `answer(messages)` a hosted model's reply.
- `think(ms)` takes as long as a model would.
"""
