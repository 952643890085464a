"""What late work costs, and how times are read."""

import math
import re
from datetime import UTC, datetime, tzinfo

import dateparser
from dateutil import tz
from nbgrader import api
from nbgrader.plugins import LateSubmissionPlugin
from nbgrader.preprocessors import AssignLatePenalties
from sqlalchemy import select
from sqlalchemy.orm import joinedload
from traitlets import Float, TraitError, Unicode
from traitlets.config import Config

from nncourse import CourseError
from nncourse.course.folder import Course
from nncourse.gradebook.receipts import Receipts

_DAY = 86_400


class PerDayPenalty(LateSubmissionPlugin):
    percent_per_day = Float(
        0, min=0, max=100, help="The share of the earned mark lost for each day or part of one."
    ).tag(config=True)
    grace_minutes = Float(0, min=0, help="Days are counted from this long after the deadline.").tag(
        config=True
    )
    timezone = Unicode(
        "", help="The zone of times that name none, such as Europe/Paris; this computer's if empty."
    ).tag(config=True)

    def late_submission_penalty(
        self, student_id: str, score: float, total_seconds_late: float
    ) -> float | None:
        days = math.ceil((total_seconds_late - 60 * self.grace_minutes) / _DAY)
        if days <= 0:
            return None
        if self.penalty_method == "zero":
            return score
        return min(score, round(score * days * self.percent_per_day / 100, 2)) or None


class LatePolicy:
    """A course's settings for late work. As in nbgrader, a time without a zone is in UTC."""

    def __init__(self, config: Config) -> None:
        try:
            ours = PerDayPenalty(parent=(settings := AssignLatePenalties(config=config)))
        except TraitError as error:
            raise CourseError(f"nbgrader_config.py cannot be used: {error}") from error
        own_plugin = settings.plugin_class not in (PerDayPenalty, LateSubmissionPlugin)
        self.penalises = own_plugin or ours.percent_per_day > 0 or ours.penalty_method == "zero"
        self._plugin = settings.plugin_class(parent=settings)
        zone = tz.gettz(ours.timezone or None)
        if zone is None:
            raise CourseError(f"The time zone {ours.timezone!r} is unknown. Try, say, Asia/Tokyo.")
        self._zone: tzinfo = zone

    def penalty(self, student: str, score: float, seconds_late: float) -> float:
        """The points that one notebook loses, by nbgrader's late plugin."""
        lost = seconds_late and self._plugin.late_submission_penalty(student, score, seconds_late)
        return max(0, min(lost or 0, score))

    def read(self, text: str) -> datetime:
        """A date with a time of day, in any of the languages that Moodle writes them in."""
        readings: set[datetime | None] = set()
        if re.search(r"\d:\d\d", text) and len(text) < 100:
            strict = {"STRICT_PARSING": True, "PARSERS": ["absolute-time"]}
            orders = ["YMD"] if re.match(r"\s*\d{4}\D", text) else ["DMY", "MDY"]
            readings = {dateparser.parse(text, settings=strict | {"DATE_ORDER": o}) for o in orders}
        times = [reading for reading in readings if reading]
        if len(times) != 1:
            fault = "could be day/month or month/day" if times else "is not a date with a time"
            raise CourseError(f"{text[:100]!r} {fault}. Write it as 2030-01-31 23:59.")
        time = times[0].replace(tzinfo=times[0].tzinfo or self._zone)
        return time.astimezone(UTC).replace(tzinfo=None)

    def show(self, time: datetime) -> str:
        return f"{time.replace(tzinfo=UTC).astimezone(self._zone):%a %d %b %Y, %H:%M %Z}"


def seconds_late(
    course: Course, gradebook: api.Gradebook, assignment_name: str
) -> dict[str, float]:
    """For each graded student, after any extension. `LatePolicy.penalty` says what it costs."""
    submissions = gradebook.db.scalars(
        select(api.SubmittedAssignment)
        .join(api.Assignment)
        .where(api.Assignment.name == assignment_name)
        .options(joinedload(api.SubmittedAssignment.assignment))
    )
    return {row.student_id: row.total_seconds_late if row.duedate else 0 for row in submissions}


def unsettled_lateness(course: Course, assignment_name: str) -> dict[str, str]:
    """The students whose late penalty cannot be worked out, and how to settle it."""
    if not LatePolicy(course.config).penalises:
        return {}
    with course.gradebook() as gradebook:
        due = gradebook.db.scalar(select(api.Assignment.duedate).filter_by(name=assignment_name))
    receipts, unsettled = Receipts(course, assignment_name), {}
    by_hand = f"`nncourse handed-in {assignment_name} STUDENT TIME`"
    for student, receipt in receipts.students.items():
        folder = receipts.folder(student)
        if receipt.late and not due:
            unsettled[student] = "Canvas marks this work late. Set the deadline: `nncourse due`."
        elif due and folder.exists() and not (folder / "timestamp.txt").exists():
            if receipt.late:
                unsettled[student] = f"Canvas marks this work late. Say when it came: {by_hand}."
            elif receipt.late is None:
                unsettled[student] = (
                    "The time of hand-in is unknown. Grade again with --roster and a table that "
                    f"has it, such as Moodle's worksheet, or use {by_hand}."
                )
    return unsettled
