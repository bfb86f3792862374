"""Progress, on standard error."""

import contextlib
import sys
import threading
import time

from rich.console import Console
from rich.control import Control
from rich.segment import ControlType
from rich.text import Text

from ckptbench.support.masking import mask

_REDRAW_SECONDS = 0.25
_LOG_SECONDS = 5.0
_ERASE = Control((ControlType.CARRIAGE_RETURN,), (ControlType.ERASE_IN_LINE, 2))


class Progress(contextlib.AbstractContextManager["Progress"]):
    """Progress is shown as one line on a terminal, or as a line now and then in a log.

    It draws only when told of progress: a refresh thread would run during timings.
    """

    def __init__(self, total: float, quiet: bool) -> None:
        self._console = Console(file=sys.stderr, quiet=quiet, force_jupyter=False)
        self._total, self._done = total, 0.0
        self._start = self._drawn = time.monotonic()
        self._lock = threading.Lock()

    def advance(self, amount: float, doing: str) -> None:
        with self._lock:
            self._done += amount
            now, live = time.monotonic(), self._console.is_terminal
            if now - self._drawn < (_REDRAW_SECONDS if live else _LOG_SECONDS) or self._done <= 0:
                return
            self._drawn = now
            share = min(self._done / self._total, 1.0)
            minutes, seconds = divmod(round((now - self._start) * (1 - share) / share), 60)
            line = Text(f"{share:4.0%}  ETA {minutes}:{seconds:02}  {printable(doing)}")
            if live:
                line.truncate(self._console.width - 1)
            self._console.control(_ERASE)
            self._console.print(line, end="" if live else "\n", soft_wrap=True)

    def say(self, text: str) -> None:
        with self._lock:
            self._console.control(_ERASE)
            self._console.print(Text(printable(text)), soft_wrap=True)

    def __exit__(self, *_: object) -> None:
        self._console.control(_ERASE)


def announce(doing: str, quiet: bool) -> None:
    Progress(1, quiet).say(doing)


def printable(text: str) -> str:
    """A user's text, with no secret left in it, and nothing that a terminal would act on."""
    return "".join(
        c if c.isprintable() else c.encode("unicode_escape").decode() for c in mask(text)
    )
