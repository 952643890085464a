"""For the benchmark: what notebooks cost with no grader round them. Give it their paths.

Prints the CPU seconds of the imports, the mean CPU seconds of a notebook's cells that are not
illustrations, and the median and longest seconds of one check.
"""

import contextlib
import io
import json
import os
import statistics
import sys
import time

from IPython.core.interactiveshell import InteractiveShell

os.environ["MPLBACKEND"] = "module://matplotlib_inline.backend_inline"  # as in a kernel
shell = InteractiveShell.instance()
shell.enable_gui = lambda gui=None: None


def run(path):
    """The CPU seconds of each cell, with its text."""
    with open(path) as file:
        cells = [cell for cell in json.load(file)["cells"] if cell["cell_type"] == "code"]
    shell.reset()
    for cell in cells:
        if "illustration" not in cell["metadata"].get("tags", ()):
            source, began = "".join(cell["source"]), time.process_time()
            with contextlib.redirect_stdout(io.StringIO()):
                shell.run_cell(source)
            yield time.process_time() - began, source


list(run(sys.argv[1]))
imports = time.process_time()
runs = [list(run(path)) for path in sys.argv[1:]]
imports -= sum(seconds for seconds, _ in runs[0])
checks = [seconds for cells in runs for seconds, source in cells if "checks.run(" in source]
mean = sum(seconds for cells in runs for seconds, _ in cells) / len(runs)
print(imports, mean, statistics.median(checks), max(checks))
