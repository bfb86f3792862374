"""Follow the walk-throughs, or the pages that are named, and put the real output into them.

A `text` block that comes straight after a `sh` block shows all that the `sh` block printed.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

DOCS = Path(__file__).parent
WALK_THROUGHS = [DOCS / "first-app.md", DOCS / "full-database.md"]
STEP = re.compile(r"^```sh\n(.*?)^```\n(\n```text\n.*?^```\n)?", re.MULTILINE | re.DOTALL)
END_OF_STEP = "--- end of step ---"


def outputs(steps):
    script = "".join(f"{step}echo {END_OF_STEP}\n" for step in steps)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as folder:
        clone = Path(folder) / "clone"
        shutil.copytree(DOCS.parent / "examples", clone / "examples")
        done = subprocess.run(
            ["bash", "-ec", script],
            cwd=clone,
            env=os.environ | {"PATH": path, "COLUMNS": "80"},
            stdout=subprocess.PIPE,
            text=True,
        )
    if done.returncode:
        sys.exit(f"{done.stdout}\nA step has failed, so the page is unchanged.")
    return iter(done.stdout.split(f"{END_OF_STEP}\n"))


def with_real_output(text):
    printed = outputs(step[1] for step in STEP.finditer(text))

    def filled(step):
        output = next(printed)
        return f"```sh\n{step[1]}```\n\n```text\n{output}```\n" if step[2] else step[0]

    return STEP.sub(filled, text)


if __name__ == "__main__":
    for page in list(map(Path, sys.argv[1:])) or WALK_THROUGHS:
        page.write_text(with_real_output(page.read_text(encoding="utf-8")), encoding="utf-8")
