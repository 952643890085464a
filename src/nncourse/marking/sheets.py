"""Marking sheets: written answers go out to assistants as spreadsheets, and marks come back."""

import io
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from markupsafe import Markup
from openpyxl import Workbook
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.styles import Alignment, Font, PatternFill
from pydantic import BaseModel, TypeAdapter, ValidationError

from nncourse import CourseError
from nncourse.files import digest, write_whole
from nncourse.gradebook.marks import read_marks
from nncourse.gradebook.rubric import ManualMark, Rubric
from nncourse.lms.class_list import sections
from nncourse.marking import api, view
from nncourse.marking.session import Answer, Change, Session
from nncourse.spreadsheet import points, read_number
from nncourse.tables import Row, read_table

_WIDTHS = {"Code": 13, "Question": 16, "Answer": 70, "Rubric": 48}
_FILLED_IN = {"Items": 9, "Score": 9, "Comment": 40, "Marker": 14}
_LONGEST_CELL = 30_000  # Excel's limit is a little higher
_Pile = list[Answer]  # identical answers, which are marked as one


class _Sent(BaseModel):
    """What one row showed."""

    topic: str
    seen: dict[str, str]
    rubric: Rubric
    note: str
    marker: str = ""  # whose mark has come back; they may correct it


_SENT = TypeAdapter(dict[str, _Sent])  # by the row's code


@dataclass
class Returned:
    marked: int = 0  # answers, which can be more than rows
    blank: int = 0
    refusals: list[str] = field(default_factory=list)


def write_sheets(session: Session, markers: int | None) -> dict[Path, int]:
    """So many even sheets, or else one for each section. Returns how many rows each has."""
    course, name = session.course, session.assignment.name
    section_of = {} if markers else sections(course)
    if not (markers or section_of):
        raise CourseError("No roster has had sections. Add one with `nncourse roster`.")
    sheets: dict[str, list[_Pile]] = defaultdict(list)
    dealt = 0
    for topic in (topic for topic in session.topics.values() if topic.is_written):
        piles: dict[tuple[str, str, str], _Pile] = defaultdict(list)
        # A doubtful answer may be in another file, which only the page can show.
        for answer in (a for a in session.answers(topic) if a.awaiting and not a.doubtful):
            section = section_of.get(answer.first.student, "no section")
            piles[section, answer.likeness, answer.mark.note].append(answer)
        # Each gets a run of alike answers, and the odd ones go round.
        turns = sorted((dealt + n) % (markers or 1) for n in range(len(piles)))
        for turn, ((section, *_), pile) in zip(turns, piles.items(), strict=True):
            sheets[str(turn + 1) if markers else section].append(pile)
        dealt += len(piles)
    if not sheets:
        raise CourseError(f"No written answer of {name} awaits a mark.")

    # A new folder each time, since someone may have filled in a sheet where it lay.
    folders = (course.root / "exports" / f"{name}-sheets-{n}" for n in count(1))
    folder, written = next(folder for folder in folders if not folder.exists()), {}
    with course.lock(name):
        sent = _read_sent(session)
        for label, listed in sorted(sheets.items()):
            rows = {_send(sent, pile): pile for pile in listed}
            stem = f"{name}-" + re.sub(r"\W+", "-", label).strip("-")[:80]
            names = (folder / f"{stem}{f'-{n}' if n > 1 else ''}.xlsx" for n in count(1))
            path = next(path for path in names if not path.exists())
            write_whole(path, _workbook(rows))
            write_whole(path.with_suffix(".html"), _companion(session, path.stem, rows))
            written[path] = len(rows)
        write_whole(_sent_path(session), _SENT.dump_json(sent))
    return written


def read_sheet(session: Session, path: Path, marker: str = "") -> Returned:
    """Saves every row that can be saved."""
    with session.course.lock(session.assignment.name):
        sent, returned = _read_sent(session), Returned()
        rows = _marked_rows(path, sent, marker, returned)
        marks = read_marks(session.course, session.assignment)
        listed = (answer for answers in session.everything().values() for answer in answers)
        stale = {answer.first.id for answer in listed if marks[answer.first.student].out_of_date}
        changes = {}
        for code, (line, mark, by) in rows.items():
            row = sent[code]
            if not stale.isdisjoint(row.seen):
                reason = "The work or the source has changed. Run `nbgrader autograde`, then retry."
                returned.refusals.append(f"row {line}: {reason}")
                continue
            # Another marker's copy of this row has seen nothing of the mark that came back.
            unseen = row.marker not in ("", by)
            seen = {name: v.partition("-")[0] if unseen else v for name, v in row.seen.items()}
            changes[code] = Change(row.topic, seen, mark, by)
        saved = session.save(list(changes.values()))
        for (code, change), (answers, refused) in zip(changes.items(), saved, strict=True):
            now = change.mark.under(answers[0].topic.rubric) if answers else None
            own = [a for a in answers if a.by == change.by and a.mark == now]
            own = [a for a in own if change.seen[a.first.id].startswith(a.ground)]
            returned.marked += len(own)
            if own:
                sent[code].seen |= {answer.first.id: answer.version for answer in own}
                sent[code].marker = change.by
            if refused:
                some = f" ({len(own)} of its {len(change.seen)} copies took the mark.)"
                returned.refusals.append(f"row {rows[code][0]}: {refused}{some * bool(own)}")
        write_whole(_sent_path(session), _SENT.dump_json(sent))
    return returned


def _marked_rows(
    path: Path, sent: dict[str, _Sent], marker: str, returned: Returned
) -> dict[str, tuple[int, ManualMark, str]]:
    """By code: the line, its mark and its marker. Other rows are noted in `returned`."""

    def names(row: Row) -> Row:
        return [cell.strip(" :").capitalize() for cell in row]

    table = read_table(path, lambda row: "Code" in names(row))
    header = names(table.header)
    if "Code" not in header or not {"Items", "Score"} & {*header}:
        raise CourseError(f"{path} is not a marking sheet: it needs Code, and Items or Score.")
    if twice := [name for name in ("Code", *_FILLED_IN) if header.count(name) > 1]:
        raise CourseError(f"{path} has two columns called {twice[0]}. Delete or rename one.")
    listed = [defaultdict(str, zip(header, row, strict=True)) for row in table.rows]
    found: dict[str, tuple[int, ManualMark, str]] = {}
    clashing = set()
    by = next((row["Marker"] for row in listed if row["Marker"]), path.name)
    for line, row in zip(table.lines, listed, strict=True):
        code, by = row["Code"].upper(), marker or row["Marker"] or by
        try:
            if code not in sent:
                is_an_answer = code[:1] == "X" or row["Answer"] or row["Items"] or row["Comment"]
                if code == "CODE" or not is_an_answer:
                    continue  # a repeated header, or a total under the scores
                raise CourseError(f"{code[:30]!r} is not a code from this assignment's sheets.")
            mark = _read_mark(row, sent[code].rubric)
            if mark.score is None and mark.note.split() in ([], sent[code].note.split()):
                returned.blank += 1
            elif found.setdefault(code, (line, mark, by))[1] != mark:
                clashing.add(code)
                raise CourseError(f"Row {found[code][0]} marks it differently. Neither was saved.")
        except CourseError as error:
            returned.refusals.append(f"row {line}: {error}")
    return {code: row for code, row in found.items() if code not in clashing}


def _read_mark(row: dict[str, str], rubric: Rubric) -> ManualMark:
    typed, listed = (unicodedata.normalize("NFKC", row[name]) for name in ("Score", "Items"))
    note = row["Comment"].replace("\r\n", "\n")
    score = read_number(re.sub(r"^\+?(?=[.,])", "0", typed).removeprefix("+"))
    if typed and score is None:
        raise CourseError(f"The score {typed[:30]!r} is not a number from 0 to {rubric.points:g}.")
    if re.fullmatch(r"#[A-Z/0]+[?!]", note):
        raise CourseError(f"The comment was taken for a formula, and became {note}")
    # Every item has one digit, so it does not matter that a spreadsheet makes 1.3 of "1,3".
    keys = set(re.sub(r"[\s,.;+&]|and", "", re.sub(r"^(\d)[.,]0+$", r"\1", listed)))
    if keys == {"0"}:
        if score not in (None, rubric.points):
            raise CourseError("Items has 0, which is full marks, but Score says otherwise.")
        return ManualMark(rubric.points, note)
    known = [str(n) for n in range(1, len(rubric.items) + 1)]
    if not keys <= {*known} or (listed and not keys):
        choice = f", or some of {' '.join(known)}" * bool(known)
        raise CourseError(f"Items has {listed[:30]!r}. Write 0 for full marks{choice}.")
    if items := tuple(sorted(int(key) - 1 for key in keys)):
        return ManualMark(rubric.score(items) if score is None else score, note, items, rubric)
    return ManualMark(score, note)


def _send(sent: dict[str, _Sent], pile: _Pile) -> str:
    """Returns the row's code, which no spreadsheet takes for a number or a date."""
    topic, seen = pile[0].topic, {answer.first.id: answer.version for answer in pile}
    row = _Sent(topic=topic.key, seen=seen, rubric=topic.rubric, note=pile[0].mark.note)
    code = "X" + digest(row.model_dump_json())[:10].upper()
    sent.setdefault(code, row)
    return code


def _sent_path(session: Session) -> Path:
    return session.course.collected(session.assignment.name) / "sheets.json"


def _read_sent(session: Session) -> dict[str, _Sent]:
    path = _sent_path(session)
    try:
        return _SENT.validate_json(path.read_bytes()) if path.exists() else {}
    except ValidationError as error:
        raise CourseError(f"{path} is damaged. Delete it, and write the sheets again.") from error


def _keys(rubric: Rubric) -> Iterable[str]:
    yield f"Item 0: full marks ({points(rubric.points)})"
    for number, item in enumerate(rubric.items, 1):
        yield f"Item {number}: ({item.points:+g}) {item.text}"


def _workbook(rows: dict[str, _Pile]) -> bytes:
    book = Workbook()
    sheet, columns = book.active, _WIDTHS | _FILLED_IN
    sheet.title, sheet.freeze_panes = "Marks", "B2"
    lines = [list(columns)]
    for code, (answer, *_) in rows.items():
        # In quotation marks, it is no formula even once the sheet is saved as CSV.
        text, topic = f"“{answer.text.plain[:_LONGEST_CELL]}”", answer.topic
        if answer.work.has_files:
            text += "\n[Other files came with this. If it needs them, leave the row blank.]"
        keys = "\n".join(_keys(topic.rubric))
        lines.append([code, topic.title, text, keys, "", "", answer.mark.note, ""])
    for number, line in enumerate(lines, 1):
        for place, (name, text) in enumerate(zip(columns, line, strict=True), 1):
            cell = sheet.cell(number, place, ILLEGAL_CHARACTERS_RE.sub("", text) or None)
            cell.data_type, cell.number_format = "s", "@"
            cell.alignment = Alignment(wrap_text=True, vertical="top")
            if number == 1:
                cell.font = Font(bold=True)
                sheet.column_dimensions[cell.column_letter].width = columns[name]
            if name in _FILLED_IN:
                cell.fill = PatternFill("solid", fgColor="FFF8DC")
    book.save(content := io.BytesIO())
    return content.getvalue()


def _companion(session: Session, title: str, rows: dict[str, _Pile]) -> bytes:
    """What a spreadsheet cannot show. Much of the output is the same, so each is there once."""
    topics: dict[str, list[tuple[str, Markup, int, Markup]]] = defaultdict(list)
    outputs: dict[Markup, int] = {}
    for code, (answer, *_) in rows.items():
        shown, output = answer.show()
        new = output not in outputs
        number = outputs.setdefault(output, len(outputs) + 1) if output else 0
        topics[answer.topic.key].append((code, shown, number, output if new else Markup()))
    parts = [
        (*view.question_html(session, topic), _keys(topic.rubric), topics[key])
        for key, topic in session.topics.items()
        if key in topics
    ]
    return api.render("sheet.html.j2", name=title, parts=parts).encode(errors="replace")
