import json

from hypothesis import given
from hypothesis import strategies as st
from nbformat import from_dict
from nbgrader.utils import compute_checksum

from nncourse.notebook import code
from nncourse.notebook.saved import VISIBLE_CHECKS, read_cells
from tests.support import marking, new_cell


def read(cell):
    return read_cells(json.dumps({"cells": [cell]}).encode())[0]


@given(st.text(), st.booleans(), st.booleans(), st.booleans(), st.integers(0, 9) | st.floats(0, 9))
def test_a_checksum_is_read_as_nbgrader_wrote_it(text, grade, solution, locked, points):
    source = text.replace("\r", "") + f"\n{VISIBLE_CHECKS}\n@checks.stored()"
    flags = {"grade": grade, "solution": solution, "locked": locked, "points": points}
    cell = new_cell(source, grade_id="a", **flags)
    marking(cell)["checksum"] = compute_checksum(from_dict(cell))
    assert read(cell).as_released and VISIBLE_CHECKS not in read(cell).source
    assert not read(cell | {"source": source + "y"}).as_released


def test_what_is_typed_below_the_generated_part_is_kept():
    generated = f"{VISIBLE_CHECKS}.\n@checks.stored('a')\ndef _(work):\n    pass\n"
    assert read(new_cell(f"import a\n{generated}\nimport b")).source == "import a\nimport b"
    own = f"def f():\n{VISIBLE_CHECKS} pass with this\n    return 1"
    assert read(new_cell(own)).source == own


def test_statements_keep_their_text():
    texts = [
        "é = 'ü'",
        "b = (\n  2)",
        "@cache\ndef f():\n    # why\n    pass",
        "s = 1" + "+1" * 400,
    ]
    source = f"{texts[0]}; {texts[1]}  # two\n\n{texts[2]}\n{texts[3]}"
    assert [statement.text for statement in code.statements(source)] == texts
