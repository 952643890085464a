"""The package as a whole."""

import ast
import sys
import tomllib
from importlib.metadata import distributions, packages_distributions

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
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


def test_every_pin_can_be_installed_on_debian_12s_own_python():
    debian = {"python_version": "3.11", "python_full_version": "3.11.2"}
    pins = map(Requirement, (ROOT / "constraints.txt").read_text().splitlines())
    versions = {
        canonicalize_name(pin.name): pin.specifier
        for pin in pins
        if not pin.marker or pin.marker.evaluate(debian)
    }
    for library in distributions():
        if library.version in versions.get(canonicalize_name(library.name), ()):
            allowed = SpecifierSet(library.metadata.get("Requires-Python", ""))
            assert debian["python_full_version"] in allowed, library.name
