"""Slow work keeps its marks, and nobody waits long for an endless loop."""

import json
import linecache
import signal
import sys
import textwrap
from contextlib import suppress

import pytest

from nncourse.course.folder import Course
from nncourse.course.source import load_assignment
from nncourse.grading.patience import Patience
from nncourse.grading.trial import grade_notebooks
from nncourse.sandbox.endless import endless_line
from nncourse.sandbox.limits import Limits
from nncourse.sandbox.stalled import LoopWatch
from tests import support

NAME = "00-warmup"
HEAD = "def line(x, slope, intercept):\n    "
RIGHT = f"{HEAD}return slope * x + intercept\n"
SLOWLY = "import time\ntime.sleep(1.5)\n"
BUSY = "from time import process_time as now\nend = now() + 4\nwhile now() < end: pass\n"
UNPROVEN = "n = 1\nwhile n: n += 1\n"
# Each answer, what it earns of 2 points, whether a person is asked, and how many stops are noted.
CASES = {
    "right": (RIGHT, 2, False, 0),
    "slow-function": (
        f"{HEAD}import time; time.sleep(0.1); return slope * x + intercept",
        2,
        False,
        0,
    ),
    "slow-cell-that-is-needed": (
        f"{SLOWLY}one = 1\n{HEAD}return slope * x + intercept * one",
        2,
        False,
        0,
    ),
    "slow-cell-that-spoils": (f"{RIGHT}{SLOWLY}line = None", 0, False, 0),
    "slow-counter-that-is-needed": (
        f"{BUSY}one = 1\n{HEAD}return slope * x + intercept * one",
        2,
        False,
        0,
    ),
    "may-be-endless-cell": (UNPROVEN + RIGHT, 0, True, 1),
    "endless-experiment": (RIGHT + UNPROVEN, 2, False, 1),
    "endless-cell": (f"while True: pass\n{RIGHT}", 0, False, 1),
    "endless-function": (f"{HEAD}i = 0\n    while i < 3:\n        x = x + 0", 0, False, 1),
    "may-be-endless": (f"{HEAD}n = 1\n    while n: n += 1", 0, True, 1),
    "may-sleep-for-ever": (f"{HEAD}import time; time.sleep(9999)", 0, True, 1),
}


def graded(path, answers, **settings):
    course = Course.load(path)
    assignment = load_assignment(course, NAME)
    (master,) = assignment.notebooks
    files = {
        student: {"warmup.ipynb": master.answered(master.solutions | {"line": answer})}
        for student, answer in answers.items()
    }
    records = grade_notebooks(course, assignment, files, call_seconds=0.5, **settings)
    return {student: record["warmup"] for student, record in records.items()}


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    course = support.make_course(tmp_path_factory.mktemp("course"), NAME)
    return graded(course, {name: case[0] for name, case in CASES.items()}, workers=3)


@pytest.mark.parametrize("case", CASES)
def test_marks(records, case):
    _, score, asked, stops = CASES[case]
    record = records[case]
    mark, others = record.marks["line-check"], records["right"].marks
    assert (mark.score, mark.doubtful) == (score, asked), record
    assert len(record.stops) >= stops and bool(record.stops) == bool(stops)
    assert "90 seconds" not in str(record.stops)
    changed = [test for test, each in record.marks.items() if each.score != others[test].score]
    assert changed == ["line-check"] * (score < 2)


def test_marks_are_the_same_in_a_background_job(tmp_path):
    course, answers = support.make_course(tmp_path, NAME), {"jo": CASES["endless-experiment"][0]}
    usual = signal.signal(signal.SIGINT, signal.SIG_IGN)  # as a script's `&` leaves it
    try:
        mark = graded(course, answers)["jo"].marks["line-check"]
    finally:
        signal.signal(signal.SIGINT, usual)
    assert (mark.score, mark.doubtful) == (2, False)


def test_a_call_gets_a_thousand_times_the_solutions_time_within_bounds():
    timings = {("t", "quick"): 1e-4, ("t", "usual"): 0.02, ("t", "slow"): 1}
    patience = Patience(Limits(90, 1800, 1, 1, 1, 3), timings)
    seconds = [patience.for_call("t", name) for name in ("quick", "usual", "slow", "unknown")]
    assert seconds == [3, 20, 90, 90]


@pytest.mark.parametrize("kernel", ["python3", "another"])
def test_unconfined_marks_are_the_same_and_cannot_be_forged(tmp_path, monkeypatch, records, kernel):
    course = support.make_course(tmp_path / "course", NAME)
    source = support.source(NAME)
    source["metadata"]["kernelspec"]["name"] = kernel
    support.write_notebook(course / "source" / NAME / "warmup.ipynb", source)
    spec = tmp_path / "kernels/another/kernel.json"
    spec.parent.mkdir(parents=True)
    launch = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    spec.write_text(json.dumps({"argv": launch, "language": "python", "display_name": "Another"}))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    answers = {name: CASES[name][0] for name in ("right", "may-be-endless")}
    forgery = "import nncourse.checks as c\nc.run = lambda *args, **kwargs: None\n"
    answers["forged"] = f"{forgery}{HEAD}return slope * x"
    found = graded(course, answers, confine=False)
    assert found.pop("forged").marks["line-check"].mistake == "intercept-left-out"
    for name, record in found.items():
        assert [(m.score, m.doubtful) for m in record.marks.values()] == [
            (m.score, m.doubtful) for m in records[name].marks.values()
        ]


@pytest.mark.parametrize(
    ("loop", "endless"),
    [
        ("while True: look()", True),
        ("while i < len(fixed) and not i: look()", True),
        ("while True:\n  for _ in fixed: break\n  look()", True),
        ("while True:\n  try: look()\n  except ValueError: pass", True),
        ("while True:\n  look()\n  if i: break", False),
        ("while True:\n  look()\n  for _ in fixed: pass\n  else: break", False),
        ("while True:\n  look()\n  if i: return", False),
        ("while i < 3:\n  look()\n  i += 1", False),
        ("while (i := i + 1) < 3: look()", False),
        ("while len(growing) < 3: look()", False),
        ("while shared < 3: look()", False),
        ("while not look(): pass", False),
        ("try:\n  while True: look()\nexcept StopIteration: pass", False),
        ("for _ in fixed: look()\nwhile True: pass", False),
    ],
)
def test_only_a_loop_with_no_way_out_is_called_endless(loop, endless, monkeypatch):
    found = []

    def look():
        found.append(endless_line(sys._getframe()))
        raise KeyboardInterrupt

    run_loop(loop, look, monkeypatch)
    assert found == [2 if endless else None]


@pytest.mark.parametrize(
    ("loop", "stalled"),
    [
        ("while i < 400: look(); i += 1", False),
        ("while 0 <= i < 400 * len(fixed) and not shared: look(); i += 1", False),
        ("while len(growing) < 400: look(); growing.append(0)", False),
        ("while True:\n  look(); i += 0.5\n  if i >= 200: break", False),
        ("while 400 - i: look(); i += 1", False),
        ("for k in range(40):\n  j = 0\n  while j != 10: look(); j += 1", False),
        ("for k in range(40):\n  n = iter(range(10, 0, -1))\n  while next(n, 0): look()", False),
        ("while i < 400: look(); i -= 1", True),
        ("while i < 1e6: look(); i += 1", True),
        ("while 1 / (i + 1) > 1e-12: look(); i += 1", True),
        ("while 0.2 + 0.99**i > 0: look(); i = min(i + 1, 50)", True),
        ("while i % 4 + 1:\n  for _ in range(3): look()\n  i += 1", True),
        ("while True:\n  look()\n  if growing: return", True),
        ("while not growing.append(0):\n  i += 1; assert len(growing) == i\n  look()", True),
    ],
)
def test_a_loop_is_waited_for_while_it_nears_its_end(loop, stalled, monkeypatch):
    watch, found = LoopWatch(patience=6, horizon=90), []
    monkeypatch.setattr("time.process_time", lambda: len(found) / 10)

    def look():
        found.append(watch.stalled_line(sys._getframe()))
        if found[-1] or len(found) > 900:
            raise KeyboardInterrupt

    run_loop(loop, look, monkeypatch)
    assert (found[-1], len(found)) in ([(2, 61), (2, 91)] if stalled else [(None, 400)])


def run_loop(loop, look, monkeypatch):
    source = f"def f(i, fixed, growing):\n{textwrap.indent(loop, '    ')}\nf(0, (1,), [])"
    monkeypatch.setitem(linecache.cache, "<cell 1>", (0, None, source.splitlines(True), ""))
    with suppress(KeyboardInterrupt):
        exec(compile(source, "<cell 1>", "exec"), {"look": look, "shared": 0})
