"""What late work costs, and how times are read."""

import math
import os
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo

from dateutil import tz
from nbgrader import api
from nbgrader.plugins import LateSubmissionPlugin
from nbgrader.preprocessors import AssignLatePenalties
from sqlalchemy import select
from traitlets import Float, TraitError, Unicode
from traitlets.config import Config
lazy import dateparser

from nncourse import CourseError
from nncourse.course.folder import Course
from nncourse.gradebook.receipts import Receipt, Receipts

_DAY = 86_400
# 14.30, 14 h 30 and 14時30分, but not the middle of 6.5.2030.
_OTHER_CLOCK = re.compile(r"(?<![\d.])(\d{1,2})(?:\.|\s?[hu時时點点시]\s?)(\d\d)[分분]?(?!\.?\d)")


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
        # A container's clock is in UTC wherever its user is.
        self._zone_known = bool(
            ours.timezone or os.getenv("TZ") or not os.getenv("NNCOURSE_CONTAINER")
        )

    def penalty(self, student: str, score: float, seconds_late: float) -> float:
        """The points that one notebook loses, by nbgrader's late plugin."""
        lost = seconds_late and self._plugin.late_submission_penalty(student, score, seconds_late)
        return max(0, min(lost or 0, score))

    def read(self, text: str) -> datetime:
        """A date with a time of day, in any of the languages that Moodle writes them in."""
        readings: set[datetime | None] = set()
        if len(text) < 100 and (plain := _with_colon(text)):
            strict = {"STRICT_PARSING": True, "PARSERS": ["absolute-time"]}
            orders = ["YMD"] if re.match(r"\s*\d{4}\D", text) else ["DMY", "MDY"]
            readings = {
                dateparser.parse(plain, settings=strict | {"DATE_ORDER": o}) for o in orders
            }
        times = [reading for reading in readings if reading]
        if len(times) != 1:
            fault = "could be day/month or month/day" if times else "is not a date with a time"
            raise CourseError(f"{text[:100]!r} {fault}. Write it as 2030-01-31 23:59.")
        if not (times[0].tzinfo or self._zone_known):
            raise CourseError(
                f"{text!r} names no time zone, and the container does not know yours. Put a line "
                'such as `c.PerDayPenalty.timezone = "Europe/Paris"` in nbgrader_config.py.'
            )
        time = times[0].replace(tzinfo=times[0].tzinfo or self._zone)
        return time.astimezone(UTC).replace(tzinfo=None)

    def show(self, time: datetime) -> str:
        return f"{time.replace(tzinfo=UTC).astimezone(self._zone):%a %d %b %Y, %H:%M %Z}"


def _with_colon(text: str) -> str:
    """With the time of day written as 14:30; empty if there is none."""
    if re.search(r"\d:\d\d", text):
        return text
    if not (clocks := list(_OTHER_CLOCK.finditer(text))):
        return ""
    clock = clocks[-1]
    return f"{text[: clock.start()]} {clock[1]}:{clock[2]} {text[clock.end() :]}"


@dataclass(frozen=True)
class _Timing:
    """One graded submission's, unless its penalty is waived."""

    handed_in: datetime | None
    due: datetime  # the assignment's
    extension: timedelta  # granted here, not in the LMS
    receipt: Receipt

    @property
    def deadline(self) -> datetime:
        ours, moodles = self.due + self.extension, self.receipt.lms_due
        return max(ours, moodles) if moodles and not self.receipt.overruled else ours

    @property
    def doubt(self) -> str:
        """Why the deadline is unsure, if it makes a difference."""
        receipt, time = self.receipt, self.handed_in
        if time is None or receipt.overruled:
            return ""
        if receipt.lms_due and receipt.lms_due < min(self.due, time):
            return "Moodle has an earlier deadline for this student than `nncourse due` set."
        return receipt.due_doubt if time > self.deadline else ""


def _timings(gradebook: api.Gradebook, assignment: str, receipts: Receipts) -> dict[str, _Timing]:
    submission, timings = api.SubmittedAssignment, {}
    rows = (
        select(submission.student_id, submission.timestamp, submission.extension)
        .add_columns(api.Assignment.duedate)
        .join(api.Assignment)
        .where(api.Assignment.name == assignment, api.Assignment.duedate.is_not(None))
    )
    graded = gradebook.db.execute(rows).all()
    extensions = {s: timedelta(days=r.extra_days) for s, r in receipts.students.items()}
    extensions |= {row.student_id: row.extension for row in graded if row.extension}
    for student, time, _, due in graded:
        if receipts.is_waived(student):
            continue
        receipt = receipts.students.get(student) or Receipt()
        extension = max(extensions.get(s, timedelta()) for s in [student, *receipt.members])
        timings[student] = _Timing(time, due, extension, receipt)
    return timings


def own_deadline(due: datetime | None, receipt: Receipt) -> datetime | None:
    """For a student who has handed in nothing yet."""
    if due is None:
        return receipt.lms_due
    return _Timing(None, due, timedelta(days=receipt.extra_days), receipt).deadline


def seconds_late(course: Course, gradebook: api.Gradebook, assignment: str) -> dict[str, float]:
    """For the graded students who were late. `LatePolicy.penalty` says what it costs."""
    return {
        student: (timing.handed_in - timing.deadline).total_seconds()
        for student, timing in _timings(gradebook, assignment, Receipts(course, assignment)).items()
        if timing.handed_in and timing.handed_in > timing.deadline
    }


def unsettled_lateness(course: Course, assignment: str) -> dict[str, str]:
    """For whom it is unknown which hand-in counts or what its lateness costs, and how to say."""
    receipts = Receipts(course, assignment)
    handed_in = f"`nncourse handed-in {assignment} STUDENT TIME`"
    unsettled = {
        student: f"{receipt.work_doubt} To count the work in submitted/, use {handed_in}."
        for student, receipt in receipts.students.items()
        if receipt.work_doubt
    }
    if not LatePolicy(course.config).penalises:
        return unsettled
    with course.gradebook() as gradebook:
        due = gradebook.db.scalar(select(api.Assignment.duedate).filter_by(name=assignment))
        timings = _timings(gradebook, assignment, receipts)
    extend = f"`nncourse extend {assignment} STUDENT DAYS`"
    for student, receipt in receipts.students.items():
        folder = receipts.folder(student)
        if receipts.is_waived(student):
            continue
        if receipt.late and not due:
            unsettled[student] = "Canvas marks this work late. Set the deadline: `nncourse due`."
        elif not (due and receipt.versions and folder.exists()):
            continue
        elif not (folder / "timestamp.txt").exists():
            if receipt.late:
                unsettled[student] = f"Canvas marks this work late. Say when it came: {handed_in}."
            elif receipt.late is None:
                unsettled[student] = (
                    "The time of hand-in is unknown. Grade again with --roster and a table that "
                    f"has it, such as Moodle's worksheet, or use {handed_in}."
                )
        elif _in_another_calendar(receipt, due):
            unsettled[student] = f"The roster's year is not the deadline's. Use {handed_in}."
        elif student in timings and (doubt := timings[student].doubt):
            unsettled[student] = f"{doubt} Say how many extra days they have, if only 0: {extend}."
    return unsettled


def _in_another_calendar(receipt: Receipt, due: datetime) -> bool:
    """Moodle can count years as Thailand or Iran does."""
    year = receipt.lms_time[:4]
    return bool(year) and not receipt.time_by_hand and abs(int(year) - due.year) > 100
