"""The terms that a reader may not know, and where on a page each is first used."""

import re
from collections.abc import Iterable, Iterator

from ckptbench.report.page import Page, Section

BUSY_MARK = "\N{DAGGER}"
AT_LEAST_MARK = "\N{GREATER-THAN OR EQUAL TO}"
TERMS = {
    "turn": "A turn is one call of the graph on a thread, such as a message and its reply.",
    "plain": "`plain` is an ordinary reducer: the whole value is saved again whenever it changes.",
    "as-is": "`as-is` is the app with its reducers as they are written.",
    "delta": "`delta` is LangGraph's `DeltaChannel`: it saves only what was added, and now and "
    "then a whole copy, a snapshot (`delta:100`: every 100 updates).",
    "logical": "Logical bytes are what LangGraph hands to the database, before compression and "
    "without indexes.",
    "channel": "A channel is one key of the graph's state.",
    "stored": "Stored bytes are the logical bytes after the database has compressed them.",
    "doubling": "The doubling ratio is how many times larger a thread is when it is twice as "
    "long: 2 is linear growth, and 4 is quadratic.",
    "restore": "A restore reads a thread's state back from the database, as every turn does first.",
    BUSY_MARK: f"{BUSY_MARK} marks a time that was taken on a busy machine, and may be too high.",
    AT_LEAST_MARK: f"{AT_LEAST_MARK} means at least: some of that case's work was skipped.",
    "p50": "p50 is the median time.",
    "p95": "p95 is the time that 95 in 100 stay within.",
    "durability": "Durability is when LangGraph saves: after every step (`sync` waits for the "
    "save, `async` does not), or once at the end of the turn (`exit`).",
    "WAL": "WAL is the write-ahead log, which replicas and backups also receive.",
    "bloat": "Bloat is the space of deleted rows that the database has not yet used again.",
    "TOAST": "TOAST is where the database keeps values that are too large for a row.",
}
_PATTERNS = {
    BUSY_MARK: BUSY_MARK,
    AT_LEAST_MARK: AT_LEAST_MARK,
    "stored": r"^stored$|\bstored bytes",
    "delta": r"\bdelta(?!_)",
    "failing steps": r"\w\(\w+\) under ",
}
"""For the terms that are also everyday words, or parts of names."""


class Glossary:
    """A glossary explains each term of one page once, at the part that first uses it."""

    def __init__(self, page: Page) -> None:
        self._page = page
        self._unexplained = {**TERMS, **page.terms}

    def for_answer(self) -> list[str]:
        page = self._page
        findings = (finding.text for finding in (*page.caveats, *page.findings, *page.details))
        return self._explain([*findings, *page.notes])

    def for_section(self, section: Section) -> list[str]:
        return self._explain(_texts(section))

    def for_page(self) -> list[str]:
        page = self._page
        texts = [text for section in page.sections for text in _texts(section)]
        return self.for_answer() + self._explain([*(plot.caption for plot in page.leads), *texts])

    def _explain(self, texts: Iterable[str]) -> list[str]:
        text = "\n".join(texts)
        used = {
            term: sentence
            for term, sentence in self._unexplained.items()
            if re.search(_PATTERNS.get(term, rf"\b{re.escape(term)}s?\b"), text, re.I | re.M)
        }
        self._unexplained = {t: s for t, s in self._unexplained.items() if t not in used}
        return list(used.values())


def _texts(section: Section) -> Iterator[str]:
    yield from (section.heading, *section.text, *(plot.caption for plot in section.plots))
    yield from (finding.text for finding in section.findings)
    for table in section.tables:
        yield table.caption
        for column in table.shown:
            yield from (column.title, column.group)
            if key := column.mark if column.format else column.key:
                yield from map(str, table.frame[key].unique())
