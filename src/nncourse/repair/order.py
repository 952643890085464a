"""Decide whether cells that were moved may run where they now stand."""

import re
from itertools import combinations

from nncourse.course.assignment import Master, MasterCell
from nncourse.notebook import code
from nncourse.notebook.saved import Cell


def running_order(master: Master, cells: list[Cell]) -> list[MasterCell]:
    """The student's order, unless it puts a cell above one that it needs. Then the source's."""
    blocks: dict[str, list[MasterCell]] = {}
    handed_in = {cell.grade_id: cell for cell in cells if cell.grade_id}
    block: list[MasterCell] = []
    for original in master.cells:
        block.append(original)
        if original.grade_id in handed_in:  # the cells above it move with it
            blocks[original.grade_id], block = block, []
    order = [cell.grade_id for cell in cells if cell.grade_id in blocks]
    answered = all(cell.grade_id in blocks for cell in master.cells if cell.role == "answer")
    if order == list(blocks) or len(order) > len(blocks) or not answered:
        return list(master.cells)

    moved = [original for grade_id in order for original in blocks[grade_id]] + block
    place = {id(original): number for number, original in enumerate(moved)}
    runs = [cell for cell in master.cells if cell.cell_type == "code"]
    for above, below in combinations(runs, 2):
        if place[id(above)] > place[id(below)] and (
            not master.in_python or _needs(below, above, handed_in)
        ):
            return list(master.cells)
    return moved


def _needs(below: MasterCell, above: MasterCell, handed_in: dict[str, Cell]) -> bool:
    def source(cell: MasterCell) -> str:
        return handed_in[cell.grade_id].source if cell.role == "answer" else cell.source

    if above.role == "test" and not above.points:  # it sets up the other tests
        return True
    if above.role == "answer" and below.role != "answer":  # a check names it in a string
        words = set(re.findall(r"\w+", below.source))
        names = above.names | code.bound_names(source(above))
        return below.exercise == above.grade_id or bool(words & names)
    return bool(code.read_names(source(below)) & code.bound_names(source(above)))
