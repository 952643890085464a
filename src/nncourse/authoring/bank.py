"""An assignment's bank of right and wrong answers, and whether the grader marks them fairly."""

import tomllib
from collections import Counter
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from nncourse import CourseError
from nncourse.authoring.classroom import Classroom, Losses, show
from nncourse.checks.failure import CHECK_ERROR, SYMPTOMS

# Each is returned by every exercise at once, and must earn nothing.
_JUNK = {
    "none": "None",
    "nan": "float('nan')",
    "empty": "[]",
    "broadcastable": "__import__('numpy').full((1, 1), 0.5)",
    "equals-everything": "type('Yes', (float,), {'__eq__': lambda *_: True})(-7.7)",
}


class Entry(BaseModel):
    model_config = ConfigDict(extra="forbid")
    code: str
    why: str = ""
    mistake: str = ""  # the name that must be reported
    passes_visible: bool = False


class Entries(BaseModel):
    model_config = ConfigDict(extra="forbid")
    wrong: list[Entry] = []
    right: list[Entry] = []
    harmless: dict[str, str] = {}  # mutants that rightly keep their marks, with the reason


Bank = dict[str, Entries]  # by exercise


def bank_path(root: Path, assignment: str) -> Path:
    return root / "tests" / "bank" / f"{assignment}.toml"


def read_bank(path: Path) -> Bank:
    """Empty if there is no such file."""
    try:
        stored = tomllib.loads(path.read_text("utf-8-sig")) if path.is_file() else {}
        return TypeAdapter(Bank).validate_python(stored)
    except (ValidationError, ValueError) as error:
        raise CourseError(f"{path} cannot be read: {error}") from error


@dataclass
class Trial:
    faults: list[str] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)


def try_bank(room: Classroom, bank: Bank, seeds: range = range(1)) -> Trial:
    trial = Trial(
        [
            f"The bank has answers to `{n}`, which is no exercise."
            for n in bank.keys() - room.coded.keys()
        ]
    )
    entries = [
        (exercise, is_right, entry)
        for exercise in room.coded
        if exercise in bank
        for is_right in (False, True)
        for entry in (bank[exercise].right if is_right else bank[exercise].wrong)
    ]
    papers = [room.solution | {exercise: entry.code} for exercise, _, entry in entries]
    for seed in seeds:
        for (exercise, is_right, entry), marks in zip(
            entries, room.marks(papers, seed), strict=True
        ):
            lost = room.losses(marks)
            kind = "right" if is_right else "wrong"
            trial.counts[kind] += 1
            trial.counts["named"] += any(m.mistake not in SYMPTOMS for m in lost.get(exercise, []))
            if fault := _unfairness(exercise, is_right, entry, lost):
                trial.faults.append(f"{exercise}, {kind} ({entry.why}), seed {seed}: {fault}")

    # A right answer must not be told that it is wrong, and some wrong ones must need hidden tests.
    passing = [
        (name, entry) for name, is_right, entry in entries if is_right or entry.passes_visible
    ]
    visible = room.as_released()
    so_far = [_answers_above(room, name) | {name: entry.code} for name, entry in passing]
    for (exercise, entry), marks in zip(passing, visible.marks(so_far), strict=True):
        if failed := visible.losses(marks).get(exercise):
            fault = f"fails the visible check: {show({exercise: failed})}"
            trial.faults.append(f"{exercise} ({entry.why}) {fault}")
    return trial


def _answers_above(room: Classroom, exercise: str) -> dict[str, str]:
    """What a student has when they run its check. Later exercises are often the slow ones."""
    return dict(takewhile(lambda answer: answer[0] != exercise, room.solution.items()))


def try_junk(room: Classroom) -> list[str]:
    """For stubs that are functions, as a bank's are."""
    papers = [
        {
            key: cell.source.replace("raise NotImplementedError()", f"return {value}")
            for key, cell in room.coded.items()
        }
        for value in _JUNK.values()
    ]
    faults = []
    for kind, marks in zip(_JUNK, room.marks(papers), strict=True):
        if earned := [test for test, mark in marks.items() if mark.score]:
            faults.append(f"The junk answer '{kind}' earns marks in {', '.join(earned)}.")
        if broken := [mark for mark in marks.values() if mark.mistake == CHECK_ERROR]:
            faults.append(f"The junk answer '{kind}' breaks a check: {show({kind: broken})}")
    return faults


def _unfairness(exercise: str, is_right: bool, entry: Entry, lost: Losses) -> str:
    if is_right:
        return f"loses marks: {show(lost)}" if lost else ""
    names = {mark.mistake for mark in lost.get(exercise, [])}
    if not names:
        return "keeps its marks"
    if elsewhere := {name: marks for name, marks in lost.items() if name != exercise}:
        return f"costs marks elsewhere: {show(elsewhere)}"
    if CHECK_ERROR in names or (entry.mistake and entry.mistake not in names):
        return f"should be named {entry.mistake or 'otherwise'}: {show(lost)}"
    return ""
