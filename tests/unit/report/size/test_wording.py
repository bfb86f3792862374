"""A forecast has one size, and its advice is in the same terms."""

from types import SimpleNamespace

import pytest
from conftest import FORMAT_1, INPUTS

import ckptbench
from ckptbench.analysis.forecast.advice import Advice, Choice
from ckptbench.report.size.advice import advice_row
from ckptbench.support.units import format_bytes


def plotted(sized, reducer):
    """Where its line ends, in the last panel, and where its band does."""
    panel = sized.plot("disk").axes[-1]
    index = [line.get_label() for line in panel.lines].index(reducer)
    day, size = panel.lines[index].get_xydata()[-1]
    band = [
        y for path in panel.collections[index].get_paths() for x, y in path.vertices if x == day
    ]
    return format_bytes(size), [format_bytes(end(band)) for end in (min, max) if band]


@pytest.mark.parametrize(
    ("folder", "reducer"),
    [
        (INPUTS / "typical" / "size", "as-is"),
        (FORMAT_1 / "size", "plain"),
        (FORMAT_1 / "size-of-inspect", "as-is"),
    ],
)
def test_the_headline_is_where_the_plot_ends(folder, reducer):
    sized = ckptbench.load(folder)
    size, band = plotted(sized, reducer)
    headline = sized.page().findings[0].evidence
    assert f"to take {size}" in headline and " to ".join(band) in headline


def test_the_advice_counts_bloat_as_the_headline_does(tmp_path, no_reports):
    load = {"threads_per_day": 2000, "lengths": 20, "retention": "30d"}
    sized = ckptbench.size(FORMAT_1 / "run", **load, out=tmp_path / "size", quiet=True)
    rows = sized.table.query("backend == 'postgres'").set_index("reducer")
    sizes = rows["disk_bytes"] + rows["bloat_bytes"]
    assert sizes["plain"] > 1.2 * rows["disk_bytes"]["plain"]
    (found,) = sized.page().findings
    size, band = plotted(sized, "plain")
    assert size == format_bytes(sizes["plain"])
    assert f"{size} with `plain`, bloat included" in found.evidence
    assert " to ".join(band) in found.evidence
    assert f"`delta:3` is forecast to take {format_bytes(sizes['delta:3'])}" in found.remedy


@pytest.mark.parametrize(("at_exit", "saves"), [(10e9, "more"), (21e9, "as much"), (30e9, "")])
def test_exit_is_named_beside_the_edit_where_it_saves_as_much(at_exit, saves):
    case = SimpleNamespace(durability="async", release="1.3.6", backend="postgres")

    def choice(reducer, size, exit_size):
        model = SimpleNamespace(reducer=reducer, case=case, doubt="")
        return Choice(model, size, None, exit_size, with_bloat=1.5)

    today, delta = choice("as-is", 100e9, at_exit), choice("delta:100", 20e9, 8e9)
    row = advice_row(Advice(case, "change", today, delta), SimpleNamespace(budget_ms=0), "", "", "")
    assert row.text.startswith("Use `delta:100`: 30.0 GB, against 150 GB with `as-is`.")
    assert (f"alone saves {saves}" in row.text) == bool(saves)
    told = row.text if saves else row.caveats
    assert format_bytes(1.5 * at_exit) in told and "12.0 GB" in told and "a crash" in told
