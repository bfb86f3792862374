"""The built-in workloads. Each is one plain file, which loads as a user's own does."""

from pathlib import Path

FOLDER = Path(__file__).parent


def built_in_names() -> list[str]:
    return sorted(file.stem for file in FOLDER.glob("[a-z]*.py"))
