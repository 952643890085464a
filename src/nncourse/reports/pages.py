"""What the feedback and report templates share."""

import re

import jinja2
from markupsafe import Markup, escape

from nncourse.spreadsheet import points


def template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("nncourse.reports", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"points": points, "code_spans": _code_spans}
    return environment.get_template(name)


def _code_spans(message: str) -> Markup:
    """Code stands between backticks, or on an indented line."""
    code = r"(?m)`([^`\n]+)`|^( {4}.+)"
    return Markup(re.sub(code, r"<code>\1\2</code>", str(escape(message))))
