"""Count actions and waiting on the marking page and in formgrader, in Chromium.

python -m tests.benchmark_marking [--students 1000] [--picture docs/images/marking.png]

docs/marking.md has the method. The answers are model-written.
"""

import argparse
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from nncourse.course.folder import Course
from nncourse.course.source import load_assignment
from nncourse.gradebook.mirror import mirror_source
from nncourse.gradebook.records import Record
from nncourse.gradebook.rubric import Rubric
from nncourse.gradebook.writer import MarkWriter
from nncourse.notebook.sanitise import inert_markdown
from tests import support
from tests.jupyter import serving

NAME, NOTEBOOK, CELL, MARKED = "01-neurons", "neurons", "neuron-and-xor", 30
# Each with the key that it deserves: 0 for full marks, or an item's.
ANSWERS = [
    ("0", "No. It fires on one side of a line, and the diagonals of the square cross."),
    ("0", "No: $b<0$, $w_1+b>0$ and $w_2+b>0$ force $w_1+w_2+b>0$, so it fires at $(1, 1)$."),
    ("1", "No, because none of the weights that the search tried gave XOR."),
    ("2", "No. The neuron fires where $w_1 x_1 + w_2 x_2 + b > 0$, which is one side of a straight "
          "line. XOR is not linearly separable, so no choice of $w_1$, $w_2$ and $b$ will do."),
    ("3", "No. A horizontal or vertical line always leaves a 0 and a 1 on the same side."),
]  # fmt: skip
# Formgrader's keys need MathJax, from the network. This stand-in takes no time, in its favour.
MATHJAX = """window.MathJax = {Hub: {Config() {}, Configured() {}, Queue() {},
    Startup: {signal: {Interest: (tell) => setTimeout(() => tell("End"))}}}}"""
FORMGRADER_READY = """(before) => window.submission_id !== before
    && window.formgrader?.grades?.loaded && formgrader.comments.loaded
    && document.activeElement.matches("input.score")"""
# From the key to the frame after the one that has the next answer and its pictures.
STOPWATCH = """window.waits = [];
addEventListener("keydown", async ({key, timeStamp}) => {
    if (key !== "Enter") return;
    const place = document.getElementById("place").textContent;
    const shown = () => document.getElementById("place").textContent !== place
        && document.getElementById("answer").textContent;
    do await new Promise(requestAnimationFrame); while (!shown());
    await Promise.all([...document.images].map((image) => image.decode()));
    setTimeout(() => waits.push(performance.now() - timeStamp));
}, true)"""


def make_class(root, graded, students):
    """Copies of one graded notebook, with its pictures. No two written answers are identical."""
    course = Course.load(support.make_course(root, NAME))
    assignment, record = load_assignment(course, NAME), Record.read(graded, NOTEBOOK)
    notebook = support.read_notebook(graded / f"{NOTEBOOK}.ipynb")
    with course.gradebook() as gradebook:
        writer = MarkWriter(course, gradebook, assignment, mirror_source(gradebook, assignment))
        for number in range(students):
            folder = course.autograded(f"s{number}", NAME)
            text = f"{ANSWERS[number % len(ANSWERS)][1]} I tried {number + 2} sets of weights."
            support.find_cell(notebook, CELL)["source"] = inert_markdown(text, {})
            support.write_notebook(folder / f"{NOTEBOOK}.ipynb", notebook)
            shutil.copy(graded / f"{NOTEBOOK}.grading.json", folder)
            writer.enter(f"s{number}", None, {NOTEBOOK: record}, {})
    (cell,) = (cell for cell in assignment.notebooks[0].cells if cell.grade_id == CELL)
    return course, Rubric.of(cell)


def deserved(text):
    return next(key for key, answer in ANSWERS if answer.split("$")[0][:25] in text)


def on_the_page(page, server, picture=None):
    """Returns the seconds to the first screen, twice, and those to each next answer."""
    page.add_init_script(f"localStorage.setItem('nncourse-marker', 'Ann'); {STOPWATCH}")
    firsts = []
    for _ in range(2):
        began = time.perf_counter()
        page.goto(f"{server['url']}nncourse/mark/{NAME}?topic={NOTEBOOK}/{CELL}")
        page.wait_for_selector("#answer p")
        firsts.append(time.perf_counter() - began)
    for number in range(MARKED):
        time.sleep(0.5)  # far less than it takes to read an answer
        page.keyboard.press(key := deserved(page.inner_text("#answer")))
        if picture and key == "2":
            page.get_by_text("✓ Saved").wait_for()
            page.screenshot(path=picture)
        if number < MARKED - 1:
            page.keyboard.press("Enter")
            page.wait_for_function(f"() => waits.length > {number}")
    page.get_by_text("✓ Saved").wait_for()
    return firsts, [wait / 1000 for wait in page.evaluate("waits")]


def in_formgrader(page, server, course, rubric):
    """Returns the keys for scores and moving, the comments, and the seconds to each next answer."""
    with course.gradebook() as gradebook:
        first = min(sheet.id for sheet in gradebook.notebook_submissions(NOTEBOOK, NAME))
    page.add_init_script(MATHJAX)
    page.goto(f"{server['url']}formgrader/submissions/{first}/", wait_until="networkidle")
    page.click(f"input#{CELL}")
    keys, comments, waits = 0, [], []
    for number in range(MARKED):
        key = int(deserved(page.locator(f".nbgrader_cell:has(input#{CELL})").inner_text()))
        score = f"{rubric.score((key - 1,)) if key else rubric.points:g}"
        page.keyboard.type(score)
        keys += len(score) + 1
        if key:
            comments.append(rubric.items[key - 1].feedback)
            with page.expect_response("**/api/grade/*"):
                page.keyboard.press("Tab")
            page.keyboard.insert_text(comments[-1])
        if number < MARKED - 1:
            before, began = page.evaluate("submission_id"), time.perf_counter()
            page.keyboard.press("Control+.")
            page.wait_for_function(FORMGRADER_READY, arg=before)
            waits.append(time.perf_counter() - began)
    return keys, comments, waits


def summary(waits):
    middle, worst = 1000 * statistics.median(waits), 1000 * max(waits)
    return f"{sum(waits):.2f} s of waiting; median {middle:.0f} ms, longest {worst:.0f} ms"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--students", type=int, default=1000)
    parser.add_argument("--picture", help="Save a picture of the page here.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        one = support.make_course(Path(scratch, "one"), NAME)
        support.submit(one, "one", NAME, support.reference(NAME))
        support.grade(one, NAME, run_illustrations=True)
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        found = shutil.which("chromium") or shutil.which("google-chrome")
        browser = playwright.chromium.launch(executable_path=found, args=[offline])
        for students, ours in (MARKED, True), (MARKED, False), (options.students, True):
            root = Path(tempfile.mkdtemp(dir=scratch))
            course, rubric = make_class(root, one / "autograded/one" / NAME, students)
            with serving(root, root / ".jupyter", "nncourse", "mark", NAME) as (server, _):
                page = browser.new_page(viewport={"width": 1400, "height": 800})
                page.set_default_timeout(300_000)
                page.goto(f"{server['url']}api/status?token={server['token']}")
                if ours:
                    firsts, waits = on_the_page(
                        page, server, students == MARKED and options.picture
                    )
                    print(f"The page, class of {students}: {2 * MARKED} keys; {summary(waits)}")
                    print("  first screen: {:.1f} s, and {:.1f} s again".format(*firsts))
                else:
                    keys, comments, waits = in_formgrader(page, server, course, rubric)
                    typed = keys + sum(1 + len(comment) for comment in comments)
                    print(f"Formgrader, class of {students}: {typed} keys; {summary(waits)}")
                    print(f"  {keys + 2 * len(comments)} with comments pasted; {keys} with none")
                page.close()


if __name__ == "__main__":
    main()
