"""Mechanical changes to the reference solutions: an operator, a constant or an argument."""

import ast
import copy

from nncourse.authoring.bank import Trial
from tests.bank import classroom, load_bank, needed_for

OTHER_OPERATOR = {
    **{ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Div, ast.Div: ast.Mult},
    **{ast.Pow: ast.Mult, ast.MatMult: ast.Mult, ast.BitAnd: ast.BitOr, ast.BitOr: ast.BitAnd},
    **{ast.Lt: ast.Gt, ast.Gt: ast.Lt, ast.LtE: ast.GtE, ast.GtE: ast.LtE},
    **{ast.Eq: ast.NotEq, ast.NotEq: ast.Eq, ast.And: ast.Or, ast.Or: ast.And},
}
# How a plot looks is the student's own choice.
LOOKS = """
    alpha c cmap color colors edgecolor edgecolors figsize fontsize layout linestyle linestyles
    linewidth linewidths loc ls lw marker markersize ms s sharex sharey title vmax vmin zorder
"""


def _variants(node):
    def changed(**fields):
        variant = copy.copy(node)
        vars(variant).update(fields)
        return variant

    match node:
        case ast.BinOp(op=op) | ast.AugAssign(op=op) | ast.BoolOp(op=op) if (
            type(op) in OTHER_OPERATOR
        ):
            yield changed(op=OTHER_OPERATOR[type(op)]())
        case ast.Compare(ops=[op]) if type(op) in OTHER_OPERATOR:
            yield changed(ops=[OTHER_OPERATOR[type(op)]()])
        case ast.UnaryOp(operand=operand):
            yield operand
        case ast.Constant(value=bool(value)):
            yield changed(value=not value)
        case ast.Constant(value=int(value) | float(value)):
            yield changed(value=value + 1)
        case ast.Name(id=name, ctx=ast.Load()) if name.endswith(("_train", "_test")):
            stem, _, part = name.rpartition("_")
            yield changed(id=f"{stem}_{'test' if part == 'train' else 'train'}")
        case ast.Call(args=args, keywords=keywords):
            if len(args) >= 2 and not isinstance(args[1], ast.Starred):
                yield changed(args=[args[1], args[0], *args[2:]])
            for dropped in keywords:
                yield changed(keywords=[k for k in keywords if k is not dropped])


def mutants(source, draws):
    """Yields (description, source) for each mutant."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if draws and isinstance(node, ast.Call):
            node.keywords = [
                keyword for keyword in node.keywords if keyword.arg not in LOOKS.split()
            ]
    seen = {ast.unparse(tree)}

    def walk(parent):
        for name, value in ast.iter_fields(parent):
            for index, node in enumerate(value if isinstance(value, list) else [value]):
                if not isinstance(node, ast.AST):
                    continue
                lone = isinstance(node, ast.Constant | ast.Name) and not isinstance(parent, ast.For)
                for variant in _variants(node):
                    before = ast.unparse(parent if lone else node)
                    _put(parent, name, index, variant)
                    after, whole = ast.unparse(parent if lone else variant), ast.unparse(tree)
                    _put(parent, name, index, node)
                    if whole not in seen:
                        seen.add(whole)
                        yield f"{before} → {after}", whole
                yield from walk(node)

    yield from walk(tree)


def _put(parent, name, index, node):
    if isinstance(getattr(parent, name), list):
        getattr(parent, name)[index] = node
    else:
        setattr(parent, name, node)


def try_mutants(assignment, only=None, seeds=range(1)):
    room, trial, cases = classroom(assignment), Trial(), []
    for exercise in only or room.coded:
        paper, solution = needed_for(room, exercise), room.solution[exercise]
        draws = "plt." in solution
        for change, source in [(None, solution), *mutants(solution, draws)]:
            cases.append((exercise, change, paper | {exercise: source}))

    bank = load_bank(assignment)
    excused = {(name, change) for name in only or bank for change in bank[name].harmless}
    for seed in seeds:
        survivors = set()
        graded = room.marks([paper for _, _, paper in cases], seed)
        for (exercise, change, _), marks in zip(cases, graded, strict=True):
            lost = room.losses(marks).get(exercise)
            if change is None:
                assert not lost, f"{exercise} fails unchanged: {lost}"
                continue
            trial.counts["caught" if lost else "harmless"] += 1
            if not lost:
                survivors.add((exercise, change))
        for exercise, change in sorted(survivors - excused):
            trial.faults.append(f"{exercise}, seed {seed}: survives: {change}")
        for exercise, change in sorted(excused - survivors):
            trial.faults.append(
                f"{exercise}, seed {seed}: listed as harmless, but caught: {change}"
            )
    return trial
