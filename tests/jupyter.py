"""A real Jupyter server on a free loopback port, with none of the user's own settings."""

import json
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

from jupyter_server.serverapp import list_running_servers

from tests.support import ENVIRONMENT

SETTINGS = {
    "ServerApp": {"ip": "127.0.0.1", "port": 0, "base_url": "/user/ann/", "allow_root": True},
    "LabApp": {
        "news_url": None,
        "check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
        "extension_manager": "readonly",
    },
}


def listening(home):
    """Jupyter says that it runs, then writes its details, and only then opens its port."""
    for details in list_running_servers(home):
        with suppress(ConnectionError), socket.create_connection(("127.0.0.1", details["port"])):
            return details
    return None


@contextmanager
def serving(root, home, *command):
    """Yields the server's details, and the environment in which other commands find it."""
    home.mkdir(exist_ok=True)
    (home / "jupyter_server_config.json").write_text(json.dumps(SETTINGS))
    folders = {f"JUPYTER_{kind}_DIR": str(home) for kind in ("CONFIG", "DATA", "RUNTIME")}
    log, env = home / "log.txt", ENVIRONMENT | folders
    with (
        log.open("w") as out,
        subprocess.Popen(
            [*command, "--no-browser"], cwd=root, env=env, stdout=out, stderr=out
        ) as server,
    ):
        try:
            deadline = time.monotonic() + 180
            while not (details := listening(home)):
                assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            yield details, folders
        finally:
            server.terminate()
