"""Ask a person about a whole submission, in the place where they mark it."""

from nncourse.course.assignment import Assignment, Master
from nncourse.gradebook.records import Record
from nncourse.grading.graded_notebook import with_questions, write_notebook
from nncourse.grading.job import Graded
from nncourse.repair.rebuild import untouched

UNTOUCHED = "No answer is filled in, so this may be the wrong file."


def doubt_if_untouched(
    assignment: Assignment, records: dict[str, Record], earlier: dict[str, Record]
) -> None:
    """Doubt one mark, so that one click confirms the total. `earlier` has the other notebooks."""
    known = earlier | records
    if not all(m.name in known and _is_blank(m, known[m.name]) for m in assignment.notebooks):
        return
    for master in assignment.notebooks:
        record = records.get(master.name)
        if record and record.unanswered and (cell := _first_with_points(master)):
            record.doubts.append(UNTOUCHED)
            record.marks[cell].doubtful = True
            return


def _is_blank(master: Master, record: Record) -> bool:
    handed_in = any(mark.basis for mark in record.marks.values())
    return not record.failure and (not handed_in or set(master.solutions) <= {*record.unanswered})


def _first_with_points(master: Master) -> str:
    return next((cell.grade_id for cell in master.graded_cells if cell.points), "")


def show_questions(master: Master, graded: Graded) -> None:
    """Put what is to be confirmed at the top of the notebook that formgrader shows."""
    record = graded.record
    asked = record.confirmations()
    if UNTOUCHED in record.doubts:
        asked.append(f"{UNTOUCHED} To confirm its total, mark `{_first_with_points(master)}`.")
    if not graded.notebook and (asked or record.failure):  # or formgrader has nothing to open
        graded.notebook = write_notebook(master, untouched(master).cells, record, set())
    if asked:
        graded.notebook = with_questions(graded.notebook, asked)
