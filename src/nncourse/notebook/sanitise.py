"""Make what a student wrote or displayed unable to run script in a page that shows it."""

import html
import re
from collections.abc import Mapping

import mistune
import nh3

from nncourse.notebook.outputs import Output, as_text

_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif")
_NOT_BASE64 = re.compile(r"[^A-Za-z0-9+/=]")
# MathJax runs in formgrader, and these commands can make links or hide one that does.
_ACTIVE_TEX = re.compile(
    r"\\(?=href|require|def|let|(re)?new|Declare|mmlToken|style|class|cssId|uni)"
)
# Markdown without these has no HTML, link, image or fence, whichever program renders it.
_MAY_BE_ACTIVE = re.compile(r"<\S|&\S|\]\(|\]:|\]\[|```|~~~|\\begin|\\\\")


def _checked_attribute(tag: str, name: str, value: str) -> str | None:
    if name == "src":  # an image from elsewhere would tell the student when it is looked at
        return value if value.startswith(tuple(f"data:{t};base64," for t in _IMAGE_TYPES)) else None
    if name == "href":
        return value if value.startswith(("https://", "http://", "#")) else None
    return value


_cleaner = nh3.Cleaner(
    tags=nh3.ALLOWED_TAGS - {"wbr", "map", "area"},
    attribute_filter=_checked_attribute,
    url_schemes={"http", "https", "data"},
)
_renderer = mistune.HTMLRenderer(escape=False)
_render = mistune.create_markdown(renderer=_renderer, plugins=["table", "strikethrough", "math"])
# Leave maths in the delimiters that it came in, for MathJax or `feedback` to typeset.
_renderer.register("inline_math", lambda _, tex: f"${html.escape(tex)}$")
_renderer.register("block_math", lambda _, tex: f"<p>$${html.escape(tex)}$$</p>")


def inert_html(markup: str) -> str:
    return _ACTIVE_TEX.sub("\\\\\u200b", _cleaner.clean(markup))


def markdown_to_html(source: str, attachments: Mapping[str, object]) -> str:
    """Inert HTML, with attached pictures embedded."""
    for name, picture in attachments.items():
        for kind in _IMAGE_TYPES:
            if isinstance(picture, dict) and kind in picture:
                data = _NOT_BASE64.sub("", as_text(picture[kind]))
                source = source.replace(f"attachment:{name}", f"data:{kind};base64,{data}", 1)
    try:
        return inert_html(str(_render(source)))
    except RecursionError:
        return inert_html(f"<pre>{html.escape(source)}</pre>")


def inert_markdown(source: str, attachments: Mapping[str, object]) -> str:
    """Plain text stays as it is. The rest becomes one line of HTML, which is not parsed again."""
    if not (_MAY_BE_ACTIVE.search(source) or _ACTIVE_TEX.search(source)):
        return source
    return as_markdown(markdown_to_html(source, attachments))


def as_markdown(markup: str) -> str:
    return "<div>" + re.sub(r"\r\n?|\n", "&#10;", markup) + "</div>"


def inert_output(output: Output) -> Output:
    """For an output that `Outputs` has kept. Its text needs nothing: every page escapes that."""
    data = dict(output.get("data", {}))
    for kind in data:
        if kind == "text/html":
            data[kind] = inert_html(data[kind])
        elif kind in _IMAGE_TYPES:
            data[kind] = _NOT_BASE64.sub("", data[kind])
    return output | {"data": data} if data else output
