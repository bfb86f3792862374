"""Run the notebooks, and save them with their outputs."""

import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from traitlets.config import Config

HERE = Path(__file__).parent


def execute(file, results=None):
    """`results` replaces the folder that the notebook's `parameters` cell names."""
    notebook = nbformat.read(file, as_version=4)
    for cell in notebook.cells:
        if results and "parameters" in cell.metadata.get("tags", ()):
            cell.source += f"\nRESULTS = {str(results)!r}"
    # Over a unix socket, so that the kernel opens no port.
    with tempfile.TemporaryDirectory() as folder:
        config = Config(KernelManager={"transport": "ipc", "ip": f"{folder}/kernel"})
        where = {"metadata": {"path": HERE}}
        NotebookClient(notebook, record_timing=False, resources=where, config=config).execute()
    return notebook


if __name__ == "__main__":
    for file in sys.argv[1:] or sorted(HERE.glob("*.ipynb")):
        nbformat.write(execute(file), file)
