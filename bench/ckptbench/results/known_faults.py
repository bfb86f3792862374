"""The faults that each release is known to have, as `make check-table` found them."""

import csv
from importlib.resources import files


def known_faults(release: str, backend: str) -> str:
    """Those that concern DeltaChannel, in a sentence."""
    table = csv.DictReader(files(__package__).joinpath("known_faults.csv").read_text().splitlines())
    row = next((r for r in table if (r["release"], r["backend"]) == (release, backend)), None)
    if row is None:
        return f"The faults of langgraph {release} are not on record; `ckptbench check` finds them."
    failing = ", ".join(row["delta_faults"].split()) or "none"
    return (
        f"As shipped, langgraph {release} fails these delta checks: {failing}. `ckptbench "
        "check` shows each."
    )
