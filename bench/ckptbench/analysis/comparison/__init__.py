"""From two sides' rows to verdicts."""
