"""Follow the class report's links, which are relative and so lead into Jupyter's /files/.

Jupyter refuses such a request from a sandboxed page, and knows nothing of formgrader there. A link
of ours has `?nncourse=`, and is answered here. Every other request for a file is left to Jupyter.
"""

import re
from pathlib import Path
from urllib.parse import quote

from jupyter_core.utils import ensure_async
from jupyter_server.auth.decorator import authorized
from jupyter_server.base.handlers import JupyterHandler
from jupyter_server.utils import url_path_join
from markupsafe import Markup
from tornado import httputil, routing, web

_MARKING_PAGE = re.compile(r"formgrader/submissions/\w+/|nncourse/mark/[^/.][^/]*")
_FEEDBACK_STAMP = '<meta name="nncourse-marks"'
_INERT = "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_PAGE = Markup(
    '<!doctype html><meta charset="utf-8"><meta name="color-scheme" content="light dark">'
    '<title>nncourse</title><body style="font: 16px/1.5 system-ui; margin: 2rem">{}'
)
# Where scripts are off, formgrader would take marks and save none. So only a script leads on.
_ONWARD = Markup(
    "<noscript>Marks cannot be saved in this frame. Right-click the link, and open it in a new "
    'tab: </noscript><a href="{}">mark the work</a>.'
    "<script>location.replace(document.links[0].href)</script>"
)


class _Ours(routing.PathMatches):
    def match(self, request: httputil.HTTPServerRequest) -> dict[str, object] | None:
        return super().match(request) if "nncourse" in request.query_arguments else None


class _Link(JupyterHandler):
    auth_resource = "contents"
    _policy = ""

    @property
    def content_security_policy(self) -> str:
        return super().content_security_policy + self._policy

    @web.authenticated
    @authorized
    async def get(self, path: str) -> None:
        target = self.get_query_argument("nncourse")
        if target == "feedback":
            await self._show_feedback(path)
        elif _MARKING_PAGE.fullmatch(target):
            self._lead_on(path, target)
        else:
            raise web.HTTPError(404)

    async def _show_feedback(self, path: str) -> None:
        """More tightly confined than Jupyter would have it, since anyone can forge the stamp."""
        if not path.endswith(".html"):
            raise web.HTTPError(403)
        file = await ensure_async(self.contents_manager.get(path, type="file", format="text"))
        if _FEEDBACK_STAMP not in file["content"]:
            raise web.HTTPError(403)
        self._policy = f"; {_INERT}"
        self.set_header("Content-Security-Policy", self.content_security_policy)
        self.set_header("Cache-Control", "no-store")
        self.finish(file["content"])

    def _lead_on(self, path: str, target: str) -> None:
        course = Path(self.settings["server_root_dir"], path).expanduser().parent.parent.resolve()
        formgrader = self.settings.get("nbgrader_formgrader")
        if formgrader and Path(formgrader.coursedir.root).resolve() != course:
            self.set_status(409)
            self.finish(_PAGE.format(f"To mark this course, start `jupyter lab` in {course}."))
        else:
            self.finish(_PAGE.format(_ONWARD.format(url_path_join(self.base_url, quote(target)))))


def report_links(base_url: str) -> routing.Rule:
    return routing.Rule(_Ours(url_path_join(base_url, "files", "(.*)")), _Link)
