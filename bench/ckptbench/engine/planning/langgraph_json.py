"""Read a langgraph.json, as langgraph-cli defines it."""

import json
import tomllib
from pathlib import Path
from typing import Any

from dotenv import dotenv_values

from ckptbench.engine.workers import TRACING
from ckptbench.model.source import Deployment
from ckptbench.support.errors import InputError
from ckptbench.support.masking import remember_variables


class LangGraphJson:
    """A langgraph.json names an app's graphs, and says how a server is to run them."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self._folder = file.parent.resolve()
        try:
            content = json.loads(file.read_bytes())
        except OSError as error:
            raise InputError(f"cannot read {file}: {error.strerror}") from None
        except ValueError as error:
            raise InputError(f"{file} is not valid JSON: {error}") from None
        self._content = content if isinstance(content, dict) else {}
        self.graphs: dict[str, Any] = self._section("graphs")
        if not self.graphs:
            raise InputError(f'{file} has no "graphs"')

    def path_of(self, name: str) -> str:
        graph = self.graphs[name]
        return str(graph.get("path") if isinstance(graph, dict) else graph)

    def deployment(self, name: str) -> Deployment:
        checkpointer, store = (json.dumps(self._section(key)) for key in ("checkpointer", "store"))
        return Deployment(
            str(self._folder),
            name,
            checkpointer,
            store,
            authenticates=bool(self._section("auth")),
            encryption=str(self._section("encryption").get("path") or ""),
        )

    def import_paths(self) -> tuple[str, ...]:
        """The local projects that a server would have installed."""
        dependencies = self._content.get("dependencies") or []
        if not isinstance(dependencies, list):
            raise InputError(f'{self.file}: "dependencies" must be a list, such as ["."]')
        projects = [self._folder / str(name) for name in dependencies] + self._uv_projects()
        folders = [self._folder, *(project / sub for project in projects for sub in ("", "src"))]
        return tuple(dict.fromkeys(str(folder.resolve()) for folder in folders if folder.is_dir()))

    def variables(self) -> tuple[tuple[str, str], ...]:
        """Those of `env`, but for any that would turn tracing on. A missing file has none."""
        env = self._content.get("env") or {}
        try:
            if not isinstance(env, dict):
                env = dotenv_values(self._folder / str(env), encoding="utf-8-sig")
        except (OSError, UnicodeError) as error:
            cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
            raise InputError(f"cannot read {env}, which {self.file} names: {cause}") from None
        variables = {k: str(v) for k, v in env.items() if v is not None and k not in TRACING}
        remember_variables(variables)
        return tuple(variables.items())

    def file_of_variables(self) -> Path | None:
        """The file that `env` names, or this one if it holds the values itself."""
        if not (env := self._content.get("env")):
            return None
        return (self.file if isinstance(env, dict) else self._folder / str(env)).resolve()

    def _uv_projects(self) -> list[Path]:
        """The project that `source` names, and the members of its workspace."""
        source = self._section("source")
        if not source:
            return []
        root = self._folder / str(source.get("root") or ".")
        try:
            project = tomllib.loads((root / "pyproject.toml").read_text("utf-8-sig"))
        except (OSError, ValueError):
            raise InputError(
                f'{self.file}: the root of "source" has no pyproject.toml that can be read'
            ) from None
        patterns = project.get("tool", {}).get("uv", {}).get("workspace", {}).get("members", [])
        members = [
            member
            for pattern in patterns
            if Path(pattern).parts  # "." is the root itself, and no pattern to `glob`.
            for member in sorted(root.glob(pattern))
        ]
        return [self._folder, root, *members]

    def _section(self, name: str) -> dict[str, Any]:
        section = self._content.get(name) or {}
        if not isinstance(section, dict):
            raise InputError(f'{self.file}: "{name}" must be an object')
        return section
