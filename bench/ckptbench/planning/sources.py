"""Find the code that a user names: a built-in scenario, a file, a module or a langgraph.json."""

import ast
import difflib
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from dotenv import dotenv_values

from ckptbench.case import Source
from ckptbench.errors import InputError

BUILT_IN = Path(__file__).parents[1] / "scenarios"
_MODULE = re.compile(r"[^\W\d]\w*(\.[^\W\d]\w*)*")


def built_in_names() -> list[str]:
    return sorted(file.stem for file in BUILT_IN.glob("[a-z]*.py"))


def describe_built_in() -> Iterator[tuple[str, str, str]]:
    """Each one's name, summary and defaults. Read, not run: the host imports no LangGraph."""
    for name in built_in_names():
        module = ast.parse((BUILT_IN / f"{name}.py").read_bytes())
        (signature,) = (
            n.args for n in module.body if isinstance(n, ast.FunctionDef) and n.name == "scenario"
        )
        defaults = zip(signature.args, map(ast.literal_eval, signature.defaults), strict=True)
        settable = [f"{argument.arg}={value}" for argument, value in defaults if value is not None]
        yield name, str(ast.get_docstring(module)), " ".join(settable)


def find_scenarios(typed: Sequence[str]) -> list[Source]:
    sources = list(dict.fromkeys(map(_scenario, typed)))
    # Results name a scenario without its path, so two files of one name need telling apart.
    names = [source.name for source in sources]
    return [
        replace(s, name=f"{s.name}#{names[: i + 1].count(s.name)}")
        if names.count(s.name) > 1
        else s
        for i, s in enumerate(sources)
    ]


def find_code(typed: str, base: Path = Path()) -> Source | None:
    """`FILE.py`, `FILE.py:name` or `package.module:name`."""
    location, attribute = _split(typed)
    paths = (str(base.absolute()),)
    if location.lower().endswith(".py"):
        file = base / Path(location).expanduser()
        if not file.is_file():
            raise InputError(f"there is no file {location}")
        name = file.name + (f":{attribute}" if attribute else "")
        return Source(name, str(file.resolve()), attribute, paths)
    if _MODULE.fullmatch(location) and (attribute or "." in location):
        return Source(typed, location, attribute, paths)
    return None


def _scenario(typed: str) -> Source:
    if typed.lower() in built_in_names():
        return Source(typed.lower(), f"ckptbench.scenarios.{typed.lower()}")
    location, name = _split(typed)
    manifest = Path(location) / "langgraph.json" if Path(location).is_dir() else Path(location)
    if manifest.suffix.lower() == ".json":
        return _from_manifest(manifest, name)
    if source := find_code(typed):
        return source
    if Path("langgraph.json").is_file():
        return _from_manifest(Path("langgraph.json"), typed)
    close = difflib.get_close_matches(typed, built_in_names(), n=1)
    hint = f"did you mean {close[0]}?" if close else "give FILE.py, or see `ckptbench list`"
    raise InputError(f"unknown scenario {typed!r}; {hint}")


def _split(typed: str) -> tuple[str, str | None]:
    location, colon, attribute = typed.rpartition(":")
    return (location, attribute) if colon and "/" not in attribute else (typed, None)


def _from_manifest(file: Path, name: str | None) -> Source:
    try:
        manifest = json.loads(file.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{file} is not valid JSON: {error}") from None
    graphs = manifest.get("graphs") if isinstance(manifest, dict) else None
    if not isinstance(graphs, dict) or not graphs:
        raise InputError(f'{file} has no "graphs"')
    if name is None and len(graphs) == 1:
        (name,) = graphs
    if name not in graphs:
        problem = f"has no graph {name!r}" if name else "has several graphs"
        raise InputError(f"{file} {problem}; name one as {file}:NAME, from {', '.join(graphs)}")
    target = graphs[name].get("path") if isinstance(graphs[name], dict) else graphs[name]
    source = find_code(target, file.parent) if isinstance(target, str) else None
    if source is None:
        raise InputError(f'{file}: the graph {name!r} needs a path such as "./agent.py:graph"')
    local = [
        file.parent / str(d) / sub
        for d in manifest.get("dependencies") or ()
        for sub in ("", "src")
    ]
    folders = [str(folder.resolve()) for folder in local if folder.is_dir()]
    env = manifest.get("env") or {}
    variables = env if isinstance(env, dict) else dotenv_values(file.parent / str(env))
    return replace(
        source,
        name=str(name),
        import_paths=(*source.import_paths, *folders),
        variables=tuple(
            (k, str(v)) for k, v in variables.items() if v is not None and "TRACING" not in k
        ),
    )
