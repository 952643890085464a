"""The Jupyter server extension: nncourse's pages, beside formgrader and behind its login.

Every Jupyter server in this environment loads it, so the rest of nncourse is imported on first use.
"""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from jupyter_server.base.handlers import APIHandler, JupyterHandler
from jupyter_server.serverapp import ServerApp
from jupyter_server.utils import url_path_join
from tornado import web

from nncourse import CourseError
from nncourse.marking.report_links import report_links
lazy from nncourse.course.folder import Course
lazy from nncourse.marking import api
lazy from nncourse.marking.session import Refused


class CourseHandler(JupyterHandler):
    @property
    def course(self) -> Course:
        folder = _course_folder(self.settings["server_root_dir"])
        config = folder / "nbgrader_config.py"
        return _load(folder, config.stat().st_mtime_ns if config.exists() else 0)


def _course_folder(server_root: str) -> Path:
    """Like formgrader's, it is the one in the folder where Jupyter was started."""
    return Path.cwd() if Path("nbgrader_config.py").exists() else Path(server_root).expanduser()


@lru_cache(maxsize=1)
def _load(folder: Path, _changed: int) -> Course:
    return Course.load(folder)


class _Course(CourseHandler):
    @web.authenticated
    def get(self) -> None:
        """Lets a command find the server that serves its course."""
        self.finish({"root": str(self.course.root)})


class _MarkingPage(CourseHandler):
    @web.authenticated
    def get(self, assignment: str) -> None:
        nonce = secrets.token_hex()
        own = "default-src 'none'; img-src 'self' data:; frame-src 'self'; connect-src 'self'"
        policy = f"{own}; style-src 'unsafe-inline'; script-src 'nonce-{nonce}'; base-uri 'none'"
        self.set_header("Content-Security-Policy", f"{self.content_security_policy}; {policy}")
        self.set_header("Cache-Control", "no-store")
        settings = {"base": self.base_url, "xsrf": self.xsrf_token.decode(), "login": _login(self)}
        self.finish(api.page(assignment, nonce, dict(settings)))


class _MarkingApi(CourseHandler, APIHandler):
    """It runs in the server's own thread, as formgrader does, so their requests take turns."""

    @web.authenticated
    def get(self, assignment: str, what: str) -> None:
        topic, answer = self.get_argument("topic", ""), self.get_argument("answer", "")
        self.set_header("Cache-Control", "private, no-cache")
        with self._explaining():
            session = api.session_for(self.course, assignment)
            if not what.isdecimal():
                self.finish(api.get(session, what, topic, answer))
                return
            content, headers = api.file(session, topic, answer, int(what))
            for name, value in headers.items():
                self.set_header(name, value)
            self.finish(content, set_content_type=headers["Content-Type"])

    @web.authenticated
    def post(self, assignment: str, what: str) -> None:
        with self._explaining():
            session = api.session_for(self.course, assignment)
            self.finish(api.post(session, what, self.request.body, _login(self)))
        if formgraders := self.settings.get("nbgrader_gradebook"):
            formgraders.db.expire_all()  # or it would show the marks that it read last

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        """The page sends a mark again after a 503, and not after a 409."""
        try:
            yield
        except (CourseError, OSError, ValueError) as error:
            self.set_status(409 if isinstance(error, Refused | ValueError) else 503)
            self.finish({"message": str(error)})


def _login(handler: JupyterHandler) -> str:
    """The user's name, unless all share one token or password and Jupyter has made one up."""
    name = handler.current_user.name
    return "" if name.startswith("Anonymous") else name


# Each address is under BASE_URL/nncourse/.
_HANDLERS: list[tuple[str, type[web.RequestHandler]]] = [
    ("course", _Course),
    ("mark/([^/]+)", _MarkingPage),
    (r"mark/([^/]+)/(\w+)", _MarkingApi),
]


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]


def _load_jupyter_server_extension(server: ServerApp) -> None:
    routes = [(url_path_join(server.base_url, "nncourse", path), to) for path, to in _HANDLERS]
    server.web_app.add_handlers(".*$", [*routes, report_links(server.base_url)])
    reports, root = _course_folder(server.root_dir).resolve() / "reports", Path(server.root_dir)
    if reports.is_relative_to(root.resolve()):  # for labextension/static/links.js
        page_config = server.web_app.settings.setdefault("page_config_data", {})
        page_config["nncourseReports"] = reports.relative_to(root.resolve()).as_posix()
