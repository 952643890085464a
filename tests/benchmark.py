"""python -m tests.benchmark [ASSIGNMENT...]: whole commands on a realistic class, against stock."""

import argparse
import compileall
import os
import random
import shutil
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil

from nncourse.authoring.bank import Entry
from tests import support
from tests.bank import load_bank
from tests.support import ROOT

CORES = len(os.sched_getaffinity(0))


def make_class(course, assignment, size, seed):
    """No two notebooks are alike. A third hold mistakes, and a tenth a plot of their own."""
    bank, chance = load_bank(assignment), random.Random(seed)
    solved = run_all(course, assignment)
    undamaged = set()
    for number in range(size):
        student, notebook = f"s{number:04}", solved
        mistaken = chance.sample(list(bank), chance.randint(1, 2)) if number % 3 == 2 else []
        for exercise, answers in bank.items():
            reference = Entry(code=support.find_cell(solved, exercise)["source"])
            choices = answers.wrong if exercise in mistaken else [reference, *answers.right]
            answer = f"# {student}\n{chance.choice(choices).code}"
            notebook = support.with_answer(notebook, exercise, answer)
        own = f"print(np.arange({number + 2}).mean())"
        if number % 10 == 5:
            own = f"import matplotlib.pyplot as plt\nplt.plot([0, {number}, 1]);"
        notebook["cells"].insert(-1, support.new_cell(own) | {"id": "own"})
        support.submit(course, student, assignment, notebook)
        if not mistaken:
            undamaged.add(student)
    return undamaged


def run_all(course, assignment):
    """The solved release with its outputs and figures, as a student would save it."""
    notebook = support.read_notebook(next((course / "release" / assignment).glob("*.ipynb")))
    for cell in support.reference(assignment)["cells"]:
        if (marking := support.marking(cell)).get("solution"):
            support.find_cell(notebook, marking["grade_id"])["source"] = cell["source"]
    path = support.write_notebook(course.parent / "solved.ipynb", notebook)
    support.run(course.parent, "jupyter", "execute", "--inplace", path)
    return support.read_notebook(path)


def timed(folders, *command):
    """Run the command in each folder at once. Returns seconds, and peaks of MB and CPU."""
    began, peaks = time.perf_counter(), {}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    running = [psutil.Popen(command, cwd=f, env=support.ENVIRONMENT, **quiet) for f in folders]
    for process in running:
        while True:
            with suppress(psutil.TimeoutExpired):
                assert process.wait(0.5) == 0, f"{command} failed"
                break
            with suppress(psutil.Error):
                for member in [process, *process.children(recursive=True)]:
                    role = "coordinator" if member is process else "worker"
                    peaks[role] = max(peaks.get(role, 0), member.memory_info().rss / 2**20)
                peaks["serial"] = sum(process.cpu_times()[:2])
    return time.perf_counter() - began, peaks


def marks(course):
    query = """select a.student_id, c.name, g.auto_score from grade g
        join base_cell c on c.id = g.cell_id join submitted_notebook n on n.id = g.notebook_id
        join submitted_assignment a on a.id = n.assignment_id"""
    with closing(sqlite3.connect(course / "gradebook.db")) as database:
        return {(student, cell): score for student, cell, score in database.execute(query)}


class Bench:
    def __init__(self, folder, assignment, size, seed):
        self.folder, self.assignment = folder, assignment
        self.template = support.make_course(folder / "template", assignment)
        support.run(self.template, "nbgrader", "generate_assignment", assignment)
        self.undamaged = make_class(self.template, assignment, size, seed)
        self.students = sorted(os.listdir(self.template / "submitted"))

    def course(self, students, stock=False):
        """A fresh copy, so that nothing is left over from another run."""
        path = Path(tempfile.mkdtemp(dir=self.folder)) / "course"
        shutil.copytree(self.template, path, ignore=shutil.ignore_patterns("submitted"))
        for student in students:
            shutil.copytree(self.template / "submitted" / student, path / "submitted" / student)
        if stock:
            (path / "nbgrader_config.py").write_text("")
        return path

    def autograde(self, courses, *flags):
        return timed(courses, "nbgrader", "autograde", self.assignment, *flags)

    def feedback(self, course):
        return timed([course], "nbgrader", "generate_feedback", self.assignment)[0]


def floor(bench, course, sample):
    """CPU seconds that one notebook's cells take in a warm process, with no grader round them."""
    script = Path(__file__).with_name("own_time.py")
    notebooks = [next((course / "autograded" / s).glob("*/*.ipynb")) for s in sample]
    return [
        float(word)
        for word in support.run(bench.folder, "python", script, *notebooks).stdout.split()[-2:]
    ]


def otter_seconds(bench, program, student):
    """One `otter run` with a trivial test: it executes the notebook, without hidden tests."""
    folder = Path(tempfile.mkdtemp(dir=bench.folder))
    case = {"cases": [{"code": ">>> True\nTrue"}], "type": "doctest"}
    (folder / "tests").mkdir()
    test = {"name": "q1", "points": 1, "suites": [case]}
    (folder / "tests/q1.py").write_text(f"OK_FORMAT = True\ntest = {test}")
    own_path = f"PATH={program.parent}{os.pathsep}{os.environ['PATH']}"
    support.run(folder, "env", own_path, program, "generate", "-o", "grader.zip")
    notebook = next((bench.template / "submitted" / student).glob("*/*.ipynb"))
    return timed([folder], "env", own_path, program, "run", "-a", "grader.zip", notebook)[0]


def measure(bench, arguments):
    size, sample = len(bench.students), bench.students[: arguments.stock]
    start_up = timed([bench.template], "nbgrader", "--version")[0]

    def scaled(seconds, count):
        return start_up + (seconds - start_up) * size / count

    def report(what, seconds, against=None):
        ratio = f"{against / seconds:7.1f}×" if against else ""
        print(f"  {what:44}{seconds:9.1f} s{ratio}", flush=True)

    ours, stock = bench.course(bench.students), bench.course(sample, stock=True)
    seconds, peaks = bench.autograde([ours])
    baseline = scaled(bench.autograde([stock])[0], len(sample))
    print(f"{bench.assignment}: {size} submissions, {CORES} cores; stock ran on {len(sample)}")
    report("stock", baseline)
    report("nncourse", seconds, baseline)
    print(f"  per submission: {1000 * seconds / size:.0f} ms")
    print(f"  peak MB: coordinator {peaks['coordinator']:.0f}, worker {peaks['worker']:.0f}")
    report("the coordinator's own CPU time", peaks["serial"])
    report("of which nbgrader's start-up, about", start_up)
    our_marks = marks(ours)
    differ = {s for (s, cell), score in marks(stock).items() if our_marks[s, cell] != score}
    print(f"  marks differ from stock's for {len(differ)} of {len(sample)}")
    assert not differ & bench.undamaged
    report("again, with nothing new", bench.autograde([ours])[0])
    stock_feedback = scaled(bench.feedback(stock), len(sample))
    report("feedback, stock", stock_feedback)
    report("feedback, nncourse", bench.feedback(ours), stock_feedback)
    if arguments.quick:
        return

    few = sample[: max(CORES, arguments.few)]
    shares = [bench.course(few[core::CORES], stock=True) for core in range(CORES)]
    report("stock, one process per core", scaled(bench.autograde(shares)[0], len(few)), baseline)
    no_hints = bench.course(bench.students)
    report("nncourse, no hints", bench.autograde([no_hints], "--Grader.hints=False")[0], baseline)
    assert marks(no_hints) == our_marks
    whole = bench.course(few)
    bench.autograde([whole], "--Grader.run_illustrations=True")
    assert marks(whole).items() <= our_marks.items()
    graded, everything = floor(bench, ours, few)
    report("floor, cells that are graded", graded * size / CORES, baseline)
    report("floor, every cell", everything * size / CORES, baseline)
    if arguments.otter:
        report("Otter", size * otter_seconds(bench, arguments.otter, sample[0]), baseline)
    alone = bench.autograde([bench.course(sample[:1], stock=True)])[0]
    report("one submission, stock", alone)
    report("one submission, nncourse", bench.autograde([bench.course(sample[:1])])[0], alone)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("assignments", nargs="*", default=support.ASSIGNMENTS[1:])
    parser.add_argument("--size", type=int, default=100, help="submissions in the class")
    parser.add_argument("--stock", type=int, default=100, help="how many of them stock grades")
    parser.add_argument("--few", type=int, default=6, help="how many the slow comparisons use")
    parser.add_argument("--quick", action="store_true", help="only the main comparison")
    parser.add_argument("--otter", type=Path, help="`otter`, in an environment with nncourse too")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    compileall.compile_dir(ROOT / "src", quiet=1)
    for assignment in arguments.assignments:
        with tempfile.TemporaryDirectory() as folder:
            measure(Bench(Path(folder), assignment, arguments.size, arguments.seed), arguments)


if __name__ == "__main__":
    main()
