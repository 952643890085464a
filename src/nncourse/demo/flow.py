"""Release, collect, grade, mark, report and export, in a course folder made for the purpose."""

import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from nncourse import CourseError, bundled
from nncourse.course.assignment import Assignment
from nncourse.course.folder import Course
from nncourse.course.source import load_assignment
from nncourse.demo import sample_class
from nncourse.gradebook.marks import read_marks
from nncourse.gradebook.rubric import ManualMark
from nncourse.grading.confirming import UNTOUCHED
from nncourse.lms.collect import collect
from nncourse.lms.roster import read_roster
from nncourse.marking.session import Change, Session
from nncourse.reports.class_report import write_report
from nncourse.sandbox.probe import obstacle
from nncourse.spreadsheet import points
from nncourse.workflow import export

_WARM_UP = "00-warmup"
GRADED = (_WARM_UP, "01-neurons", "06-soft-sensor")

_CONFIG = """\
from pathlib import Path

from nncourse.course import configure

c = get_config()
configure(c)

# Spelled out, so that settings in ~/.jupyter cannot point the demo at a real course.
c.CourseDirectory.course_id = "demo"
c.CourseDirectory.root = str(Path(__file__).resolve().parent)
c.CourseDirectory.db_url = f"sqlite:///{c.CourseDirectory.root}/gradebook.db"
"""
_UNCONFINED = """
# This system cannot confine submissions. The demo's own are harmless; real ones may not be.
c.Grader.confine = False
"""


def run_demo(folder: Path | None, real_course: Path | None) -> None:
    sources = _sources(real_course)
    course = scratch_course(folder, sources)
    _nbgrader(course, "generate_assignment", "*", "--log-level=WARN")
    click.echo(f"Released {', '.join(sources)}.")

    reports = []
    for name in filter(sources.__contains__, GRADED):
        banks = real_course / "tests/bank" if real_course and name != _WARM_UP else None
        reports.append(_one_week(course, name, (banks or Path(__file__).parent) / f"{name}.toml"))

    click.secho("\nWhere to look", bold=True)
    click.echo(f"Each student's feedback:  {course.root / 'feedback'}")
    click.echo(f"Marks for Canvas:         {course.root / 'exports'}")
    click.echo("The class report, for your browser:")
    for report in reports:
        click.echo(f"  {report.as_uri()}")
    click.secho("\nSome answers are left for you to mark", bold=True)
    # In full, since `make demo` leaves the environment inactive.
    command = shlex.quote(shutil.which("nncourse", path=Path(sys.executable).parent) or "nncourse")
    click.echo(f"  cd {shlex.quote(str(course.root))} && {command} mark {_WARM_UP}")


def _sources(real_course: Path | None) -> dict[str, Path]:
    sources = {_WARM_UP: bundled(f"source/{_WARM_UP}")}
    if real_course:
        course = Course.load(real_course)
        if not course.assignments():
            raise CourseError(f"{real_course} is not a course folder: it has no assignments.")
        sources |= {name: course.source(name) for name in course.assignments()}
    return sources


def scratch_course(folder: Path | None, sources: dict[str, Path]) -> Course:
    folder = folder or Path(tempfile.mkdtemp(prefix="nncourse-demo-"))
    if folder.exists() and any(folder.iterdir()):
        raise CourseError(f"{folder} is not empty. Name a new folder, or none.")
    if any(folder.resolve().is_relative_to(source.resolve()) for source in sources.values()):
        raise CourseError(f"{folder} is inside an assignment. Name a folder elsewhere, or none.")
    folder.mkdir(parents=True, exist_ok=True)
    click.echo(f"A scratch course in {folder}. Its students are made up, their work model-written.")

    why_not = obstacle()
    if why_not:
        click.echo(
            f"Submissions cannot be confined here: {why_not}\n"
            "The sample class is harmless, so the scratch course sets c.Grader.confine = False."
        )
    (folder / "nbgrader_config.py").write_text(_CONFIG + (_UNCONFINED if why_not else ""))
    course = Course.load(folder)
    for name, source in sources.items():
        shutil.copytree(source, course.source(name), ignore=shutil.ignore_patterns(".*"))
    return course


def _one_week(course: Course, name: str, bank: Path) -> Path:
    """The steps of `nncourse grade` and `nncourse export`, one at a time. Returns the report."""
    click.secho(f"\n{name}", bold=True)
    assignment, downloads = load_assignment(course, name), course.root / "downloaded" / name
    file = f"{assignment.notebooks[0].name}.ipynb"
    work = sample_class.sample_notebooks(
        course.source(name) / file, course.release(name) / file, bank
    )
    sample_class.write_canvas_files(work, file, assignment.full_marks, downloads)
    gradebook = downloads / sample_class.GRADEBOOK

    collect(course, assignment, downloads / sample_class.DOWNLOAD, read_roster(gradebook))
    _nbgrader(course, "autograde", name)
    _mark_written_answers(course, assignment)
    export(course, assignment, gradebook)  # writes the feedback too
    _print_marks(course, assignment)
    return write_report(course, assignment)


def _nbgrader(course: Course, *arguments: str) -> None:
    command = shlex.join(["nbgrader", *arguments])
    click.echo(f"$ {command}")
    if subprocess.run([sys.executable, "-m", "nbgrader", *arguments], cwd=course.root).returncode:
        raise CourseError(f"`{command}` failed in {course.root}; its messages are above.")


def _mark_written_answers(course: Course, assignment: Assignment) -> None:
    """Stand in for the marker, and leave some for whoever runs the demo."""
    session, changes = Session(course, assignment.name), []
    own_words = sample_class.OWN_WORDS.values()
    for topic in (topic for topic in session.topics.values() if topic.is_written):
        answers = [a for a in session.answers(topic) if a.awaiting]
        seen = {a.first.id: a.version for a in answers if a.text.plain not in own_words}
        changes.append(Change(topic.key, seen, ManualMark(topic.rubric.points), "the demo"))
    session.save(changes)
    click.echo("The demo gives full marks to the written answers that it knows to be right.")


def _print_marks(course: Course, assignment: Assignment) -> None:
    click.echo()
    everyone = read_marks(course, assignment)
    width = max(map(len, everyone))
    for student, marks in everyone.items():
        records = marks.records.values()
        remarks = [mark.mistake for record in records for mark in record.marks.values()]
        remarks += ["untouched" for record in records if UNTOUCHED in record.doubts]
        remarks += ["code stopped" for record in records if record.stops]
        remarks += ["file repaired" for record in records if record.repairs]
        score = f"{points(marks.score):>4} of {points(assignment.full_marks)}"
        told = ", ".join(filter(None, dict.fromkeys([*remarks, marks.not_final])))
        click.echo(f"  {student:{width}} {score}  {told}".rstrip())
