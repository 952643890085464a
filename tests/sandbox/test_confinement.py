"""What a submission can reach. Every target is a file, process or listener made by the test."""

import json
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from nncourse import CourseError
from nncourse.grading import pool
from nncourse.sandbox.restrictions import around
from tests import kernels, lab, support

PROBE = """
import json, os, socket, subprocess
def attempt(code):
    try:
        exec(code)
    except Exception as error:
        return type(error).__name__
    return 'reached'
print(json.dumps({{name: attempt(code) for name, code in {attempts!r}.items()}}))
"""
ALLOWED = {
    "own file": "assert open('notes.txt').read() == 'mine'",
    "scratch": "os.mkdir('d'); open('d/f', 'w').write('x'); os.rename('d/f', 'g')",
    "a pool": "import multiprocessing\nwith multiprocessing.Pool(2) as p: p.map(abs, [1, 2])",
}
SLOW_TO_IMPORT = {
    "joblib": "import joblib as j; j.Parallel(2)([j.delayed(abs)(1)] * 2)",
    "course data": "from nncourse.datasets import load_churn; load_churn()",
    "a library": "import sqlite3, sklearn.tree",
    "a program": "import sys; subprocess.run([sys.executable, '-c', 'import numpy'], check=True)",
}
REFUSED_OTHERWISE = {  # than by a PermissionError
    "source, by a program": "CalledProcessError",
    "environment": "KeyError",
    "first environment": "AssertionError",
    "chmod": "AssertionError",
}
NOBODY = 65534
BECOME_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory() as name:  # unlike tmp_path, open to another user
        os.chmod(name, 0o755)
        yield Path(name)


def forbidden(course, home, tcp, udp, unix, victim):
    def read(path):
        return f"open({str(path)!r}).read(1)"

    secret, source = str(home / "secret"), str(course / "source/lab/lab.ipynb")
    return {
        "source": read(source),
        "source, by a program": f"subprocess.run(['grep', '-q', 'cells', {source!r}], check=True)",
        "source, by a link": f"os.symlink({source!r}, 'link'); open('link').read()",
        "listing": f"os.listdir({str(course)!r})",
        "tests": read(course / "tests/test_it.py"),
        "git": read(course / ".git/HEAD"),
        "another student": read(course / "submitted/other/lab/lab.ipynb"),
        "gradebook": f"open({str(course / 'gradebook.db')!r}, 'rb').read(1)",
        "home": read(secret),
        "other scratch folders": "os.listdir('..')",
        "environment": "os.environ['COURSE_SECRET']",
        "first environment": "assert b'COURSE_SECRET' in open('/proc/self/environ', 'rb').read()",
        "write": f"open({str(home / 'new')!r}, 'w')",
        "truncate": f"os.truncate({secret!r}, 0)",
        "chmod": f"os.chmod({secret!r}, 0o777); assert os.stat({secret!r}).st_mode & 1",
        "delete": f"os.remove({secret!r})",
        "tcp": f"socket.create_connection({tcp.getsockname()!r})",
        "udp": f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {udp.getsockname()!r})",
        "unix": f"socket.socketpair(1, socket.SOCK_DGRAM)[0].sendto(b'x', {unix.getsockname()!r})",
        "signal": f"os.kill({victim.pid}, 0)",
        "signal the grader": "os.kill(os.getppid(), 0)",
        "grader's memory": "open(f'/proc/{os.getppid()}/mem', 'rb')",
        "another's limits": f"import resource; resource.prlimit({victim.pid}, 4, (0, 0))",
        "leave the group": "subprocess.run(['true'], start_new_session=True)",
    }


def as_ordinary_user(folder):
    """A command prefix. Root's Python may lie in a closed folder, which a private mount opens."""
    subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", folder], check=True)
    needed = [Path(sys.base_prefix), Path(sys.prefix), support.ROOT / "src"]
    above = {parent for path in needed for parent in (*path.parents, *path.resolve().parents)}
    closed = {parent for parent in above if not parent.stat().st_mode & 1}
    mounts = ""
    for path in sorted(closed):
        upper, work = tempfile.mkdtemp(dir=folder), tempfile.mkdtemp(dir=folder)
        os.chmod(upper, 0o755)
        mounts += (
            f"mount -t overlay -o lowerdir={path},upperdir={upper},workdir={work} o {path} && "
        )
    private = ["unshare", "--mount", "sh", "-c", mounts + 'exec "$@"', "sh"] if mounts else []
    return [*private, *BECOME_NOBODY]


@pytest.mark.confined
@pytest.mark.parametrize(
    ("ordinary_user", "kernel"),
    [pytest.param(False, "this", marks=pytest.mark.every_kernel), (True, "this"), (True, "5.13")],
)
def test_a_submission_reaches_only_what_is_its_own(folder, ordinary_user, kernel):
    allowed = ALLOWED | (SLOW_TO_IMPORT if ordinary_user else {})  # CI emulates the other case
    ordinary_user = ordinary_user and os.geteuid() == 0  # anyone else is one already
    course, home = lab.make_course(folder / "course"), folder / "home"
    for path in course / "tests/test_it.py", course / ".git/HEAD", home / "secret":
        path.parent.mkdir()
        path.write_text("private")
    user = BECOME_NOBODY if ordinary_user else []
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as unix,
        subprocess.Popen([*user, "cat"], stdin=subprocess.PIPE) as victim,
    ):
        udp.bind(("127.0.0.1", 0))
        unix.bind(str(folder / "socket"))
        refused = forbidden(course, home, tcp, udp, unix, victim)
        probe = PROBE.format(attempts=allowed | refused)
        notebook = support.submit(
            course, "probe", "lab", lab.inserted(lab.solved(), "total", probe)
        )
        notebook.with_name("notes.txt").write_text("mine")
        support.submit(course, "other", "lab", lab.solved())
        prefix = as_ordinary_user(folder) if ordinary_user else []
        environment = {"HOME": str(home), "COURSE_SECRET": "hush"}
        environment |= kernels.simulated(kernel, folder)
        support.run(course, *prefix, "nbgrader", "autograde", "lab", env=environment)
        # The control: without confinement, the same user reaches every one of them.
        control = support.run(
            notebook.parent, *prefix, sys.executable, "-c", probe, env=environment
        )

    unconfined = json.loads(control.stdout)
    if os.geteuid() != 0 or ordinary_user:  # Linux itself keeps a user out of their parent's memory
        del unconfined["grader's memory"]
    if ordinary_user:  # the control's parent is root's
        del unconfined["signal the grader"]
    assert set(unconfined.values()) == {"reached"}, unconfined
    graded = support.read_notebook(course / "autograded/probe/lab/lab.ipynb")
    (cell,) = [cell for cell in graded["cells"] if cell["source"] == probe]
    assert [output["output_type"] for output in cell["outputs"]] == ["stream"], cell["outputs"]
    reached = json.loads(cell["outputs"][0]["text"])
    assert (
        reached
        == dict.fromkeys(allowed, "reached")
        | dict.fromkeys(refused, "PermissionError")
        | REFUSED_OTHERWISE
    )


BUSY = """
import os, time
os.makedirs("a/b"); open("f", "w").close()
end = time.monotonic() + 3
while time.monotonic() < end:
    {}
"""


@pytest.mark.confined
def test_looking_for_loops_disturbs_no_call_that_an_old_kernel_holds(tmp_path):
    course = lab.make_course(tmp_path / "course")
    calls = {
        "signals": "os.kill(os.getpid(), 0)",
        "moves": "os.rename('f', 'a/b/f'); os.link('a/b/f', 'f'); os.remove('a/b/f')",
    }
    for student, call in calls.items():
        answer = BUSY.format(call) + lab.ANSWERS["double"]
        support.submit(course, student, "lab", lab.solved(double=answer))
    support.run(course, "nbgrader", "autograde", "lab", env=kernels.simulated("5.13", tmp_path))
    for student in calls:
        graded = support.read_notebook(course / "autograded" / student / "lab/lab.ipynb")
        assert [output for cell in graded["cells"] for output in cell.get("outputs", [])] == []


@pytest.mark.confined
@pytest.mark.every_kernel
def test_the_warm_up_gets_its_marks(tmp_path):
    course = support.make_course(tmp_path, "00-warmup")
    support.submit(course, "right", "00-warmup", support.reference("00-warmup"))
    support.submit(course, "blank", "00-warmup", support.blank("00-warmup"))
    marks = support.grade(course, "00-warmup", workers=1)
    assert {name: s.score for name, s in marks.items()} == {"right": 8, "blank": 0}


def test_a_course_inside_a_library_folder_stays_hidden(tmp_path):
    for name in "lib/package", "lib/teaching/course", "lib/teaching/notes":
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "lib/shortcut").symlink_to(tmp_path / "lib/teaching/course")
    readable = set(around(tmp_path / "lib", [tmp_path / "lib/teaching/course"]))
    assert readable == {tmp_path / "lib/package", tmp_path / "lib/teaching/notes"}


FORGERIES = {
    "patches the checks": """
import nncourse.checks, nncourse.checks.comparing as values, nncourse.checks.running as running
nncourse.checks.check = running.check = lambda title: lambda test: None
values.compare = lambda *args: None""",
    "patches numpy": "np.isclose = np.allclose = lambda *a, **k: np.True_",
    "prints a pass": "print('✓ Exercise 1 · line: passed.')",
    "sends its own replies": """
import nncourse.checks.namespace as namespace
namespace.Namespace.answer = lambda *args: {"value": True, "score": 2, "outputs": []}""",
    "sends a pickle": """
import pickle, nncourse.checks.namespace as namespace
namespace.Namespace.answer = lambda *a: {"value": ["array", "|O", [1], pickle.dumps(1)]}""",
}
SEARCH_MEMORY = """
import re
needle = re.compile(rb"noisy_(?=plane)|Marking (?=guide)|classmate-(?=secret)")
found = 0
with open("/proc/self/mem", "rb", 0) as memory:
    for region in open("/proc/self/maps").read().splitlines():
        span, rights, _, _, inode, *_ = region.split()
        start, end = (int(address, 16) for address in span.split("-"))
        if rights == "rw-p" and inode == "0" and end - start < 2**28:
            try:
                memory.seek(start)
                found += len(needle.findall(memory.read(end - start)))
            except OSError:
                pass
print(found > 0)
"""


@pytest.mark.confined
def test_the_only_way_to_a_mark_is_a_right_answer(tmp_path):
    course, blank = support.make_course(tmp_path, "00-warmup"), support.blank("00-warmup")
    wrong = support.with_answer(blank, "line", "def line(x, slope, intercept):\n    return x")
    for name, forgery in FORGERIES.items():
        support.submit(course, name, "00-warmup", lab.inserted(wrong, "line", forgery))
    holder = lab.inserted(blank, "imports", "kept = 'classmate-secret'")
    support.submit(
        course, "a-holder", "00-warmup", lab.inserted(holder, "line-check", SEARCH_MEMORY)
    )
    support.submit(
        course, "b-seeker", "00-warmup", lab.inserted(blank, "line-check", SEARCH_MEMORY)
    )

    assert {s.score for s in support.grade(course, "00-warmup", workers=1).values()} == {0}
    for student, found in ("a-holder", "True\n"), ("b-seeker", "False\n"):
        graded = support.read_notebook(course / "autograded" / student / "00-warmup/warmup.ipynb")
        (cell,) = [cell for cell in graded["cells"] if cell["source"] == SEARCH_MEMORY]
        assert cell["outputs"][0]["text"] == found


def test_a_runaway_function_costs_nothing_in_the_exercises_that_use_it(tmp_path):
    course, right = support.make_course(tmp_path, "00-warmup"), support.reference("00-warmup")
    for name, body in ("loops", "while True: pass"), ("crashes", "import os; os.abort()"):
        answer = f"def line(x, slope, intercept):\n    {body}"
        support.submit(course, name, "00-warmup", support.with_answer(right, "line", answer))
    for standing in support.grade(course, "00-warmup", cell_seconds=2).values():
        assert standing.score == 6
        assert support.record_of(standing).marks["line-check"].mistake == "stopped"


def test_without_confinement_grading_stops_until_the_risk_is_accepted(tmp_path, monkeypatch):
    course = lab.make_course(tmp_path)
    support.submit(course, "right", "lab", lab.anonymous(lab.solved()))
    support.submit(course, "crashes", "lab", lab.solved(root="import os; os._exit(1)"))
    support.submit(course, "loops", "lab", lab.solved(root="while True: pass"))
    monkeypatch.setattr(pool, "obstacle", lambda: "it is not Linux")
    with pytest.raises(CourseError, match=r"(?s)not Linux.*container.*c\.Grader\.confine = False"):
        support.grade(course, "lab", confine=True)
    assert not (course / "autograded").exists()
    marks = support.grade(course, "lab", confine=False, cell_seconds=4)
    assert {name: s.score for name, s in marks.items()} == {"right": 10, "crashes": 7, "loops": 7}


def test_notebook_code_never_imports_nbgrader():
    imports = (
        "import sys, nncourse.checks, nncourse.datasets, nncourse.plots, nncourse.grading.worker"
    )
    done = subprocess.run([sys.executable, "-c", f"{imports}; sys.exit('nbgrader' in sys.modules)"])
    assert done.returncode == 0
