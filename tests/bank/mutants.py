"""Mechanical changes to the reference solutions: an operator, a constant or an argument."""

import ast
import copy

from nncourse.notebook import code
from tests import support
from tests.bank import Classroom, Trial, load_bank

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


def try_mutants(assignment, folder, only=None):
    bank, room, trial = load_bank(assignment), Classroom(folder, assignment), Trial()
    right = support.reference(assignment)
    solutions = {name: support.find_cell(right, name)["source"] for name in room.answers}
    cases = []
    for exercise in [only] if only else room.answers:
        tests = "".join(test.source for test in room.tests if test.exercise == exercise)
        notebook = support.blank(assignment)
        # Exercises that this one does not use stay blank, so that their tests take no time.
        needed = [n for n in room.answers if any(f'"{f}"' in tests for f in room.answers[n].names)]
        for name in needed:
            notebook = support.with_answer(notebook, name, solutions[name])
            reads = code.read_names(solutions[name])
            needed += [n for n in room.answers if reads & room.answers[n].names and n not in needed]
        for change, source in [
            (None, solutions[exercise]),
            *mutants(solutions[exercise], "work.figure" in tests),
        ]:
            cases.append((exercise, change, support.with_answer(notebook, exercise, source)))

    excused = {(name, change) for name in bank for change in bank[name].get("harmless", {})}
    survivors = set()
    for (exercise, change, _), lost in zip(cases, room.grade([c[2] for c in cases]), strict=True):
        if change is None:
            assert exercise not in lost, f"{exercise} fails unchanged: {lost[exercise]}"
            continue
        trial.count("mutants")
        if exercise in lost:
            trial.count("caught")
            continue
        survivors.add((exercise, change))
        if (exercise, change) in excused:
            trial.count("harmless")
        else:
            trial.faults.append(f"{exercise}: survives: {change}")
    for exercise, change in sorted(excused - survivors):
        if only in (None, exercise):
            trial.faults.append(f"{exercise}: listed as harmless, but is no survivor: {change}")
    return trial
