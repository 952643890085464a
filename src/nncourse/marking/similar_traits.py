"""What is left of an answer when names, comments, layout and the order of its lines are ignored."""

import keyword
import re
import unicodedata

Traits = frozenset[str]

_RUN = 4  # tokens in a row
_STEM = 5  # letters of a word
_TOKEN = re.compile(
    r"""(?P<comment>\#.*)
    |(?P<string>[rbfRBF]{0,2}(?:"{3}(?s:.*?)(?:"{3}|\Z)|'{3}(?s:.*?)(?:'{3}|\Z)
        |"(?:\\.|[^"\n])*+"?|'(?:\\.|[^'\n])*+'?))
    |(?P<name>[^\W\d]\w*)(?P<called>(?=[ ]*\())?(?P<set>(?=[ ]*=[^=]))?
    |\.?\d[\w.]*|[-+*/<>=!]+|[^\s\\]|(?<!\\)\n""",
    re.VERBOSE,
)
# Chinese and Japanese have no spaces, so each character stands for a word.
_WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]|[^\W_\u3040-\u30ff\u4e00-\u9fff]+")


def code_traits(source: str) -> Traits:
    """Runs of tokens within a statement. It need not be valid Python."""
    own = set(re.findall(r"\bdef +(\w+)", source))
    statements, depth = [["^"]], 0
    for found in _TOKEN.finditer(source):
        token, tokens = found[0], statements[-1]
        if found["string"]:
            token = "''"
        elif found["name"] and not keyword.iskeyword(token) and tokens[-1] != ".":
            # Of other names, only a library's cannot be changed: functions and their options.
            called, option = found["called"] is not None, found["set"] is not None and depth
            token = token if (called or option) and token not in own else "x"
        depth = max(0, depth + (token in ("(", "[", "{")) - (token in (")", "]", "}")))
        if token in ("\n", ";"):
            statements += [] if depth else [["^"]]
        elif not found["comment"]:
            tokens.append(token)
    return frozenset(run for tokens in statements for run in _runs([*tokens, "$"], _RUN))


def comments(source: str) -> str:
    """They are the student's own words, however short the code."""
    return "\n".join(filter(None, (found["comment"] for found in _TOKEN.finditer(source))))


def prose_traits(text: str) -> Traits:
    """Pairs of words in a row, without their endings."""
    plain = unicodedata.normalize("NFKC", text).casefold()
    return frozenset(_runs([word[:_STEM] for word in _WORD.findall(plain)], 2))


def _runs(items: list[str], length: int) -> list[str]:
    return [" ".join(items[at : at + length]) for at in range(len(items) - length + 1)]
