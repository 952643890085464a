"""python -m tests.benchmark [ASSIGNMENT...]: whole commands on a realistic class, against stock."""

import argparse
import compileall
import os
import shutil
import sqlite3
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from statistics import mean, median

import psutil

from tests import made_up_class, support
from tests.support import ROOT

CORES = len(os.sched_getaffinity(0))
_IN_THE_FLOOR = 100  # notebooks; a larger class is scaled from them
_RUN_AS_A_STUDENT = 18  # notebooks, for the time of a check
# On a slow machine, cells of 06 and 07 outlast stock's 30 seconds.
_STOCK_CONFIG = "c.Execute.timeout = 900"


def timed(folder, *command):
    """Returns seconds, and peaks of MB and CPU."""
    began, peaks = time.perf_counter(), {}
    with tempfile.TemporaryFile("w+") as log:
        process = psutil.Popen(command, cwd=folder, env=support.ENVIRONMENT, stdout=log, stderr=log)
        while True:
            with suppress(psutil.TimeoutExpired):
                status = process.wait(0.5)
                break
            with suppress(psutil.Error):
                for member in [process, *process.children(recursive=True)]:
                    role = "coordinator" if member is process else "worker"
                    peaks[role] = max(peaks.get(role, 0), member.memory_info().rss / 2**20)
                peaks["serial"] = sum(process.cpu_times()[:2])
        log.seek(0)
        assert status == 0, f"{command} failed:\n{log.read()[-3000:]}"
    return time.perf_counter() - began, peaks


def stolen_seconds():
    """What a virtual machine's host gave to others. The clock counts it, and CPU time does not."""
    return psutil.cpu_times().steal / psutil.cpu_count()


def marks(course):
    query = """select a.student_id, c.name, g.auto_score from grade g
        join base_cell c on c.id = g.cell_id join submitted_notebook n on n.id = g.notebook_id
        join submitted_assignment a on a.id = n.assignment_id"""
    with closing(sqlite3.connect(course / "gradebook.db")) as database:
        return {(student, cell): score for student, cell, score in database.execute(query)}


class Bench:
    def __init__(self, folder, assignment, size, seed):
        self.folder, self.assignment, self.seed = folder, assignment, seed
        self.template = support.make_course(folder / "template", assignment)
        support.run(self.template, "nbgrader", "generate_assignment", assignment)
        self.undamaged = made_up_class.hand_in(self.template, assignment, size, seed)
        self.students = sorted(os.listdir(self.template / "submitted"))

    def course(self, students, stock=False):
        """A fresh copy, so that nothing is left over from another run."""
        path = Path(tempfile.mkdtemp(dir=self.folder)) / "course"
        shutil.copytree(self.template, path, ignore=shutil.ignore_patterns("submitted"))
        for student in students:
            shutil.copytree(self.template / "submitted" / student, path / "submitted" / student)
        if stock:
            (path / "nbgrader_config.py").write_text(_STOCK_CONFIG)
        return path

    def autograde(self, course):
        return timed(course, "nbgrader", "autograde", self.assignment)

    def start_up(self):
        return timed(self.template, "nbgrader", "--version")[0]

    def feedback(self, course):
        return timed(course, "nbgrader", "generate_feedback", self.assignment)[0]

    def own_time(self, folder, students):
        notebooks = [next((folder / s).glob("*/*.ipynb")) for s in students]
        done = support.run(self.folder, "python", ROOT / "tests/own_time.py", *notebooks)
        return [float(figure) for figure in done.stdout.split()[-4:]]

    def floor(self, graded):
        """Its parts: start-up, imports and cells. Every core is busy, as it is in grading."""
        some = self.students[:_IN_THE_FLOOR]
        shares = [some[core::CORES] for core in range(min(CORES, len(some)))]
        with ThreadPoolExecutor(CORES) as threads:
            runs = threads.map(lambda share: self.own_time(graded / "autograded", share), shares)
        imports, each, _, _ = map(mean, zip(*runs, strict=True))
        return self.start_up(), imports, each * len(self.students) / CORES

    def week(self, students):
        """The seconds of `nncourse grade` on a folder of downloads, and of `nncourse export`."""
        course = self.course([])
        (download := course.parent / "download").mkdir()
        for student in students:
            (notebook,) = (self.template / "submitted" / student).glob("*/*.ipynb")
            shutil.copy(notebook, download / f"{student}.ipynb")
        grading = timed(course, "nncourse", "grade", self.assignment, download)[0]
        with closing(sqlite3.connect(course / "gradebook.db")) as database, database:
            settle = "update grade set manual_score = 0, needs_manual_grade = 0"
            database.execute(f"{settle} where needs_manual_grade")
        return grading, timed(course, "nncourse", "export", self.assignment)[0]


def report(what, seconds, against=None):
    ratio = f"{against / seconds:7.1f}×" if against else ""
    print(f"  {what:44}{seconds:9.{1 if seconds > 1 else 3}f} s{ratio}", flush=True)


def measure(bench, arguments):
    size, sample = len(bench.students), bench.students[: arguments.stock]
    start_up = bench.start_up()

    def scaled(seconds):
        return start_up + (seconds - start_up) * size / len(sample)

    stock = bench.course(sample, stock=True)
    baseline = scaled(bench.autograde(stock)[0])
    times, floors, withheld = [], [], []
    for _ in range(arguments.rounds):  # in turn, since a shared machine's speed drifts
        ours, before = bench.course(bench.students), stolen_seconds()
        seconds, peaks = bench.autograde(ours)
        times.append(seconds)
        withheld.append(f"{(stolen_seconds() - before) / seconds:.0%}")
        floors.append(bench.floor(ours))
    print(f"{bench.assignment}: {size} submissions, {CORES} cores; stock ran on {len(sample)}")
    report("stock", baseline)
    report("nncourse", median(times), baseline)
    print(f"  peak MB: coordinator {peaks['coordinator']:.0f}, worker {peaks['worker']:.0f}")
    report("the coordinator's own CPU time", peaks["serial"])
    our_marks = marks(ours)
    differ = {s for (s, cell), score in marks(stock).items() if our_marks[s, cell] != score}
    print(f"  marks differ from stock's for {len(differ)} of {len(sample)}")
    assert not differ & bench.undamaged

    parts = "nbgrader's start-up", "importing the notebook's libraries", "the graded cells"
    for part, took in zip(parts, zip(*floors, strict=True), strict=True):
        report(f"floor: {part}", median(took))
    report("floor", median(map(sum, floors)), baseline)
    multiples = [f"{took / sum(floor):.2f}" for took, floor in zip(times, floors, strict=True)]
    print(f"  nncourse over the floor, in each round: {', '.join(multiples)}")
    print(f"  share of nncourse's time that the host withheld: {', '.join(withheld)}")
    if size >= 3 and not arguments.no_loops:
        looping = bench.course(bench.students)
        made_up_class.add_endless_loops(looping, bench.assignment, bench.students, bench.seed)
        report("nncourse, with three endless loops", bench.autograde(looping)[0], baseline)
    if arguments.quick:
        return

    report("again, with nothing new", bench.autograde(ours)[0])
    stock_feedback = scaled(bench.feedback(stock))
    report("feedback, stock", stock_feedback)
    report("feedback, nncourse", bench.feedback(ours), stock_feedback)
    for students in bench.students[:1], bench.students:
        for command, took in zip(("grade", "export"), bench.week(students), strict=True):
            report(f"nncourse {command}, for {len(students)}", took)
    some = bench.students[:_RUN_AS_A_STUDENT]
    *_, usual, longest = bench.own_time(bench.template / "submitted", some)
    report("a check in the student's kernel, median", usual)
    report("a check in the student's kernel, longest", longest)
    alone = bench.autograde(bench.course(sample[:1], stock=True))[0]
    report("one submission, stock", alone)
    report("one submission, nncourse", bench.autograde(bench.course(sample[:1]))[0], alone)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("assignments", nargs="*", default=support.ASSIGNMENTS[1:])
    parser.add_argument("--size", type=int, default=100, help="submissions in the class")
    parser.add_argument("--stock", type=int, default=100, help="how many of them stock grades")
    parser.add_argument("--rounds", type=int, default=3, help="runs of nncourse and the floor")
    parser.add_argument("--quick", action="store_true", help="only autograde, and its floor")
    parser.add_argument("--no-loops", action="store_true", help="skip the endless loops")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    compileall.compile_dir(ROOT / "src", quiet=1)
    for assignment in arguments.assignments:
        with tempfile.TemporaryDirectory() as folder:
            measure(Bench(Path(folder), assignment, arguments.size, arguments.seed), arguments)


if __name__ == "__main__":
    main()
