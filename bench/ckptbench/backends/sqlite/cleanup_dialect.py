"""How a cleanup reads a checkpoint in SQLite."""

from ckptbench.backends.sql_cleanup.dialect import ID_UNIT_SECONDS, Dialect
from ckptbench.model.rows import SENDS
from ckptbench.model.storage_rules import COUNTERS, GREGORIAN_TO_UNIX


def _id_time(id_: str) -> str:
    return f"""iif({id_} like '________-____-6___-____-____________', (
       select sum((instr('123456789abcdef', substr(replace(hex_id, '-', ''), key + 1, 1))) << value)
       from (select {id_} as hex_id), json_each('{list(range(44, -1, -4))}')
       ) * {ID_UNIT_SECONDS} - {GREGORIAN_TO_UNIX}, null)"""


def _seconds(time: str) -> str:
    return f"(julianday({time}) - julianday('1970-01-01')) * 86400"


def _position(key: str, blob: str = "c.checkpoint") -> str:
    """Where a key of under 32 bytes first stands in a checkpoint's msgpack, or zero."""
    return f"instr({blob}, x'{0xA0 + len(key):x}{key.encode().hex()}' /* {key} */)"


def dialect() -> Dialect:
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
    versions = f"substr(checkpoint, {_position('channel_versions', 'checkpoint')})"
    values = "json_each(cast(c.checkpoint as text), '$.channel_values')"
    return Dialect(
        checkpoints="checkpoints",
        writes="writes",
        now=_seconds("'now'"),
        newest_id="max(checkpoint_id)",
        id_time=_id_time,
        described=f"(select *, {readable_metadata('metadata')} as about from checkpoints)",
        columns=f"""type, json_extract(about, '$.source') as source,
json_extract(about, '$.step') as step,
json_extract(about, '$.{COUNTERS}') as counters,
(select value from json_each(about, '$.parents') where key = '') as called_from,
{_seconds(stamp)} as written,
case type when 'msgpack' then unicode(cast(substr(checkpoint, {format_at}, 1) as text))
  when 'json' then iif(json_valid({json}), json_extract({json}, '$.v'), null) end as format,
case type when 'msgpack' then substr({versions}, {_position("__start__", versions)} + 10, 34)
  when 'json' then iif(json_valid({json}),
    json_extract({json}, '$.channel_versions.__start__'), null)
  end as input_version,
coalesce(type, '') not in ('msgpack', 'json') as opaque,
json_type(about) is not 'object' or case type when 'json' then not coalesce(json_valid({json}), 0)
  when 'msgpack' then not coalesce({_position("channel_versions", "checkpoint")}, 0)
  else 0 end as damaged""",
        counter_names="json_each(c.counters)",
        supersteps="json_extract(j.value, '$[1]')",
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


def readable_metadata(column: str) -> str:
    """The saver writes it with Python's json, which allows NaN and Infinity. Null if damaged."""
    text = finite = f"cast(coalesce({column}, '{{}}') as text)"
    for token in (" NaN", "[NaN", " Infinity", "[Infinity", "-Infinity"):
        finite = f"replace({finite},\n    '{token}', '{token[0]}0')"
    return f"""iif(json_valid({text}), {text},
  (select finite from (select {finite} as finite) where json_valid(finite)))"""
