"""Copy a git repository's files, as at a commit or as they are now. It is only ever read."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from ckptbench.backends.cleanup import scratch_folder
from ckptbench.support.errors import InputError, first_line

_ONLY_READING = ("core.splitIndex=false", "core.fsmonitor=false", "core.hooksPath=/dev/null")
_OF_A_HOOK = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX")
"""Git sets these for a hook, relative to a folder that we may not be in."""
_SUBMODULE = "160000"


class _GitError(InputError):
    """A git error is git's own account of why a command failed."""


@dataclass(frozen=True)
class Repository:
    """A repository is a working tree, with the commits behind it."""

    root: Path

    @classmethod
    def around(cls, path: Path) -> "Repository":
        """The path itself may exist only at some commit."""
        folder = next(each for each in (path, *path.parents) if each.is_dir())
        try:
            return cls(Path(_git(folder, "rev-parse", "--show-toplevel").rstrip("\n")).resolve())
        except _GitError as error:
            raise InputError(
                f"git:REF needs the app to be in a git repository, and the folder "
                f"{folder.name} is in none that can be read ({error})"
            ) from None

    def commit(self, ref: str) -> str:
        try:
            found = _git(
                self.root, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}"
            )
        except _GitError:
            raise InputError(
                f"git:{ref} names no commit of the repository {self.root.name}; give a branch, a "
                "tag or a hash, and fetch it first if the clone is shallow"
            ) from None
        return found.strip()

    def copy_commit(self, commit: str, target: Path) -> None:
        """Through an index of our own. `git archive` would leave out what is `export-ignore`."""
        with scratch_folder() as folder:
            index = {"GIT_INDEX_FILE": str(folder / "index")}
            _git(self.root, "read-tree", commit, **index)
            _git(self.root, "checkout-index", "--all", f"--prefix={target}/", **index)
        for entry in self._listed("ls-tree", "-r", commit):
            (mode, _, pinned), name = entry.partition("\t")[0].split(), entry.partition("\t")[2]
            if mode == _SUBMODULE and (self.root / name / ".git").exists():
                Repository(self.root / name).copy_commit(pinned, target / name)

    def copy_working_tree(self, target: Path) -> None:
        """An untracked folder may be as large as a virtual environment, so it is linked to."""
        for name in [*self._listed("ls-files", "--cached", "--deduplicate"), *self.untracked()]:
            file, copy = self.root / name, target / name
            if not os.path.lexists(file):
                continue
            copy.parent.mkdir(parents=True, exist_ok=True)
            if file.is_file() or file.is_symlink():
                shutil.copy2(file, copy, follow_symlinks=False)
            else:
                copy.symlink_to(file)

    def untracked(self) -> list[str]:
        """Those that are not ignored, with a whole folder as one."""
        options = ("--others", "--exclude-standard", "--directory", "--no-empty-directory")
        return self._listed("ls-files", *options)

    def link_local_files(self, target: Path) -> None:
        """Give a copy what belongs to this machine and to no commit: ignored files, and `.env`."""
        ignored = self._listed("ls-files", "--others", "--exclude-standard", "--directory", "-i")
        for name in [*ignored, *filter(is_env_file, self.untracked())]:
            link = target / name
            # Bytecode may be that of other code, and a new folder would be a package of its own.
            if link.name != "__pycache__" and link.parent.is_dir() and not os.path.lexists(link):
                link.symlink_to(self.root / name)

    def _listed(self, command: str, *options: str) -> list[str]:
        return _git(self.root, command, "-z", *options).split("\0")[:-1]


def is_env_file(name: str) -> bool:
    return "env" in Path(name).name.split(".") and not name.endswith(("/", ".py"))


def _git(folder: Path, *arguments: str, **variables: str) -> str:
    settings = [word for setting in _ONLY_READING for word in ("-c", setting)]
    inherited = {name: value for name, value in os.environ.items() if name not in _OF_A_HOOK}
    try:
        done = subprocess.run(
            ["git", "--no-optional-locks", *settings, *arguments],
            cwd=folder,
            env=inherited | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    except FileNotFoundError:
        raise InputError("git:REF needs git, which is not on the PATH") from None
    if done.returncode:
        said = first_line(os.fsdecode(done.stderr))
        raise _GitError(f"git: {said.removeprefix('fatal: ')}")
    return os.fsdecode(done.stdout)
