"""Tell the sockets that an app listens on itself from those outside its sandbox."""

import contextlib
import ipaddress
import os
import re
from pathlib import Path

from ckptbench.worker.sandbox import linux

Endpoint = str | tuple[str, int]
"""The name of a unix socket, or a host and a port."""

_TABLES = Path("/proc/self/net")
# In those: the port and inode of a socket with no peer, and the inode and name of a unix socket.
_LISTENING = re.compile(r"^ *\d+: \w+:(\w{4}) 0+:0000(?: +\S+){6} +(\d+)", re.MULTILINE)
_BOUND = re.compile(r"^\w+:(?: +\w+){5} +([1-9]\d*) (.+)$", re.MULTILINE)


def of(address: object) -> Endpoint:
    """From an address as the `socket` module takes it."""
    if isinstance(address, tuple):
        return str(address[0]), address[1]
    return os.fsdecode(address)  # type: ignore[arg-type]


def is_local(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host in ("", "localhost")
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


def is_own(address: Endpoint, keeper: int) -> bool:
    """Whether something listens on the address, and all that does descends from `keeper`."""
    if isinstance(address, str):
        wanted = address.replace("\0", "@")
        inodes = {inode for inode, name in _BOUND.findall(_table("unix")) if name == wanted}
    elif not is_local(address[0]):
        return False
    elif address[1] == 0:
        return True  # getaddrinfo sorts its answers by connecting to each, on the given port.
    else:
        found = _LISTENING.findall("".join(map(_table, ("tcp", "tcp6", "udp", "udp6"))))
        inodes = {inode for port, inode in found if int(port, 16) == address[1]}
    return bool(inodes) and inodes <= _sockets_below(keeper)


def describe(address: Endpoint) -> str:
    place = address.replace("\0", "@") if isinstance(address, str) else "{}:{}".format(*address)
    return f"a connection to {place}"


def _table(name: str) -> str:
    return os.fsdecode((_TABLES / name).read_bytes()) if (_TABLES / name).exists() else ""


def _sockets_below(keeper: int) -> set[str]:
    inodes: set[str] = set()
    for process in linux.descendants(keeper):
        descriptors = []
        with contextlib.suppress(OSError):  # It has just ended.
            descriptors = list(Path(f"/proc/{process}/fd").iterdir())
        for descriptor in descriptors:
            with contextlib.suppress(OSError):
                inodes.update(re.findall(r"^socket:\[(\d+)", str(descriptor.readlink())))
    return inodes
