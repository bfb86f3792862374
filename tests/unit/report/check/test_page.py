"""Checks across releases, on the page and in docs/reference/checks.md."""

import runpy
import shutil

import pandas as pd
from conftest import INPUTS, ROOT

import ckptbench

RELEASES = ["1.2.9", "1.2.10", "1.2.11", "1.2.12"]
STATUSES = {
    "always_right": ["pass", "pass", "pass", "pass"],
    "gets_fixed": ["fail", "fail", "pass", "pass"],
    "gets_broken": ["pass", "pass", "pass", "timeout"],
}
ROWS = pd.DataFrame(
    {
        "check": check,
        "backend": backend,
        "release": release,
        "status": status if backend == "postgres" else "pass",
        "detail": "",
        "environment": release,
        "meaning": "It works.",
    }
    for check, statuses in STATUSES.items()
    for release, status in zip(RELEASES, statuses, strict=True)
    for backend in ("sqlite", "postgres")
)


def test_the_page_says_what_fails_what_broke_and_since_when_a_fix_holds(tmp_path):
    folder = shutil.copytree(INPUTS / "format1" / "check", tmp_path / "check")
    ROWS.iloc[::-1].to_csv(folder / "checks.csv", index=False)
    result = ckptbench.load(folder)
    fails, broken, fixed = result.page().findings
    assert "1 of 3 checks fails: `gets_broken`. Of the others, 2 pass." in fails.evidence
    assert broken.evidence == "1.2.12 newly fails 1 check: `gets_broken`."
    assert "`gets_fixed`" in fixed.evidence and fixed.remedy.startswith("Use 1.2.11 or later")
    failing = result.plot().axes[0].containers[0]
    assert [bar.get_width() for bar in failing] == [1, 0, 0]


def test_the_document_shows_first_what_differs_between_releases():
    mongodb = ROWS.query("release == '1.2.12' and backend == 'sqlite'").assign(status="fail")
    text = runpy.run_path(ROOT / "benchmarks" / "checks_page.py")["checks_page"](ROWS, mongodb)
    assert "| Check | 1.2.9 to 1.2.10 | 1.2.11 | 1.2.12 | MongoDB, 1.2.12 |" in text
    fixed = text.index("| `gets_fixed` | ok / **fail** | ok | ok | **fail** |")
    assert fixed < text.index("| `always_right` | ok | **fail** |")
