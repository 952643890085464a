"""Find the cells that the instructor supplied: unchanged, edited, or from an earlier release."""

from rapidfuzz import fuzz, process

from nncourse.course.assignment import MasterCell
from nncourse.notebook import code
from nncourse.notebook.saved import Cell
from nncourse.repair.boundaries import without_checks
from nncourse.repair.matching import Matching
from nncourse.repair.text import describe, lines_of, names_in, tidy

_ALIKE = 75  # per cent
_DISTINCTIVE = 40  # characters: shorter text may be the same by chance


def match_supplied(matching: Matching) -> None:
    _match_claimed(matching)
    _match_by_text(matching)
    if any("nncourse" in cell.source for cell in matching.master):
        _drop_checks(matching)
    taken = {*matching.slots.values(), *matching.answers}
    changed = [slot for slot in range(len(matching.master)) if slot not in taken]
    for slot in changed:
        _match_edited(matching, slot)
    for cell, slot in list(matching.slots.items()):
        if slot in changed and not is_students_version(cell, matching.master[slot]):
            if _was_reworded(matching, cell, slot):
                continue
            _rescue_from(matching, cell, matching.master[slot])
    for slot in changed:
        _drop_fragments(matching, slot)
    _keep_what_was_withdrawn(matching)
    if matching.intact:  # the student's own code runs where they put it
        unmoved = matching.in_order()
        for cell, slot in list(matching.slots.items()):
            if cell not in unmoved and is_students_version(cell, matching.master[slot]):
                del matching.slots[cell]


def is_students_version(cell: Cell, original: MasterCell) -> bool:
    """Code that the instructor did not lock is the student's to change."""
    return original.role == "editable" and original.cell_type == cell.cell_type == "code"


def _place(matching: Matching, cell: Cell, slot: int) -> None:
    if slot in matching.slots.values():
        matching.cells.remove(cell)
        matching.note(f"A copy of {describe(matching.master[slot])} was left out.")
        return
    matching.slots[cell] = slot
    if slot in matching.answers:
        matching.stubs.add(cell)


def _match_claimed(matching: Matching) -> None:
    """Match what has its id and is unchanged, and drop what the instructor has since removed."""
    for cell in list(matching.cells):
        slot, text = matching.claims.get(cell), tidy(cell.source)
        if slot is None:
            if cell.as_released and text not in matching.by_text:
                matching.cells.remove(cell)
        elif (
            cell.as_released
            or slot in matching.by_text.get(text, ())
            or not text
            and slot in matching.answers
            and slot not in matching.slots.values()
        ):
            _place(matching, cell, slot)


def _match_by_text(matching: Matching) -> None:
    claimed = set(matching.claims.values())
    for cell in matching.unclaimed():
        text = tidy(cell.source)
        if not (same := matching.by_text.get(text)):
            continue
        original, taken = matching.master[same[0]], set(matching.slots.values())
        free = [s for s in same if s not in taken and (s not in claimed or s in matching.answers)]
        distinctive = len(text) >= _DISTINCTIVE or original.role != "editable"
        if original.role == "answer" and len(same) > 1:  # a stub that could be any of several
            matching.cells.remove(cell)
        elif free:
            _place(matching, cell, free[0])
        elif cell.as_released or (original.role == "test" and "nncourse" in text):
            matching.cells.remove(cell)
        elif original.role == "answer" or (distinctive and not matching.intact):
            _place(matching, cell, same[0])


def _drop_checks(matching: Matching) -> None:
    for cell in matching.cells:
        slot = matching.slots.get(cell, matching.claims.get(cell))
        own = slot is None or matching.master[slot].role in ("answer", "editable")
        if own and cell.cell_type == "code":
            cell.source = without_checks(cell.source)


def _match_edited(matching: Matching, slot: int) -> None:
    original = matching.master[slot]
    claiming = [cell for cell in matching.cells if matching.claims.get(cell) == slot]
    asked = frozenset().union(*map(matching.own_names, matching.answers))
    alike = [
        cell
        for cell in matching.unclaimed()
        if cell.cell_type == original.cell_type
        and (len(cell.source) >= _DISTINCTIVE or cell.cell_type == "markdown")
        and not (original.role == "editable" and names_in(cell) & asked)
        # Where the ids survive, a cell without one is the student's own.
        and not (original.grade_id and matching.intact and matching.from_release)
    ]
    nearest = process.extractOne(
        original.released,
        {cell: cell.source[:20_000] for cell in claiming or alike},
        scorer=fuzz.ratio,
        score_cutoff=0 if claiming else _ALIKE,
    )
    if nearest:
        matching.slots[nearest[2]] = slot


def _was_reworded(matching: Matching, cell: Cell, slot: int) -> bool:
    """Unlocked text of an earlier release, which cannot be the answer to a blank beside it."""
    original = matching.master[slot]
    blanks = {matching.slots[stub] for stub in matching.stubs if stub.cell_type != "code"}
    return (
        bool(matching.outdated)
        and original.role == "editable"
        and not lines_of(original.released) <= lines_of(cell.source)
        and blanks.isdisjoint([slot - 1, slot + 1])
    )


def _rescue_from(matching: Matching, cell: Cell, original: MasterCell) -> None:
    """The instructor's version replaces this cell, but new work typed into it is kept."""
    if original.cell_type == "code":
        known = code.bound_names(original.source)
        elsewhere = known.union(*(code.defined_names(c.source) for c in matching.additions()))
        new = [
            s.text
            for s in code.statements(without_checks(cell.source))
            if code.bound_names(s.text) - (known if code.modules_named(s.node) else elsewhere)
        ]
    else:
        old = lines_of(original.released)
        new = [
            line
            for line in tidy(cell.source).splitlines()
            if not process.extractOne(line.strip(), old, scorer=fuzz.ratio, score_cutoff=_ALIKE)
        ]
    # Unlocked text has no checksum, so the change may be the instructor's own.
    if original.cell_type == "code" or (new and original.role != "editable"):
        kept = ", and what was added to it follows as a cell of its own" if new else ""
        matching.note(f"The instructor's version of {describe(original)} was used{kept}.")
    if new:
        rescued = Cell(original.cell_type, "\n".join(new), attachments=cell.attachments)
        matching.cells.insert(matching.cells.index(cell) + 1, rescued)
        matching.rescued.add(rescued)


def _drop_fragments(matching: Matching, slot: int) -> None:
    """Leave out the other pieces of a supplied cell that was split."""
    original = matching.master[slot]
    never_there = matching.intact and matching.from_release and slot not in matching.slots.values()
    if never_there or (original.role == "editable" and original.cell_type == "code"):
        return
    lines = lines_of(original.released)
    for cell in matching.additions():
        if matching.claims.get(cell, slot) == slot and lines_of(cell.source) <= lines:
            matching.cells.remove(cell)


def _keep_what_was_withdrawn(matching: Matching) -> None:
    """An answer may rely on an import or a definition that only an earlier release supplied."""
    own = [c for c in matching.cells if c.cell_type == "code" and not c.as_released]
    if not (outdated := [cell for cell in matching.outdated if cell.cell_type == "code"]):
        return
    now = [c.source for c in matching.master if c.cell_type == "code" and c.role != "test"]
    have = frozenset().union(*map(code.bound_names, [*now, *(cell.source for cell in own)]))
    unmatched = [cell for cell in own if cell not in matching.slots]
    needed = set().union(*(code.read_names(cell.source) for cell in unmatched)) - have
    kept: list[str] = []
    for statement in reversed([s for cell in outdated for s in code.statements(cell.source)]):
        if code.bound_names(statement.text) & needed:
            kept.insert(0, statement.text)
            needed |= code.read_names(statement.text) - have
    if kept:
        user = next(cell for cell in unmatched if code.read_names(cell.source) & needed)
        matching.cells.insert(matching.cells.index(user), Cell("code", "\n".join(kept)))
        matching.rescued.add(matching.cells[matching.cells.index(user) - 1])
