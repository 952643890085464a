"""One assignment's questions and answers as markers meet them, on the page or in a sheet."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import nbformat
from markupsafe import Markup
from nbgrader import api

from nncourse import CourseError
from nncourse.course.assignment import CellKey, Master, MasterCell
from nncourse.course.folder import Course
from nncourse.course.source import load_assignment
from nncourse.files import digest, write_whole
from nncourse.gradebook.manual import FORMGRADER, Grade, ManualMarks
from nncourse.gradebook.questions import Question, questions
from nncourse.gradebook.receipts import Receipts
from nncourse.gradebook.rubric import Item, ManualMark, Rubric, rubric_faults, with_item
from nncourse.marking.order import alike_together
from nncourse.marking.work import Text, Work
from nncourse.spreadsheet import points

WHOLE = "whole"


class Refused(CourseError):
    """Trying again would not help."""


@dataclass(frozen=True)
class Topic:
    """A cell that takes a mark; or, without one, the submissions that could not be graded."""

    key: str
    title: str
    rubric: Rubric
    master: Master
    cell: MasterCell | None = None
    question: Question | None = None

    @property
    def is_written(self) -> bool:
        return bool(self.cell and self.cell.manual)

    @property
    def cells(self) -> list[CellKey] | None:
        return [(self.master.name, self.cell.grade_id)] if self.cell else None


@dataclass
class Answer:
    """What one student handed in for a topic, and the mark that it has."""

    topic: Topic
    work: Work
    grades: list[Grade] = field(default_factory=list)  # one, unless the topic is the whole

    @property
    def first(self) -> Grade:
        """It gives the answer its id, and holds the comment."""
        return next((grade for grade in self.grades if grade.comment_id), self.grades[0])

    @property
    def points(self) -> float:
        return sum(grade.rubric.points for grade in self.grades)

    @property
    def awaiting(self) -> bool:
        return any(grade.awaiting for grade in self.grades)

    @property
    def doubtful(self) -> bool:
        """Whether the grader may have misread or misjudged it."""
        mark = self.work.record.marks.get(self.first.cell[1])
        return bool(self.work.record.failure or (mark and mark.doubtful))

    @cached_property
    def text(self) -> Text:
        names = self.topic.question.answers if self.topic.question else ()
        texts = [self.work.texts[name] for name in names if name in self.work.texts]
        return Text("\n\n".join(t.plain for t in texts), digest(*(t.digest for t in texts)))

    @property
    def likeness(self) -> str:
        """Equal for answers that can be marked as one."""
        cell = self.topic.cell
        in_words = cell and cell.guide and not (self.doubtful or self.work.has_files)
        return self.text.digest[:16] if in_words else self.first.id

    @cached_property
    def ground(self) -> str:
        """Changes with the work, and with what is asked of it."""
        marks = [self.work.record.marks.get(grade.cell[1]) for grade in self.grades]
        files = self.work.has_files  # `answers` covers them, but the first release stored none
        grounds = [(m.ground.work, files and m.ground.answers, m.score) for m in marks if m]
        asked = self.topic.question.digest if self.topic.question else ""
        return digest(self.text.digest, asked, repr(grounds))[:16]

    @property
    def version(self) -> str:
        """Changes with the ground, and whenever a person marks. A rubric's change leaves it."""
        states = [
            (g.entry.at, g.given.note) if g.entry else (g.manual, g.comment) for g in self.grades
        ]
        return f"{self.ground}-{digest(repr(states))[:16]}"

    @cached_property
    def mark(self) -> ManualMark:
        if self.topic.cell:
            # Work that had one total can now be graded, and its shares are no marks to keep.
            is_share = self.first.entry and self.first.entry.share and self.awaiting
            return replace(self.first.mark, score=None) if is_share else self.first.mark
        scores = [grade.manual for grade in self.grades if grade.manual is not None]
        total = round(sum(scores), 6) if len(scores) == len(self.grades) else None
        return ManualMark(total, self.first.comment.strip())

    @property
    def by(self) -> str:
        if self.mark.score is None:
            return ""
        entries = [grade.entry for grade in self.grades if grade.entry]
        return entries[0].by if len(entries) == len(self.grades) else FORMGRADER

    def show(self) -> tuple[Markup, Markup]:
        """The answer, and the output that goes with it."""
        cell, question = self.topic.cell, self.topic.question
        return self.work.show(cell, question.answers) if cell and question else (Markup(), Markup())


@dataclass(frozen=True)
class Change:
    """A mark for identical answers, given the version of each that its marker saw."""

    topic: str
    seen: dict[str, str]  # by the answer's id
    mark: ManualMark
    by: str


class Session:
    """Reads the gradebook afresh each time, and students' files only when they have changed."""

    def __init__(self, course: Course, name: str) -> None:
        self.course, self._name = course, name
        self._stamp: object = None
        self._followed: object = None
        self._fingerprint = ""
        self._orders: dict[str, dict[str, int]] = {}
        self._students: dict[str, str] = {}  # by answer
        self._work: dict[tuple[str, str], Work] = {}
        self.refresh()

    def refresh(self) -> None:
        """Take up any change to the source."""
        paths = sorted(self.course.source(self._name).glob("*.ipynb"))
        stamp = [(path, path.stat().st_mtime_ns, path.stat().st_size) for path in paths]
        if stamp == self._stamp:
            return
        self.assignment = load_assignment(self.course, self._name)
        self._stamp, self._manual = stamp, ManualMarks(self.course, self.assignment)
        self.topics: dict[str, Topic] = {}
        for master in self.assignment.notebooks:
            asked = questions(master)
            for cell in master.graded_cells:
                key, title = f"{master.name}/{cell.grade_id}", cell.title or cell.grade_id
                if not cell.manual or sum(c.title == title for c in master.graded_cells) > 1:
                    title = f"{title} ({cell.grade_id})"
                question = asked[cell.grade_id]
                self.topics[key] = Topic(key, title, Rubric.of(cell), master, cell, question)
        whole, title = Rubric(self.assignment.full_marks), "Work that could not be graded"
        self.topics[WHOLE] = Topic(WHOLE, title, whole, self.assignment.notebooks[0])
        if self.assignment.fingerprint != self._fingerprint:
            self._fingerprint, self._work = self.assignment.fingerprint, {}

    def topic(self, key: str) -> Topic:
        if key not in self.topics:
            raise Refused("This question is no longer in the assignment.")
        return self.topics[key]

    def answers(self, topic: Topic) -> list[Answer]:
        """With alike ones together. The order holds for as long as no new answer comes."""
        with self.course.gradebook() as gradebook:
            found = self._answers(topic, self._that_count(gradebook, topic.cells))
        order = self._orders.get(topic.key, {})
        if any(answer.likeness not in order for answer in found):
            texts = dict(sorted((answer.likeness, answer.text.plain) for answer in found))
            keys = list(texts)
            places = alike_together(list(texts.values()))
            order = self._orders[topic.key] = {keys[n]: place for place, n in enumerate(places)}
        return sorted(found, key=lambda answer: (order[answer.likeness], answer.first.id))

    def everything(self) -> dict[str, list[Answer]]:
        """By topic, for those that have any: written answers first. They are in no order."""
        with self.course.gradebook() as gradebook:
            grades = self._that_count(gradebook)
        by_cell = defaultdict(list)
        for grade in grades:
            by_cell[grade.cell].append(grade)
        found = {
            topic.key: self._answers(topic, by_cell[topic.cells[0]] if topic.cells else grades)
            for topic in sorted(self.topics.values(), key=lambda topic: not topic.is_written)
        }
        return {key: answers for key, answers in found.items() if answers}

    def find(self, topic: Topic, ids: Collection[str]) -> dict[str, Answer]:
        with self.course.gradebook() as gradebook:
            return self._find(gradebook, topic, ids)

    def save(self, changes: list[Change]) -> list[tuple[list[Answer], str]]:
        """For each change: its answers as they then are, and why any of them did not take it."""
        with self._manual.editing() as gradebook:
            reasons, before = [], self._find_all(gradebook, changes)
            for change in changes:
                try:  # an answer takes one change at a time, so each is taken out
                    answers = {key: before.pop(key) for key in change.seen if key in before}
                    reasons.append(self._save(gradebook, change, answers))
                except Refused as refusal:
                    reasons.append(str(refusal))
            self._manual.commit(gradebook)
            after = self._find_all(gradebook, changes)
        now = [[after[key] for key in change.seen if key in after] for change in changes]
        return list(zip(now, reasons, strict=True))

    def follow_rubrics(self) -> None:
        """So that formgrader shows what a changed item has done. Exports do not depend on it."""
        if self._followed != self._stamp:
            with self._manual.editing() as gradebook:
                self._manual.follow_rubric(gradebook, self._manual.read_logged(gradebook))
            self._followed = self._stamp

    def edit_item(self, key: str, seen: Rubric, place: int, item: Item | None) -> None:
        """Change, add or remove an item in the source notebook, and update everyone who got it."""
        with self._manual.editing() as gradebook:
            self.refresh()
            topic, manual = self.topic(key), self._manual
            if not (topic.cell and topic.cell.guide) or place not in range(len(seen.items) + 1):
                raise Refused("Only a written answer's marking guide has items.")
            if topic.rubric != seen:
                raise Refused("Someone has just changed this rubric. Look at it, and try again.")
            edited = replace(topic.cell, guide=with_item(topic.cell.guide, place, item))
            if faults := {*rubric_faults(edited)} - {*rubric_faults(topic.cell)}:
                raise Refused(min(faults))
            grades, rubric = manual.read(gradebook, topic.cells), Rubric.of(edited)
            if item and rubric.adds != seen.adds and any(grade.mark.items for grade in grades):
                start = "0" if rubric.adds else "the full points"
                raise Refused(f"With that sign, every mark so far would start from {start}.")
            self._rewrite_guide(topic, topic.cell, place, item)
            manual.follow_rubric(gradebook, grades, rubric, place if item else None)
            manual.commit(gradebook)

    def _rewrite_guide(self, topic: Topic, cell: MasterCell, place: int, item: Item | None) -> None:
        path = self.course.source(self._name) / f"{topic.master.name}.ipynb"
        before, mode = path.read_bytes(), path.stat().st_mode & 0o777
        notebook = nbformat.reads(before.decode(), nbformat.NO_CONVERT)
        for stored in notebook.cells:
            if stored.metadata.get("nbgrader", {}).get("grade_id") == cell.grade_id:
                stored.source = with_item(stored.source, place, item)
        write_whole(path, (nbformat.writes(notebook) + "\n").encode(), mode)
        with suppress(CourseError):  # the item's words may be one of nbgrader's markers
            self.refresh()
            now = self.topic(topic.key).cell
            if now and now.released == cell.released:  # or students would get the item
                return
        write_whole(path, before, mode)
        raise Refused(f"This change would break {path}, or show in the students' copy.")

    def _save(self, gradebook: api.Gradebook, change: Change, answers: dict[str, Answer]) -> str:
        topic, mark = self.topic(change.topic), change.mark
        if not set(mark.items) <= set(range(len(mark.rubric.items))):
            raise Refused("The rubric has no such item.")
        if mark.items and mark.score is None:
            mark = replace(mark, score=mark.rubric.score(mark.items))
        if mark.score is not None:
            most = min((answer.points for answer in answers.values()), default=mark.score)
            if not 0 <= mark.score <= most:
                raise Refused(f"A score must be from 0 to {points(most)}.")
        mark = replace(mark, note=mark.note.strip()).under(topic.rubric)
        if len(mark.items) < len(change.mark.items):
            raise Refused("An item has since been taken out of the rubric.")
        reason = "" if len(answers) == len(change.seen) else "The answer has changed since."
        for name, answer in answers.items():
            if not change.seen[name].startswith(answer.ground):
                reason = "The answer or the question has changed since."
            elif answer.mark == mark and answer.by and not answer.awaiting:
                continue  # sent twice, or two markers agree
            elif change.seen[name] != answer.version:
                score = answer.mark.score
                gave = "changed it" if score is None else f"gave it {points(score)}"
                reason = f"Meanwhile {answer.by or 'someone'} {gave}."
            else:
                self._give(gradebook, answer, mark, change.by)
        return reason

    def _give(self, gradebook: api.Gradebook, answer: Answer, mark: ManualMark, by: str) -> None:
        if answer.topic.cell:
            self._manual.give(gradebook, answer.first, mark, by)
            return
        total, rest = mark.score, answer.points
        for grade in answer.grades:
            share = None
            if total is not None:
                most, rest = grade.rubric.points, rest - grade.rubric.points
                share = min(most, max(total - rest, round(total * most / (most + rest or 1), 2)))
                share, total = round(share, 6), total - share
            note = mark.note if grade.comment_id == answer.first.comment_id else grade.comment
            self._manual.give(gradebook, grade, ManualMark(share, note), by, share=True)

    def _find_all(self, gradebook: api.Gradebook, changes: list[Change]) -> dict[str, Answer]:
        found: dict[str, Answer] = {}
        for key in {change.topic for change in changes} & self.topics.keys():
            ids = {name for change in changes if change.topic == key for name in change.seen}
            found |= self._find(gradebook, self.topics[key], ids)
        return found

    def _find(
        self, gradebook: api.Gradebook, topic: Topic, ids: Collection[str]
    ) -> dict[str, Answer]:
        """Those that are still there, by id."""
        for students in {self._students.get(name, "") for name in ids}, None:
            answers = self._answers(topic, self._manual.read(gradebook, topic.cells, students))
            found = {answer.first.id: answer for answer in answers if answer.first.id in ids}
            if len(found) == len(ids):
                break
        return found

    def _that_count(
        self, gradebook: api.Gradebook, cells: list[CellKey] | None = None
    ) -> list[Grade]:
        """Nobody is asked to mark excused work, though a mark that was on its way is saved."""
        receipts, grades = Receipts(self.course, self._name), self._manual.read(gradebook, cells)
        excused = set(filter(receipts.counts_for_nobody, {grade.student for grade in grades}))
        return [grade for grade in grades if grade.student not in excused]

    def _answers(self, topic: Topic, grades: list[Grade]) -> list[Answer]:
        found: dict[str, Answer] = {}
        excluded = self.course.excluded_students
        for grade in grades:
            concerns_a_person = grade.awaiting or grade.manual is not None or grade.history
            if not (topic.is_written or concerns_a_person) or grade.student in excluded:
                continue
            if not (own := self.topics.get("/".join(grade.cell))):
                continue
            work = self._work_of(grade.student, own.master)
            if bool(work.record.failure) == (topic.key == WHOLE):
                found.setdefault(grade.student, Answer(topic, work)).grades.append(grade)
        for student, answer in found.items():
            answer.grades.sort(key=lambda grade: grade.cell)
            self._students[answer.first.id] = student
        return list(found.values())

    def _work_of(self, student: str, master: Master) -> Work:
        work = self._work.get((student, master.name))
        if not (work and work.is_current()):
            work = Work(self.course.autograded(student, self._name), master)
            self._work[student, master.name] = work
        return work
