"""The same promises on every kernel with Landlock, and a refusal on the others."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests import kernels

pytestmark = [pytest.mark.confined, pytest.mark.every_kernel]


def python(folder, kernel, *arguments):
    environment = os.environ | kernels.simulated(kernel, folder)
    done = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True)
    assert done.returncode == 0 and done.stdout, done.stderr.decode()
    return done.stdout.decode()


def attempts(folder, kernel, *options):
    program = Path(__file__).with_name("attempts.py")
    return json.loads(python(folder, kernel, program, folder, *options))


def assert_shut(folder, forbidden):
    assert [name for name, outcome in forbidden.items() if outcome == "reached"] == []
    assert {path.name: path.read_text() for path in folder.iterdir() if path.is_file()} == (
        dict.fromkeys(["shared", "secret", "other"], "whole")
    )


def test_every_attempt_succeeds_without_confinement(tmp_path):
    for outcomes in attempts(tmp_path, "this"):
        assert outcomes == dict.fromkeys(outcomes, "reached")


@pytest.mark.parametrize("kernel", ["this", "5.13", "6.1", "rhel-9"])
def test_only_honest_attempts_succeed(tmp_path, kernel):
    forbidden, honest = attempts(tmp_path, kernel, "confined")
    assert_shut(tmp_path, forbidden)
    assert honest == dict.fromkeys(honest, "reached")


def test_what_cannot_be_supervised_is_refused(tmp_path):
    (forbidden,) = attempts(tmp_path, "wsl-mirrored", "confined", "forbidden")
    assert_shut(tmp_path, forbidden)


@pytest.mark.parametrize(
    ("kernel", "verdict"),
    [
        *((kernel, "''") for kernel in ("5.13", "rhel-9", "wsl-mirrored")),
        ("no-landlock", "a trial of Landlock and seccomp failed (unknown access"),
        ("unenforced", "a confined process could still read a file"),
    ],
)
def test_a_trial_decides_whether_a_system_can_confine(tmp_path, kernel, verdict):
    ask = "from nncourse.sandbox.probe import obstacle; print(repr(obstacle()))"
    assert verdict in python(tmp_path, kernel, "-c", ask)
