"""The Jupyter server extension: nncourse's pages, beside formgrader and behind its login.

Every Jupyter server in this environment loads it, so the rest of nncourse is imported on first use.
"""

from pathlib import Path
from typing import TYPE_CHECKING

from jupyter_server.base.handlers import JupyterHandler
from jupyter_server.serverapp import ServerApp
from jupyter_server.utils import url_path_join
from tornado import web

from nncourse.marking.report_links import report_links

if TYPE_CHECKING:
    from nncourse.course.folder import Course


class CourseHandler(JupyterHandler):
    @property
    def course(self) -> "Course":
        """Like formgrader's, it is the one in the folder where Jupyter was started."""
        from nncourse.course.folder import Course

        here = Path.cwd()
        found = (here / "nbgrader_config.py").exists()
        return Course.load(here if found else Path(self.settings["server_root_dir"]).expanduser())


class _Course(CourseHandler):
    @web.authenticated
    def get(self) -> None:
        """Lets a command find the server that serves its course."""
        self.finish({"root": str(self.course.root)})


# Each address is under BASE_URL/nncourse/.
_HANDLERS: list[tuple[str, type[web.RequestHandler]]] = [("course", _Course)]


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]


def _load_jupyter_server_extension(server: ServerApp) -> None:
    routes = [(url_path_join(server.base_url, "nncourse", path), to) for path, to in _HANDLERS]
    server.web_app.add_handlers(".*$", [*routes, report_links(server.base_url)])
