"""`--lengths`, which is a file or a description."""

from pathlib import Path

from ckptbench.analysis.forecast.lengths import Lengths, parse_lengths
from ckptbench.engine.planning.lengths_file import read_counts


def read_lengths(typed: str) -> Lengths:
    text = typed.strip()
    if Path(text).is_file() or text.lower().endswith((".csv", ".tsv", ".txt")):
        return Lengths.of(read_counts(Path(text)))
    return parse_lengths(text)
