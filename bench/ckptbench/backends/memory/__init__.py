"""InMemorySaver and the savers of factories, whose rows the worker counts."""

from typing import TYPE_CHECKING

from ckptbench.backends.backend import Backend, SaverOpener

if TYPE_CHECKING:
    from ckptbench.backends.scratch import ScratchStores


class Memory(Backend):
    """Memory has no store that the host could read, so the worker counts its rows."""

    name = "memory"
    title = "memory"
    saver_package = "langgraph-checkpoint"

    def saver(self) -> SaverOpener:
        from ckptbench.backends.memory.saver import Opener

        return Opener()

    def stores(self, url: str | None) -> "ScratchStores":
        from ckptbench.backends.memory.scratch import Stores

        return Stores()


class Factory(Memory):
    """A factory is the user's own function, which gives any saver on an empty store."""

    name = "module:factory"
    title = "a factory's store"

    def stores(self, url: str | None) -> "ScratchStores":
        from ckptbench.backends.memory.scratch import FactoryStores

        return FactoryStores()
