"""Read a text file that a user names."""

from pathlib import Path

from ckptbench.errors import InputError
from ckptbench.units import format_bytes


def read_text(file: Path, limit: int, errors: str = "strict") -> str:
    try:
        if file.stat().st_size > limit:
            raise InputError(f"{file.name} is past the limit of {format_bytes(limit)}")
        return file.read_text(encoding="utf-8-sig", errors=errors)
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"{file.name} is not UTF-8 text; save it as UTF-8") from None
