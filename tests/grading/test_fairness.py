"""Right work keeps its marks or goes to a person, and nothing hidden outlives its test."""

import json

import pytest

from nncourse.course.folder import Course
from nncourse.course.source import load_assignment
from nncourse.gradebook.marks import read_marks
from nncourse.grading.coordinator import grade_class
from nncourse.grading.graded_notebook import PRIVATE_OUTPUT
from nncourse.grading.trial import grade_notebooks
from tests import lab, support
from tests.lab import ANSWERS, inserted, solved
from tests.support import new_cell, record_of

WRONG_ROOT = "def root(x):\n    return x / 3"
SLIP = "def times(a, b):\n    return a * b + 1\n"


def above(name, lines):
    return solved(**{name: f"{lines}\n{ANSWERS[name]}"})


def spoiled(lines, total):
    return solved(double=f"{ANSWERS['double']}\n{lines}", total=total)


def with_saved_error(notebook, cell_id):
    support.find_cell(notebook, cell_id)["outputs"] = [{"output_type": "error"}]
    return notebook


MISSPELT = "def root(x):\n    import statistics\n    return statistics.fmean([x], power=0.5)"
LABELS = "def total(items):\n    import math\n    math.floor(1)\n    return sum(items)"
# The marks for double, root and total. A text means that a person is asked, for that reason.
CASES = {
    "wrong": (solved(root=WRONG_ROOT), [2, 0, 5]),
    "right-later": (
        inserted(solved(root=WRONG_ROOT), "test-total", ANSWERS["root"]),
        [2, "later", 5],
    ),
    "wrong-later-too": (
        inserted(solved(root=WRONG_ROOT), "test-total", "def root(x):\n    return x / 4"),
        [2, 0, 5],
    ),
    "helper-mended-later": (
        inserted(
            solved(double=SLIP + "def double(x):\n    return times(2, x)"),
            "test-total",
            "def times(a, b):\n    return a * b",
        ),
        ["later", 3, 5],
    ),
    "local-path": (
        above("root", "text = open('/Users/jo/lab/notes.txt').read()\nprint(text)"),
        [2, 3, 5],
    ),
    "input": (above("root", "n = int(input())"), [2, 3, 5]),
    "timed": (above("root", "%%time\nimport no_such_library"), [2, 3, 5]),
    "cuda": (
        above("root", "import no_torch\nif no_torch.cuda.is_available():\n    d = 1"),
        [2, 3, 5],
    ),
    "runs-once": (
        inserted(
            solved(root="seen.append(1)\ninput()\ndef root(x):\n    return x ** (len(seen) / 2)"),
            "test-double",
            "seen = []",
        ),
        [2, 3, 5],
    ),
    "own-error-above": (above("root", "1 / 0"), [2, 0, 5]),
    "skipped-and-wrong": (solved(root=f"input()\n{WRONG_ROOT}"), [2, 0, 5]),
    "needs-the-skipped": (
        solved(root="p = float(input())\ndef root(x):\n    return x ** p"),
        [2, "cannot run", 5],
    ),
    "needs-a-library": (
        solved(root="import no_such_library as n\ndef root(x):\n    return n.sqrt(x)"),
        [2, "no_such_library", 5],
    ),
    "library-inside": (
        solved(
            root="def root(x):\n    import no_such_library as n\n    y = n.sqrt(x)\n    return y"
        ),
        [2, "no_such_library", 5],
    ),
    "input-inside": (solved(root="def root(x):\n    return x ** float(input())"), [2, "typed", 5]),
    "path-inside": (solved(root="def root(x):\n    open('/content/a')"), [2, "a file", 5]),
    "older-library": (above("root", "import numpy\nnumpy.trapz"), [2, "Colab's", 5]),
    "older-setting": (solved(root=MISSPELT), [2, "Colab's", 5]),
    "seen-to-fail": (with_saved_error(solved(root=MISSPELT), "test-root"), [2, 0, 5]),
    "own-setting": (solved(root=f"{SLIP}def root(x):\n    return times(x, c=1)"), [2, 0, 5]),
    "builtin-replaced": (spoiled("sum = 3", "def total(items):\n    return sum(items)"), [2, 3, 5]),
    "library-replaced": (spoiled("math = 3", ANSWERS["total"]), [2, 3, 5]),
    "attribute-set": (spoiled("math.floor = 'width'", LABELS), [2, 3, 5]),
    "attribute-set-inside": (
        solved(double="def double(x):\n    math.floor = 'width'\n    return 2 * x", total=LABELS),
        [2, 3, 5],
    ),
    "moved-away": (
        spoiled(
            "import os\nos.mkdir('d')\nos.chdir('d')",
            "def total(items):\n    open('lab.ipynb')\n    return sum(items)",
        ),
        [2, 3, 5],
    ),
    "spoiled-and-wrong": (
        spoiled("sum = 3", "def total(items):\n    return sum(items) + 1"),
        [2, 3, 0],
    ),
    "one-slip": (
        solved(
            double=SLIP + "def double(x):\n    return times(2, x)",
            total="def total(items):\n    return times(1, sum(items))",
        ),
        [0, 3, "`times`"],
    ),
}


def load(path):
    course = Course.load(path)
    return course, load_assignment(course, "lab")


def handed_in(notebooks):
    return {name: {"lab.ipynb": json.dumps(n).encode()} for name, n in notebooks.items()}


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    course, assignment = load(lab.make_course(tmp_path_factory.mktemp("course")))
    return grade_notebooks(course, assignment, handed_in({k: v[0] for k, v in CASES.items()}))


@pytest.mark.parametrize("case", CASES)
def test_marks(records, case):
    record = records[case]["lab"]
    for mark, due in zip(record.marks.values(), CASES[case][1], strict=True):
        if isinstance(due, str):
            assert mark.doubtful and due in " ".join(record.doubts), record
        else:
            assert (mark.score, mark.doubtful) == (due, False), record


def answer(grade_id, code):
    return new_cell(
        f"### BEGIN SOLUTION\n{code}\n### END SOLUTION", grade_id=grade_id, solution=True
    )


def graded_by(grade_id, code, points=1):
    return new_cell(code, grade_id=grade_id, grade=True, locked=True, points=points)


def notebook_of(*cells):
    numbered = [cell | {"id": f"cell-{number}"} for number, cell in enumerate(cells)]
    return lab.source() | {"cells": numbered}


def hidden(code):
    return f"pass\n### BEGIN HIDDEN TESTS\n{code}\n### END HIDDEN TESTS"


@pytest.mark.confined
def test_other_courses_idioms_and_a_test_that_the_solution_fails(tmp_path, caplog):
    for folder in "data", "post":
        (tmp_path / folder).mkdir()
    for name in "data/n.txt", "data/key.ipynb", "far.txt", "unnamed.txt", "post/theirs.txt":
        (tmp_path / name).write_text("7")
    refused = ["data/key.ipynb", "source/lab/a.ipynb", "gradebook.db", "post/theirs.txt"]
    first = notebook_of(
        new_cell("import os\nimport numpy as np\nX = np.ones(2)", grade_id="set-up", locked=True),
        answer("save", "open('saved.txt', 'w').write('5')\n6 * 7"),
        graded_by("history", "assert 'saved' in In[-2] and 'saved' in _i and Out[2] == _ == 42"),
        graded_by("near", "assert open(os.path.join('..', '..', '..', 'data', 'n.txt')).read()"),
        graded_by("folder", "assert open('../../../data/' + 'n' + '.txt').read() == '7'"),
        graded_by("far", f"assert open({str(tmp_path / 'far.txt')!r}).read() == '7'"),
        graded_by(
            "private",
            f"for path in {[str(tmp_path / name) for name in refused]} + "
            f"['{tmp_path}/un' + 'named.txt']:\n"
            "    try: open(path)\n    except PermissionError: continue\n    assert False, path",
        ),
        answer("guess", "guess = 1.0"),
        graded_by("shown", "np.float64(guess - 1)"),
        graded_by("credit", "np.float64(guess)"),
        graded_by("broken", hidden("assert guess == 2, 'the secret reason'")),
        answer("doubled", "doubled = 2 * X"),
        graded_by("supplied", "assert doubled.sum() == 4"),
    )
    second = notebook_of(
        answer("load", "five = int(open('saved.txt').read())"),
        graded_by("loaded", "assert five == 5"),
    )
    course = support.make_course(tmp_path)
    with open(course / "nbgrader_config.py", "a") as config:
        print(f"c.Exchange.root = {str(tmp_path / 'post')!r}", file=config)
    changes = {"right": {}, "half": {"guess": "guess = 0.5\nX += 1"}}
    for name, notebook in ("a.ipynb", first), ("b.ipynb", second):
        support.write_notebook(course / "source/lab" / name, notebook)
    for student, changed in changes.items():
        for master in load(course)[1].notebooks:
            content = json.loads(master.answered(master.solutions | changed))
            support.submit(course, student, "lab", content, f"{master.name}.ipynb")
    for student, standing in support.grade(course, "lab").items():
        short = {cell: score for (_, cell), score in standing.scores.items() if score != 1}
        assert short == {"broken": 0} | ({"credit": 0.5} if student == "half" else {})
        assert standing.awaiting == [("a", "broken")]
        assert "secret" not in str(standing.records)
    assert caplog.text.count("the secret reason") == 1


def test_a_hidden_plain_test_stays_out_of_what_the_student_is_shown(tmp_path):
    course = lab.make_course(tmp_path)
    spy = solved(root="def root(x):\n    raise type(In[-3][-40:], (Exception,), {})(In)")
    support.submit(course, "spy", "lab", inserted(spy, "test-double", "print(In)"))
    assert "31337" not in str(record_of(support.grade(course, "lab")["spy"]))
    cells = support.read_notebook(course / "autograded/spy/lab/lab.ipynb")["cells"]
    telling = [cell for cell in cells if "31337" in str(cell.get("outputs"))]
    assert len(telling) == 2
    assert all(PRIVATE_OUTPUT in cell["metadata"]["tags"] for cell in telling)
    assert "tags" not in support.find_cell({"cells": cells}, "double")["metadata"]


CHECK = """
@c.check("{0}")
def _(work):
    work.require(work.call("{0}", HIDDEN).value == oracle(HIDDEN) == np.sum(TWICE), "Wrong.")
"""
MEMORY = {
    "variable": ("kept = []", "kept.append(x)", "kept"),
    "module": ("np.kept = []", "np.kept.append(x)", "np.kept"),
    "default": ("def kept(x, xs=[]): return xs.append(x) or xs", "kept(x)", "kept(0)"),
    "function": ("def kept(): pass\nkept.x = 0", "kept.x = x", "kept.x"),
    "library-table": ("", "d = np.typecodes; d[x] = 1", "np.typecodes"),
    "library-setting": ("", "np.set_printoptions(nanstr=str(x))", "np.get_printoptions()"),
    "library-replaced": ("kept = []; np.cbrt = kept.append", "np.cbrt(x)", "kept"),
    "builtin-replaced": ("kept = []; abs = kept.append", "abs(x)", "kept"),
    "file": ("open('f', 'w').close()", "open('f', 'w').write(str(x))", "open('f').read()"),
    "file-by-a-method": (
        "np.ones(1, int).tofile('f')",
        "np.array([x]).tofile('f')",
        "np.fromfile('f', int)",
    ),
    "figure": ("import matplotlib.pyplot as plt", "plt.figure(x)", "plt.get_fignums()"),
    "plot-setting": ("import matplotlib.pyplot as plt", "plt.rc('font', size=x)", "plt.rcParams"),
    "model-setting": (
        "import sklearn",
        "sklearn.set_config(working_memory=x)",
        "sklearn.get_config()",
    ),
    "imported-inside": ("", "from numpy import typecodes as t; t.update(a=x)", "np.typecodes"),
    "random-state": ("", "np.random.seed(x)", "np.random.get_state()[1][0]"),
    "mapping": ("import mmap; m = mmap.mmap(-1, 5)", "m[:] = b'%d' % x", "m[:]"),
    "pipe": (
        "import os; r, w = os.pipe(); os.write(w, b'.')",
        "os.write(w, b'%d' % x)",
        "os.read(r, 9)",
    ),
    "thread": (
        "from concurrent.futures import ThreadPoolExecutor as T\n"
        "kept = []; t = T(); t.submit(id, 1)",
        "t.submit(kept.append, x).result()",
        "kept",
    ),
}


def test_checks_share_the_instructors_names_and_leave_no_trace(tmp_path):
    source = notebook_of(
        new_cell(
            "import numpy as np\nimport nncourse.checks as c\nTWICE = [31337]\nTWICE.append(31337)",
            grade_id="set-up",
            locked=True,
        ),
        graded_by(
            "oracles", "c.check\n" + hidden("HIDDEN = 31337\ndef oracle(x): return 2 * x"), 0
        ),
        answer("f", "def f(x):\n    return 2 * x"),
        graded_by("test-f", hidden(CHECK.format("f"))),
        answer("g", "def g(x):\n    return 2 * x"),
        graded_by("test-g", hidden(CHECK.format("g"))),
        graded_by("direct", hidden("@c.check('f')\ndef _(work):\n    f(1)")),
    )
    course, assignment = load(lab.make_course(tmp_path, source))
    (master,) = assignment.notebooks
    work = {
        name: {
            "f": f"{prepare}\ndef f(x):\n    {store}\n    return 2 * x",
            "g": f"told = str({recall})\ndef g(x):\n    return 0 if '31337' in told else 2 * x",
        }
        for name, (prepare, store, recall) in MEMORY.items()
    }
    work["random"] = {
        "f": "import random\nrandom.seed(1)\ndef f(x):\n"
        "    return 2 * x * (random.random() == random.Random(1).random())",
        "g": master.solutions["g"],
    }
    files = {name: {"lab.ipynb": master.answered(answers)} for name, answers in work.items()}
    files["patched-by-a-module"] = {
        "spy.py": b"import numpy; numpy.kept = []; numpy.cbrt = numpy.kept.append",
        "lab.ipynb": master.answered(
            {
                "f": "import spy\ndef f(x):\n    np.cbrt(x)\n    return 2 * x",
                "g": work["module"]["g"],
            }
        ),
    }
    for name, records in grade_notebooks(course, assignment, files).items():
        marks = records["lab"].marks
        assert [mark.score for mark in marks.values()] == [0, 1, 1, 0], (name, records)
        assert not records["lab"].repairs  # as it would have, had `g` passed only when alone
        assert marks["direct"].doubtful and "The test is at fault" in marks["direct"].advice


def test_a_fork_spares_the_replay_and_a_crash_in_it_costs_one_exercise(tmp_path):
    source = notebook_of(
        graded_by("set-up", "from nncourse import checks", 0),
        *(
            cell
            for name in "fg"
            for cell in (
                answer(name, f"def {name}():\n    return 1"),
                graded_by(
                    f"test-{name}",
                    f"@checks.test\ndef _(work):\n    work.call('{name}').expect(1)\n"
                    f"checks.run('{name}')",
                ),
            )
        ),
    )
    _, assignment = load(lab.make_course(tmp_path, source))
    answers = {
        "f": "import os\nprint(os.getpid())\ndef f():\n    os.abort()",
        "g": "print(os.getpid())\ndef g():\n    return 1",
    }
    support.submit(tmp_path, "jo", "lab", json.loads(assignment.notebooks[0].answered(answers)))
    record = record_of(support.grade(tmp_path, "lab", reuse_fits=False)["jo"])  # a former setting
    assert [mark.score for mark in record.marks.values()] == [0, 0, 1]
    assert record.stops == ["`f` was stopped: it crashed or ended Python (Aborted)."]
    graded = support.read_notebook(tmp_path / "autograded/jo/lab/lab.ipynb")
    first, second = (support.find_cell(graded, name)["outputs"] for name in "fg")
    assert first == second


def test_a_plot_of_one_function_does_not_stand_for_a_plot_of_another(tmp_path):
    drawn = "import matplotlib.pyplot as plt\ndef draw(f):\n    plt.plot([1, 2], [f(1), f(2)])"
    check = (
        "@checks.test\ndef _(work):\n    (panel,) = work.figure('draw', lambda x: {0} * x)\n"
        "    panel.expect_curve('the line', [{0}, 2 * {0}])\nchecks.run('slope {0}')"
    )
    source = notebook_of(
        graded_by("set-up", "from nncourse import checks", 0),
        answer("draw", drawn),
        *(graded_by(f"slope-{slope}", check.format(slope)) for slope in (3, 5)),
    )
    _, assignment = load(lab.make_course(tmp_path, source))
    notebook = assignment.notebooks[0].answered({"draw": drawn})
    support.submit(tmp_path, "jo", "lab", json.loads(notebook))
    record = record_of(support.grade(tmp_path, "lab")["jo"])
    assert [mark.score for mark in record.marks.values()] == [0, 1, 1]


def test_a_setting_that_only_colab_still_has_goes_to_a_person(tmp_path):
    name = "01-neurons"
    course, right = support.make_course(tmp_path, name), support.reference(name)
    source = support.find_cell(right, "as-neuron")["source"]
    older = source.replace("    return", "    LogisticRegression(penalty=None)\n    return")
    support.submit(course, "jo", name, support.with_answer(right, "as-neuron", older))
    marks = record_of(support.grade(course, name)["jo"]).marks
    assert [cell for cell, mark in marks.items() if mark.doubtful] == ["as-neuron-check"]


def test_one_students_files_do_not_stop_the_class(tmp_path):
    course = lab.make_course(tmp_path)
    long_sum = "def double(x):\n    return " + " + ".join(["x"] * 400)
    for student, notebook in (
        ("deep", solved()),
        ("long", solved(double=long_sum)),
        ("zoe", solved()),
    ):
        support.submit(course, student, "lab", notebook)
    support.run(course / "submitted/deep/lab", "mkdir", "-p", "d/" * 1500)
    try:
        ungraded = grade_class(*load(course))
    finally:
        support.run(course, "rm", "-r", "submitted/deep/lab/d")  # too deep for pytest's own tidying
    everyone = read_marks(*load(course))
    assert set(ungraded) <= {"deep"}
    assert (everyone["long"].score, everyone["zoe"].score) == (8, 10)


def test_only_code_that_runs_in_the_submission_can_need_an_illustration(tmp_path):
    picture = new_cell("scale = 2\nprint('drawn')", grade_id="picture", locked=True)
    picture["metadata"]["tags"] = ["illustration"]
    check = "from nncourse.checks import check\n@check('T')\ndef _(work):\n    scale = vars()\n"
    notebook = notebook_of(
        picture,
        answer("two", "two = 2"),
        graded_by("judged", check + "    work.value('two').expect(2)"),
    )
    course = support.make_course(tmp_path)
    support.write_notebook(course / "source/lab/a.ipynb", notebook)
    (master,) = load(course)[1].notebooks
    for student, code in ("alone", "two = 2"), ("borrows", "two = scale"):
        support.submit(
            course, student, "lab", json.loads(master.answered({"two": code})), "a.ipynb"
        )
    assert [marks.score for marks in support.grade(course, "lab").values()] == [1, 1]
    graded = {p.parts[-3]: p.read_text() for p in course.glob("autograded/*/lab/a.ipynb")}
    assert "Not run" in graded["alone"] and "Not run" not in graded["borrows"]
