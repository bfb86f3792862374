"""Which threads are worth a decision. A scheduled cleanup finds nothing to delete from most."""

from collections.abc import Sequence

from ckptbench.backends.sql_cleanup.dialect import Dialect
from ckptbench.model.cleanup_policy import CleanupPolicy

_ROOT = "from every_saved c where c.thread_id = t.thread_id and c.ns = ''"
_HEAD = f"{_ROOT} order by c.id desc limit 1"


def candidates(
    d: Dialect, policy: CleanupPolicy, in_range: str, orphan_queries: Sequence[str] = ()
) -> str:
    """A `with` clause, whose table `candidates` holds thread ids. It may hold too many.

    `in_range` bounds `thread_id`. Each of `orphan_queries` finds threads with orphans in a table
    other than the writes.
    """
    queries = [_with_history(d, policy)] if policy.deletes_checkpoints else []
    if policy.orphans:
        keys = "thread_id, checkpoint_ns, checkpoint_id"
        queries += [
            f"""select thread_id from (
    select {keys} from {d.writes} where {in_range}
    except select {keys} from {d.checkpoints} where {in_range} order by 1, 2, 3) orphaned""",
            *orphan_queries,
        ]
    every = "\n  union all\n  ".join(queries)
    last_write = f"(select {d.time} {_HEAD})" if policy.retention or policy.prune_after else "null"
    return f"""with {d.saved()},
threads as materialized (
  select thread_id, count(*) as size, max(checkpoint_ns) != '' as has_subgraphs,
    {last_write} as last_write
  from {d.checkpoints} t where {in_range} group by thread_id),
candidates as materialized (
  select distinct thread_id from (
  {every}) found)"""


def _with_history(d: Dialect, policy: CleanupPolicy) -> str:
    def idle_for(seconds: float) -> str:
        return f"(last_write > (select {d.now}) - {seconds!r}) is not true"

    # Of a thread that was cleaned before, often only a delta channel's chain is left.
    beyond_chain = f"""(has_subgraphs or not exists (
      select 1 from (
        select j.key as channel, c.step - {d.supersteps} as snapshot_step
        from (select c.step, c.counters {_HEAD}) c, {d.counter_names} j) k
      where snapshot_step <= (select c.step {_ROOT} order by c.id limit 1)
        and (select {d.has_version} {_ROOT} order by c.id limit 1 offset 1)))"""
    tests = []
    if policy.retention is not None:
        tests.append(idle_for(policy.retention))
    if policy.prune_after is not None:
        idle = idle_for(policy.prune_after) if policy.prune_after else "true"
        tests.append(f"case when size > 1 then {idle} and {beyond_chain} end")
    if policy.keep is not None:
        # A turn begins with an input or, under `exit`, with a jump in the steps.
        tests.append(
            f"""case when size > {policy.keep + 1} then (
      select count(*) from (
        select c.source, c.step - lag(c.step) over (order by c.id) as steps,
          row_number() over (order by c.id) as place {_ROOT}) line
      where place > 2 and (source = 'input' or steps != 1)) >= {policy.keep}
      and {beyond_chain} end"""
        )
    return "select thread_id from threads t\n  where " + "\n    or ".join(tests)
