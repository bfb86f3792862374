"""The faults that each release is known to have, as `make check-table` found them."""

import csv
from importlib.resources import files


def known_faults(release: str, backend: str) -> list[str] | None:
    """The failing checks that concern DeltaChannel, or None if it was not checked."""
    return _by_release(backend).get(release)


def failed_delta_check(backend: str) -> str | None:
    """One that a saver fails on the newest release, for where it cannot be run, as in an audit."""
    *_, newest = _by_release(backend).values()
    return next((check for check in newest if check.startswith("delta_")), None)


def _by_release(backend: str) -> dict[str, list[str]]:
    table = csv.DictReader(files(__package__).joinpath("known_faults.csv").read_text().splitlines())
    return {r["release"]: r["delta_faults"].split() for r in table if r["backend"] == backend}
