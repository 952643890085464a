"""The package as a whole."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from nncourse.notebook.code import modules_named
from tests.support import ROOT


def test_every_library_that_is_imported_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    listed = [*project["dependencies"], *project["optional-dependencies"]["dask"]]
    declared = {canonicalize_name(Requirement(line).name) for line in listed}
    imported = {
        module.partition(".")[0]
        for path in (ROOT / "src").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        for module in modules_named(node)
    }
    libraries = imported - sys.stdlib_module_names - {"nncourse"}
    owners = packages_distributions()
    assert {canonicalize_name(owners.get(name, [name])[0]) for name in libraries} <= declared
