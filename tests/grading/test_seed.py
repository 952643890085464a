"""A check's seed follows what the answer can read, and nothing else."""

import pytest

from nncourse.grading import dataflow
from nncourse.grading.seed import seed_of
from nncourse.repair.placed import Placed

ANSWER = "def f(x):\n    return np.exp(helper(x))"
HELPER = "def helper(x):\n    return x"


def seed(*cells, files=None, setting=0):
    program = [Placed("code", "import numpy as np", by_student=False)]
    program += [Placed("code", cell) for cell in cells]
    handed_in = files or {"lab.ipynb": "\n".join(cells).encode()}
    return seed_of({"f"}, dataflow.program(program), handed_in, setting)


@pytest.mark.parametrize(
    "cells",
    [
        [HELPER, 'def f( x ):  # mine\n\n  "What it does."\n  return np.exp( helper(x) )'],
        [HELPER, "def g(x):\n    return np.exp(x) + 1\ny = np.array([g(1)])", ANSWER],
        [HELPER, ANSWER, "print(f(1))", "%matplotlib inline", "not valid code!"],
        ["import os, math", HELPER, ANSWER, "table = np.loadtxt('a.txt')"],
    ],
)
def test_equal_answers_have_equal_seeds(cells):
    assert seed(*cells) == seed(HELPER, ANSWER) != seed(HELPER, ANSWER, setting=1)


@pytest.mark.parametrize(
    ("stash", "recall"),
    [
        ("T = @", "T"),
        ("def helper(): return @", "helper()"),
        ("T = []\nU = T\nU.append(@)", "T"),
        ("T = []\ndef fill(v): T.append(v)\nfill(@)", "T"),
        ("def fill(v):\n    global T\n    T = v\nfill(@)", "T"),
        ("def memo(v=None, kept=[]):\n    kept.append(v)\n    return kept\nmemo(@)", "memo()"),
        ("def g(): pass\ng.t = @", "g.t"),
        ("class C: t = @", "C.t"),
        ("np.t = @", "np.t"),
        ("import numpy as other\nother.t = @", "np.t"),
        ("m = np\nm.t = @", "np.t"),
        ("def fill(v):\n    import numpy as n\n    n.t = v\nfill(@)", "np.t"),
        ("np.typecodes.update(t=@)", "np.typecodes"),
        ("np.set_printoptions(nanstr='@')", "np.get_printoptions()"),
        ("setattr(np, 't', @)", "np.t"),
        ("globals()['T'] = @", "T"),
        ("exec('T = @')", "T"),
        ("import builtins\nbuiltins.T = @", "T"),
        ("%%time\nT = @", "T"),
        ("# @", "In"),
        ("# @", "open('lab.ipynb')"),
        ("# @", "np.loadtxt('lab.ipynb')"),
        ("import helpers  # @", "helpers.T"),
        ("from helpers import *  # @", "T"),
        ("T = @\n" + "#" * 300_000, "T"),
    ],
    ids=lambda text: text[:30],
)
def test_a_table_anywhere_in_reach_changes_the_seed(stash, recall):
    answer = f"def f(x):\n    return {recall}"
    assert seed(stash.replace("@", "1"), answer) != seed(stash.replace("@", "2"), answer)


def test_a_module_that_was_handed_in_counts_whatever_its_name():
    seeds = {seed("import statistics", ANSWER, files={"statistics.py": t}) for t in (b"1", b"2")}
    assert len(seeds) == 2
