"""Answer an app's model calls, and stand in for its tools where they cannot run."""

from ckptbench.model.profile import Profile
from ckptbench.worker.stand_ins import keys
from ckptbench.worker.stand_ins.installation import StandIns as StandIns
from ckptbench.worker.stand_ins.model_time import set_model_seconds as set_model_seconds
from ckptbench.worker.stand_ins.providers import clients, lookups, models
from ckptbench.worker.stand_ins.tools import calls, waiting


def install(profile: Profile) -> StandIns:
    """Call it once, after the sandbox is up and before the app is imported."""
    stand_ins = StandIns(profile)
    stand_ins.serve()
    keys.supply()
    clients.intercept(stand_ins)
    models.intercept(stand_ins)
    lookups.intercept(stand_ins)
    waiting.shorten_waits()
    calls.intercept(stand_ins, may_stand_in=True)
    return stand_ins


def count_tools(profile: Profile) -> StandIns:
    """In place of `install` where models and tools are real. The profile sizes users' messages."""
    stand_ins = StandIns(profile)
    stand_ins.serve()
    calls.intercept(stand_ins, may_stand_in=False)
    return stand_ins
