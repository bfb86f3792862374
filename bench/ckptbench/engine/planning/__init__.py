"""From options to a grid of cases. Bad input stops here, before any work.

## The size of a grid

A run may have 100,000 turns, 10,000 threads and 10,000 cases.

## Thread lengths

`median=6,p99=150,max=500` is a log-normal distribution, and `p90` or `p95` may stand for `p99`. A
thread that would pass `max` ends there. Without it, threads are run to the length that 1 in 10,000
passes.

A CSV file has a column `turns`, and may count the threads of each length in a column `threads`,
`conversations`, `sessions` or `count`. It is UTF-8 of up to 200 MB, as a spreadsheet or psql saves
it. Other columns of numbers are refused, since they may be counts, unless a column such as
`thread_id` shows that each row is one thread. A row labelled `Total` or `Average` is passed over.

## Saved conversations

`--conversation` takes JSON or JSON Lines in UTF-8, of up to 100 MB, with any of these:

- Messages such as `{"role": "user", "content": "Hello"}`.
- OpenAI's fine-tuning examples, request and response bodies, and Responses items. An item of an
  unknown type, or a reference to one, is refused.
- ChatGPT's conversations.json, of which the branch that was last shown is read, without its files.
- The output of LangChain's `messages_to_dict`, `dumpd` or `model_dump`.
- LangSmith's runs, dataset examples and thread states. Of a trace, the root run is read, or else
  the model calls. Export them with `langsmith trace list --show-hierarchy --full`, or save the rows
  of a bulk export as JSON Lines.

Conversations are joined end to end, and a message that later records repeat counts once. A turn
begins at each user message, and all of its replies are written in one step, so an agent's steps are
not counted. LangChain's messages keep every field, and the others get a hosted model's metadata.

A thread that outlasts the file starts over in other words of the same sizes. That leaves logical
bytes right, but a file of few turns compresses worse than a real thread would.
"""
