"""The cleanup script for SQLite.

SQLite has no loops, and its shell goes on after an error. So each step is a single statement, which
a temporary trigger carries out, and the script repeats those statements. A stage decides a share of
the threads without the write lock, and then deletes in batches.
"""

import math
import textwrap

from ckptbench.backends.sql_cleanup.candidates import candidates
from ckptbench.backends.sql_cleanup.chains import GUARD, REFUSAL, leaves_head, starts_from_deleted
from ckptbench.backends.sql_cleanup.decision import came_back, decision
from ckptbench.backends.sql_cleanup.dialect import Dialect, json_literal, literal
from ckptbench.backends.sql_cleanup.heading import LISTED_SKIPS, guard_heading, heading
from ckptbench.backends.sqlite.cleanup_dialect import dialect, readable_metadata
from ckptbench.backends.user_store import Batching, Script
from ckptbench.model.cleanup_policy import CleanupPolicy
from ckptbench.model.thread_list import ThreadList

_COMMAND = "sqlite3 FILE < cleanup.sql"
_CHECKPOINTS_A_STAGE, _FEWEST_STAGES = 100_000, 4
_SMALLEST_BATCH = 25
_FEWEST_BATCHES, _ENOUGH_BATCHES = 100, 500
"""A batch is also a small share of the store, since its pages need room in the WAL."""
_PAUSE_ITERATIONS = 50_000
"""SQL cannot sleep. Counting this far takes about 10 ms, in which a waiting writer gets in."""
_BUSY_MS = 30_000
_PAGES_IN_WAL = 50


def cleanup_script(policy: CleanupPolicy, batching: Batching) -> Script:
    d, size = dialect(), batching.store_checkpoints
    guard = _guard(d) if policy.deletes_checkpoints else ""
    stages = max(_FEWEST_STAGES, size // _CHECKPOINTS_A_STAGE)
    by_share = max(_FEWEST_BATCHES, min(_ENOUGH_BATCHES, size // _SMALLEST_BATCH))
    batches = math.ceil(max(by_share, size / batching.checkpoints) / stages)
    deletes = "\n".join(
        f"insert into cleanup_delete values ({left}); select * from cleanup_pause;"
        for left in range(batches, 0, -1)
    )
    steps = "\n".join(
        f"insert into cleanup_plan values ({stages - stage});\n{deletes}\n"
        f"select 'Stage {stage + 1} of {stages} is done, with ' || deleted "
        "|| ' rows deleted so far.' from cleanup_state;"
        for stage in range(stages)
    )
    text = f"""{heading(policy, _COMMAND)}
-- A pragma takes effect as it is compiled. `explain` only keeps it from printing its value.
explain query plan pragma busy_timeout = {_BUSY_MS};
-- These keep the WAL small. Otherwise each page that is freed may be written to it, as zeros.
explain query plan pragma secure_delete = fast;
explain query plan pragma wal_autocheckpoint = {_PAGES_IN_WAL};
pragma temp_store = memory;

{guard}
create temp table cleanup_state as
select '' as start, '' as stop, 0 as batch_end, 0 as deleted,
  (select count(*) from checkpoints) / {stages} as stage_size;
{_listed("only", policy.only)}
{_listed("except", policy.excepted)}
-- A thread's rows are its outcome, its doomed checkpoints, and a `rest` for each if it expires.
create temp table cleanup_doomed (
  thread_id text, part text, ns text, id text, cut, newest text, horizon text, skipped text);
create temp table cleanup_skipped (thread_id text, reason text, primary key (thread_id, reason));

{_planning(d, policy, batching)}

{_deleting(d)}

-- Each value is the number of such steps that are left.
{steps}

select 'Skipped ' || quote(thread_id) || ' (' || reason || ').' from (
  select *, row_number() over (partition by reason order by thread_id) as n from cleanup_skipped)
where n <= {LISTED_SKIPS};
select 'Threads skipped (' || reason || '): ' || count(*) || '.'
from cleanup_skipped group by reason;
select 'Deleted ' || deleted || ' rows.' || iif(
  typeof(stop) = 'blob' and not exists (select 1 from cleanup_doomed), '',
  ' Not finished: run it again.')
from cleanup_state;
drop view temp.cleanup_delete; drop view temp.cleanup_plan; drop view temp.cleanup_thread;
drop view temp.cleanup_pause;
drop table temp.cleanup_doomed; drop table temp.cleanup_skipped; drop table temp.cleanup_state;
drop table temp.cleanup_only; drop table temp.cleanup_except;
drop table temp.cleanup_only_globs; drop table temp.cleanup_except_globs;
"""
    return Script(
        "cleanup.sql",
        text,
        _COMMAND,
        "The WAL file is reused from batch to batch, so it grows by about one batch.",
        "To shrink the file, run `VACUUM; pragma wal_checkpoint(truncate)` afterwards. It locks "
        "out writers, and needs free disk of up to twice what is left.",
        guard,
    )


def _guard(d: Dialect) -> str:
    step = f"json_extract({readable_metadata('new.metadata')}, '$.step')"
    return f"""{guard_heading(f"drop trigger {GUARD};")}\
create trigger if not exists {GUARD} before insert on checkpoints
when {leaves_head(d, "is not")}
begin
  select raise(abort, {literal(REFUSAL)})
  where {textwrap.indent(starts_from_deleted(d, step), "  ").lstrip()};
end;
"""


def _listed(name: str, threads: ThreadList | None) -> str:
    """Each table is made and filled in one statement. Without it, nothing can be planned."""
    threads = threads or ThreadList()
    globs = [glob.replace("[!", "[^") for glob in threads.globs]
    return f"""create temp table cleanup_{name} as
select value as id from json_each({json_literal(sorted(threads.ids))});
create temp table cleanup_{name}_globs as
select value as pattern from json_each({json_literal(globs)});"""


def _planning(d: Dialect, policy: CleanupPolicy, batching: Batching) -> str:
    def named(name: str) -> str:
        return f"""(thread_id in (select id from cleanup_{name})
        or exists (select 1 from cleanup_{name}_globs where thread_id glob pattern))"""

    stage = """thread_id >= (select start from cleanup_state)
    and thread_id < (select stop from cleanup_state)"""
    return f"""-- Decides what goes from one thread.
create temp view cleanup_thread as select null as thread_id;
create temp trigger cleanup_thread_trigger instead of insert on cleanup_thread begin
  insert into cleanup_doomed select new.thread_id, * from (
{textwrap.indent(decision(d, policy, "new.thread_id", batching.checkpoints), "    ")},
    decided as materialized (select * from outcome)
    select 'outcome' as part, null as ns, null as id, true, newest, horizon, skipped from decided
    union all select 'history', ns, id, cut, newest, horizon, null from decided, doomed
    union all select 'rest', null, null, false, newest, horizon, null
    from decided, saved where expires
  ) order by part != 'outcome', part, id;
end;

-- Decides the next threads. It holds no write lock, so the app's writers get their turn.
create temp view cleanup_plan as select null as stages;
create temp trigger cleanup_plan_trigger instead of insert on cleanup_plan begin
  -- A blob is above all text.
  update cleanup_state set start = stop, stop = coalesce(iif(new.stages > 1, (
    select min(thread_id) from checkpoints where thread_id > (
      select thread_id from checkpoints where thread_id >= stop
      order by 1 limit 1 offset (select stage_size from cleanup_state))), null), x'ff');
  insert into cleanup_thread select thread_id from (
{textwrap.indent(candidates(d, policy, stage), "    ")}
    select thread_id from candidates
    where {named("only") if policy.only else "true"}
      and not {named("except")});
  insert or ignore into cleanup_skipped
  select thread_id, skipped from cleanup_doomed where skipped is not null;
  delete from cleanup_doomed where part = 'outcome'
    and thread_id not in (select thread_id from cleanup_doomed where part != 'outcome');
end;"""


def _deleting(d: Dialect) -> str:
    batch = "cleanup_doomed where rowid < (select batch_end from cleanup_state)"
    first, last = (f"(select {end}(rowid) from cleanup_doomed)" for end in ("min", "max"))
    deletes = "\n  ".join(
        f"""delete from {table} where (thread_id, checkpoint_ns, checkpoint_id) in (
    select thread_id, ns, id from {batch} and part = 'history');
  update cleanup_state set deleted = deleted + changes();
  delete from {table} where thread_id in (select thread_id from {batch} and part = 'rest');
  update cleanup_state set deleted = deleted + changes();"""
        for table in ("writes", "checkpoints")
    )
    return f"""-- Deletes one batch, but nothing of a thread to which a user has come back since.
create temp view cleanup_delete as select null as batches;
create temp trigger cleanup_delete_trigger instead of insert on cleanup_delete
when exists (select 1 from cleanup_doomed) begin
  update cleanup_state set batch_end = coalesce((
    select rowid from cleanup_doomed where cut
      and rowid > {first} + max({_SMALLEST_BATCH}, ({last} - {first}) / new.batches)
    order by rowid limit 1), {last} + 1);
  insert or ignore into cleanup_skipped select thread_id, 'is being written'
  from (select distinct thread_id, newest, horizon from {batch}) decided
  where {textwrap.indent(came_back(d, "decided"), "  ").lstrip()};
  delete from {batch} and exists (select 1 from cleanup_skipped s
    where s.thread_id = cleanup_doomed.thread_id and reason = 'is being written');
  {deletes}
  delete from {batch};
end;
-- Between batches, a waiting writer gets its turn.
create temp view cleanup_pause as
select 1 where case when exists (select 1 from cleanup_doomed) then (
  with recursive n (i) as (select 1 union all select i + 1 from n where i < {_PAUSE_ITERATIONS})
  select count(*) from n) = 0 end;"""
