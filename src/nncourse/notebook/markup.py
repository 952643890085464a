"""Turn code, prose and outputs into HTML that needs no script and can run none."""

import html
import re
from collections.abc import Mapping
from functools import lru_cache
from xml.etree import ElementTree

import nh3
from latex2mathml.converter import convert_to_element
from markupsafe import Markup
from nbconvert.filters import strip_ansi
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from nncourse.notebook.outputs import Output
from nncourse.notebook.sanitise import inert_output, markdown_to_html

_MATHS = re.compile(r"<(pre|code)\b.*?</\1>|<[^>]*>|\$\$([^$<]+)\$\$|\$([^$<]+)\$", re.DOTALL)
_MATHML_TAGS = """math mfrac mi mn mo mover mroot mrow mspace msqrt mstyle msub msubsup msup mtable
    mtd mtext mtr munder munderover"""
_mathml_cleaner = nh3.Cleaner(
    tags=set(_MATHML_TAGS.split()),
    attributes={"*": {"display", "mathvariant", "stretchy", "width", "columnalign", "accent"}},
)
_lexer, _formatter = PythonLexer(stripnl=False), HtmlFormatter(nowrap=True)


@lru_cache
def code_colours(style: str) -> Markup:
    return Markup("\n".join(HtmlFormatter(style=style).get_token_style_defs(".code")))


# Most cells are the same for the whole class.
@lru_cache(maxsize=512)
def code(source: str, at_fault: frozenset[int] = frozenset()) -> Markup:
    """`at_fault` numbers the lines to point out, from 1."""
    text = html.escape(source) if len(source) > 50_000 else highlight(source, _lexer, _formatter)
    lines = enumerate(text.rstrip("\n").split("\n"), 1)
    return Markup("\n".join(f"<mark>{x}</mark>" if n in at_fault else x for n, x in lines))


def prose(source: str, attachments: Mapping[str, object] | None = None) -> Markup:
    return _typeset(markdown_to_html(source, attachments)) if attachments else _plain_prose(source)


@lru_cache(maxsize=512)
def _plain_prose(source: str) -> Markup:
    return _typeset(markdown_to_html(source, {}))


def picture(shown: Output) -> Markup:
    """Empty if the output is not one."""
    data = inert_output(shown).get("data", {})
    image = Markup('<img alt="A figure drawn by this cell" src="data:{};base64,{}">')
    kinds = [kind for kind in ("image/png", "image/jpeg") if kind in data]
    return image.format(kinds[0], data[kinds[0]]) if kinds else Markup()


def output(shown: Output) -> Markup:
    data = shown.get("data", {})
    if "text/html" in data:
        return Markup(inert_output(shown)["data"]["text/html"])
    text = data.get("text/plain") or shown.get("text") or "\n".join(shown.get("traceback", []))
    return picture(shown) or Markup("<pre>{}</pre>").format(strip_ansi(text))


def _typeset(markup: str) -> Markup:
    """Turn TeX into MathML."""

    def replace(found: re.Match[str]) -> str:
        if not (tex := found[2] or found[3]) or len(tex) > 5000:
            return found[0]
        known = html.unescape(tex).replace("{aligned}", "{align*}")
        try:
            tree = convert_to_element(known, display="block" if found[2] else "inline")
        except Exception:  # the converter has no common base class for bad TeX
            return found[0]
        # The converter's own text leaves a `<` unescaped. Its tree spells symbols as entities.
        mathml = ElementTree.tostring(tree, "unicode").replace("&amp;#x", "&#x")
        as_typed = html.escape(html.unescape(tex))
        return _mathml_cleaner.clean(mathml).replace("<math", f'<math alttext="{as_typed}"', 1)

    return Markup(_MATHS.sub(replace, markup))
