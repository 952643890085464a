"""The commands for before students start: writing, verifying and handing out an assignment."""

from pathlib import Path

import click

from nncourse import CourseError
from nncourse.cli.here import this_course
lazy from nncourse.authoring import assignments, steps
lazy from nncourse.course.sensor_table import use_sensor_table
lazy from nncourse.datasets import SENSOR_FILE
lazy from nncourse.files import write_whole

_assignments = click.argument(
    "assignments",
    nargs=-1,
    metavar="[ASSIGNMENT]...",
    callback=lambda _, __, names: sorted({Path(name).name for name in names}),
)


@click.command()
@click.argument("name")
def new(name: str) -> None:
    """Start an assignment, as a copy of the warm-up to edit."""
    notebook = assignments.start(this_course(), name)
    click.echo(f"Edit {notebook}, then run `nncourse verify {name}`.")


@click.command()
@click.argument("old")
@click.argument("new")
def rename(old: str, new: str) -> None:
    """Rename an assignment, with its release, submissions, marks and feedback."""
    assignments.rename(this_course(), Path(old).name, new)
    click.echo(f"{Path(old).name} is now {new}.")


@click.command()
@_assignments
@click.option(
    "--seeds", type=click.IntRange(1, 100), default=1, help="How many draws of the hidden inputs."
)
def verify(assignments: list[str], seeds: int) -> None:
    """Prove that assignments are ready for students. Takes all unless some are named.

    The solution must earn every automatic point, and the untouched copy none. Stated points must
    agree with the cells, and nothing hidden may be in the release. A bank of answers in
    tests/bank is tried too. No file is changed. Exits with 1 on a fault.
    """
    steps.verify(this_course(), assignments, seeds)


@click.command()
@_assignments
@click.option("--anyway", is_flag=True, help="Hand out despite faults, other than a sure leak.")
def handout(assignments: list[str], anyway: bool) -> None:
    """Verify and release assignments, and zip them for students. Takes all unless some are named.

    Each notebook in the zip runs alone, on any Python with the usual libraries. The zip also has
    the student guide, and set-up steps with the library versions that are installed here.
    """
    click.echo(f"Give students {steps.hand_out(this_course(), assignments, anyway)}")


@click.command()
@click.argument(
    "file", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.option("--target", metavar="COLUMN", help="The column to predict.")
@click.option("--ignore", metavar="COLUMN", multiple=True, help="Leave out a column; repeatable.")
@click.option("--reset", is_flag=True, help="Go back to the course's own table.")
def sensors(file: Path | None, target: str | None, ignore: tuple[str, ...], reset: bool) -> None:
    """Teach the soft-sensor assignment on your own CSV file or Excel workbook.

    FILE is copied, as sensors.csv, beside the notebook in source/ and release/. Do this before
    `nncourse handout`, so that students and the grader have the same table.
    """
    if (file or target or ignore) if reset else not file:
        raise click.UsageError("Give either a FILE, or --reset alone.")

    course = this_course()
    names = [
        name
        for name in course.assignments()
        if any(b"load_sensors" in path.read_bytes() for path in course.source(name).glob("*.ipynb"))
    ]
    if not names:
        raise CourseError("No assignment here calls `load_sensors`. Run this in the course folder.")
    for name in names:
        source, release = course.source(name), course.release(name)
        if file:
            click.echo(use_sensor_table(file, source, target, ignore))
            if release.is_dir():
                write_whole(release / SENSOR_FILE, (source / SENSOR_FILE).read_bytes())
        else:
            for folder in source, release:
                (folder / SENSOR_FILE).unlink(missing_ok=True)
            click.echo(f"{name} uses the course's own table.")


COMMANDS: list[click.Command] = [new, rename, verify, handout, sensors]
