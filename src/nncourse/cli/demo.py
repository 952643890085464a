"""The command that shows a week of teaching on a sample class."""

from pathlib import Path

import click

lazy from nncourse.demo.flow import run_demo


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
    run_demo(folder, course)
