"""Commands for either side of grading: handing out, choosing data, reporting, and the demo."""

from pathlib import Path

import click

from nncourse import CourseError
from nncourse.doctor import doctor

SENSOR_ASSIGNMENT = "06-soft-sensor"


@click.command()
@click.argument("folder", required=False, type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--course",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Also release this course's assignments, and grade 01-neurons and 06-soft-sensor. "
    "The course itself is only read.",
)
def demo(folder: Path | None, course: Path | None) -> None:
    """Grade a sample class from start to finish, in a scratch course.

    FOLDER must be new or empty. Without it, a temporary folder is made and kept.
    """
    from nncourse.demo.flow import run_demo

    run_demo(folder, course)


@click.command()
@click.argument("assignments", nargs=-1, metavar="[ASSIGNMENT]...")
def handout(assignments: tuple[str, ...]) -> None:
    """Zip released notebooks with all that a student needs to run them.

    Takes every assignment unless some are named. Library versions are pinned to those installed
    here, so run it where you grade. A release that is missing, differs from its source, or holds
    a solution or hidden test is refused.
    """
    from nncourse.authoring.handout import write_handout
    from nncourse.course.folder import Course

    names = [Path(assignment).name for assignment in assignments]
    click.echo(f"Give students {write_handout(Course.load(Path.cwd()), names)}")


@click.command()
@click.argument("assignment")
def report(assignment: str) -> None:
    """Write the class report to reports/ASSIGNMENT.html.

    It shows the marks as they are now, so run it again after marking in formgrader. If JupyterLab
    is not at http://localhost:8888, set c.ClassReport.jupyter_url in nbgrader_config.py.
    """
    from nncourse.course.folder import Course
    from nncourse.course.source import load_assignment
    from nncourse.reports.class_report import write_report

    course = Course.load(Path.cwd())
    source = load_assignment(course, Path(assignment).name)
    click.echo(f"Class report: {write_report(course, source)}")


@click.command()
@click.argument(
    "file", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.option("--target", metavar="COLUMN", help="The column to predict.")
@click.option("--ignore", metavar="COLUMN", multiple=True, help="Leave out a column; repeatable.")
@click.option("--reset", is_flag=True, help="Go back to the course's own table.")
def sensors(file: Path | None, target: str | None, ignore: tuple[str, ...], reset: bool) -> None:
    """Teach 06-soft-sensor on your own CSV file or Excel workbook.

    FILE is copied, as sensors.csv, beside the notebook in source/ and release/. Do this before
    `nncourse handout`, so that students and the grader have the same table.
    """
    if (file or target or ignore) if reset else not file:
        raise click.UsageError("Give either a FILE, or --reset alone.")

    from nncourse.course.folder import Course
    from nncourse.course.sensor_table import use_sensor_table
    from nncourse.datasets import SENSOR_FILE
    from nncourse.files import write_whole

    course = Course.load(Path.cwd())
    source, release = course.source(SENSOR_ASSIGNMENT), course.release(SENSOR_ASSIGNMENT)
    if not source.is_dir():
        raise CourseError(f"There is no {source}. Run this in the course folder.")
    if file:
        click.echo(use_sensor_table(file, source, target, ignore))
        if release.is_dir():
            write_whole(release / SENSOR_FILE, (source / SENSOR_FILE).read_bytes())
    else:
        for folder in source, release:
            (folder / SENSOR_FILE).unlink(missing_ok=True)
        click.echo(f"{SENSOR_ASSIGNMENT} uses the course's own table.")


COMMANDS: list[click.Command] = [demo, doctor, handout, report, sensors]
