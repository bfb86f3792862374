"""Which earlier checkpoints a restore reads, and the guard's test that they are all there."""

from ckptbench.backends.sql_cleanup.dialect import Dialect

AT_K = "from saved c where c.ns = k.ns and c.id = k.id"
GUARD = "ckptbench_guard"
REFUSAL = (
    f"{GUARD}: this run started from a checkpoint that a cleanup has deleted, or whose history it "
    "has. Nothing was saved over the thread; start again from its current state"
)


def deltas(d: Dialect) -> str:
    return f"""deltas as materialized (
  select distinct c.ns, j.key as channel from saved c, {d.counter_names} j)"""


def chains(d: Dialect, name: str, starts: str) -> str:
    """A table of the checkpoints in `starts`, and of those back to each delta channel's snapshot.

    Only a run's checkpoints are sure to list every delta channel that they hold no snapshot of.
    """
    return f"""{name}_walk (ns, id, channel) as (
  select s.ns, s.id, deltas.channel from {starts} s join deltas on deltas.ns = s.ns
  union
  select k.ns, (
    select c.parent {AT_K}
      and {d.has_version}
      and (not coalesce(c.source = 'loop' or c.counters is not null, false)
        or exists (select 1 from {d.counter_names} j where j.key = k.channel)
        or not {d.has_value})), k.channel
  from {name}_walk k where k.id is not null),
{name} as (select ns, id from {starts} union select ns, id from {name}_walk where id is not null)"""


def has_gap(chain: str) -> str:
    return f"exists (select 1 from {chain} k where (select 1 {AT_K}) is null)"


def leaves_head(d: Dialect, distinct: str) -> str:
    """Whether the checkpoint `new` has another parent than the checkpoint before it."""
    return f"""new.parent_checkpoint_id {distinct} (
  select checkpoint_id from {d.checkpoints}
  where thread_id = new.thread_id and checkpoint_ns = new.checkpoint_ns
    and checkpoint_id < new.checkpoint_id
  order by checkpoint_id desc limit 1)"""


def starts_from_deleted(d: Dialect, step: str) -> str:
    """Whether `new`, which `leaves_head`, would lack state.

    Under `exit`, a run that finds no checkpoint may first save an empty one at step -2, which has
    no parent.
    """
    return f"""(with recursive
{d.saved_of("new.thread_id")},
{deltas(d)},
base as (select new.checkpoint_ns as ns, new.parent_checkpoint_id as id),
{chains(d, "reads", "base")}
select case when new.parent_checkpoint_id is not null then {has_gap("reads")}
  else new.checkpoint_ns = '' and cast({step} as text) = '-2' end)"""
