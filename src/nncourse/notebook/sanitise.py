"""Make what a student wrote or displayed unable to run script in a page that shows it."""

import html
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, unquote

import mistune
import nh3

from nncourse.notebook.outputs import Output, as_text

_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif")
_NOT_BASE64 = re.compile(r"[^A-Za-z0-9+/=]")
# MathJax runs in formgrader, and these commands can make links or hide one that does.
_ACTIVE_TEX = re.compile(
    r"\\(?=href|require|def|let|(re)?new|Declare|mmlToken|style|class|cssId|uni)"
)
_PRODUCT = r"(?<=[\w)\]])\*{1,2}(?=[\w(\[])"  # Markdown would drop the stars of w1*x1 + w2*x2
# Markdown without these has no HTML, link, image or fence, whichever program renders it.
_MAY_BE_ACTIVE = re.compile(rf"<\S|&\S|\]\(|\]:|\]\[|```|~~~|\\begin|\\\\|{_PRODUCT}")
# Maths that Jupyter knows and mistune does not: $ padded $, and an environment without dollars.
_PADDED_MATHS = r"\$ (?P<padded>[^$\n]{1,500}) \$"
_ENVIRONMENT = r"\\begin\{(?P<environment>[a-zA-Z]+\*?)\}[^$]{0,3000}?\\end\{(?P=environment)\}"
_PICTURES = tuple(f"data:{kind};base64," for kind in _IMAGE_TYPES)
_ONE_FIGURE = re.compile(r'<img alt="[^"<>\\]*" src="data:image/png;base64,[A-Za-z0-9+/=]*">')
_LINKS = ("https://", "http://", "#")
_TAGS = nh3.ALLOWED_TAGS - {"wbr", "map", "area"} | {"font", "tfoot"}
_UNPAIRED_TAGS = {"br", "hr", "img", "col"}
_ATTRIBUTE = r"""\s+[\w:-]+\s*=\s*(?:"[^"<]*"|'[^'<]*'|[^\s"'<>]++)"""
_TAG_OR_LESS_THAN = re.compile(rf"<(?:/?([a-zA-Z]\w*+)(?:{_ATTRIBUTE})*+\s*/?>)?")


def _checked_attribute(tag: str, name: str, value: str) -> str | None:
    if name == "src":  # an image from elsewhere would tell the student when it is looked at
        return value if value.startswith(_PICTURES) else None
    if name == "href":
        return value if value.startswith(_LINKS) else None
    return value


class _Renderer(mistune.HTMLRenderer):
    """What only looks like markup, or is markup that would be removed, is shown as it was typed."""

    def render_token(self, token: dict[str, Any], state: mistune.BlockState) -> str:
        if token["type"] not in ("inline_html", "block_html"):
            return super().render_token(token, state)
        if "closed" not in state.env:
            state.env["closed"] = set(re.findall(r"</(\w+)", state.src.lower())) | _UNPAIRED_TAGS

        def tag_or_text(found: re.Match[str]) -> str:
            name = (found[1] or "").lower()
            shown = name != "img" or any(picture in found[0] for picture in _PICTURES)
            is_tag = name in _TAGS and name in state.env["closed"] and shown
            return found[0] if is_tag else html.escape(found[0])

        return _TAG_OR_LESS_THAN.sub(tag_or_text, token["raw"])

    def link(self, text: str, url: str, title: str | None = None) -> str:
        if url.startswith(_LINKS):
            return super().link(text, url, title)
        return f"[{text}]({html.escape(unquote(url)[:200])})"

    def image(self, text: str, url: str, title: str | None = None) -> str:
        if url.startswith(_PICTURES):
            return super().image(text, url, title)
        return f"[A picture that is not in the notebook: {html.escape(unquote(url)[:200])}]"

    # Leave maths in the delimiters that it came in, for MathJax or `markup` to typeset.
    def inline_math(self, tex: str) -> str:
        return f"${html.escape(tex)}$"

    def block_math(self, tex: str) -> str:
        return f"<p>$${html.escape(tex)}$$</p>"

    def product(self, stars: str) -> str:
        return stars


def _as_in_notebooks(md: mistune.Markdown) -> None:
    def register(name: str, pattern: str, kind: str, group: str | int = 0) -> None:
        def parse(_: object, found: re.Match[str], state: mistune.InlineState) -> int:
            state.append_token({"type": kind, "raw": found[group]})
            return found.end()

        md.inline.register(name, pattern, parse, before="escape")

    register("product", _PRODUCT, "product")
    register("padded_maths", _PADDED_MATHS, "inline_math", "padded")
    register("maths_environment", _ENVIRONMENT, "block_math")
    md.block.rules.remove("ref_link")  # a line such as `[1]: slides` would vanish


_cleaner = nh3.Cleaner(
    tags=_TAGS, attribute_filter=_checked_attribute, url_schemes={"http", "https", "data"}
)
_render = mistune.create_markdown(
    renderer=_Renderer(escape=False), plugins=["table", "strikethrough", "math", _as_in_notebooks]
)


def inert_html(markup: str) -> str:
    if _ONE_FIGURE.fullmatch(markup):  # most of a notebook's bytes, and slow to parse
        return markup
    return _ACTIVE_TEX.sub("\\\\\u200b", _cleaner.clean(markup))


def markdown_to_html(source: str, attachments: Mapping[str, object]) -> str:
    """Inert HTML, with attached pictures embedded."""
    for name, picture in attachments.items():
        for kind in _IMAGE_TYPES:
            if isinstance(picture, dict) and kind in picture:
                data = _NOT_BASE64.sub("", as_text(picture[kind]))
                address = f"data:{kind};base64,{data}"
                for spelling in {name, quote(name, errors="replace")}:
                    source = source.replace(f"attachment:{spelling}", address, 1)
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
