"""What goes from one thread. `analysis.store.needs` explains the rules."""

import textwrap

from ckptbench.backends.sql_cleanup.chains import AT_K, chains, deltas, has_gap
from ckptbench.backends.sql_cleanup.dialect import Dialect, truth
from ckptbench.model.cleanup_policy import BUSY_SECONDS, CleanupPolicy
from ckptbench.model.rows import ERROR, INTERRUPT, SENDS
from ckptbench.model.storage_rules import EXIT_TASK_PREFIXES, FIRST_FORMAT_WITH_BRANCHES

_BUSY = "may be running"
_PAUSED = "may be waiting for a human"
_DOUBTFUL = "rows are missing or damaged"


def decision(d: Dialect, policy: CleanupPolicy, thread: str, batch: int) -> str:
    """A `with` clause, of which a script reads two tables.

    `doomed` holds the checkpoint ids whose rows can be deleted. They go oldest first, and a
    transaction may end before one that is a `cut`.

    `outcome` has one row. If the thread `expires`, the rest of it goes last. `skipped` says why
    something is spared. `newest` and `horizon` are for `came_back`.
    """
    past_root = "(id < (select id from root_floor)) is not true"
    return f"""with recursive
{d.saved_of(thread)},
written as not materialized (
  select checkpoint_ns as ns, checkpoint_id as id, cast(task_id as text) as task, channel
  from {d.writes} where thread_id = {thread}),
heads as materialized (
  select checkpoint_ns as ns, {d.newest_id} as id
  from {d.checkpoints} where thread_id = {thread} group by 1),
newest as (select ns, id from heads order by id desc limit 1),
calls as materialized (
  select ns, id, (select c.called_from {AT_K}) as called_from from heads k where ns != ''),
-- A subgraph call has ended once the root graph has moved on from where it was called.
live as materialized (
  select ns, id from heads where ns = ''
  union all select ns, id from calls where ns not like '%:%'
    or (called_from < (select cast(id as text) from heads where ns = '')) is not true),
{_verdict(d, policy)},
-- A cut is a checkpoint of the root graph from which all later ones descend.
root_line as materialized (
  select id, parent, source, (min(cast(parent as text)) over (
      order by id desc rows between unbounded preceding and 1 preceding
    ) < cast(id as text)) is not true as cut
  from saved where ns = ''),
{deltas(d)},
{_doubt(d)},
{_floors(d, policy)},
-- A short thread that has expired goes in one step. A long one loses its history first.
scope as materialized (
  select action != 'orphans' as history, {truth(policy.orphans)} as orphans from verdict
  where case
    when action = 'leave' or (action = 'orphans' and not {truth(policy.orphans)}) then false
    when action = 'expire' and (select count(*) from saved) <= {batch} then false
    else not (select any_doubt from doubt) end),
doomed as materialized (
  select ns, id, case when ns = '' then id in (select id from root_line where cut)
    else {past_root} end as cut
  from saved c
  where (select history from scope) and case when ns like '%:%'
    then ns in (select ns from calls where called_from < (select cast(id as text) from horizon))
    else cast(id as text) < (select oldest from floors where floors.ns = c.ns) end
  union all
  select ns, id, not (select history from scope) or {past_root} from (
    select ns, id from written where (select orphans from scope)
    except select ns, id from saved where (select orphans from scope)
    except select k.ns, {_parent_if_read()} from live k where (select orphans from scope)) orphaned
  where ({d.id_time("cast(id as text)")} > (select recent from times)) is not true),
outcome as (
  select action = 'expire' as expires, (select cast(id as text) from newest) as newest,
    case when action = 'expire' then null when action = 'orphans' then ''
      else coalesce((select cast(id as text) from horizon), '') end as horizon,
    case when action = 'leave' then '{_BUSY}' when spared is not null then spared
      when action = 'expire' or exists (select 1 from scope) then null
      when action != 'orphans' or {truth(policy.orphans)} then '{_DOUBTFUL}' end as skipped
  from verdict)"""


def came_back(d: Dialect, decided: str) -> str:
    """Whether a thread has gained a checkpoint that needs rows which were doomed.

    `decided` is a row with the `thread_id`, and the `newest` and `horizon` of its outcome.
    """
    return f"""exists (select 1 from {d.checkpoints} c
  where c.thread_id = {decided}.thread_id
    and cast(c.checkpoint_id as text) > coalesce({decided}.newest, '')
    and ({decided}.horizon is null or (c.checkpoint_ns = ''
      and (cast(c.parent_checkpoint_id as text) >= {decided}.horizon) is not true)))"""


def _verdict(d: Dialect, policy: CleanupPolicy) -> str:
    def idle_for(seconds: float | None) -> str:
        return "false" if seconds is None else f"last_write <= now - {seconds!r}"

    on_head = "select 1 from written w where w.ns = '' and w.id = c.id and"
    on_parent = "select 1 from written w where w.ns = '' and w.id = c.parent"
    at_exit = " or ".join(f"task like '{prefix}%'" for prefix in EXIT_TASK_PREFIXES)
    waits = "interrupted or case when failed then retried else unfinished is not false end"
    return f"""root as materialized (
  select exists ({on_head} channel = '{INTERRUPT}') as interrupted,
    exists ({on_head} channel = '{ERROR}') as failed,
    -- An error stays on the head while a retry takes a subgraph on to a breakpoint.
    exists (select 1 from calls k where called_from >= cast(c.id as text) and not exists (
      select 1 from written w where w.ns = k.ns and w.id = k.id and channel = '{ERROR}')
    ) as retried,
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
  select now, case when now - {BUSY_SECONDS} > {policy.audited!r}
      then now - {BUSY_SECONDS} else {policy.audited!r} end as recent,
    (select {d.time}
     from saved c where c.ns = (select ns from newest) and c.id = (select id from newest)
    ) as last_write,
    -- A step's writes can be saved before their checkpoint is.
    (select max({d.id_time("cast(w.id as text)")})
     from written w where (w.id > (select id from newest)) is not false) as early_write
  from (select {d.now} as now) clock),
state as materialized (
  select *, case when {idle_for(policy.retention)} then case
      when last_write > recent or (last_write > now - {BUSY_SECONDS}
        and unfinished and not interrupted and not failed) then '{_BUSY}'
      when {truth(not policy.include_paused)} and failed is not null
        and ({waits}) then '{_PAUSED}' end
    end as spared
  from times left join root on true),
verdict as materialized (
  select spared, case
    when not exists (select 1 from heads) then case
      when early_write > now - {BUSY_SECONDS}
        and (early_write > recent or (select count(distinct id) from written) = 1)
      then 'leave' else 'orphans' end
    when last_write is null or early_write > now - {BUSY_SECONDS} then 'leave'
    when {idle_for(policy.retention)} and spared is null then 'expire'
    when {_prunes(policy, idle_for(policy.prune_after))} then 'prune'
    when {truth(policy.keep is not None)} then 'keep'
    else 'orphans' end as action
  from state)"""


def _prunes(policy: CleanupPolicy, idle: str) -> str:
    """Without an age, not even a clock that is ahead spares a thread."""
    return "true" if policy.prune_after == 0 else idle


def _doubt(d: Dialect) -> str:
    return f"""{chains(d, "head_reads", "live")},
-- What is left of a thread with damaged or missing rows may be the only copy of its state.
-- So may all that stands before a cut whose parent is gone, where the thread began again.
doubt as materialized (
  select exists (select 1 from saved where damaged)
    or {has_gap("head_reads")}
    or exists (select 1 from root_line
      where cut and id > (select id from root_line order by id limit 1)
        and (parent is not null or source is null)
        and (parent in (select id from root_line)) is not true)
    or {d.lost_value} as any_doubt)"""


def _floors(d: Dialect, policy: CleanupPolicy) -> str:
    return f"""-- The horizon is the oldest checkpoint that can still be restored and forked.
horizon as materialized (
  select ns, id from saved c
  where ns = '' and source = 'loop' and id in (select id from root_line where cut)
    and id <= (select case when action = 'keep' then {_before_turns(policy.keep or 1)}
      else (select id from heads where ns = '') end from verdict)
    and ({d.time} > (select recent from times)) is not true
  order by id desc limit 1),
{chains(d, "horizon_reads", "horizon")},
root_floor as materialized (
  select id from root_line where cut and cast(id as text) <= (
    select min(cast(id as text)) from (
      select id from horizon_reads union all select {_parent_if_read()} from horizon k) needed)
  order by id desc limit 1),
-- A run from an earlier checkpoint gives a subgraph that has its own memory the state of then.
memories as materialized (
  select ns, id from (
    select ns, (select c.id from saved c
      where c.ns = k.ns and c.id < (select id from root_floor) and c.source = 'loop'
      order by c.id desc limit 1) as id
    from calls k where ns not like '%:%') found
  where id is not null),
{chains(d, "memory_reads", "memories")},
floors as materialized (
  select ns, min(cast(id as text)) as oldest from (
    select '' as ns, id from root_floor
    union all select ns, id from memory_reads
    union all select ns, {_parent_if_read()} from memories k
    union all select ns, id from head_reads where ns in (select ns from memories)) needed
  group by ns)"""


def _before_turns(turns: int) -> str:
    """The checkpoint from which the last turns began. `exit` saves no input, and skips steps."""
    return f"""(
        select c.parent from saved c
        where c.ns = '' and (c.source = 'input' or (c.source = 'loop' and exists (
          select 1 from saved p
          where p.ns = '' and p.id = c.parent and c.step > p.step + 1 and p.source != 'input'
            and case when c.opaque then not exists (select 1 from written w
                where w.ns = '' and w.id = p.id and channel in ('{INTERRUPT}', '{ERROR}'))
              else c.input_version != p.input_version end)))
        order by c.id desc limit 1 offset {turns - 1})"""


def _parent_if_read() -> str:
    """It holds the `Send`s of `k` in older formats, and shows if an encrypted thread has ended."""
    return f"""(select c.parent {AT_K} and (c.opaque or exists (
        select 1 from written w where w.ns = c.ns and w.id = c.parent and channel = '{SENDS}')))"""
