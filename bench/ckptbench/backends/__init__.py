"""The kinds of store, one folder each. No other package asks which database it has."""

import os
import re
from typing import TYPE_CHECKING

from ckptbench.backends.backend import Backend, Database
from ckptbench.backends.memory import Factory, Memory
from ckptbench.backends.mongodb import MongoDB
from ckptbench.backends.postgres import Postgres
from ckptbench.backends.sqlite import Sqlite

if TYPE_CHECKING:
    from ckptbench.backends.disk_model import DiskModel

DATABASES: list[Database] = [Sqlite(), Postgres(), MongoDB()]
BACKENDS: dict[str, Backend] = {backend.name: backend for backend in (*DATABASES, Memory())}
BUNDLED = [backend for backend in DATABASES if not backend.extra]
"""Their savers come with ckptbench and with every release, and they make the default grid."""
_FACTORY = Factory()
USUAL = "postgres"
"""The one that a report leads with, since production most often has it."""


def backend_named(name: str) -> Backend:
    """Any other name is a `module:factory`."""
    return BACKENDS.get(name, _FACTORY)


def ships_apart(name: str) -> bool:
    """Whether its saver is the same whichever release of LangGraph is chosen."""
    return name not in BACKENDS or bool(BACKENDS[name].extra)


def backend_at(address: str) -> Database:
    """The backend of a user's store, from its URL, its connection string or its file's name."""
    scheme = re.match(r"(\w+)(\+\w+)?://", address)
    for backend in DATABASES:
        if scheme and scheme[1].lower() in (backend.name, *backend.aliases):
            return backend
    if not os.path.exists(address):  # noqa: PTH110 (A Path raises for a name that is too long.)
        for backend in DATABASES:
            if backend.address_pattern and re.search(backend.address_pattern, address):
                return backend
    return next(backend for backend in DATABASES if backend.is_file)


def disk_model_of(name: str) -> "DiskModel":
    """For a backend that is known to be a database."""
    return next(backend for backend in DATABASES if backend.name == name).disk_model()
