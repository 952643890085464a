"""The benchmark's floor: mean CPU seconds of notebooks' graded cells, and of all their cells."""

import contextlib
import json
import sys
import time

import matplotlib

matplotlib.use("agg")

graded = everything = 0.0
first, *others = sys.argv[1:]
for number, path in enumerate([first, first, *others]):  # the extra first run does the imports
    with open(path) as file:
        cells = [cell for cell in json.load(file)["cells"] if cell["cell_type"] == "code"]
    names = {"__name__": "__main__"}
    for cell in cells:
        began = time.process_time()
        with contextlib.suppress(Exception), contextlib.redirect_stdout(None):
            exec("".join(cell["source"]), names)
        spent = (time.process_time() - began) * (number > 0)
        everything += spent
        graded += spent * ("illustration" not in cell["metadata"].get("tags", ()))
print(graded / (1 + len(others)), everything / (1 + len(others)))
