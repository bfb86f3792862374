"""Have the kernel itself deny changes to files, whatever the supervisor was told of them."""

import contextlib
import os
import struct
from collections.abc import Iterable
from pathlib import Path

from ckptbench.worker.sandbox import linux

_WRITE_FILE, _READ_FILE, _TRUNCATE = 1 << 1, 1 << 2, 1 << 14
_CHANGE_ENTRIES = 0x3FF0  # REMOVE_DIR to REFER.
_GET_VERSION, _PATH_BENEATH = 1, 1
# The first version denies every move between folders.
_FIRST_USABLE, _FIRST_WITH_TRUNCATE = 2, 3


def available() -> bool:
    return _version() >= _FIRST_USABLE


def restrict(writable: Iterable[str], devices: Iterable[str]) -> None:
    """From now on only these folders can change, and only these devices open."""
    to_files = _READ_FILE | _WRITE_FILE | (_TRUNCATE if _version() >= _FIRST_WITH_TRUNCATE else 0)
    handled = to_files | _CHANGE_ENTRIES
    rights = {str(entry): _READ_FILE for entry in Path("/").iterdir() if entry.name != "dev"}
    rights |= dict.fromkeys(writable, handled) | dict.fromkeys(devices, to_files)
    rules = linux.call("landlock_create_ruleset", struct.pack("Q", handled), 8)
    for path, allowed in rights.items():
        with contextlib.suppress(OSError):  # A path that is missing needs no rule.
            place = os.open(path, os.O_PATH)
            try:
                rule = struct.pack("=Qi", allowed, place)
                linux.call("landlock_add_rule", rules, _PATH_BENEATH, rule)
            finally:
                os.close(place)
    linux.call("landlock_restrict_self", rules)
    os.close(rules)


def _version() -> int:
    if linux.SUPPORTED:
        with contextlib.suppress(OSError):
            return linux.call("landlock_create_ruleset", None, 0, _GET_VERSION)
    return 0
