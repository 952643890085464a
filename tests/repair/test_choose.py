"""Which file is graded, from the upload to the rebuilt notebook."""

import json
from itertools import groupby
from pathlib import PurePosixPath

import nbformat
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from nbconvert import PythonExporter

from nncourse.course.folder import Course
from nncourse.course.source import load_assignment
from nncourse.lms.download import Entry
from nncourse.lms.naming import Upload
from nncourse.lms.unpack import Unpacked
from nncourse.repair.rebuild import find_and_repair
from tests import support
from tests.repair.releases import answer, answers_in, load, notebook_of, release, repair

WARM_UP = load_assignment(Course.load(support.ROOT), "00-warmup")
RIGHT = {
    name: support.find_cell(support.reference("00-warmup"), name)["source"]
    for name in WARM_UP.notebooks[0].solutions
}
DRAFT = RIGHT | {"line": "def line(x, slope, intercept):\n    return 0"}


def saved(answers):
    return json.dumps(release(WARM_UP, **answers)).encode()


def collected(files):
    """Uploads in the order of Canvas's ids. Returns their fates, and what grading then sees."""
    uploads = [
        Upload(Entry(PurePosixPath(name), len(data), data.__bytes__), PurePosixPath(name), number)
        for number, (name, data) in enumerate(files.items(), 900)
    ]
    work = Unpacked(uploads, WARM_UP)
    assert sorted(fate.file for fate in work.fates) == sorted(files)
    graded = [fate.file for fate in work.fates if fate.outcome == "graded"]
    return graded, work.files, find_and_repair(WARM_UP, work.files)["warmup"]


@pytest.mark.parametrize("other", ["warmup-Copy1", "warmup-1", "warmup (1)", "draft"])
@pytest.mark.parametrize("final_first", [True, False])
def test_a_draft_never_gives_a_final_mark(other, final_first):
    for draft in DRAFT, {"line": DRAFT["line"]}:
        versions = {"warmup.ipynb": RIGHT, f"{other}.ipynb": draft}
        names = list(versions)[:: 1 if final_first else -1]
        (graded,), _, repaired = collected({name: saved(versions[name]) for name in names})
        assert answers_in(repaired) == versions[graded]
        assert "holds other answers" in repaired.doubts[""]
        if "Copy" in other or len(draft) == 1:
            assert graded == "warmup.ipynb"


def test_copies_that_add_nothing_raise_no_doubt():
    files = {"a.ipynb": saved(RIGHT), "b.ipynb": saved({"line": RIGHT["line"]})}
    graded, kept, repaired = collected(files | {"warmup.ipynb": saved({})})
    assert (graded, list(kept), repaired.doubts) == (["a.ipynb"], ["warmup.ipynb"], {})


def test_a_draft_beside_a_damaged_notebook_is_in_doubt():
    graded, _, repaired = collected({"a.ipynb": saved(DRAFT), "b.ipynb": saved(RIGHT)[:500]})
    assert graded == ["a.ipynb"] and "cut short" in repaired.doubts[""]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("report.pdf", b"%PDF", "only report.pdf was handed in"),
        ("warmup.ipynb - Colab.html", b"<html>", "only warmup.ipynb - Colab.html was handed in"),
        ("other.py", b"print(1)", "only other.py was handed in"),
        ("warmup.ipynb", b"{", "cut short"),
        ("other.ipynb", b'{"cells": []}', "does not look like"),
    ],
)
def test_a_file_that_cannot_be_graded_is_named(name, content, cause):
    graded, _, repaired = collected({name: content})
    assert not graded and cause in repaired.failure


def test_a_blank_written_answer_may_be_in_a_document():
    coded = {name: text for name, text in RIGHT.items() if name != "tick-meaning"}
    for answers, doubts in (RIGHT, []), (coded, ["tick-meaning"]):
        _, _, repaired = collected({"warmup.ipynb": saved(answers), "answers.docx": b"PK"})
        assert list(repaired.doubts) == doubts


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("name", ["work.txt", "work.json"])
def test_a_notebook_is_known_in_any_unicode_encoding(name, encoding):
    mark = "\ufeff" if encoding == "utf-16-be" else ""
    graded, _, repaired = collected({name: (mark + saved(RIGHT).decode()).encode(encoding)})
    assert graded == [name] and answers_in(repaired) == RIGHT


def test_a_renamed_module_is_found_by_its_import():
    notebook = saved(RIGHT | {"line": "from helpers import line\nopen('data-1.csv')"})
    files = {"warmup-1.ipynb": notebook, "helpers-1.py": RIGHT["line"].encode(), "data-1.csv": b""}
    _, kept, repaired = collected(files)
    assert set(kept) == {"warmup.ipynb", "helpers.py", "data-1.csv"} and not repaired.doubts
    _, _, repaired = collected(files | {"helpers.py": b"old = 1"})
    assert "helpers-1.py may be another version" in repaired.doubts[""]


def commented(text):
    return "\n".join(f"# {line}" for line in text.split("\n"))


def from_jupyter(notebook):
    return PythonExporter().from_notebook_node(nbformat.from_dict(notebook))[0]


def from_vs_code(notebook):
    return "".join(
        f"# %%\n{cell['source']}\n\n"
        if cell["cell_type"] == "code"
        else f"# %% [markdown]\n{commented(cell['source'])}\n\n"
        for cell in notebook["cells"]
    )


def from_colab(notebook):
    header = "warmup.ipynb\n\nAutomatically generated by Colab.\n\nOriginal file is located at\n"
    cells = [{"cell_type": "markdown", "source": f"{header}    https://example.org/1"}]
    parts = []
    for kind, run in groupby(cells + notebook["cells"], lambda cell: cell["cell_type"]):
        text = "\n\n".join(cell["source"] for cell in run)
        parts.append(text if kind == "code" else f'"""{text}\n"""')
    return "# -*- coding: utf-8 -*-\n" + "\n\n".join(parts)


def without_prompts(notebook):
    return "\n\n".join(
        cell["source"] if cell["cell_type"] == "code" else commented(cell["source"])
        for cell in notebook["cells"]
    )


EXPORTS = [from_jupyter, from_vs_code, from_colab, without_prompts]


@pytest.mark.parametrize("export", EXPORTS)
def test_answers_are_read_from_an_export(export):
    partly = {name: text for name, text in RIGHT.items() if name not in ("line", "tick-meaning")}
    for answers in RIGHT, partly, RIGHT | {"line": "def line(x, slope, intercept)\n    return"}:
        script = export(release(WARM_UP, **answers)).replace("\n", "\r\n").encode("utf-8-sig")
        graded, _, repaired = collected({"warmup.py": script})
        assert graded == ["warmup.py"] and answers_in(repaired) == answers
        assert list(repaired.doubts) == ([] if answers in (RIGHT, partly) else ["line"])
        assert not [cell.source for cell in repaired.cells if cell.role == "added"]


@pytest.mark.parametrize("name", support.ASSIGNMENTS)
def test_every_assignment_can_be_read_from_an_export(name):
    assignment, right = load_assignment(Course.load(support.ROOT), name), support.reference(name)
    due = {k: text.split() for k, text in answers_in(repair(assignment, right)).items()}
    for export in EXPORTS:
        repaired = repair(assignment, export(right).encode(), "work.py")
        assert {k: text.split() for k, text in answers_in(repaired).items()} == due, export
        assert not repaired.doubts


@pytest.mark.parametrize("export", [json.dumps, *EXPORTS])
def test_no_part_of_the_real_release_is_taken_for_the_students(export):
    notebook = support.read_notebook(support.ROOT / "release/00-warmup/warmup.ipynb")
    for name, text in RIGHT.items():
        notebook = support.with_answer(notebook, name, text)
    name = "a.ipynb" if export is json.dumps else "a.py"
    repaired = repair(WARM_UP, export(notebook).encode(), name)
    assert [cell.source for cell in repaired.cells if cell.by_student] == list(RIGHT.values())
    assert repaired.repairs == [f"{name} was graded as warmup.ipynb."]


def test_a_string_that_opens_a_stub_is_not_read_as_text(tmp_path):
    opening = '"""Write it here."""'
    cells = [
        support.new_cell("Halve x.", "markdown"),
        answer("a", "return 1", f"{opening}\ndef f():"),
    ]
    assignment, typed = load(tmp_path, notebook_of(cells)), f"{opening}\ndef f():\n    return 2"
    script = from_colab(release(assignment, a=typed)).encode()
    assert answers_in(repair(assignment, script, "a.py")) == {"a": typed}


def test_what_a_plain_script_lacks_goes_to_a_person():
    coded = {name: RIGHT[name] for name in ("line", "line-gradient", "fit-and-score")}
    repaired = repair(WARM_UP, "\n\n".join(coded.values()).encode(), "answers.py")
    assert answers_in(repaired) == coded
    assert set(repaired.doubts) == {"plot-errors", "tick-meaning"}


def test_a_notebook_beats_its_export():
    script = from_jupyter(release(WARM_UP, **DRAFT)).encode()
    graded, _, repaired = collected({"a.ipynb": saved(DRAFT), "warmup.py": script})
    assert (graded, repaired.doubts) == (["a.ipynb"], {})
    graded, _, repaired = collected({"a.ipynb": saved(RIGHT), "warmup.py": script})
    assert graded == ["a.ipynb"] and "warmup.py holds other answers" in repaired.doubts[""]
    graded, _, repaired = collected({"warmup.ipynb": saved({}), "warmup.py": script})
    assert graded == ["warmup.py"] and answers_in(repaired) == DRAFT


PARTS = [
    *["\n", "\n\n\n", "    ", "\0", "\x0c", "\r", "\ud800", "é", "\\", '"""', "(", ")", ";", "?"],
    *["x = ", "def line(x):", "@x", "class A:", "%%time", "!ls", "await x", "import os", "#"],
    *["# %%", "# In[1]:", "lambda: ", "x = 1" + "+1" * 400, "x" + ".y" * 2900, "-" * 5000],
    *[
        '\n\n"""a' * 9000,
        "[" * 300,
        "%a\n" * 600,
        "if x: pass\n" + "elif x: pass\n" * 900,
        "9" * 5000,
        RIGHT["line"],
    ],
]


@settings(max_examples=40)
@given(st.integers(0, 30), st.lists(st.sampled_from(PARTS), max_size=6).map("".join), st.booleans())
@example(6, "x = 1" + "+1" * 400, True)
@example(6, "x = 1" + "+1" * 2900, True)
def test_no_text_in_any_cell_stops_collection_or_repair(index, text, answered):
    notebook = release(WARM_UP, **RIGHT if answered else {})
    cells = notebook["cells"]
    cells[index % len(cells)]["source"] += f"\n{text}"
    cells.insert(index * 7 % len(cells), support.new_cell(text))
    script = without_prompts(notebook).encode(errors="surrogatepass")
    for files in {"a.ipynb": json.dumps(notebook).encode()}, {"a.py": script}:
        graded, _, repaired = collected(files)
        assert bool(graded) != bool(repaired.failure)
