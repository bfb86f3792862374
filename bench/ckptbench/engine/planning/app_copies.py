"""The sides of a comparison with `git:REF`: copies of an app, each with its own packages."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ckptbench.backends.cleanup import scratch_folder
from ckptbench.engine.code_names import find_code, split_name
from ckptbench.engine.context import RunContext
from ckptbench.engine.environments import building
from ckptbench.engine.environments.dependencies import MANIFEST, Dependencies
from ckptbench.engine.environments.installed import Installation
from ckptbench.engine.environments.releases import CURRENT, Environment, current, own
from ckptbench.engine.environments.repository import Repository, is_env_file
from ckptbench.engine.planning.sources import find_scenarios
from ckptbench.model.source import GIT, Source
from ckptbench.scenarios import built_in_names
from ckptbench.support.errors import InputError
from ckptbench.support.progress import announce
from ckptbench.support.units import plural


@dataclass
class AppCopy:
    """An app copy is a repository's files, at a commit or as they are, in a temporary folder.

    The working tree is copied too, so that both sides run alike, and nothing is built in it.
    """

    label: str
    repository: Repository
    folder: Path
    commit: str | None
    environment: Environment = field(init=False)
    imported_from: list[Path] = field(default_factory=list)
    """Folders that must come before the installed packages, which may lead to the working tree."""

    def moved(self, path: str | Path) -> Path:
        """Where this copy has what the working tree has at `path`. Other paths stay."""
        path, root = Path(path).expanduser().absolute(), self.repository.root
        if path.is_relative_to(self.folder):
            return path
        # The last part may be a link that leads elsewhere at the commit.
        for real in (Path(os.path.normpath(path.parent.resolve() / path.name)), path.resolve()):
            if real.is_relative_to(root):
                return self.folder / real.relative_to(root)
        return path

    def scenario(self, typed: str) -> str:
        """As it would be typed for this copy."""
        location, name = split_name(typed)
        path = self.moved(location)
        if _is_built_in(typed):
            return typed
        if _is_file_name(location) or (path / MANIFEST).is_file():
            if not path.exists():
                since = "; compare with a commit that has it" if self.commit else ""
                raise InputError(f"there is no {location}{since}")
            return f"{path}:{name}" if name else str(path)
        return typed if find_code(typed) else f"{self.moved(MANIFEST)}:{typed}"

    def source(self, found: Source) -> Source:
        folders = [*map(self.moved, found.import_paths), *self.imported_from]
        paths = dict.fromkeys(str(folder) for folder in folders if folder.is_dir())
        return found if found.builtin else replace(found, import_paths=tuple(paths))

    def require_own(self, files: Sequence[str]) -> None:
        """Of the files that were imported. One from the working tree would be the other side's."""
        for file in map(Path, files if self.commit else ()):
            if file.is_relative_to(self.repository.root) and not file.is_relative_to(self.folder):
                raise InputError(
                    f"the app imports {os.path.relpath(file)} from the working tree, and not from "
                    "that commit"
                )

    @contextlib.contextmanager
    def named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            here = os.path.relpath(self.repository.root)
            said = str(error).replace(f"{self.folder}/", "" if here == "." else f"{here}/")
            said = said.replace(str(self.folder), here).removesuffix(f" (on {self.label})")
            raise InputError(f"at {self.label}: {said}" if self.commit else said) from None


def copies_of(
    pair: Sequence[str], scenarios: Sequence[str], context: RunContext
) -> list[AppCopy | None]:
    """For each side, unless it is a release, which runs the working tree's app."""
    options, repository = context.options, _repository_of(scenarios)
    commits = {s: repository.commit(s.removeprefix(GIT)) for s in pair if s.startswith(GIT)}
    labels = [CURRENT if side.lower() == CURRENT else side for side in pair]
    labels[1] += " again" if labels[0] == labels[1] else ""
    announce(f"Preparing {', '.join(labels)}", options.quiet)
    sides = [
        _copy(label, repository, commits.get(side), context)
        if side in commits or label == CURRENT
        else None
        for side, label in zip(pair, labels, strict=True)
    ]
    copies = list(filter(None, sides))
    start = own(options.python) if options.python else current()
    # An environment of the user's is taken to have what the working tree lists.
    listed = None
    for tree in copies if options.python and not options.with_ else ():
        if not tree.commit:
            with tree.named_in_errors():
                listed = _needs(tree, scenarios, ()).asked()
    for copy in copies:
        with copy.named_in_errors():
            needs = _needs(copy, scenarios, options.with_)
            _give_packages(copy, needs, start, is_installed=needs.asked() == listed)
        repository.link_local_files(
            copy.folder
        )  # Only now, since a build would write through them.
    context.notes += _notes(copies, repository)
    return sides


def _is_built_in(typed: str) -> bool:
    return typed.lower() in built_in_names()


def _is_file_name(location: str) -> bool:
    return location.lower().endswith((".py", ".json")) or "/" in location or location in (".", "..")


def _repository_of(scenarios: Sequence[str]) -> Repository:
    locations = [split_name(typed)[0] for typed in scenarios if not _is_built_in(typed)]
    if not locations:
        raise InputError("git:REF needs an app of yours, as in compare git:main current agent.py")
    paths = [Path(each).expanduser().absolute() for each in locations]
    first, *others = dict.fromkeys(map(Repository.around, paths))
    if others:
        raise InputError("with git:REF, all apps must be in one repository")
    return first


def _copy(label: str, repository: Repository, commit: str | None, context: RunContext) -> AppCopy:
    # Under its own name, since the root may be a package.
    folder = context.enter_context(scratch_folder()).resolve() / repository.root.name
    folder.mkdir()
    copy = AppCopy(label, repository, folder, commit)
    with copy.named_in_errors():
        if commit:
            repository.copy_commit(commit, folder)
        else:
            repository.copy_working_tree(folder)
    copy.moved(Path.cwd()).mkdir(parents=True, exist_ok=True)
    return copy


def _needs(copy: AppCopy, scenarios: Sequence[str], added: Sequence[str]) -> Dependencies:
    """The files of --with, or else of each langgraph.json, or else the one nearest to the app."""
    added = [str(copy.moved(text)) if Path(text).exists() else text for text in added]
    if (needs := Dependencies.read(added)).files:
        return needs
    sources = [s for s in find_scenarios(list(map(copy.scenario, scenarios))) if not s.builtin]
    folders = dict.fromkeys(s.deployment.folder for s in sources if s.deployment)
    needs = Dependencies.read([*added, *(f for f in folders if Path(f, MANIFEST).is_file())])
    for source in sources if not needs.files else ():
        needs.add_nearest(copy.moved(source.location).parent, copy.folder)
    return needs


def _give_packages(
    copy: AppCopy, needs: Dependencies, start: Environment, is_installed: bool
) -> None:
    installation, python, local = Installation.of(start.python), start.python, list[Path]()
    if (needs.files or needs.packages) and not is_installed:
        base = needs.files[0].parent if needs.files else copy.moved(Path.cwd())
        is_users = start.label != CURRENT
        python, local = building.without_projects(installation, needs, base, is_users)
    projects = [*needs.projects, *local, *map(copy.moved, installation.projects)]
    folders = [folder for project in projects for folder in (project, project / "src")]
    folders += [copy.moved(f) for f in installation.path if not building.is_standard(f)]
    copy.imported_from = [f for f in folders if f.is_relative_to(copy.folder) or f in local]
    built = python != start.python
    copy.environment = Environment(copy.label, python, built, working_folder=copy.moved(Path.cwd()))


def _notes(copies: Sequence[AppCopy], repository: Repository) -> Iterator[str]:
    for copy in (copy for copy in copies if copy.commit):
        yield (
            f"{copy.label} is commit {copy.commit:.10}, with the working tree's .env and its other "
            "ignored files."
        )
    untracked = [name for name in repository.untracked() if not is_env_file(name)]
    if untracked and not all(copy.commit for copy in copies):
        more = f" and {plural(len(untracked) - 3, 'other')}" if len(untracked) > 3 else ""
        yield f"Only the working tree has the untracked {', '.join(untracked[:3])}{more}."
