"""What test cells call. See docs/authors.md."""

from nncourse.checks.failure import CheckFailed, Mistake
from nncourse.checks.models import fitted
from nncourse.checks.running import awaiting_answers, check, summary

__all__ = ["CheckFailed", "Mistake", "awaiting_answers", "check", "fitted", "summary"]
