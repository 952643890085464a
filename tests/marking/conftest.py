import shutil

import pytest

from tests.marking.classroom import make_class


@pytest.fixture(scope="session")
def graded_class(tmp_path_factory):
    return make_class(tmp_path_factory.mktemp("class"))


@pytest.fixture
def root(graded_class, tmp_path):
    return shutil.copytree(graded_class, tmp_path / "course")
