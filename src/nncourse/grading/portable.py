"""Let an answer survive lines that only work where it was written, such as in Colab."""

import ast
import copy
import importlib.util
from collections.abc import Iterable
from functools import lru_cache

from nncourse.notebook import code

_RUNS_THE_ANSWER = {"time", "timeit", "run", "prun"}


@lru_cache(maxsize=1024)
def _installed(package: str) -> bool:
    try:
        return importlib.util.find_spec(package) is not None
    except (ImportError, ValueError):
        return False


class Portable(ast.NodeTransformer):
    """Wraps in `try` each import of a missing library, each use of it, and each magic."""

    def __init__(self, files: Iterable[str]) -> None:
        self._local = {name.split("/")[0].removesuffix(".py") for name in files}
        self._unavailable: set[str] = set()
        self._wrapped = False
        self.missing: set[str] = set()

    def rewrite(self, source: str) -> str:
        python = code.as_python(source)
        imports = any(map(self._is_missing, code.imported_modules(source)))
        if python is None or not (imports or self._unavailable or python != source):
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
                self.missing.add(getattr(node, "module", module))
                self._unavailable.add(alias.asname or alias.name.partition(".")[0])
                statements.append(self._optional(single))
            else:
                statements.append(single)
        return statements or [node]

    visit_ImportFrom = visit_Import

    def visit_Expr(self, node: ast.Expr | ast.Assign) -> ast.stmt:
        names = {part.id for part in ast.walk(node.value) if isinstance(part, ast.Name)}
        return self._optional(node) if names & self._unavailable or _is_set_up(node) else node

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
