"""Find the code that a user names: a built-in scenario, a file, a module or a langgraph.json."""

import ast
import difflib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ckptbench.engine.code_names import find_code, split_name
from ckptbench.engine.planning.langgraph_json import LangGraphJson
from ckptbench.model.source import Deployment, Source
from ckptbench.scenarios import FOLDER, built_in_names
from ckptbench.support.errors import InputError


def describe_built_in() -> Iterator[tuple[str, str, str]]:
    """Each one's name, summary and defaults. Read, not run: the host imports no LangGraph."""
    for name in built_in_names():
        module = ast.parse((FOLDER / f"{name}.py").read_bytes())
        (signature,) = (
            n.args for n in module.body if isinstance(n, ast.FunctionDef) and n.name == "scenario"
        )
        defaults = zip(signature.args, map(ast.literal_eval, signature.defaults), strict=True)
        settable = [f"{argument.arg}={value}" for argument, value in defaults if value is not None]
        yield name, str(ast.get_docstring(module)), " ".join(settable)


def find_scenarios(typed: Sequence[str]) -> list[Source]:
    sources = list(dict.fromkeys(source for text in typed for source in _scenarios(text)))
    # Results name a scenario without its path, so two files of one name need telling apart.
    names = [source.name for source in sources]
    return [
        replace(s, name=f"{s.name}#{names[: i + 1].count(s.name)}")
        if names.count(s.name) > 1
        else s
        for i, s in enumerate(sources)
    ]


def one_of_several(typed: Sequence[str]) -> set[Deployment]:
    """The graphs that were not named, but came with others from a langgraph.json."""
    found = [_scenarios(text) for text in typed]
    named = {sources[0].deployment for sources in found if len(sources) == 1}
    every = {source.deployment for sources in found for source in sources}
    return {deployment for deployment in every - named if deployment}


def _scenarios(typed: str) -> list[Source]:
    if typed.lower() in built_in_names():
        return [Source(typed.lower(), f"ckptbench.scenarios.{typed.lower()}")]
    location, name = split_name(typed)
    path = Path(location).expanduser()
    manifest = path / "langgraph.json" if path.is_dir() else path
    # A graph often has the name of its package's folder, which holds no langgraph.json.
    is_graph_name = path.is_dir() and not manifest.exists() and Path("langgraph.json").is_file()
    if manifest.suffix.lower() == ".json" and not is_graph_name:
        return _from_manifest(manifest, name)
    if source := find_code(typed):
        return [source]
    if Path("langgraph.json").is_file():
        return _from_manifest(Path("langgraph.json"), typed)
    close = difflib.get_close_matches(typed, built_in_names(), n=1)
    hint = f"did you mean {close[0]}?" if close else "give FILE.py, or see `ckptbench list`"
    raise InputError(f"unknown scenario {typed!r}; {hint}")


def _from_manifest(file: Path, name: str | None) -> list[Source]:
    """The graph of that name, or else every graph."""
    manifest = LangGraphJson(file)
    if name is not None and name not in manifest.graphs:
        known = ", ".join(manifest.graphs)
        raise InputError(f"{file} has no graph {name!r}; name one as {file}:NAME, from {known}")
    names = [each for each in manifest.graphs if name in (None, each)]
    return [_deployed(manifest, each, alone=len(names) == 1) for each in names]


def _deployed(manifest: LangGraphJson, name: str, alone: bool) -> Source:
    try:
        source = _code_of(manifest, name)
    except InputError:
        if alone:
            raise
        # It fails as it is loaded, like a graph with any other fault, and the others go on.
        location, attribute = split_name(manifest.path_of(name))
        file = (manifest.file.parent / location).resolve()
        source = Source(name, str(file), attribute)
    return replace(
        source,
        name=name,
        import_paths=manifest.import_paths(),
        variables=manifest.variables(),
        deployment=manifest.deployment(name),
    )


def _code_of(manifest: LangGraphJson, name: str) -> Source:
    if source := find_code(manifest.path_of(name), manifest.file.parent):
        return source
    raise InputError(
        f'{manifest.file}: the graph {name!r} needs a Python path such as "./agent.py:graph"'
    )
