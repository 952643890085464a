"""Write an assignment's marks for the LMS, and pack the feedback to go with them."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from nncourse import CourseError
from nncourse.course.assignment import Assignment
from nncourse.course.folder import Course
from nncourse.files import Files, digest, write_whole, zipped
from nncourse.gradebook.lateness import LatePolicy
from nncourse.gradebook.marks import StudentMarks, read_marks
from nncourse.gradebook.receipts import Receipts
from nncourse.lms.class_list import class_list
from nncourse.lms.enrol import enrol
from nncourse.lms.naming import moodle_prefix
from nncourse.lms.notes import group_note, matched_by_name
from nncourse.lms.returning import FORMATS
from nncourse.lms.roster import Listed, Roster
from nncourse.lms.worksheets import EXCUSED, Worksheet
from nncourse.spreadsheet import as_csv, points

_ANONYMOUS = (
    "Canvas still hides whose work it is, and imports no marks while it does. Post the "
    "assignment's grades in Canvas, even with none entered; then download the submissions and "
    "the gradebook again, and run `nncourse grade` and `nncourse export`. Your marking is kept."
)


class Export:
    """Making one gives misfiled work to its student. Write the feedback before `write`."""

    def __init__(
        self,
        course: Course,
        assignment: Assignment,
        roster: Roster | None = None,
        column: str = "",
        out_of: float | None = None,
    ) -> None:
        name = assignment.name
        if not course.graded_students(name):
            raise CourseError(f"Nothing of {name} is graded yet. Run `nncourse grade`.")
        self._course, self._assignment, self._roster = course, assignment, roster
        self._receipts = Receipts(course, name)
        self._listed: dict[str, Listed] = {}
        self._sheet = None
        if roster:
            self._sheet = Worksheet(roster, name, column, out_of)
            self._listed = enrol(course, name, self._receipts, roster, []).listed
            self._note_excused(self._sheet)
            self._receipts.save()

    def write(self, provisional: bool = False) -> None:
        """With `provisional`, those whose marks only await a person get their feedback too."""
        log, marks = self._course.log, read_marks(self._course, self._assignment)
        if self._roster:
            self._compare(marks, self._roster.path)
        marks = self._receipts.with_members(marks)

        final, returned, held = {}, {}, defaultdict(list)
        for student, result in sorted(marks.items()):
            no_row, excused = self._why_no_row(student), self._receipts.is_excused(student)
            reason = no_row or result.not_final
            ready = not reason or (provisional and result.provisional and not no_row)
            # A group's page would give a mark to a member who is excused.
            if ready and excused == result.excused:
                returned[student] = result
            if excused:
                continue
            if reason:
                lacks = "Provisional feedback and no mark" if ready else "No mark or feedback"
                held[lacks, reason].append(student)
            else:
                final[student] = result
        for (lacks, reason), students in held.items():
            log.warning("%s for %s: %s", lacks, ", ".join(students), reason)
        if not provisional and any(marks[s].provisional for group in held.values() for s in group):
            log.info("To return feedback before the marking is done, add --provisional.")
        for student, receipt in self._receipts.students.items():
            if receipt.group and not receipt.members:
                log.warning("%s: %s", student, group_note(receipt))

        pages = self._pages(returned)
        rows: dict[int, str] = {}
        if self._roster and self._sheet:
            scores = {self._listed[student].row: result.score for student, result in final.items()}
            rows = self._sheet.marks(scores, self._assignment.full_marks, log)
            rows = self._with_excuses(self._roster.lms, self._sheet, rows)
            path = self._save(f"{self._roster.lms}.csv", self._sheet.filled(rows))
        else:
            table = _plain_table(self._course, self._assignment, marks, self._receipts)
            path = self._save("marks.csv", as_csv(table))
        log.info("Final marks for %d of the %d who handed in: %s", len(final), len(marks), path)
        log.info("Their feedback: %s", self._save("feedback.zip", zipped(pages)))
        if self._roster and self._sheet:
            self._write_changes(self._roster.lms, self._sheet, rows, pages)

    def _note_excused(self, sheet: Worksheet) -> None:
        """Canvas's own excuses count too. Ours, and the undoing of either, come first."""
        receipts = self._receipts
        for student, listed in self._listed.items():
            if sheet.shows_excused(listed.row):
                receipts.excused_in_lms.add(student)
            else:
                receipts.excused_in_lms.discard(student)
                if not receipts.excuses.get(student) and not self._sent_excused(sheet, student):
                    receipts.excuses.pop(student, None)  # nothing is left to undo

    def _sent_excused(self, sheet: Worksheet, student: str) -> bool:
        return self._receipts.exported.get(_key(sheet, student)) == EXCUSED

    def _with_excuses(self, lms: str, sheet: Worksheet, rows: dict[int, str]) -> dict[int, str]:
        ours = {s: excused for s, excused in self._receipts.excuses.items() if s in self._listed}
        excused = sorted(student for student in ours if ours[student])
        if lms == "moodle":
            if excused:
                self._course.log.warning(
                    "Excused: %s. Moodle's worksheet cannot say so: tick Exclude for them in the "
                    "gradebook's Single view.",
                    ", ".join(excused),
                )
            return rows
        # An empty cell takes back the excuse of a student who has no mark to put in its place.
        erased = {self._listed[s].row: "" for s in ours if self._sent_excused(sheet, s)}
        return erased | rows | {self._listed[student].row: EXCUSED for student in excused}

    def _compare(self, marks: dict[str, StudentMarks], path: Path) -> None:
        """Hold back the marks that the worksheet shows to be of older work."""
        listed, receipts, log = self._listed, self._receipts, self._course.log
        if listed.keys().isdisjoint(marks):
            hidden = any(receipt.anonymous for receipt in receipts.students.values())
            hint = f" {_ANONYMOUS}" if hidden else ""
            raise CourseError(f"{path} lists none of the students who handed in.{hint}")
        if by_name := matched_by_name(receipts):
            log.warning(by_name)
        policy = LatePolicy(self._course.config)
        for student in marks.keys() & listed.keys():
            if listed[student].time and (collected := receipts.of(student).lms_time):
                with suppress(CourseError):
                    newer = str(policy.read(listed[student].time)) > collected
                    marks[student].handed_in_again = newer
        credited = receipts.with_members(marks)
        if missed := [s for s, row in listed.items() if row.time and s not in credited]:
            log.warning("The LMS has work that was not collected from %s.", ", ".join(missed))

    def _why_no_row(self, student: str) -> str:
        if not self._roster or student in self._listed:
            return ""
        if self._receipts.of(student).anonymous:
            return _ANONYMOUS
        return f"no row of {self._roster.path.name} is known to be theirs"

    def _pages(self, returned: dict[str, StudentMarks]) -> Files:
        """Under the names by which the LMS returns them."""
        pages, unsure, to_rename, known = {}, [], [], class_list(self._course)
        for student, result in returned.items():
            receipt = self._receipts.of(result.student)
            prefix = receipt.return_prefix
            if self._roster and self._roster.lms == "moodle":
                person = self._listed[student].person
                prefix = moodle_prefix(person.name or "Participant", person.alias)
            elif receipt.key.startswith("moodle:") and (receipt.group or student not in known):
                prefix = ""  # its number may be a group's, which Moodle would take for a student's
                unsure.append(student)
            suffix = (
                receipt.return_suffix if prefix and receipt.key.startswith("canvas:") else ".html"
            )
            if suffix not in FORMATS:
                suffix = ".html"
                to_rename.append(student)
            # Canvas takes one file for a whole group, so its members' names come out the same.
            for page in self._course.feedback(result.student, self._assignment.name).glob("*.html"):
                name = f"{prefix or student + '/'}{page.stem}-feedback{suffix}"
                pages[name] = FORMATS[suffix](page.read_bytes())
        if to_rename:
            self._course.log.warning(
                "Canvas will name the feedback of %s after a file of another format. Tell them to "
                "change its ending to .html.",
                ", ".join(to_rename),
            )
        if unsure:
            self._course.log.warning(
                "Moodle cannot return the feedback of %s until you export with its worksheet, "
                "which tells students from groups.",
                ", ".join(unsure),
            )
        return pages

    def _write_changes(
        self, lms: str, sheet: Worksheet, rows: dict[int, str], pages: Files
    ) -> None:
        """Uploading everything again would undo what was since changed by hand in the LMS."""
        before, log = self._receipts.exported, self._course.log
        keys = {row.row: _key(sheet, student) for student, row in self._listed.items()}
        rows = {row: mark for row, mark in rows.items() if before.get(keys[row]) != mark}
        pages = {name: page for name, page in pages.items() if before.get(name) != digest(page)}
        if before and (rows or pages):
            name = f"changes-{self._receipts.next_correction()}"
            paths = [self._save(f"{name}-{lms}.csv", sheet.filled(rows))] if rows else []
            paths += [self._save(f"{name}-feedback.zip", zipped(pages))] if pages else []
            log.info(
                "Changed since the last export: %d marks, %d pages. If you uploaded that export, "
                "upload only %s",
                *(len(rows), len(pages), " and ".join(map(str, paths))),
            )
        elif before:
            log.info("No mark or page has changed since the last export.")
        before |= {keys[row]: mark for row, mark in rows.items()}
        before |= {name: digest(page) for name, page in pages.items()}
        self._receipts.save()

    def _save(self, name: str, content: bytes) -> Path:
        path = self._course.root / "exports" / f"{self._assignment.name}-{name}"
        write_whole(path, content)
        return path


def _key(sheet: Worksheet, student: str) -> str:
    """Of a mark in `Receipts.exported`."""
    return f"{sheet.heading}/{student}"


def _plain_table(
    course: Course, assignment: Assignment, marks: dict[str, StudentMarks], receipts: Receipts
) -> Iterator[list[object]]:
    exercises = {exercise.name: exercise.points for exercise in assignment.exercises()}
    with course.gradebook() as gradebook:
        details = {s.id: [s.last_name, s.first_name, s.email] for s in gradebook.students}

    yield [
        *("student_id", "last_name", "first_name", "email"),
        *exercises,
        *("late_penalty", "score", "max_score", "status"),
    ]
    for student in sorted(details.keys() | marks.keys()):
        numbers, status = [""] * (len(exercises) + 2), "handed in nothing"
        if receipts.is_excused(student):
            status = "excused"
        elif result := marks.get(student):
            status = result.not_final or "final"
            for index, cells in enumerate(exercises.values()):
                if all(map(result.is_settled, cells)):
                    numbers[index] = points(sum(result.scores[cell] for cell in cells))
            if not result.not_final:
                numbers[-2:] = points(result.late_penalty), points(result.score)
        about = details.get(student, [""] * 3)
        yield [student, *about, *numbers, points(assignment.full_marks), status]
