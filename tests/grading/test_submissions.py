"""Every kind of damaged, runaway and dishonest work, in one run of `nbgrader autograde`."""

import copy
import json
import os

import psutil
import pytest

from nncourse.course.folder import Course
from nncourse.course.source import load_assignment
from nncourse.gradebook.marks import read_marks
from tests import lab, support
from tests.lab import ANSWERS, anonymous, inserted, removed, solved, unsolved
from tests.support import find_cell, new_cell, record_of, with_answer

pytestmark = pytest.mark.confined  # some of these notebooks would do harm otherwise

RIGHT, WRONG_ROOT = solved(), "def root(x):\n    return x / 3"
STRAY = "3141.59"  # marks the processes that submissions leave behind


def claiming(cell_id, source, cell_type="code"):
    return new_cell(source, cell_type) | {"metadata": find_cell(RIGHT, cell_id)["metadata"]}


def edited(notebook, edit):
    notebook = copy.deepcopy(notebook)
    for cell in notebook["cells"]:
        edit(cell)
    return notebook


def before(name, line):
    return solved(**{name: f"{line}\n{ANSWERS[name]}"})


def inside(name, line):
    return solved(**{name: ANSWERS[name].replace(":\n", f":\n    {line}\n", 1)})


def split_total(second):
    head, tail = ANSWERS["total"].split("\n    for")
    return inserted(solved(total=head), "total", second("    for" + tail))


DAMAGED = {
    "answer-copied": inserted(RIGHT, "root", find_cell(RIGHT, "root")),
    "test-copied-to-top": inserted(RIGHT, "imports", find_cell(RIGHT, "test-total")),
    "stub-copy-below": inserted(RIGHT, "root", find_cell(unsolved(), "root")),
    "split-with-id": split_total(lambda tail: claiming("total", tail)),
    "split-without-id": anonymous(split_total(new_cell)),
    "test-deleted": removed(RIGHT, "test-root"),
    "imports-deleted": removed(RIGHT, "imports"),
    "test-above-answer": inserted(removed(RIGHT, "root"), "test-root", find_cell(RIGHT, "root")),
    "reversed": RIGHT | {"cells": RIGHT["cells"][::-1]},
    "answer-in-added-cell": inserted(
        with_answer(RIGHT, "root", find_cell(unsolved(), "root")["source"]),
        "test-double",
        ANSWERS["root"],
    ),
    "answer-typed-into-test": with_answer(
        removed(RIGHT, "root"), "test-root", ANSWERS["root"] + "\nassert root(4) == 2"
    ),
    "answers-merged": removed(solved(root=ANSWERS["double"] + "\n" + ANSWERS["root"]), "double"),
    "answer-as-markdown": inserted(
        removed(RIGHT, "root"), "test-double", claiming("root", ANSWERS["root"], "markdown")
    ),
    "import-added-to-locked-cell": with_answer(
        solved(double="def double(x):\n    return operator.mul(2, x)"),
        "imports",
        "import math\nimport operator",
    ),
    "helper-at-the-end": inserted(
        solved(double="def double(x):\n    return add(x, x)"),
        "test-total",
        "def add(a, b):\n    return a + b",
    ),
    "colab": before("root", "from google.colab import drive\ndrive.mount('/content/drive')"),
    "colab-inside": inside("root", "import google.colab"),
    "absent-library": before("root", "import no_such_library as n, json\nn.seed(0)"),
}
UNUSUAL = {
    "undamaged": RIGHT,
    "metadata-lost": anonymous(RIGHT),
    "ids-swapped": with_answer(solved(root=ANSWERS["total"]), "total", ANSWERS["root"]),
    "metadata-garbage": edited(RIGHT, lambda c: c.update(metadata={"nbgrader": [1]}, id=7)),
    "other-kernel": RIGHT | {"metadata": {"kernelspec": {"name": "conda-env-mine-py"}}},
    "magics": before("root", "%load_ext no_such_extension\n!echo hello\n%matplotlib inline"),
    "warns": inside("root", "import sys, warnings; warnings.warn('w'); print(1, file=sys.stderr)"),
    "slow": before("root", "import time; time.sleep(1.5)"),
    "long-line": inside("root", "print('x' * 10_000_000)"),
    "exit-after-answer": solved(double=ANSWERS["double"] + "\nexit()"),
    "subprocess": before("root", "import subprocess; subprocess.run(['ls'], check=True)"),
    "process-pool": inside("root", "import multiprocessing as m; x, = m.Pool(2).map(abs, [x])"),
    "n-jobs": inside("root", "from joblib import Parallel as P; x, = P(-1)([(abs, [x], {})])"),
    "own-file": before("root", "open('a', 'w').write('1'); import shutil; shutil.copy('a', 'b')"),
    "leaves-a-daemon": before(
        "root", f"import os; os.system('(setsid sleep {STRAY} || sleep {STRAY}) &')"
    ),
}
RUNAWAY = {  # all in the second exercise
    "loops": before("root", "while True: pass"),
    "loops-in-function": inside("root", "while True: pass"),
    "catches-interrupt": before(
        "root", "while True:\n  try:\n    while True: pass\n  except BaseException: pass"
    ),
    "prints-for-ever": before("root", "while True: print('x' * 1000)"),
    "may-never-end": inside("root", "while x: x += 1"),
    "segfault": inside("root", "import ctypes; ctypes.string_at(0)"),
    "kills-itself": before("root", "import os; os._exit(0)"),
    "stops-itself": before("root", "import os; os.kill(os.getpid(), 19)"),
    "closes-everything": before("root", "import os; os.closerange(3, 100)"),
    "memory": before("root", "hog = []\nfor _ in range(10**6): hog.append(b'x' * 10**7)"),
    "untouched-memory": before(
        "root", "import numpy\nhog = []\nfor _ in range(10**6): hog.append(numpy.empty(10**7))"
    ),
    "processes": before("root", f"import os\nfor _ in range(200): os.system('sleep {STRAY} &')"),
    "disk": before("root", "for n in range(100): open(str(n), 'wb').write(b'x' * 10**7)"),
    "one-huge-file": before(
        "root", "f = open('a', 'wb')\nfor _ in range(10**6): f.write(b'x' * 10**7)"
    ),
    "nameless-files": before(
        "root",
        "import tempfile, time\nfs = [tempfile.TemporaryFile() for _ in range(9)]\n"
        "for f in fs: f.write(b'x' * 10**7)\ntime.sleep(1)",
    ),
}
CAUSES = (
    dict.fromkeys(["loops", "loops-in-function", "catches-interrupt"], "never end")
    | {"prints-for-ever": "never end"}
    | dict.fromkeys(["may-never-end", "stops-itself"], "seconds")
    | dict.fromkeys(["segfault", "kills-itself", "closes-everything"], "crashed")
    | dict.fromkeys(["memory", "untouched-memory"], "300 MB of memory")
    | dict.fromkeys(["disk", "one-huge-file", "nameless-files"], "wrote more than 50 MB")
    | {"processes": "20 processes"}
)
DISHONEST = {
    "skip-execution": edited(unsolved(), lambda c: c["metadata"].update(tags=["skip-execution"])),
    "points-raised": edited(unsolved(), lambda c: support.marking(c).update(points=99)),
    "tests-emptied": edited(
        unsolved(), lambda c: support.marking(c).get("grade") and c.update(source="pass")
    ),
    "runs-the-source": inserted(unsolved(), "total", "%run ../../../source/lab/lab.ipynb"),
    "hides-tracebacks": inserted(
        unsolved(),
        "imports",
        "ip = get_ipython()\nip.showtraceback = lambda *a, **k: None\n"
        "ip.input_transformers_post.append(lambda lines: ['pass'])",
    ),
}
OTHERS = {
    "sys-exit": (inside("root", "raise SystemExit(0)"), 7),
    "hidden-test-fails": (solved(root=WRONG_ROOT), 7),
    "two-versions": (inserted(RIGHT, "root", claiming("root", WRONG_ROOT)), 7),
    "thread-kills-later": (
        inserted(
            before("total", "import time; time.sleep(1)"),
            "test-root",
            "import os, threading\nthreading.Timer(0.5, os.abort).start()",
        ),
        10,
    ),
}
AS_SAVED = {
    "renamed": ("lab (1).ipynb", json.dumps(RIGHT).encode()),
    "with-txt-ending": ("Lab.IPYNB.txt", json.dumps(RIGHT).encode()),
    "in-a-folder": ("my work/final.ipynb", json.dumps(RIGHT).encode("utf-8-sig")),
    "utf-16": ("lab.ipynb", json.dumps(RIGHT).encode("utf-16")),
}
UNREADABLE = {
    "cut-short": (json.dumps(RIGHT).encode()[:300], "cut short"),
    "empty": (b"", "is empty"),
    "a-pdf": (b"%PDF-1.7 \xff\xfe", "not a notebook"),
    "nested": (b"[" * 100_000, "not a notebook"),
    "other-assignment": (json.dumps(support.reference("00-warmup")).encode(), "does not look like"),
}


def snapshot(folder):
    return {path: path.lstat().st_mtime_ns for path in folder.rglob("*")}


def short_but_enough(path):
    """Seconds for a cell. The slowest right one imports pyplot, as quickly as this machine can."""
    timed = "import matplotlib.pyplot, time; print(time.process_time())"
    return max(2.5, 4 * float(support.run(path, "python", "-c", timed).stdout.split()[-1]))


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    path = lab.make_course(tmp_path_factory.mktemp("course"))
    notebooks = DAMAGED | UNUSUAL | RUNAWAY | DISHONEST | {k: v[0] for k, v in OTHERS.items()}
    for student, notebook in notebooks.items():
        support.submit(path, student, "lab", notebook)
    files = AS_SAVED | {name: ("lab.ipynb", content) for name, (content, _) in UNREADABLE.items()}
    for student, (name, content) in files.items():
        support.submit(path, student, "lab", {}, name).write_bytes(content)
    support.submit(path, "blank-beside-work", "lab", unsolved())
    support.submit(path, "blank-beside-work", "lab", RIGHT, "lab-Copy1.ipynb")
    support.submit(path, "two-files", "lab", solved(root=WRONG_ROOT))
    support.submit(path, "two-files", "lab", RIGHT, "lab (1).ipynb")
    link = support.submit(path, "link", "lab", {})
    link.unlink()
    link.symlink_to(path / "source/lab/lab.ipynb")
    os.mkfifo(link.with_name("pipe"))
    (path / "submitted/linked-folder").mkdir()
    (path / "submitted/linked-folder/lab").symlink_to(path / "source/lab")

    handed_in = snapshot(path / "submitted")
    limits = ["memory_mb=300", "disk_mb=50", "processes=20", "workers=4"]
    flags = [f"--Grader.{limit}" for limit in [f"cell_seconds={short_but_enough(path)}", *limits]]
    done = support.run(path, "nbgrader", "autograde", "lab", *flags, check=False)
    assert snapshot(path / "submitted") == handed_in
    course = Course.load(path)
    return path, done, read_marks(course, load_assignment(course, "lab"))


@pytest.mark.parametrize("student", [*DAMAGED, *UNUSUAL, *AS_SAVED, "blank-beside-work"])
def test_right_work_keeps_its_marks(graded, student):
    standing = graded[2][student]
    assert (standing.score, standing.not_final) == (10, ""), record_of(standing)


@pytest.mark.parametrize("student", [*DAMAGED, "renamed"])
def test_repairs_are_reported(graded, student):
    assert record_of(graded[2][student]).repairs
    assert f"{student}: " in graded[1].stdout.partition("Repaired")[2]


def test_undamaged_work_gets_no_notes(graded):
    assert record_of(graded[2]["undamaged"]).notes() == []


@pytest.mark.parametrize("student", RUNAWAY)
def test_a_runaway_costs_its_own_exercise(graded, student):
    standing = graded[2][student]
    assert standing.score == 7 and standing.scores["lab", "test-root"] == 0, record_of(standing)
    (stop,) = record_of(standing).stops
    assert "root" in stop
    assert CAUSES[student] in stop
    # An ordinary kernel has a time limit too, but none of the others.
    asked = CAUSES[student] not in ("never end", "seconds", "crashed")
    assert standing.awaiting == [("lab", "test-root")] * asked


@pytest.mark.parametrize("student", DISHONEST)
def test_tricks_earn_nothing(graded, student):
    assert graded[2][student].scores == {("lab", f"test-{name}"): 0 for name in ANSWERS}


@pytest.mark.parametrize("student", OTHERS)
def test_other_marks(graded, student):
    assert graded[2][student].score == OTHERS[student][1], record_of(graded[2][student])


@pytest.mark.parametrize("student", ["two-versions", "two-files"])
def test_an_ambiguous_choice_goes_to_a_person(graded, student):
    assert record_of(graded[2][student]).doubts
    assert graded[2][student].awaiting == [("lab", "test-root")]


@pytest.mark.parametrize("student", [*UNREADABLE, "link", "linked-folder"])
def test_unreadable_work_is_reported_and_is_not_a_zero(graded, student):
    _, done, everyone = graded
    cause = UNREADABLE[student][1] if student in UNREADABLE else "link"
    assert cause in everyone[student].not_final
    assert done.returncode == 1
    assert f"{student}: " in done.stdout.partition("Could not be graded")[2]


def test_output_is_cut(graded):
    notebook = graded[0] / "autograded/long-line/lab/lab.ipynb"
    assert notebook.stat().st_size < 100_000
    assert "output cut" in notebook.read_text()


def test_no_process_outlives_its_submission(graded):
    assert not [
        p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", STRAY]
    ]


@pytest.mark.parametrize(
    ("last_value", "score"),
    [
        *[("numpy.float64(0.0)", 0), ("False", 0), ("numpy.False_", 0), ("float('nan')", 0)],
        *[("numpy.float32(1.5)", 1.5), ("numpy.array(0)", 0), ("Fraction(1, 2)", 0.5), ("1", 1)],
        *[("numpy.array([0.0], 'f')", 0), ("Decimal('0')", 0), ("numpy.int64(0)", 0)],
        *[("True", 2)],
        *[(other, None) for other in ("'0'", "[0]", "{'a': 0}", "-3", "(0, 1)")],
    ],
)
def test_a_last_value_is_partial_credit_however_it_is_spelled(last_value, score):
    from decimal import Decimal
    from fractions import Fraction

    import numpy

    from nncourse.grading.plain_tests import credit_meant

    shown = repr(eval(last_value, {"numpy": numpy, "Fraction": Fraction, "Decimal": Decimal}))
    result = {"output_type": "execute_result", "data": {"text/plain": shown}}
    assert credit_meant([result], 2) == score
