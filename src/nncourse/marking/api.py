"""The marking page, and the requests that it makes."""

import getpass
import mimetypes
from contextlib import suppress
from importlib.resources import files
from pathlib import PurePosixPath
from typing import Annotated

import jinja2
from pydantic import BaseModel, StringConstraints

from nncourse import CourseError
from nncourse.course.folder import Course
from nncourse.gradebook.rubric import Item, ManualMark, Rubric
from nncourse.marking import view
from nncourse.marking.session import Answer, Change, Refused, Session
from nncourse.marking.view import Json
from nncourse.notebook.markup import code_colours

_SHOWN_AS_THEY_ARE = ("application/pdf", "image/png", "image/jpeg", "image/gif", "image/webp")
_sessions: dict[str, Session] = {}


class _Marked(BaseModel):
    topic: str
    seen: dict[str, str]
    mark: ManualMark
    by: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]


class _Edited(BaseModel):
    topic: str
    seen: Rubric
    place: int
    item: Item | None


def session_for(course: Course, assignment: str) -> Session:
    session = _sessions.get(assignment)
    if session and session.course is course:
        session.refresh()
        return session
    if assignment not in course.assignments():
        raise Refused(f"{course.root} has no assignment {assignment}.")
    session = _sessions[assignment] = Session(course, assignment)
    return session


def render(template: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("nncourse.marking", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    return environment.get_template(template).render(code_colours=code_colours, **values)


def page(assignment: str, nonce: str, settings: Json) -> str:
    with suppress(OSError, KeyError):  # an account with no name
        settings = {"account": getpass.getuser()} | settings
    script = (files("nncourse.marking") / "page.js").read_text("utf-8")
    return render("page.html.j2", name=assignment, nonce=nonce, script=script, settings=settings)


def get(session: Session, what: str, topic: str, answer: str) -> Json:
    match what:
        case "topics":
            with suppress(CourseError):  # a regrade is running, and does the same
                session.follow_rubrics()
            return view.overview(session)
        case "finality":
            return view.finality(session)
        case "question":
            return view.question(session, session.topic(topic))
        case "answer":
            return view.content(session, _answer(session, topic, answer))
        case "notebook":
            return {"html": _answer(session, topic, answer).work.show_whole()}
    raise Refused(f"There is no {what}.")


def post(session: Session, what: str, body: bytes, login: str) -> Json:
    """`login` is the marker's name, where Jupyter knows it."""
    if what == "item":
        edit = _Edited.model_validate_json(body)
        session.edit_item(edit.topic, edit.seen, edit.place, edit.item)
        return {}
    sent = _Marked.model_validate_json(body)
    ((answers, refused),) = session.save(
        [Change(sent.topic, sent.seen, sent.mark, login or sent.by)]
    )
    return {"answers": list(map(view.state, answers)), "refused": refused}


def file(session: Session, topic: str, answer: str, number: int) -> tuple[bytes, dict[str, str]]:
    """One of a student's files with its headers. Only kinds that run no script keep their type."""
    found = list(view.files(session, _answer(session, topic, answer)).items())
    if number not in range(len(found)):
        raise Refused("This file is no longer there.")
    name, content = found[number]
    kind = mimetypes.guess_type(name)[0] or ""
    if kind in _SHOWN_AS_THEY_ARE:
        return content, {"Content-Type": kind}
    if b"\0" not in content:
        return content, {"Content-Type": "text/plain; charset=utf-8"}
    suffix = "".join(c for c in PurePosixPath(name).suffix if c.isascii() and c.isalnum())
    saved_as = f"attachment; filename=work.{suffix}"
    return content, {"Content-Type": "application/octet-stream", "Content-Disposition": saved_as}


def _answer(session: Session, topic: str, answer: str) -> Answer:
    if not (found := session.find(session.topic(topic), [answer])):
        raise Refused("This answer has been graded again, and no longer awaits a person.")
    return found[answer]
