-- The guard makes a run fail if it starts from a checkpoint that a cleanup has deleted. Without
-- it, such a run silently goes on with a part of the thread's state, or with none. It stays in the
-- database. To remove it: drop trigger ckptbench_guard;
create trigger if not exists ckptbench_guard before insert on checkpoints
when new.parent_checkpoint_id is not (
  select checkpoint_id from checkpoints
  where thread_id = new.thread_id and checkpoint_ns = new.checkpoint_ns
    and checkpoint_id < new.checkpoint_id
  order by checkpoint_id desc limit 1)
begin
  select raise(abort, 'ckptbench_guard: this run started from a checkpoint that a cleanup has deleted, or whose history it has. Nothing was saved over the thread; start again from its current state')
  where (with recursive
  every_saved as not materialized (
    select thread_id, checkpoint_ns as ns, checkpoint_id as id, parent_checkpoint_id as parent,
      checkpoint,
      type, json_extract(about, '$.source') as source,
      json_extract(about, '$.step') as step,
      json_extract(about, '$.counters_since_delta_snapshot') as counters,
      (select value from json_each(about, '$.parents') where key = '') as called_from,
      (julianday(case type
        when 'msgpack' then cast(iif(substr(checkpoint, instr(substr(checkpoint, 1, 99), x'a27473' /* ts */) + 3, 1) = x'd9',
          substr(checkpoint, instr(substr(checkpoint, 1, 99), x'a27473' /* ts */) + 3 + 2, 32),
          substr(checkpoint, instr(substr(checkpoint, 1, 99), x'a27473' /* ts */) + 3 + 1, 25)) as text)
        when 'json' then iif(json_valid(cast(checkpoint as text)), json_extract(cast(checkpoint as text), '$.ts'), null) end) - julianday('1970-01-01')) * 86400 as written,
      case type when 'msgpack' then unicode(cast(substr(checkpoint, instr(substr(checkpoint, 1, 99), x'a176' /* v */) + 2, 1) as text))
        when 'json' then iif(json_valid(cast(checkpoint as text)), json_extract(cast(checkpoint as text), '$.v'), null) end as format,
      case type when 'msgpack' then substr(substr(checkpoint, instr(checkpoint, x'b06368616e6e656c5f76657273696f6e73' /* channel_versions */)), instr(substr(checkpoint, instr(checkpoint, x'b06368616e6e656c5f76657273696f6e73' /* channel_versions */)), x'a95f5f73746172745f5f' /* __start__ */) + 10, 34)
        when 'json' then iif(json_valid(cast(checkpoint as text)),
          json_extract(cast(checkpoint as text), '$.channel_versions.__start__'), null)
        end as input_version,
      coalesce(type, '') not in ('msgpack', 'json') as opaque,
      json_type(about) is not 'object' or case type when 'json' then not coalesce(json_valid(cast(checkpoint as text)), 0)
        when 'msgpack' then not coalesce(instr(checkpoint, x'b06368616e6e656c5f76657273696f6e73' /* channel_versions */), 0)
        else 0 end as damaged
    from (select *, iif(json_valid(cast(coalesce(metadata, '{}') as text)), cast(coalesce(metadata, '{}') as text),
    (select finite from (select replace(replace(replace(replace(replace(cast(coalesce(metadata, '{}') as text),
      ' NaN', ' 0'),
      '[NaN', '[0'),
      ' Infinity', ' 0'),
      '[Infinity', '[0'),
      '-Infinity', '-0') as finite) where json_valid(finite))) as about from checkpoints)),
  saved as not materialized (select * from every_saved where thread_id = new.thread_id),
  deltas as materialized (
    select distinct c.ns, j.key as channel from saved c, json_each(c.counters) j),
  base as (select new.checkpoint_ns as ns, new.parent_checkpoint_id as id),
  reads_walk (ns, id, channel) as (
    select s.ns, s.id, deltas.channel from base s join deltas on deltas.ns = s.ns
    union
    select k.ns, (
      select c.parent from saved c where c.ns = k.ns and c.id = k.id
        and (c.type is not 'msgpack' or instr(c.checkpoint, iif(length(cast(k.channel as blob)) > 31, cast(k.channel as blob),
            cast(substr(cast(char(160 + length(cast(k.channel as blob))) as blob), 2) || k.channel as blob))) > 0)
        and (not coalesce(c.source = 'loop' or c.counters is not null, false)
          or exists (select 1 from json_each(c.counters) j where j.key = k.channel)
          or not (c.type is not 'msgpack' or instr(c.checkpoint, iif(length(cast(k.channel as blob)) > 31, cast(k.channel as blob),
            cast(substr(cast(char(160 + length(cast(k.channel as blob))) as blob), 2) || k.channel as blob))) < instr(c.checkpoint, x'b06368616e6e656c5f76657273696f6e73' /* channel_versions */)))), k.channel
    from reads_walk k where k.id is not null),
  reads as (select ns, id from base union select ns, id from reads_walk where id is not null)
  select case when new.parent_checkpoint_id is not null then exists (select 1 from reads k where (select 1 from saved c where c.ns = k.ns and c.id = k.id) is null)
    else new.checkpoint_ns = '' and cast(json_extract(iif(json_valid(cast(coalesce(new.metadata, '{}') as text)), cast(coalesce(new.metadata, '{}') as text),
    (select finite from (select replace(replace(replace(replace(replace(cast(coalesce(new.metadata, '{}') as text),
      ' NaN', ' 0'),
      '[NaN', '[0'),
      ' Infinity', ' 0'),
      '[Infinity', '[0'),
      '-Infinity', '-0') as finite) where json_valid(finite))), '$.step') as text) = '-2' end);
end;
