"""Tell the instructor how far grading is, and at the end who needs attention."""

import logging
import sys

from tqdm import tqdm

from nncourse.checks.failure import CHECK_ERROR
from nncourse.gradebook.records import Record
from nncourse.grading.solution import UNRELIABLE

_MOST_LISTED = 50


def printable(text: str) -> str:
    """File names and error messages are the student's: keep their escape codes off the terminal."""
    return "".join(c if c.isprintable() else " " if c.isspace() else "?" for c in text)


class Progress:
    """A bar with the time left on a terminal, and a plain line for each submission elsewhere."""

    def __init__(self, log: logging.Logger, assignment: str, total: int) -> None:
        self._log, self._assignment, self._total = log, assignment, total
        self.done = 0
        shown = total > 0 and sys.stderr.isatty() and log.isEnabledFor(logging.INFO)
        self._bar = tqdm(total=total, desc=assignment, unit="submission") if shown else None

    def advance(self, student: str, records: dict[str, Record]) -> None:
        self.done += 1
        if self._bar:
            self._bar.update()
            return
        score = sum(mark.score or 0 for r in records.values() for mark in r.marks.values())
        failed = any(record.failure for record in records.values())
        result = "could not be graded" if failed else f"{score:g} automatic points"
        where = f"[{self.done}/{self._total}] {self._assignment} {printable(student)}"
        self._log.info("%s: %s", where, result)

    def close(self) -> None:
        if self._bar:
            self._bar.close()


def summarise(log: logging.Logger, records: dict[str, dict[str, Record]], awaiting: int) -> None:
    groups: list[tuple[int, str, dict[str, list[str]]]] = [
        (logging.INFO, "Repaired", {}),
        (logging.WARNING, "Had code stopped", {}),
        (logging.WARNING, "Flagged for a person to decide", {}),
        (logging.ERROR, "Could not be graded, and have no mark", {}),
    ]
    unreliable: set[str] = set()
    for student, notebooks in sorted(records.items()):
        for r in notebooks.values():
            errors = {cell: m.message for cell, m in r.marks.items() if m.mistake == CHECK_ERROR}
            unreliable |= {f"`{cell}`" for cell, text in errors.items() if text == UNRELIABLE}
            broken = [f"`{cell}`: {text}" for cell, text in errors.items() if text != UNRELIABLE]
            asked = r.doubts + broken + r.confirmations()
            kinds = (r.repairs, r.stops, asked, [r.failure] if r.failure else [])
            for (_, _, listed), notes in zip(groups, kinds, strict=True):
                if notes:
                    listed.setdefault(student, []).extend(notes)
    for level, title, listed in groups:
        if listed:
            lines = [printable(f"{who}: {' '.join(notes)}")[:300] for who, notes in listed.items()]
            if level < logging.ERROR and len(lines) > _MOST_LISTED:
                lines[_MOST_LISTED:] = ["… and more: see `nncourse report`."]
            log.log(level, "%s (%d):\n  %s", title, len(listed), "\n  ".join(lines))
    if unreliable:
        log.warning(
            "Nobody's mark is final for %s, which your own solution fails. Mend the source and "
            "grade again, or mend the grader's set-up and add --force.",
            ", ".join(sorted(unreliable)),
        )
    if awaiting:
        log.info("Awaiting a manual mark: %d. Run `nncourse mark`, or use formgrader.", awaiting)
