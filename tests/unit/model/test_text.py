"""Generated text has the size that was asked for, and never varies."""

import hashlib

from hypothesis import given
from hypothesis import strategies as st

from ckptbench import Text
from ckptbench.model.text import PAYLOADS


@given(st.sampled_from(PAYLOADS), st.integers(), st.integers(0, 3000))
def test_text_has_the_size_asked_for_and_depends_only_on_its_key(payload, key, size):
    assert len(Text(payload)(key, size).encode()) == size
    assert Text(payload)(key, size) == Text(payload)(key, size)


def test_text_is_the_same_on_every_python():
    assert hashlib.sha256(Text()("key", 100_000).encode()).hexdigest()[:16] == "45e5159d0f59261f"
