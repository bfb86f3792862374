"""The worker's modules, for typed calls: `worker.call(remote.probe.shape, workload)`.

A type checker sees the real modules. At run time only their names exist here, since the host never
imports LangGraph.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ckptbench.worker import delta_edits as delta_edits
    from ckptbench.worker import input_sizes as input_sizes
    from ckptbench.worker import interpreter as interpreter
    from ckptbench.worker import load as load
    from ckptbench.worker import memory as memory
    from ckptbench.worker import pilot as pilot
    from ckptbench.worker import probe as probe
    from ckptbench.worker import recording_session as recording_session
    from ckptbench.worker import session as session
    from ckptbench.worker.checks import catalogue as catalogue
    from ckptbench.worker.checks import differential as differential
    from ckptbench.worker.checks import existing_threads as existing_threads
    from ckptbench.worker.checks import reducers as reducers
else:

    class _Module:
        def __init__(self, name: str) -> None:
            self.__name__ = f"ckptbench.worker.{name}"

        def __getattr__(self, function: str) -> str:
            return f"{self.__name__}:{function}"

    catalogue, differential, existing_threads, reducers = (
        _Module(f"checks.{name}")
        for name in ("catalogue", "differential", "existing_threads", "reducers")
    )

    def __getattr__(name: str) -> _Module:
        """Any module of the worker's own folder. A type checker needs its import above."""
        if name.startswith("_"):
            raise AttributeError(name)
        return _Module(name)
