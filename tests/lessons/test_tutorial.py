import subprocess
import sys
from pathlib import Path

import nbformat

NOTEBOOK = Path(__file__).parents[2] / "docs" / "tutorial.ipynb"
# In a process of its own, so that the kernel's event loop and Playwright's do not meet.
RUN = """
import sys, nbformat
from jupyter_client import AsyncKernelManager
from nbclient import NotebookClient

notebook = nbformat.read(sys.argv[1], 4)
kernel = AsyncKernelManager(kernel_name="python3", transport="ipc", ip="kernel")
NotebookClient(notebook, kernel, timeout=600).execute(cleanup_kc=True)
nbformat.write(notebook, "run.ipynb")
"""


def outputs(path):
    return [output for cell in nbformat.read(path, 4).cells for output in cell.get("outputs", [])]


def test_the_tutorial_runs_in_an_empty_folder(tmp_path, monkeypatch):
    assert not outputs(NOTEBOOK)
    monkeypatch.delenv("MPLBACKEND", raising=False)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    done = subprocess.run([sys.executable, "-c", RUN, NOTEBOOK], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    shown = outputs(tmp_path / "run.ipynb")
    assert sum("image/png" in output.get("data", {}) for output in shown) == 2
    assert "NUTS passed its checks" in str(shown) and "Warning" not in str(shown)
    assert {path.name for path in (tmp_path / "tutorial-results").iterdir()} == {"report.html", "nuts.nc"}
