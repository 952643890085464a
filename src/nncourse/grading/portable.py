"""Let an answer survive lines that only work where it was written, such as in Colab."""

import ast
import copy
import importlib.util
import re
from collections.abc import Container, Iterable
from functools import lru_cache

from nncourse.grading import dataflow
from nncourse.notebook import code
from nncourse.notebook.outputs import Output, Outputs, first_error, stream_output
from nncourse.sandbox.replay import Replaying

_RUNS_THE_ANSWER = {"time", "timeit", "run", "prun"}
# Errors that come of having no such file, library, network, keyboard or screen here.
_FOR_WANT_OF = {
    *("FileNotFoundError", "NotADirectoryError", "PermissionError", "OSError"),
    *("ImportError", "ModuleNotFoundError", "UsageError", "CalledProcessError"),
    *("ConnectionError", "URLError", "EOFError", "StdinNotImplementedError", "TclError"),
}
_REFUSALS = {
    "PermissionError",
    "EOFError",
    "StdinNotImplementedError",
    "URLError",
    "ConnectionError",
}
_ABSOLUTE_PATH = re.compile(r"'(~?/|[A-Za-z]:)")
_NOT_IN_THIS_VERSION = re.compile(
    r"TypeError: (?P<callee>\w+)[\w.]*\(\) got an unexpected keyword|InvalidParameterError"
    r"|AttributeError: (module '|`np\.|'(DataFrame|Series)' object has no)"
)


def was_refused(kind: str, text: str) -> bool:
    """Whether an answer raised this for want of a keyboard, a network or its author's own disk."""
    return kind in _REFUSALS or (kind == "FileNotFoundError" and bool(_ABSOLUTE_PATH.search(text)))


def may_work_on_other_versions(kind: str, text: str, own: Container[str]) -> bool:
    """Whether a library lacks a name or setting. `own` are the notebook's functions and classes."""
    found = _NOT_IN_THIS_VERSION.match(f"{kind}: {text}")
    return bool(found and found["callee"] not in own)


@lru_cache(maxsize=1024)
def _installed(package: str) -> bool:
    try:
        return importlib.util.find_spec(package) is not None
    except ImportError, ValueError:
        return False


class Portable:
    """Runs a student's cells, and goes on after statements that fail only in the grader."""

    def __init__(self, files: Iterable[str]) -> None:
        self._guard = _Guard(files)
        self._skipped: list[str] = []
        self.lacking: dict[str, str] = {}  # why each of these names may not have its value

    def run(self, process: Replaying, source: str, label: str, seconds: float) -> list[Output]:
        source = self._guard.rewrite(dataflow.without_timer(source))
        for name, module in self._guard.unavailable.items():
            self.lacking.setdefault(name, f"{module}, which the grader does not have")
        outputs = process.run(source, label, seconds)
        if not self._excuse(outputs):
            return outputs
        process.undo()  # so that no statement takes effect twice
        kept = Outputs()
        for statement in dataflow.statements(source):
            outputs = process.run(statement.text, label, seconds)
            if excuse := self._excuse(outputs):
                self.lacking |= dict.fromkeys(statement.binds | statement.stores, excuse)
                self._skipped.append(f"{label} has {excuse}. It was skipped.")
                outputs = [stream_output(f"(Skipped: {statement.text[:200]})\n")]
            for output in outputs:
                kept.add(output)
            if first_error(outputs):
                break
        return kept.kept

    def notes(self) -> list[str]:
        missing = ", ".join(sorted(set(self._guard.unavailable.values())))
        lines = [f"Lines that need {missing} were skipped: the grader does not have it."]
        return [*(lines if missing else []), *dict.fromkeys(self._skipped)]

    def lacked_by(self, names: frozenset[str], needed: list[dataflow.Statement]) -> str:
        """What the grader could not give to an answer that is made of the `needed` statements."""
        own = [s for s in needed if s.by_student and s.kind != "import"]
        used = names.union(
            [dataflow.ANY_NAME], *(s.reads | dataflow.imported_names(s.text) for s in own)
        )
        if lacking := sorted(used & self.lacking.keys()):
            return f"it relies on {self.lacking[lacking[0]]}"
        return ""

    def _excuse(self, outputs: list[Output]) -> str:
        if not (error := first_error(outputs)):
            return ""
        kind, text = error["ename"], error["evalue"]
        if kind in _FOR_WANT_OF:
            return f"a statement that cannot run in the grader ({kind})"
        undefined = re.match(r"name '(\w+)' is not defined", text) if kind == "NameError" else None
        if "CUDA" in text or (
            undefined and self.lacking.keys() & {undefined[1], dataflow.ANY_NAME}
        ):
            return "a statement that needs something which the grader does not have"
        return ""


class _Guard(ast.NodeTransformer):
    """Wraps in `try` each import of a missing library, each use of it, and each magic."""

    def __init__(self, files: Iterable[str]) -> None:
        self._local = {name.split("/")[0].removesuffix(".py") for name in files}
        self._wrapped = False
        self.unavailable: dict[str, str] = {}  # the missing module behind each name

    def rewrite(self, source: str) -> str:
        python = code.as_python(source)
        imports = any(map(self._is_missing, code.imported_modules(source)))
        if python is None or not (imports or self.unavailable or python != source):
            return source
        self._wrapped = False
        try:
            rewritten = ast.unparse(self.visit(code.parse(source)))
        except RecursionError:
            return source
        return rewritten if self._wrapped else source

    def _is_missing(self, module: str) -> bool:
        package = module.partition(".")[0]
        return module.startswith("google.colab") or not (
            package in self._local or _installed(package)
        )

    def visit_Try(self, node: ast.Try) -> ast.AST:
        return node  # the student has their own plan for failure

    def visit_Import(self, node: ast.Import | ast.ImportFrom) -> list[ast.stmt]:
        statements: list[ast.stmt] = []
        for alias, module in zip(node.names, code.modules_named(node), strict=False):
            single = copy.copy(node)
            single.names = [alias]
            if self._is_missing(module):
                name = alias.asname or alias.name.partition(".")[0]
                self.unavailable[name] = getattr(node, "module", module)
                single.is_lazy = False  # Python allows no `lazy import` in a `try`
                statements.append(self._optional(single))
            else:
                statements.append(single)
        return statements or [node]

    visit_ImportFrom = visit_Import

    def visit_Expr(self, node: ast.Expr | ast.Assign) -> ast.stmt:
        names = {part.id for part in ast.walk(node.value) if isinstance(part, ast.Name)}
        # At the top level, `Portable` sees the error, and so learns which names were left unset.
        inside = node.col_offset > 0 or isinstance(node, ast.Expr)
        skip = inside and bool(names & self.unavailable.keys())
        return self._optional(node) if skip or _is_set_up(node) else node

    visit_Assign = visit_Expr

    def _optional(self, statement: ast.stmt) -> ast.stmt:
        self._wrapped = True
        ignore = ast.ExceptHandler(ast.Name("Exception", ast.Load()), None, [ast.Pass()])
        return ast.Try([statement], [ignore], [], [])


def _is_set_up(node: ast.Expr | ast.Assign) -> bool:
    """A shell command, or a line magic other than those that run the student's own code."""
    match node.value:
        case ast.Call(ast.Attribute(ast.Call(ast.Name("get_ipython")), "system")):
            return True
        case ast.Call(ast.Attribute(_, "run_line_magic"), [ast.Constant(magic), *_]):
            return magic not in _RUNS_THE_ANSWER
    return False
