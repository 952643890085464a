"""Marks given on the page, beside other markers, formgrader, regrades and changes to the source."""

import re
import tarfile
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from nncourse import CourseError, workflow
from nncourse.course.folder import Course
from nncourse.gradebook.rubric import Item, ManualMark
from nncourse.marking import view
from nncourse.marking.order import alike_together
from nncourse.marking.session import WHOLE, Change, Refused, Session
from tests import lab, support
from tests.marking.classroom import (
    GUIDE,
    WHY,
    final,
    hand_in,
    in_formgrader,
    marks,
    set_guide,
    stored,
    with_question,
)


@pytest.fixture
def session(root):
    return Session(Course.load(root), "lab")


def look(session, student, topic=WHY):
    session.refresh()
    return next(a for a in session.answers(session.topic(topic)) if a.first.student == student)


def give(session, answer, *items, score=None, note="", by="Ann"):
    """Returns why it was refused."""
    mark = ManualMark(score, note, items, answer.topic.rubric)
    return session.save([Change(answer.topic.key, {answer.first.id: answer.version}, mark, by)])[0][
        1
    ]


def test_items_and_comment_reach_the_gradebook_and_the_feedback(root, session):
    assert not give(session, look(session, "ada"), 0, 1, note="Show x<y and y>z.")
    assert stored(root, "ada") == (
        0.5,
        "Say by how much.\n\nAn example is no reason.\n\nShow x<y and y>z.",
    )
    assert support.grade(root, "lab", force=True)["ada"].score == final(root)["ada"] == 10.5
    assert (look(session, "ada").by, look(session, "ada").mark.items) == ("Ann", (0, 1))
    support.nncourse(root, "export", "lab")
    page = (root / "feedback/ada/lab/lab.html").read_text("utf-8")
    assert "Say by how much." in page and "x&lt;y and y&gt;z" in page and "Names no" not in page

    give(session, look(session, "ada"))
    assert stored(root, "ada") == (None, None) and not final(root)


def test_a_changed_item_updates_everyone_who_got_it(root, session):
    give(session, look(session, "ada"), 0, note="Mine.")
    give(session, look(session, "bob"), 1)
    give(session, look(session, "cy"), 0, score=1.25)
    in_formgrader(root, "dee", 1)
    head, first, second = GUIDE.rsplit("\n", 2)
    first = "- (-1.5) Names no factor at all. Feedback: Say by how much it grows."
    set_guide(root, "\n".join([head, second, first]))
    now = {"ada": 10.5, "bob": 11.5, "cy": 10.75}  # nobody knows which items dee's mark meant
    assert final(root) == now
    assert marks(root)["ada"].comments["lab", "why"] == "Say by how much it grows.\n\nMine."
    assert list(support.grade(root, "lab")["dee"].to_confirm) == [("lab", "why")]
    assert final(root) == now and stored(root, "ada")[0] == 0.5

    rubric = look(session, "ada").topic.rubric
    session.edit_item(WHY, rubric, 1, Item(-2, "Other words", "Wholly new."))
    assert stored(root, "ada") == (0, "Wholly new.\n\nMine.")
    assert final(root) == {"ada": 10, "bob": 11.5, "cy": 10.25}
    assert "- (-2) Other words Feedback: Wholly new." in (root / "source/lab/lab.ipynb").read_text()
    with pytest.raises(Refused, match="just changed"):
        session.edit_item(WHY, rubric, 0, None)
    with pytest.raises(Refused, match="start from 0"):
        session.edit_item(WHY, session.topic(WHY).rubric, 2, Item(1, "A plus", "Good."))

    with pytest.raises(Refused, match="would break"):
        session.edit_item(WHY, session.topic(WHY).rubric, 2, Item(-1, "### BEGIN SOLUTION", "No."))

    session.refresh()
    session.edit_item(WHY, session.topic(WHY).rubric, 0, None)
    assert set(final(root)) == {"ada", "cy"}
    assert "is gone" in view.content(session, look(session, "bob"))["notes"][0]


def test_a_plain_guide_gains_an_item_and_keeps_its_marks(root):
    set_guide(root, "It multiplies by 2.\n")
    support.grade(root, "lab")
    session = Session(Course.load(root), "lab")
    give(session, look(session, "ada"), score=1.5)
    session.edit_item(WHY, session.topic(WHY).rubric, 0, Item(1, "A factor", "Good."))
    give(session, look(session, "cy"), 0)
    assert final(root) == {"ada": 11.5, "cy": 11}


def test_verify_reports_a_malformed_rubric(root):
    set_guide(root, GUIDE.replace("(-1)", "(1)"))
    result = support.nncourse(root, "verify", "lab")
    assert result.exit_code == 1 and "guide of `why` has '- (1) Names no" in result.output


def test_the_first_releases_gradebook_opens_with_its_marks(tmp_path):
    with tarfile.open(support.ROOT / "tests/gradebook/released-course.tar.xz") as archive:
        archive.extractall(tmp_path)
    session = Session(Course.load(tmp_path), "00-warmup")
    for answers in session.everything().values():
        assert all(view.content(session, answer) for answer in answers)
    right = look(session, "right-sample", "warmup/tick-meaning")
    assert (right.by, right.mark) == ("formgrader", ManualMark(0.5, "Name one input that fails."))
    assert look(session, "paper-sample", WHOLE).mark.score == 5
    assert not give(session, look(session, "unmarked-sample", right.topic.key), score=1)
    assert view.finality(session)["final"] == 6


def test_two_markers_overwrite_nothing(root, session):
    other = Session(Course.load(root), "lab")
    ours, theirs = look(session, "ada"), look(other, "ada")
    give(other, theirs, 0, by="Ben")
    assert give(session, ours, 1) == "Meanwhile Ben gave it 1."
    assert not give(session, ours, 0) and look(session, "ada").by == "Ben"

    ours = look(session, "bob")
    in_formgrader(root, "bob", 2, "Fine.")
    assert give(session, ours, 1) == "Meanwhile formgrader gave it 2."
    assert stored(root, "bob") == (2, "Fine.")
    give(session, look(session, "bob"), 1)
    history = view.content(session, look(session, "bob"))["history"]
    assert [(turn["by"], turn["score"]) for turn in history] == [("formgrader", 2), ("Ann", 1.5)]


@pytest.mark.parametrize("typed", [{"score": 2}, {"comment": "Fine."}])
def test_what_formgrader_writes_over_is_kept_for_a_person_to_choose(root, session, typed):
    give(session, look(session, "ada"), 0)
    in_formgrader(root, "ada", comment="Say by how much. And why.")
    assert final(root) == {"ada": 11}
    in_formgrader(root, "ada", **typed)
    assert not final(root)
    answer = look(session, "ada")
    replaced = view.content(session, answer)["replaced"]
    assert answer.awaiting and (replaced["by"], replaced["items"]) == ("Ann", (0,))
    give(session, answer, 0)
    assert final(root) == {"ada": 11}


def test_a_changed_answer_is_marked_again(root, session):
    give(session, look(session, "ada"), 0)
    give(session, look(session, "cy"), 0)
    before = look(session, "dee")
    for student in "ada", "cy", "dee":
        hand_in(root, student, "By a factor of 2.")
    support.grade(root, "lab")
    assert "changed since" in give(session, before, 0) and not final(root)
    assert "work has changed" in view.content(session, look(session, "ada"))["notes"][0]
    give(session, look(session, "ada"), 0)
    in_formgrader(root, "cy", 2, "")
    assert final(root) == {"ada": 11, "cy": 12}


@pytest.mark.parametrize("total", [0, 0.01, 7, 11.99, 12])
def test_a_pdf_gets_one_total(root, session, total):
    answer = look(session, "eve", WHOLE)
    assert give(session, answer, score=12.5) == "A score must be from 0 to 12."
    assert "adams" not in str(view.content(session, answer))
    give(session, answer, score=total, note="Send a notebook.")
    assert final(root) == {"eve": pytest.approx(total, abs=1e-9)} and marks(root)["eve"].shares
    assert look(session, "eve", WHOLE).mark == ManualMark(total, "Send a notebook.")


def test_the_shares_of_one_total_pass_for_nobodys_marks(root, session):
    give(session, look(session, "eve", WHOLE), score=7, note="Send a notebook.")
    support.nncourse(root, "export", "lab")
    page = (root / "feedback/eve/lab/lab.html").read_text("utf-8")
    assert re.findall(r"[\d.]+ / \d+", page) == ["7 / 12"] and "Send a notebook." in page
    assert "Where you lost marks" not in page
    assert "eve,,,,,,,,0,7,12,final" in (root / "exports/lab-marks.csv").read_text("utf-8")
    support.nncourse(root, "report", "lab")
    assert "4 of 4" in (root / "reports/lab.html").read_text("utf-8")  # all who wrote `root`

    hand_in(root, "eve", "Twice.")
    support.grade(root, "lab")
    offered = view.state(answer := look(session, "eve", "lab/test-root"))
    assert (offered["score"], offered["auto"], offered["awaiting"]) == (None, 3, True)
    assert not give(session, answer, score=3) and marks(root)["eve"].is_settled(answer.first.cell)


def test_whatever_a_marker_saw_of_an_answer_is_part_of_it(root, session):
    def hand_in_all(words):
        pictured = with_question(lab.solved(), "![](attachment:a.gif)")
        support.find_cell(pictured, "why")["attachments"]["a.gif"]["image/gif"] = words
        support.submit(root, "cy", "lab", pictured)
        longer = with_question(lab.solved(), "See below.")
        longer["cells"].append(support.new_cell(words, "markdown"))
        support.submit(root, "bob", "lab", longer)
        (root / "submitted/dee/lab/sketch.png").write_text(words)
        hand_in(root, "ada", "It doubles.", lab.inserted(lab.solved(), "root", f"# {words}"))
        return support.grade(root, "lab")

    hand_in_all("AAAA")
    for student in "ada", "bob", "cy", "dee":
        give(session, look(session, student), 0)
    asked = {student for student, m in hand_in_all("BBBB").items() if m.to_confirm}
    assert asked == {"bob", "cy", "dee"}


def test_nobody_is_asked_to_mark_excused_work(root, session):
    on_screen = look(session, "dee")
    for student in "dee", "eve":
        assert support.nncourse(root, "excuse", "lab", student).exit_code == 0
    assert "dee" not in {answer.first.student for answer in session.answers(session.topic(WHY))}
    assert WHOLE not in session.everything()
    assert not give(session, on_screen, 0) and stored(root, "dee")[0] == 1
    support.nncourse(root, "excuse", "lab", "eve", "--undo")
    assert WHOLE in session.everything()


def test_a_command_waits_for_a_markers_save(root, session):
    with ThreadPoolExecutor() as pool, session.course.lock("lab"):
        command = pool.submit(
            workflow.excuse, session.course, session.assignment, "ada", False, False
        )
        assert not wait([command], timeout=0.5).done
    command.result()


def test_a_save_that_fails_leaves_nothing_behind(root, session):
    log = root / ".nncourse/collected/lab/marking.jsonl"
    answer = look(session, "ada")
    log.mkdir(parents=True)
    with pytest.raises((OSError, CourseError)):
        give(session, answer, 0)
    assert stored(root, "ada") == (None, None)
    log.rmdir()
    log.write_text('{"grade": "cut short')
    give(session, answer, 0)
    assert look(session, "ada").by == "Ann"


def test_only_what_is_wholly_identical_is_marked_as_one(root, session):
    other_picture = with_question(lab.solved(), support.find_cell(
        support.read_notebook(root / "submitted/cy/lab/lab.ipynb"), "why")["source"])  # fmt: skip
    support.find_cell(other_picture, "why")["attachments"]["a.gif"]["image/gif"] = "AAAA"
    support.submit(root, "gus", "lab", other_picture)
    longer = with_question(lab.solved(), "It doubles.")
    longer["cells"].append(support.new_cell("That is, a factor of 2.", "markdown"))
    support.submit(root, "hal", "lab", longer)
    hand_in(root, "ivy", "It doubles.")
    (root / "submitted/ivy/lab/sketch.png").write_bytes(b"a sketch")
    support.grade(root, "lab")
    likeness = {a.first.student: a.likeness for a in session.answers(session.topic(WHY))}
    assert likeness.pop("ada") == likeness["bob"] and len(set(likeness.values())) == len(likeness)
    assert "a factor of 2" in look(session, "hal").show()[0]


def test_alike_answers_come_together():
    texts = ["a straight line", "too few epochs", "one straight line only", "few epochs ran", ""]
    order = alike_together(texts)
    assert sorted(order) == [0, 1, 2, 3, 4]
    assert abs(order.index(0) - order.index(2)) == abs(order.index(1) - order.index(3)) == 1
