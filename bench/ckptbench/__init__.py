"""Measure how LangGraph checkpoint storage grows, and what a restore costs.

Names load on first use: a worker imports this package where pandas is absent, and the host
imports it without LangGraph.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ckptbench.commands.bisect.pipeline import bisect as bisect
    from ckptbench.commands.capacity.pipeline import capacity as capacity
    from ckptbench.commands.check.pipeline import check as check
    from ckptbench.commands.compare.pipeline import compare as compare
    from ckptbench.commands.inspect.pipeline import inspect as inspect
    from ckptbench.commands.loading import load as load
    from ckptbench.commands.record.pipeline import record as record
    from ckptbench.commands.run.pipeline import run as run
    from ckptbench.commands.size.pipeline import size as size
    from ckptbench.kit.messages import answer as answer
    from ckptbench.kit.messages import think as think
    from ckptbench.kit.messages import user_turn as user_turn
    from ckptbench.kit.model import ScriptedChatModel as ScriptedChatModel
    from ckptbench.model.text import Text as Text
    from ckptbench.model.turn_inputs import Rewind as Rewind
    from ckptbench.model.turn_inputs import Update as Update
    from ckptbench.support.errors import InputError as InputError

_HOMES = {
    "InputError": "support.errors",
    "Rewind": "model.turn_inputs",
    "ScriptedChatModel": "kit.model",
    "Text": "model.text",
    "Update": "model.turn_inputs",
    "answer": "kit.messages",
    "load": "commands.loading",
    "think": "kit.messages",
    "user_turn": "kit.messages",
}
COMMANDS = ("run", "record", "size", "capacity", "inspect", "compare", "bisect", "check")
"""Each is a folder under `commands/`."""
_HOMES |= {name: f"commands.{name}.pipeline" for name in COMMANDS}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
