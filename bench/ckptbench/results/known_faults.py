"""The faults that each release is known to have, as `make check-table` found them."""

import csv
from importlib.resources import files


def known_faults(release: str, backend: str) -> list[str] | None:
    """The failing checks that concern DeltaChannel, or None if it was not checked."""
    table = csv.DictReader(files(__package__).joinpath("known_faults.csv").read_text().splitlines())
    row = next((r for r in table if (r["release"], r["backend"]) == (release, backend)), None)
    return None if row is None else row["delta_faults"].split()
