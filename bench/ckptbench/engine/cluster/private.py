"""Tell which of an app's files and values must stay on this machine."""

import contextlib
import fnmatch
import os
import re
from collections.abc import Iterable
from pathlib import Path

from dotenv import dotenv_values

from ckptbench.engine.planning.langgraph_json import LangGraphJson
from ckptbench.model.source import Source
from ckptbench.support.errors import InputError
from ckptbench.support.masking import KEY_SHAPE, stable_parameter

_VARIABLE_FILES = (".env*", "*.env", "*.env.*")
_KEY_FILES = (
    "*.pem", "*.key", "*.p8", "*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore", "*.keytab",
    "*.kdbx", "*.tfvars", "*.tfstate*", "id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*",
    "kubeconfig*", "token", "token.*", "*_token.*", "*_key.*", "*-key.*", "*apikey*",
    "*secret*", "*credential*", "*password*",
)  # fmt: skip
_KEY_SHAPES = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY|" + KEY_SHAPE.pattern.encode())
"""A private key, or a key of a well-known service."""
_SHORTEST_SECRET = 8
"""A shorter one, such as `test`, turns up in files by chance."""


class Secrets:
    """Secrets are what a cluster is never sent: variables, key files, and copies of either."""

    def __init__(self, sources: Iterable[Source], folders: Iterable[Path]) -> None:
        self._files: set[Path] = set()
        variables = list(os.environ.items())
        for source in sources:
            variables += source.variables
            if source.deployment:
                self._files |= _files_of_variables(Path(source.deployment.folder))
        # An app may load such a file itself.
        for file in (f for folder in folders for f in folder.iterdir() if _holds_variables(f)):
            with (
                contextlib.suppress(OSError, UnicodeError),
                file.open(encoding="utf-8-sig") as text,
            ):
                variables += [(k, v) for k, v in dotenv_values(stream=text).items() if v]
        self._values = {
            os.fsencode(value)
            for name, value in set(variables)
            if len(value) >= _SHORTEST_SECRET and stable_parameter(name, value) != value
        }

    def named_by(self, path: Path) -> bool:
        """Whether its name alone rules a file or folder out. Code, as in secrets.py, is not so."""
        if path in self._files or _holds_variables(path):
            return True
        is_code = path.suffix == ".py" or (path / "__init__.py").is_file()
        return not is_code and _matches(path, _KEY_FILES)

    def found_in(self, content: bytes) -> bool:
        return bool(_KEY_SHAPES.search(content)) or any(value in content for value in self._values)


def _matches(path: Path, patterns: Iterable[str]) -> bool:
    return any(fnmatch.fnmatchcase(path.name.lower(), pattern) for pattern in patterns)


def _holds_variables(path: Path) -> bool:
    return _matches(path, _VARIABLE_FILES) and path.is_file()


def _files_of_variables(folder: Path) -> set[Path]:
    """Those that a langgraph.json here names, whatever either is called."""
    found = set()
    for file in folder.glob("*.json"):
        with contextlib.suppress(InputError):
            found.add(LangGraphJson(file).file_of_variables())
    return {file for file in found if file}
