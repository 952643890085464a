"""The commands for after students have handed in."""

from pathlib import Path

import click

from nncourse.cli.here import this_course
lazy from nncourse import workflow
lazy from nncourse.course.assignment import Assignment
lazy from nncourse.course.folder import Course
lazy from nncourse.course.source import load_assignment
lazy from nncourse.lms import deadlines
lazy from nncourse.lms.enrol import add_roster
lazy from nncourse.reports.class_report import write_report
lazy from nncourse.reports.term import write_term
lazy from nncourse.spreadsheet import read_number

_TABLE = click.Path(exists=True, dir_okay=False, path_type=Path)
_assignment = click.argument("assignment", callback=lambda _, __, text: Path(text).name)


def _load(assignment: str) -> tuple[Course, Assignment]:
    course = this_course()
    return course, load_assignment(course, assignment)


def _exit_if_any(ungraded: list[str]) -> None:
    if ungraded:
        raise click.ClickException(f"Could not be graded: {', '.join(ungraded)}.")


@click.command()
@_assignment
@click.argument("download", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--roster",
    type=_TABLE,
    help="The Canvas gradebook, this assignment's Moodle grading worksheet, or a table of names. "
    "It shows who handed in nothing and tells namesakes apart. Moodle's also has the groups, "
    "the extensions and the times of hand-in.",
)
def grade(assignment: str, download: Path, roster: Path | None) -> None:
    """Grade a download; write the feedback and the class report.

    DOWNLOAD is a Canvas or Moodle zip, or a folder with a notebook or a folder named after each
    student. Run it again with a later download: manual marks and earlier work are kept.
    Exits with 1 if anyone's work could not be graded.
    """
    _exit_if_any(workflow.grade_download(*_load(assignment), download, roster))


@click.command()
@_assignment
@click.argument("worksheet", type=_TABLE, required=False)
@click.option("--column", default="", help="The heading to fill in, if its name does not tell.")
@click.option(
    "--out-of",
    type=click.FloatRange(0, 10**6, min_open=True),
    help="The assignment's points in the LMS, if WORKSHEET does not say.",
)
@click.option(
    "--provisional",
    is_flag=True,
    help="Also pack the feedback of work that you have yet to mark, labelled as provisional.",
)
def export(
    assignment: str, worksheet: Path | None, column: str, out_of: float | None, provisional: bool
) -> None:
    """Write marks and feedback to exports/, ready to upload.

    WORKSHEET is the Canvas gradebook or Moodle grading worksheet that you downloaded. Without it,
    you get a plain table with a column for each exercise. Marks that are not final are left
    out, and you are told whose and why. A later export also writes files of only what changed.
    """
    if (column or out_of) and not worksheet:
        raise click.UsageError("--column and --out-of need a WORKSHEET.")
    workflow.export(*_load(assignment), worksheet, column, out_of, provisional)


@click.command()
@click.argument("table", type=_TABLE)
def roster(table: Path) -> None:
    """Add a class list to the gradebook, and print each student's id.

    TABLE is a Canvas gradebook, a Moodle grading worksheet, or a CSV or Excel table with some of
    the columns Name, First name, Last name, Email and ID.
    """
    for student, person in add_roster(this_course(), table).items():
        click.echo(f"{student}\t{person.name}\t{person.email}")


@click.command()
@_assignment
@click.argument("time")
def due(assignment: str, time: str) -> None:
    """Set an assignment's deadline.

    TIME is such as "2030-01-31 23:59", in this computer's time zone unless it names another or
    c.PerDayPenalty.timezone is set.
    """
    click.echo(deadlines.set_due(*_load(assignment), time))


@click.command()
@_assignment
@click.argument("student")
@click.argument("days", type=click.FloatRange(0, 366))
def extend(assignment: str, student: str, days: float) -> None:
    """Give a student more days, before or after they hand in.

    STUDENT is an id, an e-mail address or a name. DAYS replaces any earlier extension, also
    one already read from Moodle; 0 takes it back.
    """
    click.echo(deadlines.extend(*_load(assignment), student, days))


@click.command()
@_assignment
@click.argument("student")
@click.option("--penalty", is_flag=True, help="Only waive the late penalty: the mark still counts.")
@click.option("--undo", is_flag=True, help="Take back the excuse, or with --penalty the waiver.")
def excuse(assignment: str, student: str, penalty: bool, undo: bool) -> None:
    """Excuse a student from an assignment, or waive their late penalty.

    An excused assignment is left out of the student's total for the term. STUDENT is as for
    `extend`. Export again to tell the LMS.
    """
    click.echo(workflow.excuse(*_load(assignment), student, penalty, undo))


@click.command("handed-in")
@_assignment
@click.argument("student")
@click.argument("time")
def handed_in(assignment: str, student: str, time: str) -> None:
    """Record when a student handed in, as the LMS shows it.

    A Canvas download says only that work is late. STUDENT is as for `extend`, TIME as for `due`.
    """
    _exit_if_any(workflow.grade_with_time(*_load(assignment), student, time))


@click.command()
@_assignment
def report(assignment: str) -> None:
    """Write the class report to reports/ASSIGNMENT.html.

    It shows the marks as they are now, so run it again after marking. Open it in JupyterLab or
    in a browser.
    """
    click.echo(f"Class report: {write_report(*_load(assignment))}")


def _weights(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, float]:
    weights: dict[str, float] = {}
    for text in given:
        name, _equals, number = text.rpartition("=")
        if not name or (weight := read_number(number)) is None:
            raise click.BadParameter(f"{text!r} is not like 01-neurons=2, with a number from 0 up.")
        if weights.setdefault(name, weight) != weight:
            raise click.BadParameter(f"{name} is given two weights.")
    return weights


@click.command()
@click.option(
    "--weight",
    "weights",
    metavar="ASSIGNMENT=NUMBER",
    multiple=True,
    callback=_weights,
    help="Repeat it for each assignment. 0 leaves one out. Once any is above 0, those that you do "
    "not name weigh 1. Until then, each weighs its points.",
)
@click.option(
    "--drop-lowest",
    type=click.IntRange(0),
    default=0,
    help="Leave out this many of each student's lowest percentages.",
)
@click.option(
    "--missing-as-zero",
    is_flag=True,
    help="Count overdue work as 0 even where it may have come under another name.",
)
def term(weights: dict[str, float], drop_lowest: int, missing_as_zero: bool) -> None:
    """Write every student's marks and total to exports/term.csv.

    A student has a total once every mark that counts is final. Missing work counts as 0, and
    their row says so. 00-warmup is practice, and counts only if you give it a weight.
    """
    write_term(this_course(), weights, drop_lowest, missing_as_zero)


COMMANDS = [grade, report, export, term, roster, due, extend, excuse, handed_in]
