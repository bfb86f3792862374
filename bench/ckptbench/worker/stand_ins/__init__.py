"""Answer an app's model calls, and stand in for its tools where they cannot run."""

from ckptbench.model.profile import Profile
from ckptbench.model.text import Text
from ckptbench.model.usage import Usage
from ckptbench.worker.stand_ins import keys, turns
from ckptbench.worker.stand_ins.model_time import set_model_seconds as set_model_seconds
from ckptbench.worker.stand_ins.providers import clients, models
from ckptbench.worker.stand_ins.record import RECORD
from ckptbench.worker.stand_ins.tools import calls as tools
from ckptbench.worker.stand_ins.tools import lookups, waiting
from ckptbench.worker.stand_ins.turns import begin_turn as begin_turn

_USER_BYTES = 200


def install(profile: Profile) -> None:
    """Call it once, after the sandbox is up and before the app is imported."""
    RECORD.profile = profile
    turns.follow_into_threads()
    keys.supply()
    clients.intercept()
    models.intercept()
    lookups.intercept()
    waiting.shorten_waits()
    tools.intercept(stand_in=True)


def count_tools(profile: Profile = Profile()) -> None:  # noqa: B008
    """In place of `install` where models and tools are real. The profile sizes users' messages."""
    RECORD.profile = profile
    turns.follow_into_threads()
    tools.intercept(stand_in=False)


def user_text(seed: int, turn: int) -> str:
    size = RECORD.size("user", RECORD.profile.user_bytes, _USER_BYTES, seed, turn)
    return Text()(f"{seed}/{turn}", size)


def drain() -> Usage:
    """What happened since the last call."""
    return RECORD.drain()
