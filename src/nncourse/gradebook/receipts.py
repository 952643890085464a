"""What was collected for an assignment, and from where. Kept in the course's .nncourse folder."""

import shutil
from datetime import datetime
from pathlib import Path

from pydantic import BaseModel, ValidationError

from nncourse import CourseError
from nncourse.course.folder import Course
from nncourse.files import Files, write_whole


class Receipt(BaseModel):
    """One student's. Times are in UTC."""

    key: str = ""  # who the download said they were
    versions: list[str] = []  # digests of their work, the latest last
    recognised: bool = False  # the latest has a notebook of this assignment
    attachment: int = 0
    late: bool | None = None  # Canvas's verdict
    lms_time: str = ""
    time_by_hand: bool = False
    return_prefix: str = ""
    return_suffix: str = ".ipynb"  # of the upload after which Canvas names the feedback
    by_name: bool = False  # these two are as in `Match`
    namesakes: bool = False
    notes: list[str] = []

    download: str = ""  # a digest of the list of files in which the work was last seen
    passed_over: list[str] = []  # digests of later uploads that had no notebook
    work_doubt: str = ""  # why the work collected may not be the work that counts

    group: str = ""  # its name, if the work is a group's
    members: list[str] = []  # the others who share the mark

    extra_days: float = 0  # from `nncourse extend`, which may come before the work
    lms_due: datetime | None = None  # their own deadline in Moodle
    due_doubt: str = ""  # why Moodle's deadline for them is not known
    overruled: bool = False  # `nncourse extend` came after those two, and counts in their place

    @property
    def anonymous(self) -> bool:
        return self.key.startswith("canvas:anon-")


class _Stored(BaseModel):
    students: dict[str, Receipt]
    strays: dict[str, list[tuple[str, str]]]  # (file, sentence), by download
    listed: set[str] = set()  # the students on this assignment's rosters
    exported: dict[str, str] = {}  # each mark and page as it was last exported for the LMS
    corrections: int = 0  # how many later exports have changed any of those
    excused: dict[str, bool] = {}  # from `nncourse excuse`; False once it is undone
    excused_in_lms: set[str] = set()  # as the Canvas gradebook of the last export had it
    waived: set[str] = set()  # their work has no late penalty
    handed_in_lms: set[str] = set()  # a roster gave a time of hand-in for them


class Receipts:
    def __init__(self, course: Course, assignment: str) -> None:
        self._course, self._assignment = course, assignment
        self._state = course.collected(assignment)
        self._path = self._state / "receipts.json"
        try:
            self._stored = _Stored.model_validate_json(self._path.read_bytes())
        except FileNotFoundError:
            self._stored = _Stored(students={}, strays={})
        except ValidationError as error:
            raise CourseError(
                f"{self._path} is damaged. Restore it from a backup; or delete it, grade the "
                "download again, and repeat any `nncourse extend` and `nncourse excuse`."
            ) from error
        self.students, self.strays = self._stored.students, self._stored.strays
        self.listed, self.exported = self._stored.listed, self._stored.exported
        self.excuses, self.excused_in_lms = self._stored.excused, self._stored.excused_in_lms
        self.waived, self.handed_in_lms = self._stored.waived, self._stored.handed_in_lms

    def of(self, student: str) -> Receipt:
        return self.students.setdefault(student, Receipt())

    def is_excused(self, student: str) -> bool:
        return self.excuses.get(student, student in self.excused_in_lms)

    def authors(self, student: str) -> list[str]:
        """Everyone who shares the work that is filed under this id."""
        return [student, *self.students[student].members] if student in self.students else [student]

    def counts_for_nobody(self, student: str) -> bool:
        """Whether every author of the work that is filed under this id is excused."""
        return all(map(self.is_excused, self.authors(student)))

    def is_waived(self, student: str) -> bool:
        """Like an extension, a waiver for one member of a group counts for its work."""
        return not self.waived.isdisjoint(self.authors(student))

    def filed_under(self) -> dict[str, str]:
        """For each member of a group, the fellow member under whose id its work and marks are."""
        return {member: s for s, receipt in self.students.items() for member in receipt.members}

    def with_members[Marks](self, marks: dict[str, Marks]) -> dict[str, Marks]:
        """Give each member of a group its marks, unless they have work of their own."""
        shared = self.filed_under().items()
        return {member: marks[owner] for member, owner in shared if owner in marks} | marks

    def next_correction(self) -> int:
        self._stored.corrections += 1
        return self._stored.corrections

    def folder(self, student: str) -> Path:
        return self._course.submitted(student, self._assignment)

    def save(self) -> None:
        write_whole(self._path, self._stored.model_dump_json(indent=1).encode())

    def file_work(self, student: str, files: Files) -> Path | None:
        """Put work in submitted/. Returns where the work that it replaces is now kept."""
        staged, folder = self._state / "staged", self.folder(student)
        shutil.rmtree(staged, ignore_errors=True)
        staged.mkdir(parents=True)
        for name, content in files.items():
            (staged / name).parent.mkdir(parents=True, exist_ok=True)
            (staged / name).write_bytes(content)
        kept = None
        if folder.exists():
            shelf = self._state / "superseded" / student
            shelf.mkdir(parents=True, exist_ok=True)
            kept = shelf / str(1 + max((int(p.name) for p in shelf.glob("[0-9]*")), default=0))
            shutil.move(folder, kept)
        folder.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(staged, folder)
        return kept and kept.relative_to(self._course.root)

    def stamp(self, student: str, time: datetime) -> None:
        path = self.folder(student) / "timestamp.txt"
        write_whole(path, f"{time:%Y-%m-%d %H:%M:%S} UTC".encode())
