"""Build a release's environment: on its own, or from an app's packages with LangGraph changed."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from urllib.parse import unquote

from packaging.utils import canonicalize_name
from packaging.version import Version

from ckptbench.backends import BUNDLED, cache
from ckptbench.engine.environments import index
from ckptbench.engine.environments.dependencies import Dependencies
from ckptbench.engine.environments.index import Resolution, UvError
from ckptbench.engine.environments.installed import Installation, versions_in
from ckptbench.engine.environments.releases import SAVERS, Environment, Release
from ckptbench.model.digest import digest
from ckptbench.support.errors import InputError

_COMPANIONS = [companion for backend in BUNDLED for companion in backend.companions]
_ALWAYS = ("langgraph", *SAVERS, *_COMPANIONS, "pycryptodome")
FAMILY = ("langgraph", "langgraph-checkpoint", "langgraph-prebuilt", "langgraph-sdk", *SAVERS)
"""The packages whose versions a release decides, whatever an app pins."""


def declared(python: str, needs: Dependencies, preferred: Mapping[str, str]) -> Installation:
    """An environment of what these files list, with their own pins."""
    with _installing(needs):
        found = index.resolve(
            python, (), files=needs.files, preferred={**needs.locked(), **preferred}
        )
        # A project is imported from its folder, as building it would write there.
        folders = [folder for project in needs.projects for folder in (project, project / "src")]
        # A line such as `-e .` means something else in another folder.
        name = f"declared-{digest((Installation.of(python).build, found, folders, Path.cwd()))}"
        return Installation.of(_environment(name, python, lambda: found, found.versions, folders))


def without_projects(
    start: Installation, needs: Dependencies, base: Path, keeps_others: bool
) -> tuple[str, list[Path]]:
    """An interpreter with what an app lists, and the folders among that, which are not installed.

    What the app leaves open has the version that `start` has. With `keeps_others`, it also has
    the packages of `start` that it does not list.
    """
    with _installing(needs):
        wanted, preferred = ["langgraph", *needs.packages], start.versions | needs.locked()
        found = index.resolve(
            start.python, wanted, files=needs.files, preferred=preferred, base=base
        )
        named = {line: _folder_in(line, base) for line in found.others}
        folders = [folder for folder in named.values() if folder]
        found = replace(found, others=tuple(line for line in named if not named[line]))
        if not found.others and found.versions.items() <= start.versions.items():
            return start.python, folders
        others = (start.path, sorted(start.versions.items())) if keeps_others else None
        name = f"app-{digest((start.build, found.lines, others))}"
        app = start if keeps_others else None
        return _environment(name, start.python, lambda: found, found.versions, (), app), folders


def _folder_in(line: str, base: Path) -> Path | None:
    """Of a line such as `-e .` or `name @ file:///folder`."""
    text = line.removeprefix("-e ").partition(" ; ")[0].rpartition(" @ ")[2].strip()
    path = base / (unquote(text.removeprefix("file://")) if text.startswith("file://") else text)
    return path.resolve() if path.is_dir() else None


@contextlib.contextmanager
def _installing(needs: Dependencies) -> Iterator[None]:
    try:
        yield
    except UvError as error:
        raise InputError(
            f"cannot install what {', '.join(file.name for file in needs.files) or 'the app'} "
            f"lists; --python .venv uses an environment that you have. {error}"
        ) from None


def pinned(python: str, versions: Mapping[str, str]) -> str:
    """The interpreter of an environment that has these packages and no others."""
    name = f"exact-{digest((Installation.of(python).build, sorted(versions.items())))}"
    return _environment(name, python, lambda: Resolution(dict(versions)), versions, ())


def build(
    release: Release, python: str, extras: Sequence[str], app: Installation | None
) -> Environment:
    """Nothing is installed in `app`. Of its packages, only those that must change do."""
    asked = {"langgraph": release.version} if release.version else {}
    for name, _, version in (pin.partition("==") for pin in release.pins):
        asked[canonicalize_name(name)] = version
    projects = [(path, (path / "pyproject.toml").read_text()) for path in release.checkouts]
    theirs = app and (app.path, sorted(app.versions.items()))
    key = digest((Installation.of(python).build, release.version, asked, projects, extras, theirs))
    try:
        built = _environment(
            f"{release.version or 'pinned'}-{key}",
            python,
            lambda: _resolve(release, python, extras, app),
            {} if release.checkouts else asked,  # A checkout stands in for the package of its name.
            [folder for folder in app.path if not is_standard(folder)] if app else (),
            app,
        )
    except UvError as error:
        raise InputError(f"cannot install release {release.label}: {error}") from None
    notes = _differences(release, app, versions_in(_site(Path(built).parents[1]))) if app else ()
    return Environment(release.label, built, built=True, notes=tuple(notes))


def _environment(
    name: str,
    python: str,
    resolve: Callable[[], Resolution],
    asked: Mapping[str, str],
    folders: Sequence[Path],
    app: Installation | None = None,
) -> str:
    """The interpreter of a cached environment, which is known to hold the versions `asked`."""

    def wrong(folder: Path) -> list[str]:
        found = versions_in(_site(folder))
        return [
            f"{name} {version} was asked for, but {found.get(name, 'none')} was installed"
            for name, version in asked.items()
            if name not in found or Version(found[name]) != Version(version)
        ]

    def fill(folder: Path) -> None:
        resolution = resolve()
        index.uv("venv", "--no-project", "--python", python, folder)
        index.install(resolution, folder / "bin" / "python")
        (_site(folder) / f"{name}.pth").write_text("\n".join(map(str, folders)))
        if app:
            app.link_into(_site(folder))
        if faults := wrong(folder):
            raise UvError(faults[0])

    folder = cache.entry(name, fill, lambda f: (f / "bin" / "python").exists() and not wrong(f))
    return str(folder / "bin" / "python")


def _site(environment: Path) -> Path:
    return next(environment.glob("lib/*/site-packages"), environment)


def is_standard(folder: Path) -> bool:
    """Whether a new environment has this part of a path anyway, or gets its packages by links."""
    library = (folder / "os.py").exists() or folder.name == "lib-dynload"
    return library or not folder.is_dir() or folder.name.endswith("-packages")


def _resolve(
    release: Release, python: str, extras: Sequence[str], app: Installation | None
) -> Resolution:
    wanted = [*_ALWAYS, *release.pins, *(f"-e {path.as_uri()}" for path in release.checkouts)]
    shipped: dict[str, str] = {}
    day = None
    if release.version:
        # An old langgraph installs beside the newest savers, which hide the faults of its own.
        langgraph = f"langgraph=={release.version}"
        if (day := index.newest(langgraph).day) is None:
            raise UvError(f"the index gives no upload times; pin the savers, as in {langgraph}+...")
        shipped = index.resolve(python, [langgraph, *_ALWAYS], day=day).versions
        wanted.append(langgraph)
    if not shipped or release.pins or release.checkouts:
        shipped = index.resolve(python, wanted, preferred=shipped).versions
    wanted += [*index.pins({name: shipped[name] for name in FAMILY if name in shipped}), *extras]
    if app:
        return _beside(app, python, wanted, shipped | app.versions)
    with contextlib.suppress(UvError):  # Only agents need it, and they will say so.
        return _of_its_day(python, [*wanted, "langchain>=1"], shipped, day)
    return _of_its_day(python, wanted, shipped, day)


def _of_its_day(
    python: str, wanted: Sequence[str], shipped: Mapping[str, str], day: date | None
) -> Resolution:
    with contextlib.suppress(UvError):  # Where nothing of that day fits, a later package may.
        return index.resolve(python, wanted, preferred=shipped, day=day)
    return index.resolve(python, wanted, preferred=shipped)


def _beside(
    app: Installation, python: str, wanted: list[str], preferred: Mapping[str, str]
) -> Resolution:
    """What differs from the app's packages. One that rules the release out, as langchain often
    does, moves to a version that fits. The others need not be on any index."""
    found = index.resolve(python, wanted, preferred=preferred)
    tried: set[str] = set()
    while names := sorted(app.conflicts(found.versions).keys() - tried):
        tried.add(name := names[0])
        # Without a floor, a version so old that it knows nothing of LangGraph would fit.
        more = [*wanted, f"{name}>={Version(app.versions[name]).major}"]
        if app.is_from_index(name):
            with contextlib.suppress(UvError):
                found, wanted = index.resolve(python, more, preferred=preferred), more
    changed = {
        name: version
        for name, version in found.versions.items()
        if app.versions.get(name) != version or (name in FAMILY and not app.is_from_index(name))
    }
    return replace(found, versions=changed)


def _differences(release: Release, app: Installation, now: Mapping[str, str]) -> Iterable[str]:
    changed = {name: now[name] for name in sorted(now) if app.versions.get(name) != now[name]}
    if moved := [name for name in changed if name in app.versions and name not in FAMILY]:
        listed = ", ".join(f"{name} {app.versions[name]} to {now[name]}" for name in moved)
        yield (
            f"Your environment is untouched. To fit release {release.label}, the test used other "
            f"versions of: {listed}."
        )
    for name, needed in app.conflicts(changed).items():
        if app.is_from_index(name):
            yield (
                f"On release {release.label}, {name} {app.versions[name]} runs although it "
                f"requires {needed}, as no version of it fits."
            )
    if (pinned := app.versions.get("langgraph")) and "langgraph" in changed:
        yield f"Release {release.label} has langgraph {now['langgraph']} in place of your {pinned}."
