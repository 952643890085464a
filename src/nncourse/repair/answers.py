"""Find each answer: by its id, then by the names that only it defines, then by its place."""

import ast

from nncourse.notebook import code
from nncourse.notebook.exported import uncommented
from nncourse.notebook.saved import Cell
from nncourse.repair.matching import Matching
from nncourse.repair.text import describe, is_prose, names_in, tidy


def match_answers(matching: Matching, in_python: bool) -> None:
    coded = [slot for slot in matching.answers if matching.master[slot].cell_type == "code"]
    written = [slot for slot in matching.answers if slot not in coded]
    for slot in written:
        _take_text(matching, slot, _claiming(matching, slot))
    for slot in coded:
        _match_code(matching, slot)
    if not all(map(matching.answer, matching.answers)):
        gaps = matching.gaps()
        for slot in coded:
            _fill_stub(matching, slot)
        for slot in coded:
            _match_code_by_place(matching, slot, gaps, in_python)
            _copy_from_merged(matching, slot)
        for slot in written:
            _match_text_by_place(matching, slot, gaps, in_python)
        for slot in matching.answers:
            _doubt_if_elsewhere(matching, slot, in_python)
    for slot in written:
        _gather_text(matching, slot)


def _claiming(matching: Matching, slot: int) -> list[Cell]:
    claiming = [cell for cell in matching.additions() if matching.claims.get(cell) == slot]
    return [c for c in claiming if c.cell_type == matching.master[slot].cell_type] or claiming


def _match_code(matching: Matching, slot: int) -> None:
    original, claiming = matching.master[slot], _claiming(matching, slot)
    if len(claiming) == 1 and matching.intact:
        return _take(matching, slot, claiming[0])
    versions = [cell for cell in claiming if names_in(cell) & original.names]
    if not versions and (claiming or slot not in matching.slots.values()):
        names = matching.own_functions(slot) if claiming else matching.own_names(slot)
        versions = [cell for cell in matching.unclaimed() if names_in(cell) & names]
        if not matching.own_functions(slot):  # a variable may also be set in passing
            gaps = matching.gaps()
            versions = [c for c in versions if _distance(gaps[c], slot) == 0] or versions
        versions = [cell for cell in versions if cell.cell_type == "code"] or versions
        if any(not cell.grade_id for cell in versions):  # otherwise the instructor changed its id
            matching.note(f"The answer `{original.grade_id}` was found by the names it defines.")
    if not (candidates := versions[::-1] or claiming):
        return
    chosen = candidates[0]
    if len(candidates) > 1:
        gaps = matching.gaps()
        chosen = min(candidates, key=lambda cell: _distance(gaps[cell], slot))
    _take(matching, slot, chosen)
    for cell in versions:
        if cell is not chosen and tidy(cell.source) == tidy(chosen.source):
            matching.cells.remove(cell)
            matching.note(f"A copy of {describe(original)} was left out.")
        elif cell is not chosen and names_in(cell) & names_in(chosen) & original.names:
            matching.doubts[slot] = (
                f"There are different versions of {describe(original)}. "
                "They were run in the order in which they stand."
            )
    if slot in matching.doubts:
        return
    for cell in matching.cells[matching.cells.index(chosen) + 1 :]:
        if cell in claiming:
            matching.continues[cell] = slot
        elif matching.master[matching.slots.get(cell, slot)].role != "test":
            break
    if len(claiming) > 1:
        matching.note(f"More than one cell was marked as {describe(original)}.")


def _distance(gap: tuple[int, int], slot: int) -> int:
    return max(gap[0] - slot, slot - gap[1], 0)


def _stub(matching: Matching, slot: int) -> Cell | None:
    return next((cell for cell in matching.stubs if matching.slots.get(cell) == slot), None)


def _fill_stub(matching: Matching, slot: int) -> None:
    """Copy a function that was written in another cell into its stub. Nothing else moves."""
    original = matching.master[slot]
    if not (stub := _stub(matching, slot)) or not (names := matching.own_functions(slot)):
        return
    found = [cell for cell in _scratch_cells(matching) if names_in(cell) & names]
    written = [s.text for cell in found for s in code.statements(cell.source)]
    written = list(dict.fromkeys(text for text in written if code.bound_names(text) & names))
    if not written:
        return
    names = frozenset().union(*map(code.bound_names, written))
    given = [
        statement.text
        for statement in code.statements(original.source)
        if not (code.bound_names(statement.text) & names or isinstance(statement.node, ast.Raise))
    ]
    stub.source = "\n\n".join([*given, *written])
    matching.stubs.remove(stub)
    matching.note(f"The answer `{original.grade_id}` was copied from the cell that defines it.")
    if len(written) > len(names):
        matching.doubts[slot] = f"There are different versions of {describe(original)}."


def _copy_from_merged(matching: Matching, slot: int) -> None:
    """An answer that was merged into a later one would otherwise run after its own test."""
    if slot in matching.slots.values():
        return
    later = [cell for cell in matching.cells if matching.slots.get(cell, -1) > slot]
    for cell in filter(None, map(matching.answer, matching.answers)):
        if cell in later and names_in(cell) & matching.own_names(slot):
            copy = Cell("code", cell.source)
            matching.cells.insert(matching.cells.index(later[0]), copy)
            matching.slots[copy] = slot
            name = matching.master[slot].grade_id
            return matching.note(f"The answer `{name}` was copied from the cell that defines it.")


def _scratch_cells(matching: Matching) -> list[Cell]:
    """The student's code outside the answers: added cells, and what they changed of the rest."""
    return [
        cell
        for cell in matching.cells
        if cell.cell_type == "code" and tidy(cell.source) not in matching.by_text
        if cell.source.strip()
        if cell not in matching.slots or matching.master[matching.slots[cell]].role == "editable"
    ]


def _take(matching: Matching, slot: int, cell: Cell) -> None:
    original = matching.master[slot]
    if stub := _stub(matching, slot):
        del matching.slots[stub]
        matching.cells.remove(stub)
        matching.note(f"An unanswered copy of {describe(original)} was left out.")
    if cell.cell_type != original.cell_type:
        cell.cell_type = original.cell_type
        matching.note(f"The type of {describe(original)} was changed back to {cell.cell_type}.")
    matching.slots[cell] = slot


def _take_text(matching: Matching, slot: int, pieces: list[Cell]) -> None:
    """A person reads a written answer, so they get all of its pieces and versions."""
    if not pieces:
        return
    whole = Cell(matching.master[slot].cell_type, "\n\n".join(dict.fromkeys(map(_as_text, pieces))))
    matching.cells.insert(matching.cells.index(pieces[0]), whole)
    for piece in pieces:
        whole.attachments = piece.attachments | whole.attachments
        if piece.cell_type != "code" or is_prose(piece):  # real code still runs
            matching.cells.remove(piece)
    if stub := _stub(matching, slot):
        del matching.slots[stub]
        matching.cells.remove(stub)
    matching.slots[whole] = slot


def _as_text(cell: Cell) -> str:
    if cell.cell_type != "code":
        return cell.source
    return uncommented(cell.source) if is_prose(cell) else f"````\n{cell.source}\n````"


_Gaps = dict[Cell, tuple[int, int]]


def _near(matching: Matching, slot: int, gaps: _Gaps) -> list[Cell]:
    return [c for c in matching.unclaimed() if c in gaps and _distance(gaps[c], slot) == 0]


def _share_out(matching: Matching, slot: int, near: list[Cell], gaps: _Gaps) -> bool:
    """Whether later answers are missing from the same place. They may then be mixed up."""
    later = [
        other
        for other in matching.answers
        if slot < other < gaps[near[0]][1] and other not in matching.slots.values()
        if matching.master[other].cell_type == matching.master[slot].cell_type
    ]
    for other in [slot, *later] if later and len(near) != len(later) + 1 else []:
        matching.doubts[other] = f"It is unclear which cell is {describe(matching.master[other])}."
    return bool(later)


def _match_code_by_place(matching: Matching, slot: int, gaps: _Gaps, in_python: bool) -> None:
    if matching.answer(slot):
        return
    original, near = matching.master[slot], _near(matching, slot, gaps)
    near = [cell for cell in near if cell.cell_type == "code" and cell not in matching.rescued]
    if _stub(matching, slot):  # the additions run where they stand, and a test judges them
        if near and original.manual:
            _doubt(matching, slot)
    elif near := [cell for cell in near if not (in_python and is_prose(cell))]:
        shared = _share_out(matching, slot, near, gaps)
        _take(matching, slot, cell := near[0] if shared else near[-1])
        if not cell.grade_id:
            matching.note(f"The answer `{original.grade_id}` was found by its place.")


def _match_text_by_place(matching: Matching, slot: int, gaps: _Gaps, in_python: bool) -> None:
    """Whatever stands beside an unanswered question goes to the marker, even if it is code."""
    if matching.answer(slot) or not (near := _near(matching, slot, gaps)):
        return
    near = [cell for cell in near if cell.cell_type != "code" or in_python]
    if not near:
        return _doubt(matching, slot)
    if _share_out(matching, slot, near, gaps):
        near = near[:1]
    elif slot + 1 in matching.answers and not matching.answer(slot + 1):
        _doubt(matching, slot + 1)  # it stands as near to that question as to this one
    _take_text(matching, slot, near)
    if not near[0].grade_id:
        matching.note(f"The answer `{matching.master[slot].grade_id}` was found by its place.")


def _doubt_if_elsewhere(matching: Matching, slot: int, in_python: bool) -> None:
    original = matching.master[slot]
    if matching.answer(slot):
        return
    if original.cell_type == "code":
        stub = _stub(matching, slot)
        names = matching.own_functions(slot) if stub else matching.own_names(slot)
        own = [*_scratch_cells(matching), *filter(None, map(matching.answer, matching.answers))]
        found = (stub or original.manual) and any(names_in(cell) & names for cell in own)
    else:
        scratch = _scratch_cells(matching)
        found = (
            any(cell.cell_type != "code" for cell in matching.additions())
            or any(in_python and is_prose(cell) for cell in scratch)
            or any(matching.slots.get(cell) == slot + 1 for cell in scratch)
        )
    if found:
        _doubt(matching, slot)


def _doubt(matching: Matching, slot: int) -> None:
    name = matching.master[slot].grade_id
    text = f"No answer was found in `{name}`, but another cell of the notebook may hold it."
    matching.doubts.setdefault(slot, text)


def _gather_text(matching: Matching, slot: int) -> None:
    """Text cells that touch a written answer are part of it."""
    if not (answer := matching.answer(slot)):
        return
    # Rescued text may be a question's wording from before the instructor changed it.
    loose = {c for c in matching.unclaimed() if c.cell_type == "markdown"} - matching.rescued
    start = end = matching.cells.index(answer)
    matched = set(matching.slots.values())
    while start and matching.cells[start - 1] in loose and slot - 1 in matched:
        start -= 1
    while end + 1 < len(matching.cells) and matching.cells[end + 1] in loose:
        if slot + 1 < len(matching.master) and slot + 1 not in matched and matching.from_release:
            break
        end += 1
    if start < end:
        del matching.slots[answer]
        _take_text(matching, slot, matching.cells[start : end + 1])
