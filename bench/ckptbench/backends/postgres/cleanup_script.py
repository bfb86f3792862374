"""The cleanup script for Postgres.

psql repeats one short transaction, called a round, and carries its state from each to the next. So
no statement is long, and nothing is left in the session of a pooler.
"""

import itertools
import textwrap

from psycopg.sql import Identifier

from ckptbench.backends.postgres.cleanup_dialect import dialect
from ckptbench.backends.postgres.reader import PostgresReader
from ckptbench.backends.sql_cleanup.candidates import candidates
from ckptbench.backends.sql_cleanup.chains import GUARD, REFUSAL, leaves_head, starts_from_deleted
from ckptbench.backends.sql_cleanup.decision import came_back, decision
from ckptbench.backends.sql_cleanup.dialect import Dialect, json_literal, literal
from ckptbench.backends.sql_cleanup.heading import LISTED_SKIPS, guard_heading, heading
from ckptbench.backends.user_store import Batching, Script
from ckptbench.model.cleanup_policy import CleanupPolicy
from ckptbench.model.thread_list import ThreadList

_COMMAND = 'psql "$DATABASE_URL" -v ON_ERROR_STOP=1 -f cleanup.sql'
_THREAD_WORK = 10
"""Deciding a thread counts as deleting this many checkpoints. That bounds a round's locks too."""
_ROUND_SECONDS, _SECONDS_BETWEEN_REPORTS = 0.25, 5
_LOCK_TRIES, _LOCK_PAUSE_SECONDS = 50, 0.005
_REPEATS = 30
"""At each of four levels, since psql has no loop."""
# With row_security off, a role that sees only some rows gets an error and deletes nothing.
# The others keep each statement on the primary keys, and planned only once.
_SETTINGS = """set local row_security = off; set local lock_timeout = '2s'; set local jit = off;
set local enable_seqscan = off; set local plan_cache_mode = force_generic_plan;"""


def cleanup_script(
    store: PostgresReader, schema: str, policy: CleanupPolicy, batching: Batching
) -> Script:
    guard = _guard(store, schema) if policy.deletes_checkpoints else ""
    levels = [f"rounds_{level}" for level in range(4)]
    repeats = "\n".join(
        f"\\set {outer} '{f':{inner} ' * _REPEATS}'" for inner, outer in itertools.pairwise(levels)
    )
    first_state = f'{{"allowance": {batching.checkpoints}}}'
    # Every level is emptied once the last thread is done.
    ending = ", ".join(
        f"case when more then :''{name}'' else '''' end as {name}" for name in levels
    )
    one_round = [
        "begin isolation level read committed; set local standard_conforming_strings = on;",
        r"select set_config(''ckptbench.state'', :''state'', true) as state \\gset \\\\",
        "do :''round'';",
        f"select state, {ending} from current_setting(''ckptbench.state'') state,",
        r"cast(state::jsonb ? ''from'' as boolean) more \\gset \\\\ commit;",
    ]
    text = f"""{heading(policy, _COMMAND)}\\set ON_ERROR_STOP on
\\set QUIET on
\\set VERBOSITY terse
\\encoding UTF8
{guard}
select {_quoted(_round(store, policy, batching))} as round \\gset

-- Each of these variables repeats the one before it.
\\set state '{first_state}'
\\set {levels[0]} '{" ".join(one_round)} '
{repeats}
{f":{levels[-1]} " * _REPEATS}
"""
    return Script(
        "cleanup.sql",
        text,
        _COMMAND,
        "It writes about {wal} of WAL, so leave room for that on the server and its replicas.",
        "New rows reuse the space after a plain `VACUUM`. To shrink the files with no long lock, "
        "use pg_repack. `VACUUM FULL` locks out readers and writers. Both need free disk for what "
        "is left.",
        guard,
    )


def _quoted(body: str) -> str:
    """A schema's name or a thread's id may hold any text, even the quote that would end this."""
    quote = next(q for n in itertools.count() if (q := f"$cleanup{n or ''}$") not in body)
    return f"{quote}{body}{quote}"


def _lock_key(thread: str) -> str:
    return f"hashtext('{GUARD}'), hashtext({thread}::text)"


def _guard(store: PostgresReader, schema: str) -> str:
    d, function = dialect(store), Identifier(schema, GUARD).as_string()
    step = "new.metadata ->> 'step'"
    check = f"""
declare new record;
begin
  -- A saver inserts one checkpoint at a time. Several are a copy, whose oldest may lack its parent.
  select thread_id, checkpoint_ns, checkpoint_id, parent_checkpoint_id, metadata,
    count(*) over () as inserted into new from added limit 1;
  if new.inserted = 1 then
    -- A round of the cleanup takes this lock as it ends, so one of the two sees the other's work.
    perform pg_advisory_xact_lock_shared({_lock_key("new.thread_id")});
    if {_indented(leaves_head(d, "is distinct from"), 4)} then
      if {_indented(starts_from_deleted(d, step), 6)} then
        raise foreign_key_violation using message = {literal(REFUSAL)};
      end if;
    end if;
  end if;
  return null;
end
"""
    install = f"""
begin
  set local lock_timeout = '5s';
  if not exists (select from pg_trigger
      where tgrelid = {literal(d.checkpoints)}::regclass and tgname = '{GUARD}') then
    create or replace function {function}() returns trigger language plpgsql
    set jit = off set enable_seqscan = off as {_quoted(check)};
    create trigger {GUARD} after insert on {d.checkpoints}
    referencing new table as added for each statement execute function {function}();
    raise notice 'Installed the guard.';
  end if;
exception when insufficient_privilege then
  raise warning 'This role cannot install the guard. Have the owner of the tables run guard.sql.';
end
"""
    return f"{guard_heading(f'drop function {GUARD} cascade;')}do {_quoted(install)};\n"


def _indented(text: str, spaces: int) -> str:
    return textwrap.indent(text, " " * spaces).lstrip()


def _listed(name: str, threads: ThreadList | None) -> str:
    """Constants, of which the first finds an id by a binary search."""
    threads = threads or ThreadList()
    return f"""{name}_ids constant jsonb := {json_literal(dict.fromkeys(sorted(threads.ids), 1))};
  {name}_patterns constant text[] :=
    array(select jsonb_array_elements_text({json_literal(threads.regular_expressions)}));"""


def _round(store: PostgresReader, policy: CleanupPolicy, batching: Batching) -> str:
    d, blobs = dialect(store), store.names["blobs"]
    tables = list(store.names.values()) if policy.orphans else [d.checkpoints]
    id_type = store.columns["checkpoints"]["thread_id"].type
    page = "thread_id between page_first and page_last"
    orphaned_blobs = f"""select thread_id from (
    select thread_id, checkpoint_ns, channel, version from {blobs} where {page}
    except select thread_id, checkpoint_ns, key, value from {d.checkpoints},
      jsonb_each_text(case jsonb_typeof(checkpoint -> 'channel_versions')
        when 'object' then checkpoint -> 'channel_versions' end) where {page}) orphaned"""

    def among_tables(function: str, end: str) -> str:
        each = ",\n        ".join(f"(select thread_id from {table} {end})" for table in tables)
        return f"{function}(\n        {each})"

    def named(name: str) -> str:
        return f"({name}_ids ? thread_id::text or thread_id::text ~ any ({name}_patterns))"

    covered = f"{named('only') if policy.only else 'true'} and not {named('except')}"
    after_this = among_tables("least", "where thread_id > this_thread order by 1 limit 1")
    far = "where thread_id >= page_first order by 1 offset allowance - 1 limit 1"
    return f"""
#variable_conflict use_column
declare
  {_listed("only", policy.only)}
  {_listed("except", policy.excepted)}
  state jsonb := current_setting('ckptbench.state');
  allowance bigint := state ->> 'allowance';
  timeout constant interval := nullif(current_setting('statement_timeout')::interval, '0');
  deadline constant timestamptz :=
    clock_timestamp() + least('{_ROUND_SECONDS} s', timeout / 4);
  page_first {id_type} := state ->> 'from'; page_last {id_type}; this_thread {id_type};
  page_threads {id_type}[]; r record; work bigint := 0; rows_deleted bigint := 0;
  ended boolean := false; decided jsonb := '[]'; skips jsonb := '[]';
begin
  {_indented(_SETTINGS, 2)}
  page_first := coalesce(page_first, {among_tables("least", "order by 1 limit 1")});
  begin
    while page_first is not null and not ended loop
      this_thread := page_first;
      page_last := coalesce({among_tables("least", far)},
        {among_tables("greatest", "order by 1 desc limit 1")});
      {_indented(candidates(d, policy, page, [orphaned_blobs]), 6)}
      select array(select thread_id from candidates where {covered} order by 1) into page_threads;
      foreach this_thread in array page_threads loop
        {_indented(_delete_batch(d, blobs, policy, batching), 8)}
        work := work + {_THREAD_WORK} + r.checkpoints;
        rows_deleted := rows_deleted + r.checkpoints + r.other_rows;
        if r.checkpoints + r.other_rows > 0 then
          decided := decided || jsonb_build_object(
            'thread_id', this_thread, 'newest', r.newest, 'horizon', r.horizon);
        end if;
        if r.skipped is not null and not r.more then
          skips := skips || jsonb_build_object('thread', this_thread, 'reason', r.skipped);
        end if;
        ended := r.more or work >= allowance or clock_timestamp() > deadline;
        exit when ended;
      end loop;
      this_thread := case when ended then this_thread else page_last end;
      page_first := {after_this};
      if ended then
        page_first := case when r.more then this_thread else page_first end;
      end if;
      ended := ended or clock_timestamp() > deadline;
    end loop;

    -- The round is undone if a user has come back to what it deleted.
    for r in select * from jsonb_to_recordset(decided)
      as decided (thread_id {id_type}, newest text, horizon text)
    loop
      for attempt in 1..{_LOCK_TRIES} loop
        exit when pg_try_advisory_xact_lock({_lock_key("r.thread_id")});
        if attempt = {_LOCK_TRIES} then raise lock_not_available; end if;
        perform pg_sleep({_LOCK_PAUSE_SECONDS});
      end loop;
      if {_indented(came_back(d, "r"), 6)} then
        raise lock_not_available;
      end if;
    end loop;
    allowance := least(2 * allowance, {batching.checkpoints});
  exception when lock_not_available or query_canceled then
    if sqlstate = '57014'
      and (clock_timestamp() >= statement_timestamp() + timeout) is not true then
      raise; -- Someone has cancelled it.
    end if;
    -- It is tried again with less to do, and a thread that fails alone is skipped.
    rows_deleted := 0; skips := '[]';
    if allowance > 1 then
      page_first := coalesce(cast(state ->> 'from' as {id_type}),
        {among_tables("least", "order by 1 limit 1")});
      allowance := greatest(1, least(allowance, coalesce(nullif(work, 0), allowance)) / 4);
    else
      skips := jsonb_build_array(jsonb_build_object('thread', this_thread, 'reason', case sqlstate
        when '57014' then 'takes longer than statement_timeout' else 'is being written' end));
      page_first := {after_this};
    end if;
  end;
  {_indented(_report(), 2)}
end
"""


def _delete_batch(d: Dialect, blobs: str, policy: CleanupPolicy, batching: Batching) -> str:
    """One statement decides and deletes, so that both see the same rows."""
    own = "where thread_id = this_thread"
    doomed = """((select whole from batch_kind)
    or (checkpoint_ns, checkpoint_id) in (select ns, id from batch))"""
    return f"""{decision(d, policy, "this_thread", batching.checkpoints)},
batch_end as materialized (
  select id from (select id, cut from doomed order by id offset greatest(1, allowance - work)) rest
  where cut order by id limit 1),
batch as materialized (
  select ns, id from doomed where (id >= (select id from batch_end)) is not true),
batch_kind as materialized (
  select expires and not more as whole, more
  from outcome, lateral (select exists (select 1 from batch_end) as more) m),
-- A blob goes with the last of the checkpoints that name it.
doomed_blobs as (
  select ns, channel, version from (
    select c.ns, v.key as channel, v.value as version,
      (c.ns, c.id) in (select ns, id from batch) as goes
    from saved c, jsonb_each_text(c.checkpoint -> 'channel_versions') v
    where exists (select 1 from scope where orphans or exists (select 1 from batch))
    union all
    select checkpoint_ns, channel, version, null from {blobs} {own}
      and exists (select 1 from scope where orphans or exists (select 1 from batch))) named
  group by ns, channel, version
  having bool_or(goes is null) and coalesce(bool_and(goes), (select orphans from scope))),
b as (delete from {blobs} {own} and ((select whole from batch_kind)
    or (checkpoint_ns, channel, version) in (select * from doomed_blobs)) returning 1),
w as (delete from {d.writes} {own} and {doomed} returning 1),
c as (delete from {d.checkpoints} {own} and {doomed} returning 1)
select newest, horizon, skipped, more, (select count(*) from c) as checkpoints,
  (select count(*) from w) + (select count(*) from b) as other_rows
into r from outcome, batch_kind;"""


def _report() -> str:
    return f"""for r in select * from jsonb_to_recordset(skips) as skips (thread text, reason text)
loop
  state := jsonb_set(state || jsonb_build_object('skipped', coalesce(state -> 'skipped', '{{}}')),
    array['skipped', r.reason], to_jsonb(coalesce((state -> 'skipped' ->> r.reason)::int, 0) + 1));
  if (state -> 'skipped' ->> r.reason)::int <= {LISTED_SKIPS} then
    raise notice 'Skipped % (%).', quote_literal(r.thread), r.reason;
  end if;
end loop;
state := jsonb_strip_nulls(state || jsonb_build_object('from', page_first, 'allowance', allowance,
  'deleted', coalesce((state ->> 'deleted')::bigint, 0) + rows_deleted));
if page_first is null then
  for r in select * from jsonb_each_text(state -> 'skipped') loop
    raise notice 'Threads skipped (%): %.', r.key, r.value;
  end loop;
  raise notice 'Deleted % rows.', state ->> 'deleted';
elsif ((state ->> 'reported')::timestamptz > now() - interval '{_SECONDS_BETWEEN_REPORTS} s')
    is not true then
  state := state || jsonb_build_object('reported', now());
  raise notice 'At thread %, with % rows deleted so far.',
    quote_literal(page_first), state ->> 'deleted';
end if;
perform set_config('ckptbench.state', state::text, true);"""
