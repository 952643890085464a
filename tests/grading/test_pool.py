"""Workers share one round of imports, and the death of any process costs no mark."""

from contextlib import closing

import psutil
import pytest

from nncourse.grading.launcher import Launcher
from nncourse.grading.pool import Pool
from nncourse.grading.settings import Grader
from nncourse.grading.solution import solution_job
from tests import lab, support
from tests.grading.test_fairness import load

pytestmark = pytest.mark.confined


def importers():
    return [p for p in psutil.Process().children() if "nncourse.grading.worker" in p.cmdline()]


def test_a_dead_worker_or_importer_is_replaced(tmp_path):
    course, assignment = load(lab.make_course(tmp_path))
    job = solution_job(Grader.of(course).job(course, assignment))
    with closing(Pool()) as pool:

        def score():
            return sum(mark.score for mark in pool.grade(job)["lab"].record.marks.values())

        assert score() == 10
        (importer,) = importers()
        (worker,) = importer.children()
        worker.kill()
        assert score() == 10 and importers() == [importer]

        (worker,) = importer.children()
        importer.kill()
        importer.wait()  # or the second try could go to one that is still dying
        worker.kill()
        assert score() == 10
        (importer,) = importers()
        family = [importer, *importer.children(recursive=True)]
    assert not any(process.is_running() for process in family)


def test_imports_begin_once_for_a_class_and_never_for_nothing(tmp_path, monkeypatch):
    course, started, start = lab.make_course(tmp_path), [], Launcher._start
    monkeypatch.setattr(Launcher, "_start", lambda *given: started.append(start(*given)))
    for student in "abc":
        support.submit(course, student, "lab", lab.solved())
    for _ in "with work to do", "with none":
        assert [s.score for s in support.grade(course, "lab", workers=3).values()] == [10] * 3
        assert len(started) == 1
