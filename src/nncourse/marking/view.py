"""What the page is sent. Fields that end in `html` are inert; the rest is plain text."""

import base64
import mimetypes
import re
from collections import Counter
from dataclasses import asdict
from itertools import groupby
from pathlib import PurePosixPath

from markupsafe import Markup
from nbconvert.filters import strip_ansi

from nncourse.course.assignment import MasterCell
from nncourse.course.submitted import read_submission
from nncourse.files import Files
from nncourse.gradebook.marks import read_marks
from nncourse.gradebook.regrading import added_files
from nncourse.gradebook.rubric import ManualMark, rubric_faults, without_items
from nncourse.marking.session import Answer, Session, Topic
from nncourse.marking.work import code_block
from nncourse.notebook import markup
from nncourse.spreadsheet import points

Json = dict[str, object]
_MARKERS = re.compile(r"(?m)^[ \t]*### (BEGIN|END) SOLUTION.*\n?")
_MOST_FILES = 20


def overview(session: Session) -> Json:
    topics = [
        {"key": key, "title": session.topics[key].title, "left": sum(a.awaiting for a in answers)}
        for key, answers in session.everything().items()
    ]
    return {"topics": topics}


def finality(session: Session) -> Json:
    """How many students' marks are final, and why the others are not."""
    everyone = read_marks(session.course, session.assignment).values()
    reasons = Counter(marks.not_final for marks in everyone if not marks.excused)
    return {"final": reasons.pop("", 0), "not_final": reasons.most_common()}


def question(session: Session, topic: Topic) -> Json:
    asked, model = question_html(session, topic)
    return {
        "key": topic.key,
        "question_html": asked,
        "model_html": model,
        "rubric": asdict(topic.rubric),
        "editable": bool(topic.cell and topic.cell.guide),
        "faults": list(rubric_faults(topic.cell)) if topic.cell else [],
        "answers": list(map(state, session.answers(topic))),
    }


def question_html(session: Session, topic: Topic) -> tuple[Markup, Markup]:
    """The question, and its model answer."""
    cells = [cell for master in session.assignment.notebooks for cell in master.cells]
    pictures = {name: picture for cell in cells for name, picture in cell.attachments.items()}

    def prose(text: str) -> Markup:
        for name in [*session.assignment.files, *session.assignment.secret_files]:
            kind = mimetypes.guess_type(name)[0] or ""
            if kind.startswith("image/") and f"]({name})" in text:
                content = (session.course.source(session.assignment.name) / name).read_bytes()
                pictures[name] = {kind: base64.b64encode(content).decode()}
                text = text.replace(f"]({name})", f"](attachment:{name})")
        return markup.prose(text, pictures)

    def model(cell: MasterCell, guide: str) -> Markup:
        text = _MARKERS.sub("", guide or cell.solution)
        return code_block(text) if cell.cell_type == "code" else prose(text)

    if topic.question:
        own = [cell for cell in topic.master.cells if cell.grade_id in topic.question.answers]
        models = (model(cell, without_items(cell.guide)) for cell in own)
        return prose(topic.question.wording), Markup().join(models)
    whole = Markup()
    for cell in (cell for cell in cells if cell.role in ("answer", "task")):
        worth = points(sum(c.points or 0 for c in cells if c.exercise == cell.exercise))
        whole += prose(f"### {cell.title or cell.grade_id} (out of {worth})") + model(cell, "")
    return prose("The grader could not read this work. Give it one total."), whole


def state(answer: Answer) -> Json:
    scores = [grade.auto for grade in answer.grades if grade.auto is not None]
    return _mark(answer.mark) | {
        "id": answer.first.id,
        "version": answer.version,
        "likeness": answer.likeness,
        "awaiting": answer.awaiting,
        "points": answer.points,
        "auto": sum(scores) if scores else None,
        "by": answer.by,
        "commentable": bool(answer.first.comment_id),
    }


def content(session: Session, answer: Answer) -> Json:
    topic, grade = answer.topic, answer.first
    shown, output = answer.show()
    replaced = grade.replaced if topic.cell else None
    # Of each marker's turn, only how it ended.
    turns = [list(turn)[-1] for _, turn in groupby(grade.history, lambda entry: entry.by)]
    return {
        "answer_html": shown,
        "output_html": output,
        "notes": _anonymous(session, grade.student, _notes(answer)),
        "files": [PurePosixPath(name).suffix.lower()[:10] for name in files(session, answer)],
        "history": [
            {"by": e.by, "at": e.at.isoformat(), "score": None if e.share else e.mark.score}
            for e in turns
        ],
        "replaced": replaced and _mark(replaced.mark.under(topic.rubric)) | {"by": replaced.by},
        "formgrader": grade.sheet,
    }


def files(session: Session, answer: Answer) -> Files:
    """What was handed in beside the notebook. Where there is doubt about that, the notebook too."""
    assignment, doubted = session.assignment, answer.doubtful
    if not (doubted or answer.work.has_files):
        return {}
    submitted = read_submission(session.course, answer.first.student, assignment.name)
    added = added_files(submitted, assignment, notebooks=doubted)
    return {name: added[name] for name in sorted(added)[:_MOST_FILES]}


def _mark(mark: ManualMark) -> Json:
    return {"score": mark.score, "items": mark.items, "note": mark.note}


def _notes(answer: Answer) -> list[str]:
    """Why a person is asked, and whatever else they should know."""
    record, question, notes = answer.work.record, answer.topic.question, []
    for grade in answer.grades:
        mark = record.marks.get(grade.cell[1])
        if grade.flagged and mark and mark.to_confirm:
            notes.append(f"Look again: {mark.to_confirm}.")
        if grade.doubt:
            notes.append(f"Look again: {grade.doubt.partition(';')[0]}.")
        if grade.extra:
            notes.append(f"It also has extra credit of {points(grade.extra)}.")
        if mark and question and mark.ground.question not in ("", question.digest):
            notes.append("The question has changed. Run `nbgrader autograde` before you mark it.")
        if mark and mark.doubtful:
            notes += [*record.doubts, *record.stops]
            notes += [strip_ansi(mark.advice or mark.message)[:500]] if mark.mistake else []
        elif answer.topic.cell:
            notes += [doubt for doubt in record.doubts if f"`{grade.cell[1]}`" in doubt]
    return list(dict.fromkeys(filter(None, [record.failure, *notes])))


def _anonymous(session: Session, student: str, notes: list[str]) -> list[str]:
    """The grader's notes quote the names of files, and students name files after themselves."""
    if not notes:
        return []
    plain = {f"{master.name}.ipynb" for master in session.assignment.notebooks}
    submitted = read_submission(session.course, student, session.assignment.name).files
    for name in sorted(submitted.keys() - plain, key=len, reverse=True):
        if suffix := PurePosixPath(name).suffix:
            notes = [note.replace(name, f"[name hidden]{suffix}") for note in notes]
    return notes
