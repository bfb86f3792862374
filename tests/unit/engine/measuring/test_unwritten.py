import pytest

from ckptbench.engine.measuring.unwritten import UnwrittenValues
from ckptbench.model.rows import Row
from ckptbench.model.unwritten import Unwritten
from ckptbench.support.errors import SizingUnsafe

SAMPLE = Row("blobs", "t", "", ("log", "1"), (("log", 1000),), stored=400, key_bytes=50)


def completed(checkpoint_parts, *blobs):
    values = UnwrittenValues()
    values.note([])
    values.note([Unwritten("t", "", "c", "log", "22", 1040, ("", "1"))])
    checkpoint = Row("checkpoints", "t", "", ("c",), checkpoint_parts)
    return values.completed([(2, checkpoint), *((0, blob) for blob in blobs)], bool(blobs))


def test_a_blob_compresses_as_its_sample_did_and_belongs_to_its_own_turn():
    turn, blob = completed((), SAMPLE)[-1]
    assert (turn, blob.key, blob.logical, blob.stored, blob.key_bytes) == (
        1,
        ("log", "22"),
        1040,
        416,
        51,
    )


def test_a_size_that_the_store_contradicts_is_refused():
    with pytest.raises(SizingUnsafe):
        completed((("log", 1041),))
    with pytest.raises(SizingUnsafe):
        completed((), SAMPLE, SAMPLE._replace(key=("log", "22")))
