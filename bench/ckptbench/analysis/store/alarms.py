"""The conditions on which `inspect --fail-on` fails."""

from typing import Literal, NamedTuple

from ckptbench.support.errors import InputError
from ckptbench.support.units import parse_bytes


class Alarm(NamedTuple):
    """An alarm is raised by more broken threads, or more bytes on disk, than its limit."""

    kind: Literal["broken", "disk"]
    limit: int = 0

    def is_raised(self, broken_threads: int, disk_bytes: int) -> bool:
        return (broken_threads if self.kind == "broken" else disk_bytes) > self.limit


def parse_alarm(text: str, option: str) -> Alarm:
    kind, colon, amount = map(str.strip, text.partition(":"))
    if kind.lower() == "broken" and not colon:
        return Alarm("broken")
    if kind.lower() == "disk" and colon:
        return Alarm("disk", parse_bytes(amount, f"{option} disk"))
    raise InputError(f"{option}: {text!r} is not one of broken, disk:500GB")
