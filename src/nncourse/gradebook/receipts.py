"""What was collected for an assignment, and from where. Kept in the course's .nncourse folder."""

import json
import shutil
from dataclasses import asdict, dataclass, field
from datetime import datetime
from pathlib import Path

from nncourse import CourseError
from nncourse.course.folder import Course
from nncourse.files import Files, write_whole


@dataclass
class Receipt:
    key: str = ""  # who the download said they were
    versions: list[str] = field(default_factory=list)  # digests of their work, the latest last
    recognised: bool = False  # the latest has a notebook of this assignment
    attachment: int = 0
    late: bool | None = None  # Canvas's verdict
    lms_time: str = ""  # in UTC
    time_by_hand: bool = False
    return_prefix: str = ""
    by_name: bool = False  # these two are as in `Match`
    namesakes: bool = False
    notes: list[str] = field(default_factory=list)


class Receipts:
    def __init__(self, course: Course, assignment: str) -> None:
        self._course, self._assignment = course, assignment
        self._state = course.root / ".nncourse" / "collected" / assignment
        self._path = self._state / "receipts.json"
        self.students: dict[str, Receipt] = {}
        self.strays: dict[str, list[list[str]]] = {}  # [file, sentence], by download
        if self._path.exists():
            try:
                stored = json.loads(self._path.read_bytes())
                self.students = {s: Receipt(**r) for s, r in stored["students"].items()}
                self.strays = stored["strays"]
            except (ValueError, TypeError, KeyError) as error:
                raise CourseError(
                    f"{self._path} is damaged. Delete it and grade the download again."
                ) from error

    def of(self, student: str) -> Receipt:
        return self.students.setdefault(student, Receipt())

    def folder(self, student: str) -> Path:
        return self._course.submitted(student, self._assignment)

    def save(self) -> None:
        students = {student: asdict(receipt) for student, receipt in self.students.items()}
        stored = {"students": students, "strays": self.strays}
        write_whole(self._path, json.dumps(stored, indent=1).encode())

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
