"""Rebuild a submission: the instructor's cells in their own order, with the student's work."""

import builtins
import re
from dataclasses import dataclass, field
from typing import Any

from nncourse.course.assignment import Assignment, Master, MasterCell
from nncourse.files import Files
from nncourse.notebook import code
from nncourse.notebook.outputs import Output
from nncourse.notebook.saved import Cell, Unreadable, looks_like_notebook, read_cells
from nncourse.repair.matching import Matching, describe, is_students_version

_MOST_CANDIDATES = 20
_FAMILIAR = 0.3  # the share of the instructor's cells that shows a file to be this notebook


@dataclass(eq=False)
class Placed:
    """A cell of the rebuilt notebook."""

    cell_type: str
    source: str
    master: MasterCell | None = None  # None for a cell that the student added
    by_student: bool = True
    handed_in_outputs: Any = None
    attachments: dict[str, Any] = field(default_factory=dict)
    outputs: list[Output] = field(default_factory=list)

    @property
    def role(self) -> str:
        return self.master.role if self.master else "added"


@dataclass
class Repaired:
    cells: list[Placed]
    repairs: list[str] = field(default_factory=list)
    doubts: dict[str, str] = field(default_factory=dict)  # by exercise; "" concerns them all
    failure: str = ""


def untouched(master: Master, failure: str = "") -> Repaired:
    return Repaired([_supplied(cell) for cell in master.cells], failure=failure)


def find_and_repair(assignment: Assignment, files: Files) -> dict[str, Repaired | None]:
    """Each notebook rebuilt from the file that holds it; None where it was not handed in."""
    expected = {f"{master.name}.ipynb": master for master in assignment.notebooks}
    names = [name for name in files if looks_like_notebook(name, files[name])]
    names.sort(key=lambda name: (name in expected, _natural_order(name)), reverse=True)
    found: dict[str, list[tuple[str, Matching]]] = {m.name: [] for m in assignment.notebooks}
    problems: dict[str, str] = {}
    for name in names[:_MOST_CANDIDATES]:
        try:
            cells = read_cells(files[name])
            readings = [(master, Matching(master, cells)) for master in assignment.notebooks]
            master, matching = max(
                readings, key=lambda r: (_likeness(r[1]), r[0] is expected.get(name))
            )
            if _likeness(matching) == 0:
                raise Unreadable("does not look like this assignment")
            found[master.name].append((name, matching))
        except Unreadable as reason:
            problems[name] = f"{name} {reason}."

    repaired: dict[str, Repaired | None] = {}
    for master in assignment.notebooks:
        if found[master.name]:
            repaired[master.name] = _choose(master, found[master.name], problems)
        elif problems or not any(found.values()):
            failure = " ".join(problems.values()) or "No notebook was handed in."
            repaired[master.name] = untouched(master, failure)
        else:
            repaired[master.name] = None
    return repaired


def _natural_order(name: str) -> tuple[list[int], int, str]:
    """Later downloads are numbered: lab.ipynb, lab (2).ipynb, lab (10).ipynb."""
    return [int(digits) for digits in re.findall(r"\d{1,18}", name)], len(name), name


def _likeness(matching: Matching) -> float:
    """The share of the master found; 0 if it is only what any two assignments have in common."""
    share = len(matching.recognised()) / len(matching.master)
    return share if share >= _FAMILIAR or _share_of_answers(matching) else 0


def _share_of_answers(matching: Matching) -> float:
    coded = {slot for slot, cell in enumerate(matching.master) if cell.names}
    return len(coded & matching.recognised()) / (len(coded) or 1)


def _work(matching: Matching) -> list[str]:
    answers = (matching.answer(i) for i, c in enumerate(matching.master) if c.role == "answer")
    return [cell.source for cell in answers if cell]


def _choose(
    master: Master, candidates: list[tuple[str, Matching]], problems: dict[str, str]
) -> Repaired:
    """The file with the most answers; on a tie, the expected name or else the latest copy."""
    name, matching = max(candidates, key=lambda candidate: len(_work(candidate[1])))
    repaired = _rebuild(matching)
    if name != f"{master.name}.ipynb":
        repaired.repairs.insert(0, f"{name} was graded as {master.name}.ipynb.")
    work = set(_work(matching))
    rivals = [other for other, reading in candidates if not set(_work(reading)) <= work]
    doubts = [f"{rival} holds other answers, but {name} was graded." for rival in rivals]
    if broken := problems.get(f"{master.name}.ipynb"):
        doubts.append(broken)
    if _likeness(matching) < _FAMILIAR and _share_of_answers(matching) < 0.5:
        doubts.append(f"Little of {name} matches this assignment: it may be the wrong file.")
    if doubts:
        repaired.doubts[""] = " ".join(doubts)
    return repaired


def _supplied(cell: MasterCell, outputs: Any = None) -> Placed:
    return Placed(cell.cell_type, cell.source, cell, False, outputs, cell.attachments)


def _own(cell: Cell, master: MasterCell | None = None) -> Placed:
    return Placed(cell.cell_type, cell.source, master, True, cell.outputs, cell.attachments)


def _rebuild(matching: Matching) -> Repaired:
    master, gaps = matching.master, matching.gaps()
    at_slot = {slot: cell for cell, slot in matching.slots.items()}
    unmoved = set(matching.in_order().values())
    added_after: dict[int, list[Cell]] = {}
    for cell in matching.additions():
        above, below = gaps[cell]
        # Set-up that was missing here comes back above the student's cell, which may need it.
        while above + 1 < below and master[above + 1].role not in ("test", "answer"):
            above += 1
        added_after.setdefault(matching.continues.get(cell, above), []).append(cell)

    cells = [_own(cell) for cell in added_after.get(-1, [])]
    missing, moved = [], []
    for slot, original in enumerate(master):
        own = at_slot.get(slot)
        if (
            own
            and own not in matching.stubs
            and original.role == "answer"
            or own
            and is_students_version(own, original)
        ):
            cells.append(_own(own, original))
        elif original.role == "answer" and _answered_above(original, cells):
            cells.append(Placed("code", "# This is answered in a cell above.", original))
        else:
            cells.append(_supplied(original, own and own.outputs))
            if own is None and original.role != "answer" and original.cell_type == "code":
                missing.append(original)
        if own and slot not in unmoved and original.cell_type == "code":
            moved.append(original)
        cells += [_own(cell) for cell in added_after.get(slot, [])]

    repairs = list(matching.notes)
    for originals, what in (missing, "Missing, and put back"), (moved, "Moved back into order"):
        if originals:
            repairs.append(f"{what}: {', '.join(map(describe, originals))}.")
    if _hoist_helpers(cells):
        repairs.append("An added cell was moved above the answer that needs it.")
    doubts = {master[slot].exercise: doubt for slot, doubt in matching.doubts.items()}
    return Repaired(cells, repairs, doubts)


def _answered_above(original: MasterCell, cells: list[Placed]) -> bool:
    """Running the stub would then replace the student's function."""
    stub = code.defined_names(original.source)
    own = [cell for cell in cells if cell.by_student and cell.cell_type == "code"]
    return bool(stub) and stub <= frozenset().union(*(code.bound_names(c.source) for c in own))


def _hoist_helpers(cells: list[Placed]) -> bool:
    """Bring up an added cell that defines what an earlier answer needs. True if any was moved."""
    runs = [cell for cell in cells if cell.cell_type == "code"]
    if not any(cell.role == "added" for cell in runs):
        return False
    known, hoisted, position = set(dir(builtins)), set(), 0
    while position < len(runs):
        cell = runs[position]
        needed = code.read_names(cell.source) - known
        later = (
            runs[position + 1 :] if needed and (cell.role == "answer" or cell in hoisted) else []
        )
        past_test, helper = cell in hoisted, None
        for other in later:
            past_test = past_test or other.role == "test"
            if provided := needed & code.bound_names(other.source):
                if past_test and other.role == "added" and other not in hoisted:
                    helper = other
                    break
                needed -= provided
        if helper:
            hoisted.add(helper)
            for order in runs, cells:
                order.remove(helper)
                order.insert(order.index(cell), helper)
        else:
            known |= code.bound_names(cell.source)
            position += 1
    return bool(hoisted)
