"""The query by which a cleanup decides what goes from one thread, for the backends with SQL.

It states `model.storage_rules` in SQL, since it must decide in the database at the time that it
runs. `inspect` forecasts by the same rules in Python, and a rehearsal holds each to the other.
"""

import textwrap
from dataclasses import dataclass

from ckptbench.model.cleanup_policy import BUSY_SECONDS, CleanupPolicy
from ckptbench.model.rows import ERROR, INTERRUPT, RESUME, SENDS
from ckptbench.model.storage_rules import EXIT_TASK_PREFIXES, FIRST_FORMAT_WITH_BRANCHES
from ckptbench.support.units import DAY

_ADVICE = (
    "It decides each thread inside the database as it runs, and commits in batches. It can be "
    "stopped, run again and scheduled. It leaves whole a thread that is being written, and one "
    "whose needs it cannot tell. What it deletes cannot be brought back, so take a backup first."
)
ID_PATTERN = "________-____-6___-____-____________"
"""For `like`: a version 6 UUID, whose first twelve digits count units of `ID_UNIT_SECONDS`."""
ID_UNIT_SECONDS = 4096e-7


@dataclass(frozen=True)
class Dialect:
    """A dialect is the SQL that differs between databases. In each, `c` is a row of `saved`."""

    checkpoints: str
    writes: str
    thread: str
    """The id of the thread in hand."""
    now: str
    """In seconds since 1970, as all times here are."""
    newest_id: str
    """The aggregate for the highest `checkpoint_id`."""
    id_time: str
    """The time inside `{id}`, or null."""
    columns: str
    """Of a checkpoint: source, counters, called_from, written, format, opaque and damaged."""
    counter_names: str
    """A table whose column `key` holds the names in `c.counters`."""
    has_next_task: str
    has_version: str
    """Whether `c` has a version of the channel `k.channel`. True where it cannot be read."""
    has_value: str
    """Likewise, whether that channel's value is stored."""
    lost_value: str = "false"
    """Whether a head in `live` names a value that is gone."""


def heading(policy: CleanupPolicy, command: str) -> str:
    paused = "even if it waits" if policy.include_paused else "unless it waits"
    parts = ["This script, from `ckptbench inspect --cleanup`, deletes:"]
    if policy.orphans:
        parts.append("- writes and blobs that no checkpoint names;")
    if policy.prune_after is not None:
        idle = f" idle for {policy.prune_after / DAY:g} days" if policy.prune_after else ""
        parts.append(f"- of each thread{idle}, the history that its head does not need;")
    if policy.retention is not None:
        parts.append(
            f"- each thread idle for {policy.retention / DAY:g} days, {paused} for a human;"
        )
    parts[-1] = f"{parts[-1].removesuffix(';')}."
    parts += [_ADVICE, f"Run it with: {command}"]
    return "".join(f"-- {line}\n" for part in parts for line in textwrap.wrap(part, 96))


def decision(d: Dialect, policy: CleanupPolicy, batch: int) -> str:
    """A `with` clause. Its table `doomed` holds the checkpoint ids whose rows can be deleted.

    `verdict.action` is `expire` where the rest of the thread can then be deleted too.
    """
    return f"""with recursive
saved as not materialized (
  select checkpoint_ns as ns, checkpoint_id as id, parent_checkpoint_id as parent, checkpoint,
{textwrap.indent(d.columns, "    ")}
  from {d.checkpoints} where thread_id = {d.thread}),
written as not materialized (
  select checkpoint_ns as ns, checkpoint_id as id, cast(task_id as text) as task, channel
  from {d.writes} where thread_id = {d.thread}),
heads as (
  select checkpoint_ns as ns, {d.newest_id} as id
  from {d.checkpoints} where thread_id = {d.thread} group by 1),
newest as (select ns, id from heads order by id desc limit 1),
{_verdict(d, policy)},
{_needs(d)},
-- A short thread that has expired goes in one batch. A long one loses its history first.
scope as (
  select action != 'orphans' as history, action = 'expire' or {_truth(policy.orphans)} as orphans
  from verdict
  where case
    when action = 'leave' or (action = 'orphans' and not {_truth(policy.orphans)}) then false
    when action = 'expire' and (select count(*) from saved) <= {batch} then false
    else not (select any_doubt from doubt) end),
doomed as (
  select ns, id from saved where (select history from scope)
  union
  select ns, id from (
    select ns, id from written where (select orphans from scope)
    except select ns, id from saved where (select orphans from scope)) orphaned
  except select ns, id from needed where exists (select 1 from scope))"""


def _verdict(d: Dialect, policy: CleanupPolicy) -> str:
    def idle_for(seconds: float | None) -> str:
        return "false" if seconds is None else f"last_write <= now - {seconds!r}"

    on_head = "select 1 from written w where w.ns = '' and w.id = c.id and"
    on_parent = "select 1 from written w where w.ns = '' and w.id = c.parent"
    at_exit = " or ".join(f"task like '{prefix}%'" for prefix in EXIT_TASK_PREFIXES)
    spared = (
        "resumed and not failed"
        if policy.include_paused
        else "interrupted or (unfinished is not false and not failed)"
    )
    return f"""root as (
  select exists ({on_head} channel = '{INTERRUPT}') as interrupted,
    exists ({on_head} channel = '{RESUME}') as resumed,
    exists ({on_head} channel = '{ERROR}') as failed,
    -- Whether a task is still to run, as after `interrupt_before`. Null where the rows cannot tell.
    case when c.source = 'input' then true
      when exists ({on_parent} and channel = '{SENDS}') then true
      when c.opaque then case
        when c.source = 'loop' and exists ({on_parent}) and not exists ({on_parent}
          and (channel in ('{INTERRUPT}', '{ERROR}') or {at_exit}))
        then exists ({on_parent} and (channel like 'branch:%' or channel like 'join:%')) end
      when c.format >= {FIRST_FORMAT_WITH_BRANCHES} and not c.damaged then
{textwrap.indent(d.has_next_task, "        ")}
    end as unfinished
  from saved c where c.ns = '' and c.id = (select id from heads where ns = '')),
times as materialized (
  select {d.now} as now,
    (select coalesce(c.written, {d.id_time.format(id="cast(c.id as text)")})
     from saved c where c.ns = (select ns from newest) and c.id = (select id from newest)
    ) as last_write,
    -- A step's writes can be saved before their checkpoint is.
    (select max({d.id_time.format(id="cast(w.id as text)")})
     from written w where (w.id > (select id from newest)) is not false) as early_write),
verdict as materialized (
  select (select id from newest) as newest, case
    when not exists (select 1 from heads) then case
      when early_write > now - {BUSY_SECONDS}
        and (early_write > {policy.audited!r} or (select count(distinct id) from written) = 1)
      then 'leave' else 'orphans' end
    when last_write is null or early_write > now - {BUSY_SECONDS} then 'leave'
    when last_write > now - {BUSY_SECONDS}
      and (last_write > {policy.audited!r} or (unfinished and not interrupted and not failed))
      then 'leave'
    when {idle_for(policy.retention)}
      and ({spared}) is not true then 'expire'
    when {idle_for(policy.prune_after)} then 'prune'
    else 'orphans' end as action
  from times left join root on true)"""


def _needs(d: Dialect) -> str:
    at = "from saved c where c.ns = k.ns and c.id = k.id"
    lists_every_delta = "coalesce(c.source = 'loop' or c.counters is not null, false)"
    return f"""-- From each head back to a checkpoint whose metadata lists every delta channel.
edits (ns, id) as (
  select ns, id from heads
  union
  select k.ns, (select c.parent {at}
    and not {lists_every_delta})
  from edits k where k.id is not null),
-- A subgraph call has ended once the root graph has moved on from where it was called.
live as materialized (
  select ns, id from heads k
  where ns not like '%:%' or ((select c.called_from {at})
    < (select min(cast(id as text)) from edits where ns = '')) is not true),
deltas as materialized (select distinct c.ns, j.key as channel from saved c, {d.counter_names} j),
-- From each head back to each delta channel's snapshot.
chains (ns, id, channel) as (
  select live.ns, live.id, deltas.channel from live join deltas on deltas.ns = live.ns
  union
  select k.ns, (
    select c.parent {at}
      and {d.has_version}
      and (not {lists_every_delta}
        or exists (select 1 from {d.counter_names} j where j.key = k.channel)
        or not {d.has_value})), k.channel
  from chains k where k.id is not null),
ancestors as materialized (
  select ns, id from edits where id is not null and ns in (select ns from live)
  union select ns, id from chains where id is not null),
-- A head's parent holds its `Send`s in older formats, and shows whether an encrypted one has ended.
needed as (
  select ns, id from ancestors
  union
  select k.ns, (select c.parent {at} and (c.opaque or exists (
    select 1 from written w where w.ns = c.ns and w.id = c.parent and channel = '{SENDS}')))
  from live k),
-- What is left of a thread with damaged or missing rows may be the only copy of its state.
doubt as (
  select exists (select 1 from saved where damaged)
    or exists (select 1 from ancestors k where (select 1 {at}) is null)
    or {d.lost_value} as any_doubt)"""


def _truth(value: bool) -> str:
    return str(value).lower()
