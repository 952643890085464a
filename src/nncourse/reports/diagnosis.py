"""Why a test failed, in the parts that the pages lay out."""

from dataclasses import dataclass

from nbconvert.filters import strip_ansi

from nncourse.checks.failure import SYMPTOMS
from nncourse.course.assignment import MasterCell
from nncourse.gradebook.records import Mark


@dataclass(frozen=True)
class Diagnosis:
    advice: str
    evidence: str = ""
    title: str = ""  # of the check
    mistake: str = ""  # its name, if it is a known one
    hidden: bool = False  # it failed on a case that the student's copy lacks

    @classmethod
    def of(cls, mark: Mark, test: MasterCell) -> Diagnosis:
        """A check's message is its title, advice and evidence. A plain test's has no title."""
        message, advice = strip_ansi(mark.message), strip_ansi(mark.advice)
        title, _, body = message.partition("\n")
        if not (body and (advice or title in test.source)):
            title, body = "", message
        advice = advice or body.partition("\n")[0]
        mistake = "" if mark.mistake in SYMPTOMS else mark.mistake
        return cls(advice, body.removeprefix(advice).strip("\n"), title, mistake, mark.hidden)
