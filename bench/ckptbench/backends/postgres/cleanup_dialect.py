"""How a cleanup reads a checkpoint in Postgres."""

from ckptbench.backends.postgres.reader import PostgresReader
from ckptbench.backends.sql_cleanup.dialect import ID_UNIT_SECONDS, Dialect
from ckptbench.model.rows import SENDS, WHOLE_STATE
from ckptbench.model.storage_rules import (
    COUNTERS,
    EMPTY_ENCRYPTED_LIST_BYTES,
    EMPTY_LIST_BYTES,
    GREGORIAN_TO_UNIX,
)

_VERSIONS, _VALUES = "c.checkpoint -> 'channel_versions'", "c.checkpoint -> 'channel_values'"
_UPDATED = "c.checkpoint -> 'updated_channels'"


def _id_time(id_: str) -> str:
    return f"""case when {id_} ~ '^[0-9a-f]{{8}}-[0-9a-f]{{4}}-6.{{21}}$' then
       ('x' || left(replace({id_}, '-', ''), 12))::bit(48)::bigint
       * {ID_UNIT_SECONDS} - {GREGORIAN_TO_UNIX} end"""


def dialect(store: PostgresReader) -> Dialect:
    def blobs(channel: str) -> str:
        return f"""select 1 from {store.names["blobs"]} b
          where b.thread_id = c.thread_id and b.checkpoint_ns = c.ns and b.channel = {channel}"""

    def blob(channel: str) -> str:
        return f"{blobs(channel)}\n          and b.version = {_VERSIONS} ->> {channel}"

    id_type = store.columns["checkpoints"]["checkpoint_id"].type
    return Dialect(
        checkpoints=store.names["checkpoints"],
        writes=store.names["writes"],
        now="date_part('epoch', clock_timestamp())",
        newest_id=f"max(checkpoint_id::text)::{id_type}",
        id_time=_id_time,
        described=store.names["checkpoints"],
        columns=f"""metadata ->> 'source' as source,
case when jsonb_typeof(metadata -> 'step') = 'number'
  then (metadata -> 'step')::numeric end as step,
case when jsonb_typeof(metadata -> '{COUNTERS}') = 'object'
  then metadata -> '{COUNTERS}' end as counters,
metadata -> 'parents' ->> '' as called_from,
case when checkpoint ->> 'ts' ~ '^[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}T'
  then date_part('epoch', (checkpoint ->> 'ts')::timestamptz) end as written,
case when jsonb_typeof(checkpoint -> 'v') = 'number'
  then (checkpoint -> 'v')::numeric end as format,
checkpoint -> 'channel_versions' ->> '__start__' as input_version,
false as opaque,
(jsonb_typeof(checkpoint -> 'channel_versions') = 'object'
  and jsonb_typeof(metadata) = 'object') is not true as damaged""",
        counter_names="jsonb_each(c.counters)",
        supersteps="(j.value ->> 1)::numeric",
        has_next_task=f"""exists (select 1 from jsonb_object_keys({_VERSIONS}) v (name)
  where (name like 'branch:%' and ({_VALUES} ? name
      or exists ({blob("name")} and b.type != 'empty')))
    or (name like 'join:%' and {_UPDATED} ? name)
    or (name = '{SENDS}' and exists ({blob("name")}
      and octet_length(b.blob) > case when b.type like '%+%'
        then {EMPTY_ENCRYPTED_LIST_BYTES} else {EMPTY_LIST_BYTES} end)))""",
        has_version=f"{_VERSIONS} ? k.channel",
        has_value=f"""(coalesce({_VALUES} -> k.channel not in ('true', 'null'), false)
          or exists ({blob("k.channel")} and b.type != 'empty'))""",
        lost_value=f"""exists (
      select 1 from live k,
        lateral (select * from saved c where c.ns = k.ns and c.id = k.id and not damaged limit 1) c,
        jsonb_object_keys({_VERSIONS}) v (name)
      where (name = '{WHOLE_STATE}' or name !~ '^(__|branch:|join:|start:)')
        and coalesce({_VALUES} -> name, 'true') = 'true'
        and (c.ns, name) not in (select ns, channel from deltas)
        and ({blob("name")}) is null
        and ({blobs("name")} limit 1) is not null
        -- An ephemeral channel has a value only where it has just been updated.
        and ({_UPDATED} ? name or exists (
          select 1 from saved c where c.ns = k.ns and c.source = 'loop'
            and {_UPDATED} -> 0 is not null
            and not {_UPDATED} ? name and ({blob("name")}) is not null)))""",
    )
