"""Which test cells are judged outside the submission, and what they need around them."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from nncourse.course.assignment import Master
from nncourse.grading import dataflow
from nncourse.notebook import code
from nncourse.repair.placed import Placed
lazy from nncourse import checks

_LIBRARY = "nncourse.checks."
_NO_CHECK = {f"{_LIBRARY}awaiting_answers", f"{_LIBRARY}summary"}


@dataclass(frozen=True)
class OutsideTest:
    support: tuple[str, ...]  # the instructor's statements that the judge runs just before it
    reads: frozenset[str]  # names that no outside test sets
    imports: str  # those that students saw, on which their later cells may rely


def outside_tests(master: Master) -> dict[str, OutsideTest]:
    """The test cells that use `nncourse.checks`, by their ids."""
    cells = [cell for cell in master.cells if cell.cell_type == "code" and master.in_python]
    return _plan(tuple((c.role, c.grade_id, c.source, c.released, c.solution) for c in cells))


@lru_cache(maxsize=16)
def _plan(cells: tuple[tuple[str, str, str, str, str], ...]) -> dict[str, OutsideTest]:
    aliases: dict[str, str] = {}
    supplied: list[dataflow.Statement] = []
    tests: dict[str, tuple[int, frozenset[str], str]] = {}
    needed: set[dataflow.Statement] = set()
    own: set[str] = set()
    wanted: set[str] = set()
    seen: set[str] = set()
    for role, grade_id, source, released, solution in cells:
        aliases |= _imported_as(source)
        if role == "test" and _uses_checks(source, aliases):
            reads = code.read_names(source) - own
            own |= code.bound_names(source)
            wanted |= reads
            needed.update(dataflow.suppliers(wanted, supplied))
            imports = [s.text for s in dataflow.statements(released) if s.kind == "import"]
            fresh = "\n".join(line for line in imports if line not in seen)
            seen.update(imports)
            tests[grade_id] = len(supplied), reads, fresh
        else:
            cell = Placed("code", solution if role == "answer" else source, by_student=False)
            supplied += [
                s for s in dataflow.program([cell]) if role != "answer" or s.kind == "import"
            ]

    plan, start = {}, 0
    for grade_id, (end, reads, fresh) in tests.items():
        support = tuple(s.text for s in supplied[start:end] if s in needed)
        plan[grade_id], start = OutsideTest(support, reads, fresh), end
    return plan


def _imported_as(source: str) -> dict[str, str]:
    """The dotted name behind each name that the cell imports."""
    aliases: dict[str, str] = {}
    for node in code.nodes(source):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias, module in zip(node.names, code.modules_named(node), strict=False):
                if module == f"{_LIBRARY}*":
                    aliases |= {name: _LIBRARY + name for name in checks.__all__}
                elif alias.asname or isinstance(node, ast.ImportFrom):
                    aliases[alias.asname or alias.name] = module
                else:
                    package = module.partition(".")[0]
                    aliases[package] = package
    return aliases


def _uses_checks(source: str, aliases: dict[str, str]) -> bool:
    used = {*code.imported_modules(source), *_dotted_names(source, aliases)}
    return any(f"{name}.".startswith(_LIBRARY) for name in used - _NO_CHECK)


def _dotted_names(source: str, aliases: dict[str, str]) -> Iterator[str]:
    for root, attributes, _ in dataflow.chains(source):
        if root in aliases and root in code.read_names(source) | code.bound_names(source):
            yield ".".join([aliases[root], *attributes])
