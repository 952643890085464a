"""The marking page, in real Jupyter and Chromium."""

import shutil

import pytest
from playwright.sync_api import expect

from nncourse.course.folder import Course
from tests import support
from tests.jupyter import serving
from tests.marking.classroom import final, in_formgrader, stored

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def served(graded_class, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    root = shutil.copytree(graded_class, folder / "course")
    with serving(root, folder / "jupyter", "nncourse", "mark", "lab") as (server, env):
        yield root, server, env


@pytest.fixture
def root(served, graded_class):
    shutil.copy(graded_class / "gradebook.db", served[0])
    (served[0] / ".nncourse/collected/lab/marking.jsonl").unlink(missing_ok=True)
    return served[0]


@pytest.fixture
def page(page, root, served):
    """Ann's, at the first answer. It must load nothing from elsewhere, and raise no error."""
    url, token, strays = served[1]["url"], served[1]["token"], []
    page.on("pageerror", lambda error: strays.append(error))
    page.on("request", lambda r: r.url.startswith((url, "data:", "chrome")) or strays.append(r.url))
    page.goto(f"{url}?token={token}")
    page.get_by_label("Your name is kept").fill("Ann")
    page.keyboard.press("Enter")
    expect(page.locator("#output")).to_contain_text("twice 4 is 8")
    yield page
    assert not strays


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def turn_to(page, text):
    for key in ["ArrowLeft"] * 4 + ["ArrowRight"] * 4:
        expect(page.locator("#answer")).not_to_have_attribute("data-empty", "…")
        if text in page.inner_text("#answer"):
            return
        press(page, key)
    pytest.fail(f"No answer has {text!r}")


def test_a_class_is_settled_from_the_keyboard(root, page):
    turn_to(page, "x<y and y>z")
    assert page.locator("#answer math, #answer img").count() == 2
    assert page.evaluate("window.ran") is None
    press(page, "c")
    page.keyboard.type("Mind the <b> 1.")
    page.get_by_text("Gives only an example").click()
    turn_to(page, "It doubles")
    expect(page.locator("#copies")).to_contain_text("2 identical")
    press(page, "1", "Enter")
    expect(page.locator("#answer")).to_contain_text("=2+2")
    press(page, "0", "c", "ArrowDown", "Enter")

    expect(page.locator("#notes")).to_contain_text("No answer is filled in")
    press(page, "k", "Enter")
    expect(page.locator("#files iframe")).to_be_visible()
    assert "adams" not in page.inner_html("main")
    press(page, "s", "7", "Enter")
    expect(page.locator("#done")).to_contain_text("ready for nncourse export: 6")
    assert final(root) == {"ada": 11, "bob": 11, "cy": 11.5, "dee": 12, "eve": 7, "fay": 0}
    assert stored(root, "dee") == (2, "Mind the <b> 1.")


def test_the_page_says_what_it_has_not_saved(root, page):
    turn_to(page, "=2+2")
    in_formgrader(root, "dee", 0.25)
    press(page, "1")
    expect(page.get_by_role("alert")).to_contain_text(
        "mark of 1 was not saved. Meanwhile formgrader"
    )
    expect(page.locator("#score")).to_have_value("0.25")
    page.get_by_text("Dismiss").click()

    turn_to(page, "It doubles")
    with Course.load(root).lock("lab"):
        press(page, "2")
        expect(page.get_by_role("alert")).to_contain_text("Not saved. lab is being graded")
    expect(page.locator("#saved")).to_have_text("✓ Saved")

    press(page, "e", "2")
    page.get_by_label("Points, such as").fill("-0.75")
    press(page, "Enter")
    expect(page.locator("#score")).to_have_value("1.25")
    assert [stored(root, student)[0] for student in ("ada", "dee")] == [1.25, 0.25]


def test_it_is_behind_the_login_and_a_running_server_is_reused(root, served, page, browser):
    _, server, env = served
    address = f"{server['url']}nncourse/mark/lab"
    assert page.request.post(f"{address}/mark", data={}).status == 403  # without the XSRF token
    stranger = browser.new_context().request
    assert "/login" in stranger.get(address).url and stranger.get(f"{address}/topics").status == 403
    said = support.run(root, "nncourse", "mark", "lab", "--no-browser", env=env).stdout
    assert said.split()[-1] == f"{address}?token={server['token']}"
