"""Finding the Jupyter server that has the course."""

import json
import os

import pytest

from nncourse.marking.launch import running_servers


@pytest.mark.parametrize(
    ("listens_on", "host"), [("0.0.0.0", "127.0.0.1"), ("lab.test", "lab.test")]
)
def test_a_containers_server_is_reached_by_its_port(tmp_path, monkeypatch, listens_on, host):
    about = {"pid": os.getpid(), "hostname": listens_on, "url": "https://lab.test:8890/base/"}
    (tmp_path / "jpserver-1.json").write_text(json.dumps(about))
    monkeypatch.setenv("JUPYTER_RUNTIME_DIR", str(tmp_path))
    assert [server["url"] for server in running_servers()] == [f"https://{host}:8890/base/"]
