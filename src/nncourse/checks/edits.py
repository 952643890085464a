"""Small changes to a function's code, each of which undoes a common slip."""

import ast
import copy
import functools
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from enum import Enum
from typing import Any


class Slip(Enum):
    """What is said of the place, likeliest first. None of it gives the corrected code."""

    RETURN = "check where the function returns, and what"
    UPDATE = "check whether this should replace the old value or build on it"
    INDENT = "check whether this belongs inside the loop or condition, or outside it"
    OPERATOR = "an operator or a comparison may be the wrong one"
    BRACKETS = "check the brackets: what is worked out first?"
    ORDER = "two things may be in each other's place"
    FUNCTION = "this may be the wrong function for the job"
    AXIS = "check the axis that it works along, and the shape that comes out"
    SIGN = "a sign may be wrong"
    NAME = "this may be the wrong variable"
    UNUSED = "something that you were given, or worked out, may be missing from it"
    # The rest fit by luck more often, and are not tried once a mistake has been named.
    MINUS = "a minus sign may be missing, or be in the wrong place"
    EXTRA = "it may hold a term or a step that does not belong"
    NUMBER = "a number, an index or a key may be off"
    SEQUENCE = "check the order of this line and the next"
    SHAPE = "its shape or type may not be what the next step needs"
    MISSING = "a factor, a term or a step may be missing"


@dataclass(frozen=True)
class Edit:
    slip: Slip
    place: ast.expr | ast.stmt
    owner: ast.AST
    field: str
    new: "ast.AST | _Form | list[ast.stmt]"  # for that field of the owner, or for one item of it
    index: int | None = None

    def make(self) -> Any:
        """The field's new value. Most edits are never tried, so this is left until one is."""
        new = _fill(*self.new) if isinstance(self.new, tuple) else self.new
        if self.index is None:
            return new
        items = getattr(self.owner, self.field)
        return [*items[: self.index], new, *items[self.index + 1 :]]


_Form = tuple[str, ast.expr]  # for `_fill`
_Variant = tuple[Slip, ast.AST | _Form]


def _others(*groups: str) -> dict[str, list[str]]:
    others: dict[str, list[str]] = {}
    for group in map(str.split, groups):
        for word in group:
            others.setdefault(word, []).extend(other for other in group if other != word)
    return others


_OPERATORS = _others(
    *("Add Sub Mult Div", "Mult MatMult", "Div FloorDiv Mod", "BitAnd BitOr", "And Or"),
    *("Lt LtE Gt GtE", "Eq NotEq"),
) | {"BitXor": ["Pow"], "Pow": ["Mult"]}
_FUNCTIONS = _others(
    *("sum mean max min", "sum prod cumsum", "max maximum", "min minimum", "maximum minimum"),
    *("argmax argmin max", "argmin min", "any all", "floor ceil round", "log log10 log2 exp"),
    *("std var", "mean median", "zeros ones", "zeros_like ones_like", "loc iloc", "tan tanh"),
    *("dot outer multiply", "hstack vstack column_stack", "sqrt square", "append extend"),
    *("transform fit_transform", "predict predict_proba decision_function", "comb perm"),
    *("keys values", "sort argsort", "int round float", "arange linspace", "list tuple set"),
)
_REDUCTIONS = {"sum", "mean", "max", "min", "std", "var", "any", "all", "argmax", "argmin", "stack"}
_SHAPES = ("_.T", "_.ravel()", "_[:, None]", "_[0]", "_.copy()", "_ * 1.0", "_.sum(axis=0)")
_STEPS = (
    *("2 * _", "_ / 2", "1 - _", "_ ** 2", "_ ** 0.5", "1 / _", "abs(_)", "_ + 1", "_ - 1"),
    *("_.sum()", "_.mean()", "int(_)", "_ * (_ > 0)"),
)


def edits_of(function: ast.FunctionDef, slips: Collection[Slip], ran: set[int]) -> list[Edit]:
    """Those of these kinds. An expression matters only in a statement whose lines `ran`."""
    names = _Names(function)
    idle = {
        node
        for statement in ast.walk(function)
        if isinstance(statement, ast.stmt) and ran.isdisjoint(_lines_of(statement))
        for node in ast.walk(statement)
    }
    return [
        edit
        for owner in ast.walk(function)
        if not isinstance(owner, ast.arguments | ast.JoinedStr | ast.Raise | ast.Assert)
        if owner not in idle
        for field, value in ast.iter_fields(owner)
        if field not in ("decorator_list", "returns", "annotation")
        for edit in _edits_in(owner, field, value, names)
        if edit.slip in slips
    ]


def _lines_of(statement: ast.stmt) -> range:
    return range(statement.lineno, (statement.end_lineno or 0) + 1)


def unused_names(function: ast.FunctionDef) -> list[str]:
    """Its arguments and variables that are never read."""
    return _Names(function).unused


class _Names:
    def __init__(self, function: ast.FunctionDef) -> None:
        nodes = list(ast.walk(function))
        names = [node for node in nodes if isinstance(node, ast.Name)]
        self.given = [node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)]
        stored = [name.id for name in names if isinstance(name.ctx, ast.Store) and name.id != "_"]
        self.own = list(dict.fromkeys([*self.given, *stored]))
        read = {name.id for name in names if isinstance(name.ctx, ast.Load)}
        self.unused = [name for name in self.own if name not in read]
        calls = [node.func for node in nodes if isinstance(node, ast.Call)]
        self.called = list(dict.fromkeys(f.id for f in calls if isinstance(f, ast.Name)))
        keys = [node.slice for node in nodes if isinstance(node, ast.Subscript)]
        texts = [k.value for k in keys if isinstance(k, ast.Constant) and isinstance(k.value, str)]
        self.keys = list(dict.fromkeys(texts))


def _edits_in(owner: ast.AST, field: str, value: Any, names: _Names) -> Iterator[Edit]:
    if isinstance(value, ast.expr):
        for slip, new in _expressions(value, owner, field, names):
            yield Edit(slip, _place(value, owner), owner, field, new)
    for index, item in enumerate(value if isinstance(value, list) else []):
        before, after = value[:index], value[index + 1 :]
        if isinstance(item, ast.expr):
            for slip, new in _expressions(item, owner, field, names):
                yield Edit(slip, _place(item, owner), owner, field, new, index)
        elif isinstance(item, ast.stmt):
            for slip, place, rest in _statements(item, after, names):
                yield Edit(slip, place, owner, field, [*before, *rest])


def _place(node: ast.expr, owner: ast.AST) -> ast.expr:
    """A lone digit is hard to find, so its surroundings are shown."""
    return owner if isinstance(node, ast.Constant) and isinstance(owner, ast.expr) else node


def _statements(
    first: ast.stmt, after: list[ast.stmt], names: _Names
) -> Iterator[tuple[Slip, ast.stmt, list[ast.stmt]]]:
    """Other versions of a block, from the statement `first` to its end."""
    for slip, new in _statement(first, names):
        yield slip, first, [new, *after]
    if isinstance(first, ast.For | ast.While | ast.If) and len(body := first.body) > 1:
        slip = Slip.RETURN if isinstance(body[-1], ast.Return) else Slip.INDENT
        yield slip, body[-1], [_with(first, body=body[:-1]), body[-1], *after]
        yield Slip.INDENT, body[0], [body[0], _with(first, body=body[1:]), *after]
    if after and not isinstance(after[0], ast.Return) and not _is_docstring(first):
        if isinstance(first, ast.For | ast.While):
            yield Slip.INDENT, after[0], [_with(first, body=[*first.body, after[0]]), *after[1:]]
        if isinstance(after[0], ast.For | ast.While):
            yield Slip.INDENT, first, [_with(after[0], body=[first, *after[0].body]), *after[1:]]
        yield Slip.SEQUENCE, first, [after[0], first, *after[1:]]
    if not after and not isinstance(first, ast.Return):
        for name in names.own[len(names.given) :]:
            yield Slip.RETURN, first, [first, ast.Return(_name(name))]


def _statement(node: ast.stmt, names: _Names) -> Iterator[tuple[Slip, ast.stmt]]:
    match node:
        case ast.Assign([ast.Name() | ast.Subscript() as target], value):
            for operator in ast.Add(), ast.Mult(), ast.Sub():
                yield Slip.UPDATE, ast.AugAssign(target, operator, value)
            if isinstance(target, ast.Name) and target.id in names.unused:
                for name in names.own:
                    yield Slip.NAME, _with(node, targets=[ast.Name(name, ast.Store())])
        case ast.AugAssign(target, operator, value):
            yield Slip.UPDATE, ast.Assign(targets=[target], value=value)
            for other in _other_operators(operator):
                yield Slip.OPERATOR, _with(node, op=other)
        case ast.Expr(ast.Call(ast.Name("print"), [value])) | ast.Expr(value):
            if _is_docstring(node):
                return
            yield Slip.RETURN, ast.Return(value)
            read = [part.id for part in ast.walk(value) if isinstance(part, ast.Name)]
            for name in filter(read.__contains__, names.own):
                yield Slip.UPDATE, ast.Assign(targets=[ast.Name(name, ast.Store())], value=value)
    if not isinstance(node, ast.Return | ast.For | ast.While | ast.Import | ast.ImportFrom):
        yield Slip.EXTRA, ast.Pass()


def _expressions(node: ast.expr, owner: ast.AST, field: str, names: _Names) -> Iterator[_Variant]:
    if isinstance(owner, ast.Expr) and _is_docstring(owner):
        return
    if isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
        if isinstance(node, ast.Tuple):
            yield from ((Slip.ORDER, _with(node, elts=items)) for items in _swaps(node.elts))
        return
    yield from _operations(node)
    yield from _calls(node, names)
    yield from _leaves(node, field == "func", names)
    is_value = isinstance(node, ast.BinOp | ast.Call | ast.Subscript | ast.Compare | ast.UnaryOp)
    if field == "func" or not (is_value or getattr(node, "id", None) in names.own):
        return
    yield Slip.MINUS, ("-_", node)
    yield from ((Slip.SHAPE, (form, node)) for form in _SHAPES)
    for name in names.unused:
        forms = [f"_ + {name}", f"_ * {name}", f"_ - {name}", f"_ / {name}", f"{name}(_)"]
        yield from ((Slip.UNUSED, (form, node)) for form in forms)
    if is_value or isinstance(owner, ast.Return | ast.Call):
        yield from ((Slip.MISSING, (form, node)) for form in _STEPS)
    if isinstance(owner, ast.stmt | ast.Dict | ast.Tuple):
        for name in names.own:
            forms = [f"_ * {name}", f"_ / {name}", f"_ + {name}", f"_ / len({name})"]
            yield from ((Slip.MISSING, (form, node)) for form in forms)


def _operations(node: ast.expr) -> Iterator[_Variant]:
    match node:
        case ast.BinOp(left, operator, right):
            for other in _other_operators(operator):
                yield Slip.OPERATOR, _with(node, op=other)
            if isinstance(operator, ast.Mult) and getattr(right, "value", None) == 2:
                yield Slip.OPERATOR, _with(node, op=ast.Pow())
            if not isinstance(operator, ast.Add | ast.Mult):
                yield Slip.ORDER, ast.BinOp(right, operator, left)
            yield from ((Slip.EXTRA, side) for side in (left, right))
            yield from ((Slip.BRACKETS, regrouped) for regrouped in _regroupings(node))
        case ast.Compare(left, [comparison], [right]):
            for other in _other_operators(comparison):
                yield Slip.OPERATOR, _with(node, ops=[other])
            if isinstance(left, ast.Call):  # `d.all() < t` for `(d < t).all()`
                for call in _pushed_into(left, lambda inner: _with(node, left=inner)):
                    yield Slip.BRACKETS, call
        case ast.BoolOp(junction, values):
            yield Slip.OPERATOR, _with(node, op=next(_other_operators(junction)))
            yield from ((Slip.EXTRA, value) for value in values)
        case ast.UnaryOp(_, operand):
            yield Slip.SIGN, operand
        case ast.IfExp(test, yes, no):
            yield Slip.ORDER, ast.IfExp(test, no, yes)
        case ast.Tuple(items) | ast.List(items):
            yield from ((Slip.ORDER, _with(node, elts=swapped)) for swapped in _swaps(items))
            if len(items) == 1:
                yield Slip.BRACKETS, items[0]


def _regroupings(node: ast.BinOp) -> Iterator[ast.AST]:
    left, operator, right = node.left, node.op, node.right
    if isinstance(left, ast.BinOp):
        yield ast.BinOp(left.left, left.op, ast.BinOp(left.right, operator, right))
        if isinstance(left.left, ast.UnaryOp):  # `-a * b + c` for `-(a * b + c)`
            yield _with(left.left, operand=_with(node, left=_with(left, left=left.left.operand)))
    if isinstance(right, ast.BinOp):
        yield ast.BinOp(ast.BinOp(left, operator, right.left), right.op, right.right)
    if isinstance(left, ast.Call):
        yield from _pushed_into(left, lambda inner: _with(node, left=inner))
    if isinstance(right, ast.Call):
        yield from _pushed_into(right, lambda inner: _with(node, right=inner))


def _pushed_into(call: ast.Call, operation: Any) -> Iterator[ast.AST]:
    """The call, with the operation done to what it works on and not to its result."""
    if call.args:
        yield _with(call, args=[operation(call.args[0]), *call.args[1:]])
    elif isinstance(call.func, ast.Attribute):
        yield _with(call, func=_with(call.func, value=operation(call.func.value)))


def _calls(node: ast.expr, names: _Names) -> Iterator[_Variant]:
    if not isinstance(node, ast.Call):
        return
    yield from ((Slip.ORDER, _with(node, args=args)) for args in _swaps(node.args))
    yield from ((Slip.EXTRA, argument) for argument in node.args[:2])
    if len(node.args) == 1 and getattr(node.func, "id", "") not in ("len", "range"):
        yield Slip.FUNCTION, ("_ * (_ > 0)", node.args[0])  # a ReLU, with no name needed
    for name in names.unused:
        yield Slip.UNUSED, _with(node, args=[*node.args, _name(name)])
        yield Slip.UNUSED, _with(node, keywords=[*node.keywords, ast.keyword(name, _name(name))])
    if isinstance(node.func, ast.Attribute) and len(node.args) < 2:
        yield Slip.EXTRA, node.func.value
    if node.args and isinstance(inner := node.args[0], ast.BinOp):
        yield Slip.BRACKETS, _with(inner, left=_with(node, args=[inner.left, *node.args[1:]]))
        yield Slip.BRACKETS, _with(inner, right=_with(node, args=[inner.right, *node.args[1:]]))
    for dropped in node.keywords:
        slip = Slip.AXIS if dropped.arg in ("axis", "keepdims") else Slip.EXTRA
        yield slip, _with(node, keywords=[k for k in node.keywords if k is not dropped])
    if getattr(node.func, "attr", None) in _REDUCTIONS:
        rest = [k for k in node.keywords if k.arg not in ("axis", "keepdims")]
        for axis in 0, 1, -1:
            for kept in [], [ast.keyword("keepdims", ast.Constant(True))]:
                along = ast.keyword("axis", ast.Constant(axis))
                yield Slip.AXIS, _with(node, keywords=[*rest, along, *kept])
    elif getattr(node.func, "attr", "").startswith(("zeros", "empty", "full", "array", "asarray")):
        as_float = ast.keyword("dtype", _name("float"))
        yield Slip.SHAPE, _with(node, keywords=[*node.keywords, as_float])


def _leaves(node: ast.expr, called: bool, names: _Names) -> Iterator[_Variant]:
    match node:
        case ast.Name(name) if called:
            for other in _FUNCTIONS.get(name, ()):
                yield Slip.FUNCTION, _name(other)
            for other in sorted({*names.called, *names.unused} - {name}):
                yield Slip.FUNCTION, _name(other)
        case ast.Name(name) if name not in ("np", "pd", "math", "plt"):
            yield from ((Slip.NAME, _name(other)) for other in names.own if other != name)
        case ast.Attribute(value, "T"):
            yield Slip.SHAPE, value
        case ast.Attribute(_, attribute):
            for other in _FUNCTIONS.get(attribute, ()):
                yield Slip.FUNCTION, _with(node, attr=other)
        case ast.Subscript(value):
            yield Slip.EXTRA, value
        case ast.Constant(bool(truth)):
            yield Slip.NUMBER, ast.Constant(not truth)
        case ast.Constant(int(number) | float(number)):
            for changed in dict.fromkeys([number + 1, number - 1, number * 10, number / 10, 0]):
                yield Slip.NUMBER, ast.Constant(changed)
            yield from ((Slip.UNUSED, _name(name)) for name in names.unused)
        case ast.Constant(str(text)) if text in names.keys:
            yield from ((Slip.NUMBER, ast.Constant(key)) for key in names.keys if key != text)


def _other_operators(operator: ast.AST) -> Iterator[Any]:
    return (getattr(ast, name)() for name in _OPERATORS.get(type(operator).__name__, ()))


def _swaps(items: list[ast.expr]) -> Iterator[list[ast.expr]]:
    for first in range(min(len(items), 6)):
        for second in range(first + 1, min(len(items), 6)):
            swapped = list(items)
            swapped[first], swapped[second] = items[second], items[first]
            yield swapped


def _is_docstring(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _name(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def _with(node: Any, **fields: Any) -> Any:
    changed = copy.copy(node)
    vars(changed).update(fields)
    return changed


def _fill(form: str, node: ast.expr) -> ast.AST:
    """The expression `form`, with the node in place of its `_`."""

    def filled(part: Any) -> Any:
        if isinstance(part, list):
            return list(map(filled, part))
        if isinstance(part, ast.Name):
            return node if part.id == "_" else part
        if not isinstance(part, ast.expr):
            return part
        return _with(part, **{field: filled(value) for field, value in ast.iter_fields(part)})

    return filled(_parsed(form))


@functools.lru_cache(maxsize=1024)
def _parsed(form: str) -> ast.expr:
    return ast.parse(form, mode="eval").body
