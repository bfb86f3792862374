"""Run the notebooks, and save them with their outputs."""

import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

HERE = Path(__file__).parent


def execute(file, results=None):
    """`results` replaces the folder that the notebook's `parameters` cell names."""
    notebook = nbformat.read(file, as_version=4)
    for cell in notebook.cells:
        if results and "parameters" in cell.metadata.get("tags", ()):
            cell.source += f"\nRESULTS = {str(results)!r}"
    NotebookClient(notebook, record_timing=False, resources={"metadata": {"path": HERE}}).execute()
    return notebook


if __name__ == "__main__":
    for file in sys.argv[1:] or sorted(HERE.glob("*.ipynb")):
        nbformat.write(execute(file), file)
