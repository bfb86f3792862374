"""The cleanup script for SQLite.

SQLite has no loops, and its shell goes on after an error. So each batch is a single statement,
which a temporary trigger carries out, and the script repeats that statement.
"""

import textwrap

from ckptbench.backends.sql_cleanup import ID_PATTERN, ID_UNIT_SECONDS, Dialect, decision, heading
from ckptbench.backends.user_store import Batching, Script
from ckptbench.model.cleanup_policy import CleanupPolicy
from ckptbench.model.rows import SENDS
from ckptbench.model.storage_rules import COUNTERS, GREGORIAN_TO_UNIX

_COMMAND = "sqlite3 FILE < cleanup.sql"
_FEWEST_ROUNDS = 50
_ROOM_TO_GROW = 2
"""A store that grows by more than this factor is still cleaned to its end, in larger batches."""
_PAUSE_ITERATIONS = 50_000
"""SQL cannot sleep. Counting this far takes about 10 ms, in which a waiting writer gets in."""
_BUSY_MS = 30_000


def _seconds(time: str) -> str:
    return f"(julianday({time}) - julianday('1970-01-01')) * 86400"


def _position(key: str, blob: str = "c.checkpoint") -> str:
    """Where a key of under 32 bytes first stands in a checkpoint's msgpack, or zero."""
    return f"instr({blob}, x'{0xA0 + len(key):x}{key.encode().hex()}' /* {key} */)"


def _dialect() -> Dialect:
    json = "cast(checkpoint as text)"
    # A checkpoint's msgpack holds `v`, `ts` and the values before the versions. In it a short
    # string starts with the byte 0xa0 plus its length, and a longer one with 0xd9 and its length.
    values_end, start = _position("channel_versions"), "substr(checkpoint, 1, 99)"
    time_at, format_at = f"{_position('ts', start)} + 3", f"{_position('v', start)} + 2"
    stamp = f"""case type
  when 'msgpack' then cast(iif(substr(checkpoint, {time_at}, 1) = x'd9',
    substr(checkpoint, {time_at} + 2, 32),
    substr(checkpoint, {time_at} + 1, 25)) as text)
  when 'json' then iif(json_valid({json}), json_extract({json}, '$.ts'), null) end"""
    name = "cast(k.channel as blob)"
    channel_at = f"""instr(c.checkpoint, iif(length({name}) > 31, {name},
          cast(substr(cast(char(160 + length({name})) as blob), 2) || k.channel as blob)))"""
    sends_at, updated_at = _position(SENDS), _position("updated_channels")
    values = "json_each(cast(c.checkpoint as text), '$.channel_values')"
    return Dialect(
        checkpoints="cleanup_checkpoints",
        writes="writes",
        thread="new.thread_id",
        now=_seconds("'now'"),
        newest_id="max(checkpoint_id)",
        id_time=f"""iif({{id}} like '{ID_PATTERN}', (
       select sum((instr('123456789abcdef', substr(replace({{id}}, '-', ''), key + 1, 1))) << value)
       from json_each('{list(range(44, -1, -4))}')
       ) * {ID_UNIT_SECONDS} - {GREGORIAN_TO_UNIX}, null)""",
        columns=f"""type, json_extract(about, '$.source') as source,
json_extract(about, '$.{COUNTERS}') as counters,
(select value from json_each(about, '$.parents') where key = '') as called_from,
{_seconds(stamp)} as written,
case type when 'msgpack' then unicode(cast(substr(checkpoint, {format_at}, 1) as text))
  when 'json' then iif(json_valid({json}), json_extract({json}, '$.v'), null) end as format,
coalesce(type, '') not in ('msgpack', 'json') as opaque,
json_type(about) is not 'object' or case type when 'json' then not coalesce(json_valid({json}), 0)
  when 'msgpack' then not coalesce({_position("channel_versions", "checkpoint")}, 0)
  else 0 end as damaged""",
        counter_names="json_each(c.counters)",
        has_next_task=f"""iif(c.type = 'json',
  exists (select 1 from {values}
    where key like 'branch:%' or (key = '{SENDS}' and value != '[]')),
  instr(c.checkpoint, cast('branch:to:' as blob)) between 1 and {values_end}
  or ({sends_at} between 1 and {values_end}
    and substr(c.checkpoint, {sends_at} + {len(SENDS) + 1}, 1) != x'90')
  or ({updated_at} > 0
    and instr(substr(c.checkpoint, {updated_at}), cast('join:' as blob)) > 0))""",
        has_version=f"(c.type is not 'msgpack' or {channel_at} > 0)",
        has_value=f"(c.type is not 'msgpack' or {channel_at} < {values_end})",
    )


def _readable_metadata() -> str:
    """The saver writes it with Python's json, which allows NaN and Infinity. Null if damaged."""
    text = finite = "cast(coalesce(metadata, '{}') as text)"
    for token in (" NaN", "[NaN", " Infinity", "[Infinity", "-Infinity"):
        finite = f"replace({finite},\n    '{token}', '{token[0]}0')"
    return f"""iif(json_valid({text}), {text},
  (select finite from (select {finite} as finite) where json_valid(finite)))"""


def cleanup_script(policy: CleanupPolicy, batching: Batching) -> Script:
    # A round plans a batch's worth of threads, or deletes a batch, or both.
    rounds = max(_FEWEST_ROUNDS, 2 * _ROOM_TO_GROW * batching.store_rows // batching.checkpoints)
    size = "(select size from cleanup_state)"
    unplanned = "thread_id >= (select start from cleanup_state)"
    stop = "(select stop from cleanup_state)"
    batch = "cleanup_doomed where rowid < (select batch_end from cleanup_state)"

    def in_each_table(statement: str, separator: str) -> str:
        return separator.join(statement.format(table=table) for table in ("writes", "checkpoints"))

    ends = in_each_table(
        f"""select (select min(thread_id) from {{table}} where thread_id > (
      select min(thread_id) from (
        select (select thread_id from checkpoints where {unplanned}
          order by 1 limit 1 offset {size}) as thread_id
        union all select (select thread_id from writes where {unplanned}
          order by 1 limit 1 offset {size})))) as thread_id""",
        "\n    union all ",
    )
    threads = in_each_table(
        f"""select thread_id from {{table}}
    where {unplanned} and thread_id < coalesce({stop}, x'ff')""",
        "\n    union ",
    )
    deletes = in_each_table(
        f"""delete from {{table}} where (thread_id, checkpoint_ns, checkpoint_id) in (
    select thread_id, ns, id from {batch} and id is not null);
  update cleanup_state set deleted = deleted + changes();
  delete from {{table}} where thread_id in (
    select thread_id from {batch} and id is null);
  update cleanup_state set deleted = deleted + changes();""",
        "\n  ",
    )
    one_round = "insert into cleanup_plan values (1); insert into cleanup_delete values (1);"
    text = f"""{heading(policy, _COMMAND)}
-- The pragma takes effect as it is compiled. `explain` only keeps it from printing its value.
explain query plan pragma busy_timeout = {_BUSY_MS};

create temp table cleanup_state as
select '' as start, null as stop, 0 as batch_end, 0 as deleted, max({batching.checkpoints},
  2 * ((select count(*) from checkpoints) + (select count(*) from writes)) / {rounds - 2} + 1
) as size;
-- A row without an id stands for all that is left of its thread.
create temp table cleanup_doomed (thread_id text, newest text, ns text, id text);
create temp view cleanup_checkpoints as
select *, {_readable_metadata()} as about
from checkpoints;

-- Decides what goes from one thread.
create temp view cleanup_thread as select null as thread_id;
create temp trigger cleanup_thread_trigger instead of insert on cleanup_thread begin
  insert into cleanup_doomed select * from (
{textwrap.indent(decision(_dialect(), policy, batching.checkpoints), "    ")}
    select new.thread_id, (select newest from verdict), ns, id from doomed
    union all select new.thread_id, newest, null, null from verdict where action = 'expire'
  ) order by id desc nulls last;
end;

-- Decides the next threads. It holds no write lock, so the app's writers get their turn.
create temp view cleanup_plan as select null as round;
create temp trigger cleanup_pause_trigger instead of insert on cleanup_plan
when (select start from cleanup_state) is not null or exists (select 1 from cleanup_doomed) begin
  select count(*) from (with recursive n (i) as (
    select 1 union all select i + 1 from n where i < {_PAUSE_ITERATIONS}) select i from n);
end;
create temp trigger cleanup_plan_trigger instead of insert on cleanup_plan
when (select start from cleanup_state) is not null and not exists (select 1 from cleanup_doomed)
begin
  update cleanup_state set stop = (select min(thread_id) from (
    {ends}));
  insert into cleanup_thread
    {threads};
  update cleanup_state set start = stop;
end;

-- Deletes one batch, but nothing of a thread that has gained a checkpoint since it was decided.
create temp view cleanup_delete as select null as round;
create temp trigger cleanup_delete_trigger instead of insert on cleanup_delete
when exists (select 1 from cleanup_doomed) begin
  update cleanup_state set batch_end = size + (select min(rowid) from cleanup_doomed);
  delete from cleanup_doomed where thread_id in (
    select thread_id from (select distinct thread_id, newest from {batch}) d
    where newest is not (select max(checkpoint_id) from checkpoints where thread_id = d.thread_id));
  {deletes}
  delete from {batch};
end;

-- Each line is one round. Those after the last thread do nothing.
{chr(10).join([one_round] * rounds)}

select 'Deleted ' || deleted || ' rows.' || iif(
  start is null and not exists (select 1 from cleanup_doomed), '', ' Not finished: run it again.')
from cleanup_state;
drop view temp.cleanup_delete; drop view temp.cleanup_plan; drop view temp.cleanup_thread;
drop view temp.cleanup_checkpoints; drop table temp.cleanup_doomed; drop table temp.cleanup_state;
"""
    return Script(
        "cleanup.sql",
        text,
        _COMMAND,
        "The WAL file is reused from batch to batch, so it grows by about one batch.",
        "To shrink the file, run `VACUUM` afterwards. It locks out writers, and needs free disk "
        "of up to twice what is left.",
    )
