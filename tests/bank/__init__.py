"""Model-written right and wrong answers, and their trial by the real grader."""

from nncourse.authoring import bank
from nncourse.authoring.classroom import Classroom, show
from nncourse.course.folder import Course
from nncourse.course.source import load_assignment
from nncourse.notebook import code
from tests.support import ROOT


def load_bank(assignment):
    return bank.read_bank(bank.bank_path(ROOT, assignment))


def classroom(assignment):
    course = Course.load(ROOT)
    return Classroom(course, load_assignment(course, assignment), cell_seconds=20)


def needed_for(room, exercise):
    """The solutions that an exercise's tests call. The rest can stay blank, and take no time."""
    tests = "".join(test.source for test in room.tests.values() if test.exercise == exercise)
    needed = [n for n, cell in room.coded.items() if any(f'"{f}"' in tests for f in cell.names)]
    for name in (needed := [exercise, *needed]):
        reads = code.read_names(room.solution[name])
        needed += [n for n, cell in room.coded.items() if reads & cell.names and n not in needed]
    return {name: room.solution[name] for name in needed}


def try_bank(assignment, only=None, seeds=range(1)):
    room, entries = classroom(assignment), load_bank(assignment)
    trial = bank.try_bank(room, {n: entries[n] for n in only or entries}, seeds)
    for exercise in only or room.coded:
        found = entries.get(exercise, bank.Entries())
        tuned = any(entry.passes_visible for entry in found.wrong)
        if len(found.wrong) < 3 or len(found.right) < 2 or not tuned:
            trial.faults.append(f"{exercise}: needs 3 wrong (1 passes_visible) and 2 right answers")
    if not only:
        trial.faults += bank.try_junk(room)
        for marks in room.marks([room.solution]):
            if lost := room.losses(marks):
                trial.faults.append(f"the solution loses marks: {show(lost)}")
    return trial
