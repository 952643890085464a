"""The command for marking by hand."""

from pathlib import Path

import click

from nncourse import CourseError
from nncourse.cli.here import this_course
lazy from nncourse.grading.progress import printable
lazy from nncourse.marking import launch
lazy from nncourse.marking.session import Session
lazy from nncourse.marking.sheets import read_sheet, write_sheets


@click.command()
@click.argument("assignment", callback=lambda _, __, text: Path(text).name)
@click.argument(
    "returned",
    metavar="[SHEET]...",
    nargs=-1,
    type=click.Path(True, dir_okay=False, path_type=Path),
)
@click.option(
    "--sheets",
    metavar="N|sections",
    help="Write marking sheets to exports/: N even ones, or one for each section.",
)
@click.option("--by", default="", help="Who marked each SHEET, in place of its Marker column.")
@click.option("--no-browser", is_flag=True, help="Only print the page's address.")
@click.option("--port", type=click.IntRange(0, 65535), help="For a JupyterLab that it starts.")
@click.option("--allow-root", is_flag=True, help="Let that JupyterLab run as root.")
def mark(
    assignment: str,
    returned: tuple[Path, ...],
    sheets: str | None,
    by: str,
    no_browser: bool,
    port: int | None,
    allow_root: bool,
) -> None:
    """Mark the written answers, and whatever else awaits a person.

    It opens the marking page in the JupyterLab that is running for this course, or starts one.
    With --sheets it writes spreadsheets for assistants to fill in. Name each SHEET that comes
    back to save its marks; it exits with 1 if any row was refused.
    """
    if (sheets and returned) or (by and not returned):
        raise click.UsageError("Give --sheets to write sheets, or SHEET and --by to read them.")
    if sheets is not None and sheets != "sections" and not (sheets.isdecimal() and int(sheets)):
        raise click.UsageError("--sheets takes the number of markers, or the word sections.")
    session = Session(this_course(), assignment)
    if not session.course.graded_students(assignment):
        raise click.ClickException(f"Nothing of {assignment} is graded yet: see `nncourse grade`.")
    if returned:
        _read(session, returned, by)
    elif sheets:
        _write(session, None if sheets == "sections" else int(sheets))
    else:
        options = {
            "--no-browser": no_browser,
            "--allow-root": allow_root,
            f"--port={port}": port is not None,
        }
        _open(session, [option for option, given in options.items() if given])


def _open(session: Session, options: list[str]) -> None:
    course, name = session.course, session.assignment.name
    if address := launch.running_page(course, name):
        click.echo(f"The marking page is at {address}")
        if "--no-browser" not in options:
            launch.open_in_browser(course, address)
    else:
        click.echo("Starting JupyterLab for the marking page. Ctrl-C stops it.")
        launch.serve(name, options)


def _write(session: Session, markers: int | None) -> None:
    for path, rows in write_sheets(session, markers).items():
        click.echo(f"{path}: {rows} to mark")
    click.echo("Send each with the .html file beside it, which has the model answers and pictures.")
    click.echo(f"When they come back: nncourse mark {session.assignment.name} SHEET...")


def _read(session: Session, paths: tuple[Path, ...], by: str) -> None:
    refusals = []
    for path in paths:
        try:
            read = read_sheet(session, path, by)
        except CourseError as error:
            refusals.append(str(error))
            continue
        click.echo(f"{path}: answers marked: {read.marked}; rows left blank: {read.blank}.")
        refusals += [f"{path}, {refusal}" for refusal in read.refusals]
    if refusals:
        raise click.ClickException(
            "\n  ".join(["These were not saved:", *map(printable, refusals)])
        )
