"""The published growth table, as a value to test against."""

import pandas as pd
import pytest
from conftest import ROOT

PUBLISHED = pd.read_csv(ROOT / "docs" / "contributing" / "published_growth.csv")


def assert_published(summary, delta):
    for reducer, column in (("plain", "plain_checkpoint_bytes"), (delta, "delta_checkpoint_bytes")):
        ours = summary[summary["reducer"] == reducer]
        assert list(ours["checkpoints"]) == list(PUBLISHED["checkpoints"])
        assert list(ours["writes"]) == list(PUBLISHED["writes"])
        assert list(ours["checkpoint_bytes"]) == pytest.approx(list(PUBLISHED[column]), rel=0.02)
