"""A real Dask scheduler and two workers on loopback."""

import json
import re
import subprocess
import time
from contextlib import ExitStack

import pytest

from nncourse import CourseError
from nncourse.grading import settings
from tests import kernels, lab, support


@pytest.fixture
def cluster(tmp_path):
    with ExitStack() as stack:

        def start(name, *arguments):
            (folder := tmp_path / name).mkdir()
            local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            process = subprocess.Popen(
                ["dask", *arguments, *local],
                cwd=folder,
                env=support.ENVIRONMENT,
                stderr=subprocess.DEVNULL,
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        about = tmp_path / "scheduler.json"
        scheduler = start("scheduler", "scheduler", "--port", "0", "--scheduler-file", about)
        while not (about.exists() and about.read_text().endswith("}")):
            assert scheduler.poll() is None
            time.sleep(0.1)
        address = json.loads(about.read_text())["address"]
        yield (
            address,
            [start(name, "worker", address, "--nthreads", "1", "--no-nanny") for name in "ab"],
        )


@pytest.mark.confined
def test_a_worker_is_killed_and_no_mark_is_lost(cluster, tmp_path, monkeypatch):
    address, workers = cluster
    course, due = lab.make_course(tmp_path / "course"), {}
    (course / "source/lab/given.txt").write_text("2")
    for number in range(16):
        answers = {"double": "double = lambda x: x * int(open('given.txt').read())"}
        if number % 2:  # right only if it can see the course folder
            answers["root"] = f"root = open({str(course / 'source/lab/lab.ipynb')!r}) and math.sqrt"
        slow = lab.inserted(lab.solved(**answers), "imports", "import time; time.sleep(0.3)")
        support.submit(course, f"s{number:02}", "lab", slow)
        due[f"s{number:02}"] = 7 if number % 2 else 10

    command = ["nbgrader", "autograde", "lab", f"--Grader.scheduler={address}"]
    unfit = support.ENVIRONMENT | kernels.simulated("no-landlock", tmp_path)  # only workers confine
    log = ""
    with subprocess.Popen(
        command, cwd=course, env=unfit, stderr=subprocess.PIPE, text=True
    ) as grading:
        for line in grading.stderr:
            log += line
            if "[5/16]" in line:
                workers[0].kill()
    assert grading.returncode == 0, log
    assert sorted(re.findall(r"/16\] lab (s\d+)", log)) == sorted(due)
    assert {student: s.score for student, s in support.grade(course, "lab").items()} == due

    versions = settings.installed_versions() | {"numpy": "0.1"}
    monkeypatch.setattr(settings, "installed_versions", lambda: versions)
    with pytest.raises(CourseError, match="refuses to grade.*numpy is .*not 0.1"):
        support.grade(course, "lab", force=True, scheduler=address)
