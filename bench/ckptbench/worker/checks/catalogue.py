"""What the host calls."""

import inspect

from ckptbench.model.verdicts import Catalogue, NamedCheck, Site
from ckptbench.worker.checks import delta, processes, streams, threads, upkeep  # noqa: F401
from ckptbench.worker.checks.changes import CHANGES
from ckptbench.worker.checks.context import CHECKS, CheckContext
from ckptbench.worker.checks.deliveries import DELIVERIES


def catalogue() -> Catalogue:
    def meaning(function: object) -> str:
        return inspect.getdoc(function) or ""

    return Catalogue(
        {
            name: NamedCheck(meaning(check), seconds)
            for name, (check, seconds) in sorted(CHECKS.items())
        },
        {name: meaning(function) for name, function in DELIVERIES.items()},
        {name: meaning(function) for name, function in CHANGES.items()},
    )


def run(site: Site, name: str) -> str:
    with CheckContext(site) as context:
        return CHECKS[name][0](context) or ""
