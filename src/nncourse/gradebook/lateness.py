"""What late work costs, and how times are read."""

import math
import re
from datetime import UTC, datetime, tzinfo

import dateparser
from dateutil import tz
from nbgrader.plugins import LateSubmissionPlugin
from nbgrader.preprocessors import AssignLatePenalties
from traitlets import Float, TraitError, Unicode
from traitlets.config import Config

from nncourse import CourseError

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
        zone = tz.gettz(ours.timezone or None)
        if zone is None:
            raise CourseError(f"The time zone {ours.timezone!r} is unknown. Try, say, Asia/Tokyo.")
        self._zone: tzinfo = zone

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
