"""The stand-ins of one app: what they go by, where its threads stand, and what they have done."""

import threading
from collections import deque
from contextvars import ContextVar
from typing import Any, NamedTuple, Protocol

from ckptbench.model.profile import Profile, ToolProfile
from ckptbench.model.text import Text
from ckptbench.support import threads
from ckptbench.worker.stand_ins.tally import Tally
from ckptbench.worker.stand_ins.tool_log import ToolLog
from ckptbench.worker.stand_ins.turns import TurnState, current_agent, current_nodes, current_task

_USER_BYTES = 200
_REMEMBERED = 64  # Made-up values: those of a long turn, or of several short ones.


class MadeUp(NamedTuple):
    """A made-up value is one that the app was given in place of a real one."""

    kind: str
    """`input`, `reply` or `result`."""
    what: str
    value: Any
    remedy: str
    turn: TurnState | None
    task: str
    """The namespace of the task that asked for it."""


class Tape(Protocol):
    """A tape is a recording that is being made or played. It speaks for the app's user."""

    def begin_turn(self, seed: int, turn: int) -> None: ...

    def turn_input(self, turn: int, seed: int) -> Any: ...

    def resume(self, made_up: Any, is_prose: bool, ends_turn: bool) -> Any:
        """The Command that answers a pause, or None if the answer is the next turn."""

    def pass_breakpoint(self) -> None:
        """Raises if the graph may not go on from a pause that asks for no answer."""

    def graph_started(self) -> None: ...

    def may_stream(self) -> bool: ...


class StandIns:
    """Stand-ins are one installation's state. Each patch of a library is handed it."""

    def __init__(self, profile: Profile = Profile()) -> None:  # noqa: B008
        self.profile = profile
        self.tally = Tally()
        self.tools = ToolLog()
        self.tape: Tape | None = None
        self.has_replied = False
        """Whether a stand-in has replied for a model."""
        self.made_up = deque[MadeUp](maxlen=_REMEMBERED)
        """The latest values, among which the cause of an error is looked for."""
        self._turns: dict[int, TurnState] = {}  # By seed. The one that began last comes last.
        self._lock = threading.Lock()

    def serve(self) -> None:
        """Be those that `serving` gives, in this context and in the threads that it starts."""
        threads.carry(_caller)
        _caller.set((self, None))

    def begin_turn(self, seed: int, turn: int) -> None:
        """Call it before each turn, in the thread or task that will run it.

        Conversations that run at once need a seed each. Their turns may move between threads.
        """
        with self._lock:
            last = self._turns.pop(seed, None)
            if last and last.number < turn:
                self._turns[seed] = last.following(turn)
            else:
                self._turns[seed] = TurnState(seed, turn, turn)
            _caller.set((self, self._turns[seed]))
        if self.tape:
            self.tape.begin_turn(seed, turn)

    def go_back(self, seed: int, turn: TurnState | None) -> None:
        """Take a thread back to the end of this turn or, with None, to before its first."""
        self._turns = {seed: turn} if turn else {}

    def turn(self) -> TurnState | None:
        """The turn of this context or, in a thread that has none or has outlived it, the latest."""
        _, turn = _caller.get()
        with self._lock:
            if turn and self._turns.get(turn.seed) is turn:
                return turn
            return next(reversed(self._turns.values()), None)

    def agent_profile(self) -> Profile:
        """The profile as it holds for the agent that the caller is in."""
        return self.profile.for_agent(*current_agent()) if self.profile.agents else self.profile

    def tool_profile(self, name: str) -> ToolProfile:
        tools = self.agent_profile().tools
        return next((tool for tool in tools if tool.name == name), ToolProfile(name))

    def user_text(self, seed: int, turn: int) -> str:
        size = self.tally.size("user", self.profile.user_bytes, _USER_BYTES, seed, (), turn)
        return Text()(f"{seed}/{turn}", size)

    def note_reply(self) -> None:
        """A model's reply was made up. Under a recording, those are counted."""
        if self.tape:
            self.tally.add_unrecorded("/".join(current_nodes()) or "(loading)")

    def note(self, kind: str, what: str, value: Any, remedy: str) -> None:
        """Remember a made-up value, and how a user can give a real one."""
        self.made_up.append(MadeUp(kind, what, value, remedy, self.turn(), current_task()))


_caller = ContextVar[tuple[StandIns | None, TurnState | None]]("caller", default=(None, None))


def serving() -> StandIns:
    """Those of the run that the caller is in, for a model that the app made and no patch reaches.

    Outside any run they are new ones, with no profile.
    """
    return _caller.get()[0] or StandIns()
