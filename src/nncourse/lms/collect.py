"""Put a download's work in submitted/, and account for every file in it."""

from collections import Counter
from datetime import datetime
from pathlib import Path

from nncourse import CourseError
from nncourse.course.assignment import Assignment
from nncourse.course.folder import Course
from nncourse.files import digest, digest_files, write_whole
from nncourse.gradebook.lateness import LatePolicy
from nncourse.gradebook.receipts import Receipt, Receipts
from nncourse.lms.download import Entry, open_download
from nncourse.lms.enrol import enrol
from nncourse.lms.naming import HandIn, sort_by_student
from nncourse.lms.roster import Roster
from nncourse.lms.unpack import LITTER, Fate, Unpacked
from nncourse.spreadsheet import as_csv

_OLDER = "This download has an older version."
_NO_NOTEBOOK = "A later upload has no readable notebook of the assignment."
_SAME_DOWNLOAD = (
    "The roster shows a later hand-in, but the download is the same as before. Grade a new one."
)


def collect(course: Course, assignment: Assignment, download: Path, roster: Roster | None) -> None:
    name, policy = assignment.name, LatePolicy(course.config)
    if course.root.resolve().is_relative_to(download.resolve()):
        raise CourseError(f"{download} holds the course itself. Name the download's own folder.")
    receipts = Receipts(course, name)
    with open_download(download) as entries:
        hand_ins, strays = sort_by_student(entries, [name, *(m.name for m in assignment.notebooks)])
        _refuse_unrelated(download, hand_ins, assignment)
        enrolled = enrol(course, name, receipts, roster, hand_ins)
        listed, handed_in = enrolled.listed, enrolled.handed_in
        owned = {hand_in.key for hand_in in handed_in.values()}
        strays += [upload.entry for h in hand_ins if h.key not in owned for upload in h.uploads]

        account = [("", _stray(entry)) for entry in strays]
        receipts.strays[download.resolve().name] = [
            (fate.file, f"Set aside. {fate.reason}") for _, fate in account if fate.needs_person
        ]
        listing = digest(*(f"{entry.path} {entry.size}" for entry in entries))
        try:
            for student, hand_in in handed_in.items():
                work = Unpacked(hand_in.uploads, assignment)
                time, doubt = None, []
                if student in listed and listed[student].time:
                    try:
                        time = policy.read(listed[student].time)
                    except CourseError as error:
                        doubt = [f"The roster's time of hand-in was not used: {error}"]
                _receive(receipts, student, hand_in, work, time, listing)
                receipts.of(student).notes += doubt
                account += [(student, fate) for fate in work.fates]
        finally:
            receipts.save()

    path = course.root / "reports" / f"{name}-files.csv"
    rows = sorted((fate.file, student, fate.outcome, fate.reason) for student, fate in account)
    write_whole(path, as_csv([("file", "student", "outcome", "reason"), *rows]))
    outcomes = Counter(fate.outcome for _, fate in account)
    counts = ", ".join(f"{count} {outcome}" for outcome, count in sorted(outcomes.items()))
    course.log.info("Students: %d. Files: %s. See %s", len(handed_in), counts, path)


def _refuse_unrelated(download: Path, hand_ins: list[HandIn], assignment: Assignment) -> None:
    """Before anything is changed: it is easy to pick up another week's download."""
    if not hand_ins:
        raise CourseError(
            f"{download} holds no student's work. Give a Canvas or Moodle download, or a folder "
            "with a notebook or a folder named after each student."
        )
    if all(hand_in.only_documents for hand_in in hand_ins):
        return  # nothing tells which week they are from, and a person will look at each
    plausible = 0
    for hand_in in hand_ins:
        work = Unpacked(hand_in.uploads, assignment)
        plausible += work.plausible
        if work.recognised or 2 * plausible > len(hand_ins):
            return
    reasons = "".join(f" {f.file!r}: {f.reason}" for f in work.fates[:3] if f.needs_person)
    raise CourseError(f"{download} holds no notebook of {assignment.name}.{reasons}")


def _stray(entry: Entry) -> Fate:
    if entry.is_litter:
        return Fate(str(entry.path), "set aside", LITTER)
    reason = "Its name does not say whose it is."
    return Fate(str(entry.path), "set aside", reason, needs_person=True)


def _receive(
    receipts: Receipts,
    student: str,
    hand_in: HandIn,
    work: Unpacked,
    time: datetime | None,
    listing: str,
) -> None:
    """File the work if it is new. Work seen before is left alone, as it may have been mended."""
    receipt, content = receipts.of(student), digest_files(work.files)
    attachment = hand_in.uploads[0].attachment
    notes = []
    present = receipts.folder(student).exists()
    if present and (reason := _why_older(receipt, content, work, attachment, time)):
        for fate in work.fates:
            if fate.outcome == "graded":
                fate.outcome, fate.reason = "superseded", reason
        receipt.notes = [*_noteworthy(work), f"The work collected earlier stands. {reason}"]
        if reason == _NO_NOTEBOOK and content not in receipt.passed_over:
            receipt.passed_over.append(content)
            receipt.work_doubt, receipt.lms_time = reason, str(time or receipt.lms_time)
        return
    if not present or receipt.versions[-1:] != [content]:
        receipt.versions.append(content)
        receipt.lms_time, receipt.time_by_hand, receipt.late = "", False, None
        receipt.work_doubt = ""
        if kept := receipts.file_work(student, work.files):
            notes.append(f"This replaces earlier work, which is kept in {kept}.")
    receipt.recognised = work.recognised
    if hand_in.lms or not receipt.return_prefix:  # e-mailed work is still returned through the LMS
        receipt.key, receipt.attachment = hand_in.key, attachment
        receipt.return_prefix, receipt.return_suffix = hand_in.returned_as
    if hand_in.late is not None:
        receipt.late = hand_in.late
    if receipt.download != listing and receipt.work_doubt == _SAME_DOWNLOAD:
        receipt.work_doubt = ""
    if time:
        if receipt.download == listing and "" < receipt.lms_time < str(time):
            receipt.work_doubt = _SAME_DOWNLOAD
        elif receipt.lms_time not in ("", str(time)):
            notes.append("The time of hand-in changed but the files did not. Is the download old?")
        receipt.lms_time = str(time)
        if not receipt.time_by_hand:
            receipts.stamp(student, time)
    receipt.download, receipt.notes = listing, [*_noteworthy(work), *notes]


def _why_older(
    receipt: Receipt, content: str, work: Unpacked, attachment: int, time: datetime | None
) -> str:
    """Why the work now in submitted/ should stay; empty if it should not."""
    if receipt.versions[-1:] == [content]:
        return ""
    if attachment and receipt.attachment not in (0, attachment):
        older = attachment < receipt.attachment
    elif time and receipt.lms_time and str(time) != receipt.lms_time:
        older = str(time) < receipt.lms_time
    else:
        older = content in receipt.versions
    if older:
        return _OLDER
    return (
        _NO_NOTEBOOK if not work.recognised and (receipt.recognised or not receipt.versions) else ""
    )


def _noteworthy(work: Unpacked) -> list[str]:
    return [f"{f.file} was {f.outcome}. {f.reason}" for f in work.fates if f.needs_person]
