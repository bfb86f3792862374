"""Where a user's code is."""

from dataclasses import dataclass, field

GIT = "git:"
"""Starts the name of a side that is the app at a commit."""


@dataclass(frozen=True)
class Deployment:
    """A deployment is what a langgraph.json tells a LangGraph server about one graph."""

    folder: str
    """The absolute name of the folder that holds the file, which is the app's working directory."""
    graph_id: str
    checkpointer: str = field(default="{}", repr=False)
    """That section, as JSON."""
    store: str = field(default="{}", repr=False)
    """That section, as JSON."""
    authenticates: bool = False
    encryption: str = ""
    """The `path` of that section."""


@dataclass(frozen=True)
class Source:
    """A source says where some of a user's code is: a scenario, or a saver's factory."""

    name: str
    """How results refer to it. Never a path."""
    location: str
    """An absolute file name, or a module name."""
    attribute: str | None = None
    import_paths: tuple[str, ...] = ()
    variables: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    """The `env` of a langgraph.json."""
    deployment: Deployment | None = None
    """None unless a langgraph.json named the code."""

    @property
    def api(self) -> str | None:
        """The one to use unless another is asked for. A server uses the async API."""
        return "async" if self.deployment else None

    @property
    def builtin(self) -> bool:
        return self.location.startswith("ckptbench.scenarios.")
