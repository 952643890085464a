"""Which of a student's cells is which of the instructor's, as far as that is known so far."""

from collections import Counter, defaultdict
from itertools import pairwise

from nncourse.course.assignment import MasterCell
from nncourse.notebook import code
from nncourse.notebook.saved import Cell
from nncourse.repair.text import names_in, tidy


class Matching:
    """A slot is a place in `master`. `slots` maps cells to them, and the rest are additions.

    `claims` holds the slot that each cell's ids name. Such a cell is never given to another slot.
    """

    def __init__(self, master: list[MasterCell], cells: list[Cell]) -> None:
        self.master, self.cells = master, cells
        self.slots: dict[Cell, int] = {}
        self.stubs: set[Cell] = set()  # answer cells that the student left as they were
        self.continues: dict[Cell, int] = {}  # later pieces of a split answer
        self.rescued: set[Cell] = set()  # what was typed into the instructor's cells
        self.notes: list[str] = []
        self.doubts: dict[int, str] = {}
        self.answers = [slot for slot, cell in enumerate(master) if cell.role == "answer"]
        self.by_text: dict[str, list[int]] = defaultdict(list)
        for slot, cell in enumerate(master):
            self.by_text[tidy(cell.released)].append(slot)
        self.from_release = any(cell.as_released for cell in cells)  # so it has checksums
        self._setters = Counter(
            name
            for cell in master
            if cell.cell_type == "code" and cell.role != "test"
            for name in code.bound_names(cell.solution) | cell.names
        )
        self.claims = self._read_claims()
        self.outdated = [  # the instructor's cells as they were before the source last changed
            cell
            for cell in cells
            if cell.as_released
            and self.claims.get(cell) not in self.by_text.get(tidy(cell.source), ())
        ]
        counts = Counter(self.claims.values())
        self.intact = all(counts[slot] == 1 for slot in self.answers)

    def _read_claims(self) -> dict[Cell, int]:
        by_grade_id = {cell.grade_id: i for i, cell in enumerate(self.master) if cell.grade_id}
        by_cell_id = {cell.cell_id: i for i, cell in enumerate(self.master) if cell.cell_id}
        claims = {}
        for cell in self.cells:
            # Some editors number the cells, so a cell id counts for less than nbgrader's own id.
            slot = by_grade_id.get(cell.grade_id, by_cell_id.get(cell.cell_id))
            if slot is None or (cell.as_released and cell.grade_id not in by_grade_id):
                continue
            if self.master[slot].grade_id or self.master[slot].cell_type == cell.cell_type:
                claims[cell] = slot
        named = {claims[cell] for cell in claims if cell.grade_id in by_grade_id}
        counts, texts = Counter(claims.values()), Counter(tidy(c.source) for c in self.cells)
        return {
            cell: slot
            for cell, slot in claims.items()
            if (cell.grade_id in by_grade_id or slot not in named or self._is_copy(cell, slot))
            and not self._is_mislabelled(cell, slot, texts, counts[slot] > 1)
        }

    def _is_copy(self, cell: Cell, slot: int) -> bool:
        original = self.master[slot]
        return tidy(cell.source) == tidy(original.released) or bool(names_in(cell) & original.names)

    def _is_mislabelled(self, cell: Cell, slot: int, texts: Counter[str], shared: bool) -> bool:
        """Its id names one cell, but it plainly is another, which is nowhere else."""
        text, original = tidy(cell.source), self.master[slot]
        same = self.by_text.get(text, [])
        if not text or slot in same or cell.as_released:
            return False
        if same:
            return texts[text] == 1 and self.master[same[0]].role != "editable"
        names = code.function_names(cell.source)
        if original.role != "answer" or not names or names & original.names:
            return False
        theirs = names & frozenset().union(*map(self.own_functions, self.answers))
        if shared or not theirs:
            return bool(theirs)
        others = (code.function_names(c.source) for c in self.cells if c is not cell)
        return bool(self.own_functions(slot)) and theirs.isdisjoint(frozenset().union(*others))

    def own_names(self, slot: int) -> frozenset[str]:
        """The names that only this answer defines. No other name can identify it."""
        return frozenset(name for name in self.master[slot].names if self._setters[name] == 1)

    def own_functions(self, slot: int) -> frozenset[str]:
        return self.own_names(slot) & code.function_names(self.master[slot].solution)

    def answer(self, slot: int) -> Cell | None:
        return next((c for c, s in self.slots.items() if s == slot and c not in self.stubs), None)

    def additions(self) -> list[Cell]:
        return [cell for cell in self.cells if cell not in self.slots and cell.source.strip()]

    def unclaimed(self) -> list[Cell]:
        return [cell for cell in self.additions() if cell not in self.claims]

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def in_order(self) -> dict[Cell, int]:
        """The most matched cells that stand in the master's order. The others were moved."""
        matched = {cell: self.slots[cell] for cell in self.cells if cell in self.slots}
        if all(above < below for above, below in pairwise(matched.values())):
            return matched
        best: dict[int, tuple[float, list[Cell]]] = {-1: (0, [])}
        for cell, slot in matched.items():
            weight, chain = max((best[s] for s in best if s < slot), key=lambda b: b[0])
            weight += {"answer": 1.1, "editable": 0.01}.get(self.master[slot].role, 1)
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
