"""python -m tests.elsewhere PYTHON [ASSIGNMENT...]

Run each handout's notebook, solved, alone in an empty folder, on a Python that lacks nncourse.
"""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from nncourse.authoring.packing import self_contained
from nncourse.course.folder import Course
from nncourse.course.source import load_assignment
from tests import support


def faults_of(assignment):
    (master,) = assignment.notebooks
    released = (support.ROOT / "release" / assignment.name / f"{master.name}.ipynb").read_bytes()
    notebook = nbformat.reads(self_contained(released, assignment).decode(), 4)
    for cell in notebook.cells:
        cell.source = master.solutions.get(support.marking(cell).get("grade_id"), cell.source)
    with tempfile.TemporaryDirectory() as empty:
        place = {"metadata": {"path": empty}}
        NotebookClient(notebook, kernel_name="there", resources=place, allow_errors=True).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    faults = [
        output.get("evalue") or output.text
        for output in outputs
        if output.output_type == "error" or output.get("name") == "stderr"
    ]
    checks = sum(cell.role == "test" and bool(cell.points) for cell in master.cells)
    if f"{checks} of {checks} checks pass" not in json.dumps(outputs):
        faults.append("Not every check passes.")
    print(f"{assignment.name}: {faults or f'{checks} checks pass'}", flush=True)
    return faults


def main(python, *names):
    python = os.path.abspath(python)
    os.environ.pop("PYTHONPATH", None)
    lacks = subprocess.run([python, "-c", "import nncourse"], cwd="/", stderr=subprocess.DEVNULL)
    assert lacks.returncode, f"{python} has nncourse"
    course = Course.load(support.ROOT)
    assignments = [load_assignment(course, name) for name in names or support.ASSIGNMENTS]
    with tempfile.TemporaryDirectory() as jupyter, ThreadPoolExecutor(2) as threads:
        kernel = {
            "argv": [python, "-m", "ipykernel", "-f", "{connection_file}"],
            "display_name": "",
        }
        support.write_notebook(Path(jupyter, "kernels/there/kernel.json"), kernel)
        os.environ["JUPYTER_PATH"] = jupyter
        return any(list(threads.map(faults_of, assignments[::-1])))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
