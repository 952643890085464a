"""The seed of a check's random inputs: a digest of everything that the answer can read.

Equal answers get equal inputs. Pasting remembered results anywhere in reach changes the inputs.
"""

import ast
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache

from nncourse.files import Files, digest, digest_files
from nncourse.grading import dataflow
from nncourse.grading.dataflow import Statement
from nncourse.notebook import code

# With these, code can read or set anything by its name.
_BY_NAME = re.compile(
    r"eval|exec|globals|locals|vars|[gs]etattr|get_ipython|In|Out|_i*\d*|__(?!(init|name|call)__)\w*"
)
_READS_FILES = re.compile(
    r"open|load(txt|mat|_npz|_svmlight_file|_files)?|read_\w+|(gen)?from(txt|file|regex)|imread|memmap"
)
_HARMLESS_MAGIC = re.compile(r"get_ipython\(\)\.(run_line_magic\('(matplotlib|pip)'|system\('pip )")
# Any other library might read or set anything too.
_PLAIN_LIBRARIES = {
    *("collections", "copy", "dataclasses", "decimal", "fractions", "functools", "itertools"),
    *("math", "matplotlib", "nncourse", "numpy", "pandas", "random", "scipy", "seaborn"),
    *("sklearn", "statistics", "time", "typing", "warnings"),
}


def in_reach(
    names: Collection[str], program: Sequence[Statement], files: Files
) -> list[Statement] | None:
    """The statements of `program` that can affect these names. None if anything might.

    `files` were handed in.
    """
    return None if _holds_a_module(files) else _Reach(program).of(names)


def seed_of(
    names: Collection[str], program: Sequence[Statement], files: Files, setting: int
) -> int:
    """`program` has run before the check, which asks for `names`."""
    found = in_reach(names, program, files)
    parts = [digest_files(files)] if found is None else [s.text for s in found]
    return int(digest(str(setting), *parts)[:15], 16)


def tampers(program: Sequence[Statement], files: Files) -> bool:
    """Whether any of the student's code might change a library, or reach names by their text."""
    return _holds_a_module(files) or _Reach(program).tampers()


def _holds_a_module(files: Files) -> bool:
    """Any import, even a library's own, might run it."""
    return any(name.endswith((".py", ".pyc", ".so")) for name in files)


@dataclass(frozen=True)
class _Uses:
    """What a statement does with names, beyond calling them."""

    whole: frozenset[str]  # handed on or stored as they are
    opened: frozenset[str]  # whose attributes it uses
    parts: frozenset[tuple[str, str]]  # (name, attribute), where the attribute is not just called
    commanded: frozenset[str]  # whose methods it calls for their effect
    attributes: frozenset[str]


@lru_cache(maxsize=4096)
def _uses(text: str) -> _Uses:
    chains, nodes = dataflow.chains(text), code.nodes(text)
    setters = [root for root, path, _ in chains if path and path[-1].startswith("set")]
    return _Uses(
        whole=frozenset(root for root, path, use in chains if not path and use != "call"),
        opened=frozenset(root for root, path, _ in chains if path),
        parts=frozenset(
            (root, path[0]) for root, path, use in chains if len(path) > (use == "call")
        ),
        commanded=dataflow.commanded(text).union(setters),
        attributes=frozenset(n.attr for n in nodes if isinstance(n, ast.Attribute)),
    )


class _Reach:
    def __init__(self, program: Sequence[Statement]) -> None:
        self._program = program
        imports = [s for s in program if s.kind == "import"]
        self._modules = {n for s in imports if s.text.startswith("import") for n in s.binds}
        self._members = {n for s in imports for n in s.binds} - self._modules
        self._unknown = {n for s in imports if _imports_unknown(s) for n in s.binds}
        self._defined = dataflow.definitions(program)
        self._holders = {
            name
            for s in program
            if s.kind in ("other", "class") or dataflow.can_remember(s.text)
            for name in s.binds
        }

    def of(self, names: Collection[str]) -> list[Statement] | None:
        """The statements that can affect these names. None if anything might."""
        changes: dict[Statement, set[str]] = {}
        for statement in self._program:
            runs = dataflow.set_off_by([statement], self._defined)
            if any(self._acts_by_name(s) for s in runs if s.by_student):
                return None
            changes[statement] = set(statement.binds).union(*map(self._may_change, runs))
        wanted = {*names, dataflow.ANY_NAME}
        found: set[Statement] = set()
        while new := [s for s in self._program if s not in found and changes[s] & wanted]:
            for statement in new:
                if statement.by_student and self._reads_anything(statement):
                    return None
                wanted |= statement.reads | {f".{a}" for a in _uses(statement.text).attributes}
                if statement.kind == "other":  # it may have given something a second name
                    wanted |= statement.binds
            found.update(new)
        return [s for s in self._program if s in found]

    def tampers(self) -> bool:
        return any(
            self._acts_by_name(s) or dataflow.ANY_NAME in self._may_change(s)
            for s in self._program
            if s.by_student
        )

    def _may_change(self, statement: Statement) -> set[str]:
        uses, imported = _uses(statement.text), self._modules | self._members
        handled = (uses.whole | uses.opened) & statement.reads
        names = {*(statement.reads & self._holders), *(handled & self._defined.keys())}
        names |= statement.binds if statement.kind != "function" else statement.declared
        if statement.by_student:
            names |= uses.commanded & self._modules
            names |= {f".{part}" for root, part in uses.parts if root in self._modules}
            if (
                statement.stores & (imported | dataflow.imported_names(statement.text))
                or uses.whole & handled & imported
                or handled & self._members
            ):
                names.add(dataflow.ANY_NAME)  # a library may have been changed
        return names

    def _acts_by_name(self, statement: Statement) -> bool:
        if _HARMLESS_MAGIC.match(statement.text):
            return False
        dunders = [a for a in _uses(statement.text).attributes if a.startswith("__")]
        names = [*(statement.reads - self._holders), *dunders]
        return (
            any(map(_BY_NAME.fullmatch, names))
            or bool(statement.reads & self._unknown)
            or (statement.kind != "import" and _imports_unknown(statement))
        )

    def _reads_anything(self, statement: Statement) -> bool:
        words = statement.reads | _uses(statement.text).attributes
        return (
            self._acts_by_name(statement)
            or _imports_unknown(statement)
            or any(map(_READS_FILES.fullmatch, words))
        )


def _imports_unknown(statement: Statement) -> bool:
    modules = code.imported_modules(statement.text)
    return any(module.partition(".")[0] not in _PLAIN_LIBRARIES for module in modules)
