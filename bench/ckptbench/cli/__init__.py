"""The command line: a thin layer over the Python API. Every error is printed here."""

import atexit
import gc
import os
import signal
import sys
from typing import Any, NoReturn, TextIO

from ckptbench.cli.commands import app
from ckptbench.support.errors import InputError
from ckptbench.support.garbage import rare_collections
from ckptbench.support.masking import mask, remember_variables, remember_within

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Signalled(BaseException):
    """This is raised on a signal, since typer would swallow a KeyboardInterrupt and its notes."""


class MaskedStream:
    """A masked stream hides the secrets in what others write, such as typer's usage errors."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        return self._stream.write(mask(text))

    def __getattr__(self, name: str) -> Any:
        if name == "buffer":  # Writing to it would go round the mask.
            raise AttributeError(name)
        return getattr(self._stream, name)


@rare_collections()
def main() -> None:
    atexit.register(gc.freeze)  # Python need not look for garbage on its way out.
    remember_variables(os.environ)
    for argument in sys.argv[1:]:
        remember_within(argument)
    sys.stderr = MaskedStream(sys.stderr)
    for number in _SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN or number == signal.SIGINT:  # nohup
            signal.signal(number, _interrupt)
    try:
        app(prog_name="ckptbench")
    except InputError as error:
        _leave(2, f"error: {error}", error)
    except OSError as error:
        _leave(1, f"error: {error.strerror or error}", error)
    except Signalled as error:
        _leave(128 + error.args[0], "Interrupted.", error)


def _interrupt(number: int, _: object) -> NoReturn:
    for other in _SIGNALS:
        signal.signal(other, signal.SIG_IGN)  # A second one must not cut the clean-up short.
    raise Signalled(number)


def _leave(status: int, message: str, error: BaseException) -> NoReturn:
    from ckptbench.support.progress import printable

    for line in (message, *getattr(error, "__notes__", ())):
        print(printable(line), file=sys.stderr)
    sys.exit(status)
