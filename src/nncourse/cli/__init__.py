"""The `nncourse` command. Its modules import lazily, so `--help` is quick."""

import logging
from typing import Any

import click

from nncourse import CourseError
from nncourse.cli import authoring, week
from nncourse.cli.demo import demo
from nncourse.cli.mark import mark
from nncourse.doctor import doctor


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (CourseError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands, commands=[*authoring.COMMANDS, *week.COMMANDS, mark, demo, doctor])
@click.version_option(package_name="nncourse")
def main() -> None:
    """Hand out, grade and report on an nbgrader course. Run it in the course folder."""
    log = logging.getLogger("nncourse")
    log.setLevel(logging.INFO)
    log.handlers = [logging.StreamHandler()]
