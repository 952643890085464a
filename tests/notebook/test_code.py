import pytest

from nncourse.notebook import code


@pytest.mark.parametrize(
    ("source", "defined", "read"),
    [
        ("y = [i * k for i in r]", "y", "k r"),
        ("y = {i: [j for j in i] for i in r}", "y", "r"),
        ("a = {x for x in r}\nb = [x * k for k in r]", "a b", "r x"),
        ("for i in r:\n    y = [j for j in i]", "i y", "r"),
        ("rate: float = 0.1", "rate", "float"),
        ("def f(x: np.ndarray) -> Out:\n    return g(x)", "f", "Out g np"),
    ],
)
def test_a_cell_has_the_same_names_on_every_python(source, defined, read):
    assert code.defined_names(source) == set(defined.split())
    assert code.read_names(source) == set(read.split())
