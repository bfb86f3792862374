"""Prepare a worker for an app's code: the sandbox, and stand-ins for what lies outside it."""

from ckptbench.model.case import Workload
from ckptbench.model.jobs import Address
from ckptbench.model.source import Source
from ckptbench.worker import sandbox, stand_ins
from ckptbench.worker.replay.player import Player


def isolate(
    workload: Workload,
    store: Address | None = None,
    factory: Source | None = None,
) -> stand_ins.StandIns:
    """Call it before the app is imported."""
    if workload.allow_network:
        return stand_ins.count_tools(workload.profile)
    sandbox.confine(workload.source, store, factory)
    player = Player(workload.recording) if workload.recording else None
    installed = stand_ins.install(workload.profile)
    if player:
        player.serve(installed)
    return installed
