"""What a database's own expiry of old rows would do to a store's threads."""

from collections.abc import Iterator

from ckptbench.analysis.store.scan import Scan
from ckptbench.model.finding import Finding
from ckptbench.support.units import DAY, plural

_REMEDY = "Drop that index, and delete whole idle threads with the saver's `delete_thread`."


def expiry_caveats(scan: Scan) -> Iterator[Finding]:
    """A plain thread's newest checkpoint has all of its state. These need older rows too."""
    if scan.expiry_seconds is None:
        return
    days, threads = scan.expiry_seconds / DAY, scan.totals.sums.threads
    age = plural(days, "day") if days.is_integer() else plural(scan.expiry_seconds, "second")
    said = f"A TTL index deletes each row once it is {age} old, even in a thread that is in use."
    losses = []
    if delta := round(threads["delta"]):
        losses.append(f"cut the older state from {plural(delta, 'delta thread')}")
    if remembering := round(threads["subgraph memory"]):
        losses.append(f"empty the memory of an idle subgraph in {plural(remembering, 'thread')}")
    if losses:
        evidence = f"{said} With no error, it would {' and '.join(losses)}."
        yield Finding("expiry", scan.name, evidence, _REMEDY)
    else:
        evidence = f"{said} These threads keep their state, but a `DeltaChannel` would lose it."
        yield Finding("expiry_bars_delta", scan.name, evidence)
