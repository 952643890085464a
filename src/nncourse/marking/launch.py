"""Open the marking page, in the Jupyter server that has the course or else in a new one."""

import json
import os
import sys
import tempfile
import urllib.request
import webbrowser
from collections.abc import Iterator
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from jupyter_server.serverapp import list_running_servers
lazy from jupyterlab.labapp import main

from nncourse.course.folder import Course


def page_path(assignment: str) -> str:
    return f"nncourse/mark/{quote(assignment)}"


def running_servers() -> Iterator[dict[str, Any]]:
    """One that listens everywhere gives the host's name, and a container's leads nowhere."""
    for server in list_running_servers():
        if server["hostname"] == "0.0.0.0":
            address = urlsplit(server["url"])
            server["url"] = address._replace(netloc=f"127.0.0.1:{address.port}").geturl()
        yield server


def running_page(course: Course, assignment: str) -> str:
    """The page's address, with the token that signs in. Empty if no server has this course."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for server in running_servers():
        if server.get("sock") or not course.root.resolve().is_relative_to(
            Path(server["root_dir"]).resolve()
        ):
            continue
        url, token = server["url"], server["token"]
        asking = urllib.request.Request(f"{url}nncourse/course")
        asking.add_header("Authorization", f"token {token}")
        with suppress(OSError, ValueError, HTTPException), direct.open(asking, timeout=60) as reply:
            # With a password in place of a token, all that we can reach is the login page.
            root = server["root_dir"] if "/login" in reply.url else json.load(reply)["root"]
            if course.root.samefile(root):
                return url + page_path(assignment) + (f"?token={quote(token)}" if token else "")
    return ""


def open_in_browser(course: Course, address: str) -> None:
    """Through a private file, as Jupyter does: other users can read a browser's command line."""
    path = course.root / ".nncourse" / "open-marking.html"
    refresh = f'<meta http-equiv="refresh" content="0;url={address}"><a href="{address}">Mark</a>'
    path.parent.mkdir(exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as private:
        private.write(refresh)
    os.replace(private.name, path)
    webbrowser.open(path.as_uri())


def serve(assignment: str, options: list[str]) -> None:
    """Become JupyterLab, so that formgrader is there too and Ctrl-C stops it."""
    sys.argv = [
        "jupyter-lab",
        f"--LabApp.default_url=/{page_path(assignment)}",
        "--ServerApp.jpserver_extensions=nncourse.marking.server=True",
        f"--ServerApp.root_dir={Path.cwd()}",
        *options,
    ]
    main()
