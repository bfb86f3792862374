"""Generated text takes the room in Postgres that real prose takes."""

from pydoc_data.topics import topics
from random import Random

import psycopg
import pytest

from ckptbench import Text

PROSE = " ".join(" ".join(dict.fromkeys(topics.values())).split())


@pytest.mark.parametrize(("size", "messages"), [(600, 20), (600, 1700), (3000, 340), (400_000, 1)])
def test_text_compresses_like_real_prose_under_pglz(server, size, messages):
    starts = (Random(n).randrange(len(PROSE) - size) for n in range(messages))
    real = "".join(PROSE[start : start + size] for start in starts)
    ours = "".join(Text()(n, size) for n in range(messages))
    with psycopg.connect(server) as connection:
        connection.execute("create temp table t (value bytea compression pglz)")
        insert = "insert into t values (%s) returning pg_column_size(value)::float / length(value)"
        kept = [connection.execute(insert, [text.encode()]).fetchone()[0] for text in (ours, real)]
    assert kept[0] == pytest.approx(kept[1], rel=0.1)
