"""Import a user's code, in the folder and with the variables that a server would give it."""

import contextlib
import importlib
import importlib.util
import os
import sys
from collections.abc import Mapping
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest.mock import patch

import langsmith

from ckptbench.model.source import Deployment, Source
from ckptbench.support.errors import Failure
from ckptbench.worker import explain, sandbox


def load_module(source: Source) -> ModuleType:
    sys.path[:0] = source.import_paths
    if source.deployment:
        os.chdir(source.deployment.folder)
    for name, value in source.variables:
        # The file wins, as under `langgraph dev`, but a blank left from a template hides no key.
        os.environ[name] = value or os.environ.get(name, "")
    try:
        module = _import(source.location)
    except ModuleNotFoundError as error:
        if source.builtin and str(error.name).startswith("langgraph."):
            raise Failure("unsupported", f"this release has no {error.name}") from None
        if f"{source.location}.".startswith(f"{error.name}."):
            raise Failure("error", f"there is no module named {source.location!r}") from None
        hint = "If that is a package, name your own environment with --python, or add it to a "
        raise Failure("error", f"{explain.describe(error)}. {hint}release with --with") from None
    finally:
        sandbox.explain_failure()
    explain.scenario_files.append(str(module.__file__))
    # The module may have turned tracing back on, as load_dotenv(override=True) does.
    langsmith.configure(enabled=False)
    return module


def load_named(name: str, deployment: Deployment) -> Any:
    """What a langgraph.json names as `FILE.py:attribute` or `module:attribute`."""
    location, _, attribute = name.rpartition(":")
    if location.endswith(".py"):
        location = str(Path(deployment.folder, location).resolve())
    return getattr(load_module(Source(name, location)), attribute)


def with_edits(sources: Mapping[str, bytes]) -> contextlib.AbstractContextManager[object]:
    """Within this block, these files are imported with this text in place of their own."""
    get_code = SourceFileLoader.get_code

    def edited_code(loader: SourceFileLoader, name: str) -> Any:
        if loader.path in sources:
            return loader.source_to_code(sources[loader.path], loader.path)
        return get_code(loader, name)

    return patch.object(SourceFileLoader, "get_code", edited_code)


def _import(location: str) -> ModuleType:
    file = Path(location)
    if not file.is_absolute():
        return importlib.import_module(location)
    explain.scenario_files.append(location)
    # The name matters: a serialized object carries the name of its class's module.
    root, names = file.parent, [file.stem]
    while (root / "__init__.py").exists():
        root, names = root.parent, [root.name, *names]
    sys.path[:0] = [str(root)]
    # A stray `__init__.py`, as in src, makes a package of the folder that the app imports from.
    sys.path += map(str, file.parents[: max(len(names) - 1, 1)])
    # A file in a plain folder inside a package, or under src, still imports from there.
    packages = [folder for folder in root.parents if (folder / "__init__.py").exists()]
    sys.path += [str(folder.parent) for folder in packages if folder.parent not in packages]
    sys.path += [str(folder) for folder in root.parents if folder.name == "src"][:1]
    if len(names) > 1:
        return importlib.import_module(".".join(names))
    taken = file.stem in sys.modules and sys.modules[file.stem].__dict__.get("__file__") != location
    name = f"{file.stem}_scenario" if taken else file.stem
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, file)
        assert spec and spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]
