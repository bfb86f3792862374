"""Work on files that must give the same answers in the sandbox as outside it."""

import contextlib
import glob
import os
import shutil
import sqlite3
import subprocess
import tarfile
import tempfile
from pathlib import Path
from random import Random

NAMES = ("a", "b", "d", "d/a", "d/e", "d/e/a", "new", "new/a", "link", "d/../a", "up/a", "whole/e")
CHANGES = (
    lambda path, _: Path(path).write_text("written"),
    lambda path, _: Path(path).open("a").write("more"),  # noqa: SIM115
    lambda path, _: Path(path).open("x").name,  # noqa: SIM115
    lambda path, _: Path(path).read_text(),
    lambda path, _: os.truncate(path, 1),
    lambda path, _: Path(path).chmod(0o750),
    lambda path, _: Path(path).unlink(),
    lambda path, _: Path(path).rmdir(),
    lambda path, _: Path(path).mkdir(parents=True),
    lambda path, _: shutil.rmtree(path),
    lambda path, _: str(Path(path).resolve()),
    lambda path, _: sorted(glob.glob(f"{path}/*")),  # noqa: PTH207
    lambda path, other: os.replace(src=path, dst=other),  # noqa: PTH105
    lambda path, other: shutil.copy2(path, other),
)


def prepare(folder):
    (folder / "d/e").mkdir(parents=True)
    for name in ("a", "b", "d/a", "d/e/a"):
        (folder / name).write_text(f"kept {name}")
    (folder / "link").symlink_to("b")
    (folder / "up").symlink_to("d/e")
    (folder / "whole").symlink_to(folder / "d")


def prepare_database(folder):
    with contextlib.closing(sqlite3.connect(folder / "app.db")) as database:
        database.executescript("create table notes (text); insert into notes values ('kept')")


def listing(folder):
    def content(file):
        return str(file.readlink()) if file.is_symlink() else file.is_file() and file.read_text()

    files = (file for file in sorted(folder.rglob("*")) if not file.name.startswith("app.db"))
    return [[str(file), file.lstat().st_mode, content(file)] for file in files]


def at_random(folder, seed):
    """By absolute and relative paths, through links, with errors."""
    draw, seen = Random(seed), []

    def path():
        return f"{draw.choice([folder, os.path.relpath(folder)])}/{draw.choice(NAMES)}"

    for _ in range(25):
        try:
            seen.append(draw.choice(CHANGES)(path(), path()))
        except OSError as error:
            seen.append(str(error) if error.errno else "failed")
    return [*seen, listing(folder)]


def with_libraries(folder):
    seen = []
    for name in (folder / "app.db", f"file:{folder}/app.db?mode=ro"):
        with contextlib.closing(sqlite3.connect(name, uri=True)) as database, database:
            if isinstance(name, Path):
                database.execute("insert into notes values ('added')")
            seen.append(database.execute("select group_concat(text) from notes").fetchone()[0])
    (folder / "d").rename(folder / "moved")
    with tempfile.TemporaryDirectory() as name, tempfile.NamedTemporaryFile(dir=folder):
        shutil.copytree(folder / "moved", f"{name}/copy")
        shutil.move(f"{name}/copy", folder / "back")
    with tarfile.open(folder / "all.tar", "w") as archive:
        archive.add(folder / "moved", "moved")
        seen.append(archive.getnames())
    (folder / "all.tar").unlink()
    shutil.rmtree(folder / "moved")
    return [*seen, str(Path.cwd()), listing(folder)]


def with_programs(folder):
    """`folder` is the working directory."""
    (folder / "from python").write_text("kept too")
    script = f"""
        grep -r kept . --exclude=app.db | sort; echo changed > a; cat '{folder}/from python'
        mv d moved; chmod 700 b; rm moved/a; mkdir -p {folder}/x/y; ln b hard; touch moved/e/a
        echo at home >> ~/b; cat ~/b; echo lost > /dev/null; echo shown > /dev/stdout
    """
    shown = subprocess.run(script, shell=True, capture_output=True, text=True)
    status = os.system("echo again >> a; exit 3")
    return [
        shown.stdout,
        shown.stderr,
        status,
        Path("~/b").expanduser().read_text(),
        listing(folder),
    ]


def everything(root, programs):
    seen = {str(seed): at_random(root / f"elsewhere/{seed}", seed) for seed in range(12)}
    seen["libraries"] = with_libraries(root / "app")
    return seen | ({"programs": with_programs(root / "cwd")} if programs else {})
