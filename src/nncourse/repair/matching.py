"""Work out which of a student's cells is which of the instructor's: by content, id, then place."""

import ast
import re
from collections import defaultdict
from dataclasses import replace
from functools import lru_cache

from rapidfuzz import fuzz, process

from nncourse.course.assignment import Master, MasterCell
from nncourse.notebook import code
from nncourse.notebook.saved import Cell

_ALIKE = 75  # per cent
_DISTINCTIVE = 40  # characters: shorter text may be the same by chance
_MOST_PIECES = 6


@lru_cache(maxsize=1024)
def _tidy(source: str) -> str:
    return "\n".join(line.rstrip() for line in source.splitlines() if line.strip())


def _lines(source: str) -> set[str]:
    return {line.strip() for line in _tidy(source).splitlines()}


def names_in(cell: Cell) -> frozenset[str]:
    """What a cell defines, or meant to define before its syntax error."""
    if code.as_python(cell.source) is None:
        return frozenset(re.findall(r"^def +(\w+)", cell.source, re.MULTILINE))
    return code.bound_names(cell.source)


class Matching:
    """`slots` maps the student's cells to places in the master. The rest are additions."""

    def __init__(self, master: Master, cells: list[Cell]) -> None:
        self.master = master.cells
        self.slots: dict[Cell, int] = {}
        self.stubs: set[Cell] = set()
        self.continues: dict[Cell, int] = {}  # later pieces of a split answer
        self.notes: list[str] = []
        self.doubts: dict[int, str] = {}
        self._rescued: set[Cell] = set()
        self._in_python = master.in_python
        self._by_text: dict[str, list[int]] = defaultdict(list)
        for slot, cell in enumerate(self.master):
            self._by_text[_tidy(cell.released)].append(slot)
        self._by_grade_id = {c.grade_id: i for i, c in enumerate(self.master) if c.grade_id}
        self._by_cell_id = {c.cell_id: i for i, c in enumerate(self.master) if c.cell_id}
        self._answers = [i for i, cell in enumerate(self.master) if cell.role == "answer"]

        self.cells = [replace(cell) for cell in cells]
        if self._in_python:
            self._rejoin_split_code()
        self._separate_merged_tests()
        self._match_unchanged()
        self._match_edited()
        self._drop_fragments()
        for slot in self._answers:
            self._match_answer(slot)
        self._match_by_place()
        self._gather_written_answers()

    def recognised(self) -> set[int]:
        """The slots matched by content: ids and places also fit another assignment's notebook."""
        return {
            slot
            for cell, slot in self.slots.items()
            if self.master[slot].names & names_in(cell)
            or fuzz.ratio(cell.source, self.master[slot].released, score_cutoff=_ALIKE)
        }

    def answer(self, slot: int) -> Cell | None:
        return next((c for c, s in self.slots.items() if s == slot and c not in self.stubs), None)

    def additions(self) -> list[Cell]:
        return [cell for cell in self.cells if cell not in self.slots and cell.source.strip()]

    def in_order(self) -> dict[Cell, int]:
        """The most matched cells that stand in the instructor's order. The others were moved."""
        best: dict[int, tuple[float, list[Cell]]] = {-1: (0, [])}
        for cell in self.cells:
            if (slot := self.slots.get(cell)) is not None:
                weight, chain = max((best[s] for s in best if s < slot), key=lambda b: b[0])
                weight += 1.1 if self.master[slot].role == "answer" else 1
                if weight > best.get(slot, (0, []))[0]:
                    best[slot] = weight, [*chain, cell]
        return {cell: self.slots[cell] for cell in max(best.values(), key=lambda b: b[0])[1]}

    def gaps(self) -> dict[Cell, tuple[int, int]]:
        """For each cell, the slots of the nearest unmoved cells above and below it."""
        fixed, above, waiting = self.in_order(), -1, []
        gaps: dict[Cell, tuple[int, int]] = {}
        for cell in self.cells:
            waiting.append(cell)
            if cell in fixed:
                gaps |= dict.fromkeys(waiting, (above, fixed[cell]))
                above, waiting = fixed[cell], []
        return gaps | dict.fromkeys(waiting, (above, len(self.master)))

    def _hint(self, cell: Cell) -> int | None:
        return self._by_grade_id.get(cell.grade_id, self._by_cell_id.get(cell.cell_id))

    def _note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def _rejoin_split_code(self) -> None:
        """A cell split inside a function or a bracket makes sense only as a whole."""
        start = 0
        while start < len(self.cells):
            head, joined = self.cells[start], self.cells[start].source
            start += 1
            if head.cell_type != "code":
                continue
            for count, piece in enumerate(self.cells[start : start + _MOST_PIECES], 1):
                if piece.cell_type != "code":
                    break
                indented = re.match(r"(\s*#.*\n|\s*\n)*+[ \t]+\S", piece.source)
                whole = code.as_python(joined) is not None
                if whole and (not indented or self._is_supplied(joined)):
                    break
                joined += "\n" + piece.source
                if code.as_python(joined) is not None:
                    pieces = [head, *self.cells[start : start + count]]
                    head.grade_id = next((p.grade_id for p in pieces if p.grade_id), "")
                    head.source = joined
                    del self.cells[start : start + count]
                    start -= 1
                    self._note("A cell that had been split was joined again.")
                    break

    def _is_supplied(self, source: str) -> bool:
        return any(s not in self._answers for s in self._by_text.get(_tidy(source), ()))

    def _separate_merged_tests(self) -> None:
        """A test that fails above an answer in the same cell would keep the answer from running."""
        tests = [c.released.strip() for c in self.master if c.role == "test"]
        separated = []
        for cell in self.cells:
            if cell.cell_type == "code" and _tidy(cell.source) not in self._by_text:
                for test in tests:
                    above, found, below = f"\n{cell.source}\n".partition(f"\n{test}\n")
                    rest = f"{above}\n{below}".strip("\n")
                    if found and test and self._defines_an_answer(Cell("code", rest)):
                        cell.source = rest
                        separated.append(Cell("code", test))
                        self._note("A test that had been merged with an answer was taken out.")
            separated.append(cell)
        self.cells = separated

    def _defines_an_answer(self, cell: Cell) -> bool:
        return any(self.master[slot].names & names_in(cell) for slot in self._answers)

    def _match_unchanged(self) -> None:
        taken: set[int] = set()
        # Cells that still have their id go first, so that a copy does not take their place.
        for cell in sorted(self.cells, key=lambda cell: self._hint(cell) is None):
            text, hint = _tidy(cell.source), self._hint(cell)
            same = self._by_text.get(text, [])
            if hint in self._answers and (not text or len(text) < _DISTINCTIVE and same):
                same = [hint] if not text or hint in same else []
            elif hint in same:
                same = [hint]
            elif not text:
                continue
            if not same:
                continue
            free = [slot for slot in same if slot not in taken]
            if same[0] in self._answers and len(same) > 1:  # a stub that could be any of several
                self.cells.remove(cell)
            elif free:
                self.slots[cell] = free[0]
                taken.add(free[0])
                if free[0] in self._answers:
                    self.stubs.add(cell)
            elif (
                hint in same or len(text) >= _DISTINCTIVE or self.master[same[0]].role != "editable"
            ):
                self.cells.remove(cell)
                self._note(f"A copy of {describe(self.master[same[0]])} was left out.")

    def _unmatched_supplied(self) -> list[int]:
        taken = {*self.slots.values(), *self._answers}
        return [slot for slot in range(len(self.master)) if slot not in taken]

    def _match_edited(self) -> None:
        self._incomplete = self._unmatched_supplied()
        for slot in self._incomplete:
            original = self.master[slot]
            others = [c for c in self.additions() if self._hint(c) not in self._answers]
            hinted = [cell for cell in others if self._hint(cell) == slot]
            if not hinted:
                others = [
                    cell
                    for cell in others
                    if cell.cell_type == original.cell_type
                    and self._hint(cell) not in self._incomplete
                    and (len(cell.source) >= _DISTINCTIVE or cell.cell_type == "markdown")
                    and not (original.role == "editable" and self._defines_an_answer(cell))
                ]
            nearest = process.extractOne(
                original.released,
                {cell: cell.source[:20_000] for cell in hinted or others},
                scorer=fuzz.ratio,
                score_cutoff=0 if hinted else _ALIKE,
            )
            if nearest:
                self.slots[nearest[2]] = slot
        for cell, slot in list(self.slots.items()):
            if slot in self._incomplete and not is_students_version(cell, self.master[slot]):
                self._rescue_from(cell, self.master[slot])

    def _rescue_from(self, cell: Cell, original: MasterCell) -> None:
        """The instructor's version replaces this cell, but new work typed into it is kept."""
        if original.cell_type == "code":
            known = code.bound_names(original.source)
            elsewhere = known.union(*(code.defined_names(c.source) for c in self.additions()))
            statements = [(s, ast.unparse(s)) for s in code.parse(cell.source).body]
            new = [
                text
                for statement, text in statements
                if code.bound_names(text) - (known if code.modules_named(statement) else elsewhere)
            ]
        else:
            old = _lines(original.released)
            new = [
                line
                for line in _tidy(cell.source).splitlines()
                if not process.extractOne(line.strip(), old, scorer=fuzz.ratio, score_cutoff=_ALIKE)
            ]
        if original.cell_type == "code" or new:
            kept = ", and what was added to it follows as a cell of its own" if new else ""
            self._note(f"The instructor's version of {describe(original)} was used{kept}.")
        if new:
            rescued = Cell(original.cell_type, "\n".join(new), attachments=cell.attachments)
            self.cells.insert(self.cells.index(cell) + 1, rescued)
            self._rescued.add(rescued)

    def _drop_fragments(self) -> None:
        """Leave out the other pieces of a supplied cell that was split."""
        for slot in self._incomplete:
            original = self.master[slot]
            if original.role == "editable" and original.cell_type == "code":
                continue
            lines = _lines(original.released)
            for cell in self.additions():
                if self._hint(cell) not in self._answers and _lines(cell.source) <= lines:
                    self.cells.remove(cell)

    def _match_answer(self, slot: int) -> None:
        original = self.master[slot]
        claimed = [
            cell
            for cell in self.additions()
            if self._hint(cell) == slot and not self._answers_another(cell, slot)
        ]
        claimed = [cell for cell in claimed if cell.cell_type == original.cell_type] or claimed
        if original.cell_type != "code":
            return self._take_text(slot, claimed)
        versions = [cell for cell in claimed if names_in(cell) & original.names]
        if not versions:
            versions = self._found_by_name(slot, replacing=bool(claimed))
            if versions:
                self._note(f"The answer `{original.grade_id}` was found by the names it defines.")
        if not (versions or claimed):
            return
        gaps = self.gaps() if len(versions or claimed) > 1 else defaultdict(lambda: (slot, slot))

        def distance(cell: Cell) -> int:
            return max(gaps[cell][0] - slot, slot - gaps[cell][1], 0)

        chosen = min(reversed(versions) if versions else claimed, key=distance)
        self._take(slot, chosen)
        for cell in versions:
            if cell is not chosen and _tidy(cell.source) == _tidy(chosen.source):
                self.cells.remove(cell)
                self._note(f"A copy of {describe(original)} was left out.")
            elif cell is not chosen and names_in(cell) & names_in(chosen) & original.names:
                self.doubts[slot] = (
                    f"There are different versions of {describe(original)}. "
                    "They were run in the order in which they stand."
                )
        for cell in self.cells[self.cells.index(chosen) + 1 :]:
            if cell in claimed and cell in self.cells and slot not in self.doubts:
                self.continues[cell] = slot
            elif self.master[self.slots.get(cell, slot)].role != "test":
                break
        if len(claimed) > 1 and slot not in self.doubts:
            self._note(f"More than one cell was marked as {describe(original)}.")

    def _answers_another(self, cell: Cell, slot: int) -> bool:
        """Its id says one exercise and its code another, for which nothing else is there."""
        names = names_in(cell)
        return not names & self.master[slot].names and any(
            names & code.defined_names(self.master[other].released)
            and not any(names & names_in(c) for c in self._working_cells() if c is not cell)
            for other in self._answers
        )

    def _working_cells(self) -> list[Cell]:
        return [c for c in self.cells if c.cell_type == "code" and c not in self.stubs]

    def _found_by_name(self, slot: int, replacing: bool) -> list[Cell]:
        """Names in the stub identify an answer. A solution's variables are weaker evidence."""
        original = self.master[slot]
        telling = code.defined_names(original.released)
        if not telling and (replacing or slot in self.slots.values()):
            return []
        found = [
            cell
            for cell in self.additions()
            if names_in(cell) & original.names
            and (telling or self._hint(cell) not in self._answers)
        ]
        return [cell for cell in found if cell.cell_type == "code"] or found

    def _take(self, slot: int, cell: Cell) -> None:
        original = self.master[slot]
        for stub in [stub for stub in self.stubs if self.slots.get(stub) == slot]:
            del self.slots[stub]
            self.cells.remove(stub)
            self._note(f"An unanswered copy of {describe(original)} was left out.")
        if cell.cell_type != original.cell_type:
            cell.cell_type = original.cell_type
            self._note(f"The type of {describe(original)} was changed back to {cell.cell_type}.")
        self.slots[cell] = slot

    def _take_text(self, slot: int, pieces: list[Cell]) -> None:
        """A person reads a written answer, so they get all of its pieces and versions."""
        if not pieces:
            return
        first, *rest = pieces
        first.source = "\n\n".join(dict.fromkeys(piece.source for piece in pieces))
        for piece in rest:
            first.attachments = piece.attachments | first.attachments
            self.cells.remove(piece)
            self._note(f"The pieces of {describe(self.master[slot])} were put together.")
        self._take(slot, first)

    def _match_by_place(self) -> None:
        empty = [slot for slot in self._answers if not self.answer(slot)]
        gaps = self.gaps() if empty and self.additions() else {}
        for slot in empty if gaps else []:
            original = self.master[slot]
            written = original.cell_type != "code"
            if not written and slot in self.slots.values() and not original.manual:
                continue  # its stub is there, and the additions run where they stand
            near = [
                cell
                for cell in self.additions()
                if gaps[cell][0] <= slot <= gaps[cell][1] and self._is_prose(cell) == written
            ]
            if not near:
                continue
            shared = any(slot < other < gaps[near[0]][1] for other in empty)
            self._note(f"The answer `{original.grade_id}` was found by its place.")
            if written:
                self._take_text(slot, near[:1] if shared else near)
            else:
                self._take(slot, near[0] if shared else near[-1])
        for slot in empty:
            original = self.master[slot]
            strays = [
                c for c in self.additions() if c.cell_type == original.cell_type == "markdown"
            ]
            if strays and original.manual and not self.answer(slot):
                self.doubts[slot] = (
                    f"No answer was found for `{original.grade_id}`, "
                    "but there is other text in the notebook that may be it."
                )

    def _gather_written_answers(self) -> None:
        """Text cells that touch a written answer are part of it."""
        for slot in self._answers:
            if self.master[slot].cell_type == "markdown" and (answer := self.answer(slot)):
                # Rescued text may be a question's wording from before the instructor changed it.
                loose = {c for c in self.additions() if c.cell_type == "markdown"} - self._rescued
                start = end = self.cells.index(answer)
                while start and self.cells[start - 1] in loose:
                    start -= 1
                while end + 1 < len(self.cells) and self.cells[end + 1] in loose:
                    end += 1
                if start < end:
                    del self.slots[answer]
                    self._take_text(slot, self.cells[start : end + 1])

    def _is_prose(self, cell: Cell) -> bool:
        if cell.cell_type != "code":
            return True
        comments = all(line.startswith("#") for line in _lines(cell.source))
        sentence = re.match(r"\s*([A-Za-z,']+ ){3}", cell.source) and not code.as_python(
            cell.source
        )
        return self._in_python and bool(comments or sentence)


def is_students_version(cell: Cell, original: MasterCell) -> bool:
    """Code that the instructor did not lock is the student's to change."""
    return original.role == "editable" and original.cell_type == cell.cell_type == "code"


def describe(cell: MasterCell) -> str:
    kind = {"answer": "the answer", "test": "the test"}.get(cell.role, "the cell")
    opening = _tidy(cell.released).partition("\n")[0][:40]
    return f"{kind} `{cell.grade_id}`" if cell.grade_id else f"the cell “{opening}”"
