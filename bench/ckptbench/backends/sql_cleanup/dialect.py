"""The SQL that differs between databases, and the tables through which one thread is read."""

import json
import textwrap
from collections.abc import Callable, Iterable
from dataclasses import dataclass

ID_UNIT_SECONDS = 4096e-7
"""The first twelve digits of a version 6 UUID count in these."""


@dataclass(frozen=True)
class Dialect:
    """A dialect is the SQL that differs between databases. In each, `c` is a row of `saved`."""

    checkpoints: str
    writes: str
    now: str
    """In seconds since 1970, as all times here are."""
    newest_id: str
    """The aggregate for the highest `checkpoint_id`."""
    id_time: Callable[[str], str]
    """The time inside an id that is given as text, or null."""
    described: str
    """The table of checkpoints, with whatever `columns` reads."""
    columns: str
    """Of a checkpoint: source, step, counters, called_from, written, format, input_version,
    opaque and damaged."""
    counter_names: str
    """A table whose columns `key` and `value` hold `c.counters`."""
    supersteps: str
    """Of the row `j` of that table."""
    has_next_task: str
    has_version: str
    """Whether `c` has a version of the channel `k.channel`. True where it cannot be read."""
    has_value: str
    """Likewise, whether that channel's value is stored."""
    lost_value: str = "false"
    """Whether a head in `live` names a value that is gone."""

    def saved(self) -> str:
        """The checkpoints of all threads, for a `with` clause."""
        return f"""every_saved as not materialized (
  select thread_id, checkpoint_ns as ns, checkpoint_id as id, parent_checkpoint_id as parent,
    checkpoint,
{textwrap.indent(self.columns, "    ")}
  from {self.described})"""

    def saved_of(self, thread: str) -> str:
        """Likewise `saved`, which is those of one thread."""
        return f"""{self.saved()},
saved as not materialized (select * from every_saved where thread_id = {thread})"""

    @property
    def time(self) -> str:
        """When `c` was written."""
        return f"coalesce(c.written, {self.id_time('cast(c.id as text)')})"


def truth(value: bool) -> str:
    return str(value).lower()


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def json_literal(value: Iterable[object]) -> str:
    """One line of ASCII, which no shell and no client's encoding can misread."""
    return literal(json.dumps(value))
