"""Rebuild a submission: the instructor's cells, with the student's work in place."""

from dataclasses import dataclass, field, replace

from nncourse.course.assignment import Assignment, Master, MasterCell
from nncourse.files import Files
from nncourse.notebook import code
from nncourse.notebook.saved import Cell
from nncourse.repair.answers import match_answers
from nncourse.repair.boundaries import rejoin_split_code, separate_merged_tests
from nncourse.repair.choose import Candidate, choose
from nncourse.repair.helpers import bring_up_helpers
from nncourse.repair.matching import Matching
from nncourse.repair.order import running_order
from nncourse.repair.placed import Placed
from nncourse.repair.supplied import is_students_version, match_supplied
from nncourse.repair.text import describe, names_in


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
    choice = choose(assignment, files)
    found: dict[str, Repaired | None] = {}
    for master in assignment.notebooks:
        if not (chosen := choice.chosen.get(master.name)):
            failure = choice.failure()
            found[master.name] = untouched(master, failure) if failure else None
            continue
        found[master.name] = repaired = _repair(chosen)
        if chosen.file != f"{master.name}.ipynb":
            repaired.repairs.insert(0, f"{chosen.file} was graded as {master.name}.ipynb.")
        if doubts := choice.doubts(chosen):
            repaired.doubts[""] = " ".join(doubts)
        if documents := choice.documents():
            repaired.doubts = _blanks_beside(documents[0], repaired.cells) | repaired.doubts
    return found


def _blanks_beside(document: str, cells: list[Placed]) -> dict[str, str]:
    return {
        blank.exercise: f"`{blank.grade_id}` is blank, but {document} may hold its answer."
        for cell in cells
        if (blank := cell.master) and blank.role == "answer" and blank.manual
        if not cell.by_student
    }


def _repair(chosen: Candidate) -> Repaired:
    master, cells, notes = chosen.master, [replace(cell) for cell in chosen.cells], []
    if master.in_python and rejoin_split_code(master, cells):
        notes.append("A cell that had been split was joined again.")
    if separate_merged_tests(master, cells):
        notes.append("A test that had been merged with an answer was taken out.")
    matching = Matching(running_order(master, cells), cells)
    match_supplied(matching)
    match_answers(matching, master.in_python)

    placed = _place(matching)
    doubts = {matching.master[slot].exercise: doubt for slot, doubt in matching.doubts.items()}
    notes += [*matching.notes, *_notes_on_supplied(matching)]
    if _set_other_exercises(matching):
        doubts[""] = (
            "This is a copy of an earlier version of the assignment, with other exercises. "
            "It should be graded against that version."
        )
    if chosen.exported:  # a script never has ids, so finding its cells is no news
        notes, doubts = [], _unsure_of_export(matching) | doubts
    if master.in_python:
        helpers = bring_up_helpers(placed)
        notes, doubts = notes + helpers.notes, helpers.doubts | doubts
    return Repaired(placed, notes, doubts)


def _set_other_exercises(matching: Matching) -> bool:
    """Its release lacked one of today's exercises, or had an answer that is asked for no more."""
    if not matching.outdated:
        return False
    ids = {cell.grade_id for cell in matching.master} | {""}
    met = {matching.master[slot].exercise for slot in matching.slots.values()}
    lacks = any(matching.master[slot].exercise not in met for slot in matching.answers)
    unplaced = (c for c in matching.additions() + matching.outdated if c not in matching.slots)
    withdrawn = any(cell.is_answer and cell.grade_id not in ids for cell in unplaced)
    replaced = any(  # a cell that only had another id would define the same names
        cell.grade_id not in ids and not names_in(cell) & names
        for cell, slot in matching.slots.items()
        if (names := matching.own_functions(slot) if cell.as_released else matching.own_names(slot))
    )
    return lacks or withdrawn or replaced


def _supplied(cell: MasterCell, outputs: object = None) -> Placed:
    return Placed(cell.cell_type, cell.source, cell, False, outputs, cell.attachments)


def _own(cell: Cell, master: MasterCell | None = None) -> Placed:
    return Placed(cell.cell_type, cell.source, master, True, cell.outputs, cell.attachments)


def _place(matching: Matching) -> list[Placed]:
    master, gaps = matching.master, matching.gaps()
    at_slot = {slot: cell for cell, slot in matching.slots.items()}
    added_after: dict[int, list[Cell]] = {}
    for cell in matching.additions():
        above, below = gaps[cell]
        # Set-up that was missing here comes back above the student's cell, which may need it.
        while above + 1 < below and _is_set_up(master[above + 1]):
            above += 1
        added_after.setdefault(matching.continues.get(cell, above), []).append(cell)

    cells = [_own(cell) for cell in added_after.get(-1, [])]
    for slot, original in enumerate(master):
        own = at_slot.get(slot)
        if own is None:
            cells += _in_place_of_missing(matching, slot, cells)
        elif own in matching.stubs and not own.source.strip():
            cells.append(replace(_supplied(original), source=""))
        elif (
            own is matching.answer(slot)
            and original.role == "answer"
            or is_students_version(own, original)
        ):
            cells.append(_own(own, original))
        else:
            cells.append(_supplied(original, own.outputs))
        cells += [_own(cell) for cell in added_after.get(slot, [])]
    return cells


def _is_set_up(cell: MasterCell) -> bool:
    return cell.role != "answer" and (cell.role != "test" or not cell.points)


def _in_place_of_missing(matching: Matching, slot: int, above: list[Placed]) -> list[Placed]:
    original = matching.master[slot]
    if original.role == "answer" and (names := matching.own_names(slot)):
        own = [cell.source for cell in above if cell.by_student and cell.cell_type == "code"]
        if names <= frozenset().union(*map(code.bound_names, own)):  # the stub would replace them
            return [Placed("code", "# This is answered in a cell above.", original)]
    return [] if _stays_out(matching, original) else [_supplied(original)]


def _stays_out(matching: Matching, original: MasterCell) -> bool:
    """Unlocked code that an intact notebook lacks comes back only if something needs it."""
    if not (matching.intact and original.role == "editable" and original.cell_type == "code"):
        return False
    tests = [cell.source for cell in matching.master if cell.role == "test"]
    return not _is_needed(matching, original, tests)


def _is_needed(matching: Matching, original: MasterCell, readers: list[str]) -> bool:
    """Whether the student's notebook, or the readers, use a name that only this cell sets."""
    own = [cell.source for cell in matching.cells if cell.cell_type == "code"]
    read = frozenset().union(*map(code.read_names, own + readers))
    settled = (code.bound_names(source) - code.read_names(source) for source in own)
    return bool(code.bound_names(original.source).difference(*settled) & read)


def _notes_on_supplied(matching: Matching) -> list[str]:
    present, unmoved = set(matching.slots.values()), set(matching.in_order().values())
    missing, moved = [], []
    for slot, original in enumerate(matching.master):
        if original.cell_type == "code" and slot not in unmoved:
            if slot in present:
                moved.append(original)
            elif _was_deleted(matching, original):
                missing.append(original)
    return [
        f"{what}: {', '.join(map(describe, originals))}."
        for originals, what in (
            (missing, "Missing, and put back"),
            (moved, "Moved back into order"),
        )
        if originals
    ]


def _was_deleted(matching: Matching, original: MasterCell) -> bool:
    """Or else the instructor added it after this notebook was handed out."""
    if original.role == "answer" or not original.released.strip() or _stays_out(matching, original):
        return False
    if not matching.from_release:
        return True
    if matching.outdated:
        return False
    if original.role != "test":
        return _is_needed(matching, original, [])
    present = [matching.master[slot] for slot in matching.slots.values()]
    return {cell.role for cell in present if cell.exercise == original.exercise} == {"answer"}


def _unsure_of_export(matching: Matching) -> dict[str, str]:
    """A script is read with certainty only where a function's name, or a stub, shows an answer."""
    doubts = {}
    for slot in matching.answers:
        original, answer = matching.master[slot], matching.answer(slot)
        if answer and original.cell_type == "code":
            names = code.bound_names(answer.source)
            sure = bool(names & matching.own_names(slot)) and "run_cell_magic" not in answer.source
        else:
            sure = slot in matching.slots.values()
        if not sure:
            doubts[original.exercise] = (
                f"`{original.grade_id}` may have been misread in the script."
            )
    return doubts
