"""Find what would make an assignment unfair, misleading or too easy to copy."""

import ast
from collections.abc import Iterator

from nncourse.authoring.bank import bank_path, read_bank, try_bank, try_junk
from nncourse.authoring.classroom import Classroom
from nncourse.authoring.leaks import likely_leaks
from nncourse.authoring.stated_points import points_faults
from nncourse.course.assignment import Assignment
from nncourse.course.folder import Course
from nncourse.files import Files
from nncourse.gradebook.records import Mark
from nncourse.gradebook.rubric import rubric_faults
from nncourse.notebook import code


def find_faults(
    course: Course, assignment: Assignment, release: Files, seeds: int = 1
) -> list[str]:
    """Each is a sentence. `seeds` is how many draws of the hidden inputs are tried."""
    room = Classroom(course, assignment)
    faults = [
        *likely_leaks(assignment, release),
        *(fault for master in assignment.notebooks for fault in points_faults(master)),
        *(fault for m in assignment.notebooks for c in m.cells for fault in rubric_faults(c)),
        *_repeated_points(room),
        *_marking_faults(room, seeds),
    ]
    # A broken solution would make every answer of the bank look unfairly marked.
    if not faults and (bank := read_bank(bank_path(course.root, assignment.name))):
        course.log.info("%s: trying its bank of answers.", assignment.name)
        faults = [*try_bank(room, bank, range(seeds)).faults, *try_junk(room)]
    return faults


def _repeated_points(room: Classroom) -> Iterator[str]:
    for name, test in room.tests.items():
        for node in ast.walk(code.parse(test.released)):
            match node:
                case ast.Call(
                    ast.Attribute(ast.Name("checks"), "run"),
                    [_, ast.Constant(stated)],
                ) | ast.Call(
                    ast.Attribute(ast.Name("checks"), "run"),
                    keywords=[ast.keyword("points", ast.Constant(stated))],
                ) if stated != test.points:
                    yield f"`{name}` says points={stated!r}, but the cell gives {test.points:g}."


def _marking_faults(room: Classroom, seeds: int) -> Iterator[str]:
    failed: dict[str, Mark] = {}
    for seed in range(seeds):
        solved, untouched = room.marks([room.solution, {}], seed)
        failed |= {name: mark for name, mark in solved.items() if room.falls_short(name, mark)}
    for name, mark in failed.items():
        yield f"Your solution does not pass the test `{name}`: {mark.message or 'partial credit.'}"
    for name, mark in untouched.items():
        if mark.score:
            yield f"The untouched copy earns {mark.score:g} in the test `{name}`."
    (solved,) = room.as_released().marks([room.solution])
    for name, mark in solved.items():
        if mark.mistake and name not in failed:
            yield f"Your solution fails the visible part of `{name}`: {mark.message}"
