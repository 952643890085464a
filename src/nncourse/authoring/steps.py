"""From source/ to a handout, by way of a verified release."""

from pathlib import Path

from nncourse import CourseError
from nncourse.authoring import release
from nncourse.authoring.handout import write_handout
from nncourse.authoring.leaks import certain_leaks
from nncourse.authoring.packing import MOST_PACKED_MB, fits_inside
from nncourse.authoring.verify import find_faults
from nncourse.course.assignment import Assignment
from nncourse.course.folder import Course
from nncourse.course.source import load_assignment


def verify(course: Course, names: list[str], seeds: int = 1) -> None:
    faulty = []
    for assignment in _chosen(course, names):
        due = release.generate(course, assignment)
        present = release.released_files(course, assignment.name)
        stale = {f"release/{assignment.name}/{f}": c for f, c in present.items() if due.get(f) != c}
        faults = [*certain_leaks(due | stale), *find_faults(course, assignment, due, seeds)]
        if _reported(course, assignment, faults):
            faulty.append(assignment.name)
        elif present != due:
            course.log.info("Its release is out of date. `nncourse handout` renews it.")
    if faulty:
        raise CourseError(f"Not ready for students: {', '.join(faulty)}.")


def hand_out(course: Course, names: list[str], anyway: bool = False) -> Path:
    assignments, released = _chosen(course, names), {}
    for assignment in assignments:
        files = released[assignment.name] = release.generate(course, assignment)
        leaked = list(certain_leaks(files))
        faulty = _reported(course, assignment, leaked or find_faults(course, assignment, files))
        if leaked or (faulty and not anyway):
            way_out = "" if leaked else " Mend the source, or use --anyway."
            raise CourseError(f"{assignment.name} was not handed out.{way_out}")
    for assignment in assignments:
        release.refresh(course, assignment.name, released[assignment.name])
        if not fits_inside(assignment):
            course.log.warning(
                "%s has more than %d MB of files, so students must keep them beside the notebook.",
                *(assignment.name, MOST_PACKED_MB),
            )
    return write_handout(course.root, assignments, released)


def _chosen(course: Course, names: list[str]) -> list[Assignment]:
    if not (names := names or course.assignments()):
        raise CourseError(f"{course.root} has no assignments. Run this in the course folder.")
    return [load_assignment(course, name) for name in names]


def _reported(course: Course, assignment: Assignment, faults: list[str]) -> bool:
    for fault in faults:
        course.log.error("%s: %s", assignment.name, fault.replace("\n", "\n    "))
    if not faults:
        course.log.info("%s is ready for students.", assignment.name)
    return bool(faults)
