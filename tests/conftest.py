import functools
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from nncourse.sandbox.probe import obstacle

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line("markers", "confined: needs a system that can confine submissions")
    config.addinivalue_line("markers", "every_kernel: CI also runs it on a real older kernel")
    if obstacle():  # the unmarked tests grade only harmless notebooks
        folder = tempfile.TemporaryDirectory()
        config.add_cleanup(folder.cleanup)
        Path(folder.name, "nbgrader_config.py").write_text("c.Grader.confine = False")
        os.environ["JUPYTER_CONFIG_PATH"] = folder.name


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep together what shares a kernel (a notebook) or fixtures (a module)."""
    for item in items:
        if obstacle() and item.get_closest_marker("confined"):
            item.add_marker(pytest.mark.skip(f"this system cannot confine: {obstacle()}"))
        if item.path.name != "test_notebooks.py":  # the longest, and its tests share nothing
            item.add_marker(pytest.mark.xdist_group(item.path.name))


@pytest.fixture(scope="session", autouse=True)
def ask_alembic_once():
    """nbgrader starts a three-second process for each new gradebook, to learn one constant."""
    from nbgrader import api

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(api, "get_alembic_version", functools.cache(api.get_alembic_version))
        yield


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    found = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    if not found:
        pytest.skip("needs Chromium or Chrome on PATH")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    # Pages may name a CDN; the tests stay on this machine.
    offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=found, args=[*quiet, offline])
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    context = browser.new_context(viewport={"width": 1200, "height": 900})
    yield context.new_page()
    context.close()
