"""Find work that is alike, for a person to look at. It only reads, and no mark depends on it."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from nncourse.course.assignment import Assignment
from nncourse.course.folder import Course
from nncourse.course.submitted import read_submission
from nncourse.files import EXCHANGE_FILES, digest
from nncourse.gradebook.marks import StudentMarks
from nncourse.gradebook.rubric import HEADING
from nncourse.grading.confirming import UNTOUCHED
from nncourse.marking.similar_pairs import Answers, Comparison, Pair, Question
from nncourse.marking.similar_traits import comments
from nncourse.marking.work import Work

_MARKER = re.compile(r"(?m)^ *#+ *((BEGIN|END) SOLUTION|YOUR CODE HERE).*\n?")
_LONGEST = 20_000  # characters of an answer that are compared
_COMMENTS = "{} (comments)"


class SideBySide(NamedTuple):
    question: str
    is_code: bool
    left: str
    right: str


class Match(NamedTuple):
    """Students who handed in the same file stand together on one side."""

    left: list[str]  # empty for the model answers
    right: list[str]
    answers: tuple[SideBySide, ...]


@dataclass(frozen=True)
class Similar:
    identical: list[list[str]]  # the students of each handed in the same bytes
    groups: list[list[Match]]
    model_copies: list[Match]


def similar_work(course: Course, assignment: Assignment, marks: list[StudentMarks]) -> Similar:
    questions = _questions(assignment)
    answers = {
        own.student: _answers(course, assignment, own.student)
        for own in marks
        if own.records and not all(UNTOUCHED in record.doubts for record in own.records.values())
    }
    twins = _same_files(course, assignment.name, answers)
    comparison = Comparison(questions, {student: answers[student] for student in twins})
    texts = answers | {"": {name: question.model for name, question in questions.items()}}

    def side_by_side(pair: Pair) -> tuple[SideBySide, ...]:
        left, right = texts[pair.first], texts[pair.second]
        return tuple(SideBySide(q, questions[q].is_code, left[q], right[q]) for q in pair.questions)

    copies: dict[tuple[SideBySide, ...], list[str]] = defaultdict(list)
    for pair in comparison.model_copies():
        copies[side_by_side(pair)] += twins[pair.second]
    return Similar(
        identical=[students for students in twins.values() if students[1:]],
        groups=[
            [Match(twins[pair.first], twins[pair.second], side_by_side(pair)) for pair in group]
            for group in comparison.groups()
        ],
        model_copies=[Match([], students, shown) for shown, students in copies.items()],
    )


def _name(assignment: Assignment, notebook: str, cell: str) -> str:
    return f"{notebook}/{cell}" if assignment.notebooks[1:] else cell


def _questions(assignment: Assignment) -> dict[str, Question]:
    found = {}
    for master in assignment.notebooks:
        text = "\n".join(cell.released for cell in master.cells)
        for cell in (cell for cell in master.cells if cell.role == "answer"):
            name, model = (
                _name(assignment, master.name, cell.grade_id),
                _MARKER.sub("", cell.solution),
            )
            if cell.cell_type == "code":
                found[name] = Question(True, model, cell.released)
                found[_COMMENTS.format(name)] = Question(False, comments(model), text)
            else:
                found[name] = Question(False, model.partition(HEADING)[0].strip(), text)
    return found


def _answers(course: Course, assignment: Assignment, student: str) -> Answers:
    folder = course.autograded(student, assignment.name)
    texts = {
        _name(assignment, master.name, cell): _MARKER.sub("", text.plain[:_LONGEST])
        for master in assignment.notebooks
        for cell, text in Work(folder, master).texts.items()
    }
    return texts | {_COMMENTS.format(name): comments(t) for name, t in texts.items() if "#" in t}


def _same_files(course: Course, name: str, answers: Mapping[str, Answers]) -> dict[str, list[str]]:
    """Everyone, in lists of those with the same files under any names; by the first of each."""
    same_answers, twins = defaultdict(list), defaultdict(list)
    for student, own in sorted(answers.items()):
        same_answers[tuple(own.items())].append(student)
    for key, students in same_answers.items():
        for student in students:
            files = read_submission(course, student, name).files if students[1:] else {}
            work = [content for file, content in files.items() if file.endswith(".ipynb")]
            work = work or [files[file] for file in files if file not in EXCHANGE_FILES]
            twins[key, frozenset(map(digest, filter(None, work))) or student].append(student)
    return {students[0]: students for students in twins.values()}
