"""Python's, NumPy's and scikit-learn's errors, in words that help a beginner."""

import re

from nncourse.checks.failure import quoted_line
from nncourse.checks.namespace import Message

# The first pattern that fits "Kind: message" is used. None says more than the error shows.
_MEANINGS = {
    r"bitwise_xor|operand type\(s\) for \^": "In Python, `^` is not a power.",
    r"'(float|int|numpy\.\w+|list|tuple|dict|str)' object is not callable": (
        "Round brackets straight after a value call it as a function. A product needs `*`, and an "
        "index needs square brackets. Or a value stands where a function was due."
    ),
    r"'NoneType'": (
        "Something here is `None`. If you did not type it, it may come from a function without "
        "`return`, or from a method that works in place, such as `sort()` or with `inplace=True`."
    ),
    r"'(function|builtin_function_or_method|method|numpy\.ufunc|ABCMeta|type)'": (
        "A function is used here as if it were its result. Call it, with round brackets."
    ),
    r"core dimension|not aligned": (
        "In a matrix product, the left side needs as many columns as the right side has rows."
    ),
    r"could not be broadcast|could not broadcast|non-broadcastable": (
        "Two shapes do not fit. Counting from the right, their lengths must be equal, or 1."
    ),
    r"truth value of an? ": (
        "`if`, `and`, `or` and Python's own `max` and `min` take single values, not whole arrays."
    ),
    r"converted to Python scalars|must be real number": (
        "`float`, `int` and the `math` functions take one number, and were given an array. "
        "An array with a single entry is still an array."
    ),
    r"unhashable type": "A set's items and a dict's keys cannot be lists or arrays.",
    r"unexpected keyword|invalid keyword|takes no keyword|InvalidParameterError": (
        "A keyword's name or value is not one that this function takes. `help(…)` lists them."
    ),
    r"positional argument|multiple values for|takes from \d": (
        "The number or the order of the arguments does not fit the function that is called."
    ),
    r"UnboundLocalError": "This variable is read before the function has given it a value.",
    r"NameError": "This name has no value here. Check its spelling, and where it is set.",
    r"AxisError|too many indices|invalid index to scalar": (
        "The array has fewer axes than this asks for. The first axis is number 0."
    ),
    r"OverflowError": "A plain Python number has grown too large. NumPy gives infinity there.",
    r"IndexError.*out of (range|bounds)": (
        "An index is too large. The last of n items is number n − 1."
    ),
    r"KeyError": "That key or column does not exist. On a table, `[…]` goes by name, not by place.",
    r"cannot be interpreted as an integer|indices must be|only integers": (
        "A whole number is needed here. The result of `/` never is one."
    ),
    r"values to unpack|cannot unpack": "There are not as many names as values to go in them.",
    r"can't multiply sequence|can only concatenate|operand.*'list'|'list' object has no attr": (
        "This is a Python list, which does not do arithmetic as a NumPy array does."
    ),
    r"not iterable|has no len|not subscriptable|0-d array": (
        "A single value is used here as if it were a sequence."
    ),
    r"Cannot cast ufunc": "An update in place cannot put fractions into an array of integers.",
    r"with a sequence|inhomogeneous": "Several values stand where there is room for one.",
    r"cannot reshape|input array dimensions|same number of dimensions": "The shapes do not fit.",
    r"Expected a? ?2(D|-dim)": "scikit-learn needs a table, with a row for each sample.",
    r"inconsistent numbers of samples": "The inputs and targets have different numbers of rows.",
    r"NotFittedError|has no attribute '\w+_'": "The model is used before it has been fitted.",
    r"features, but|feature names": "The model is given other columns than it was fitted to.",
    r"could not convert string": "There is still text among the numbers.",
    r"ZeroDivisionError": "Something that you divide by is 0 for this input.",
    r"RecursionError": "The function calls itself without end.",
    r"AttributeError": "This object has no such attribute. Check the spelling, and its type.",
    r"ImportError|ModuleNotFoundError": "That name or library cannot be imported here.",
}
_PLAIN_TYPES = ("int", "float", "float64", "int64", "function")


def explain_error(reply: Message) -> str:
    """Where it happened and what it means. The student's side is not trusted to be brief."""
    lines = [_place(reply, "It happened")] if reply["line"] else []
    telling = [entry for entry in reply.get("variables", ())[:6] if entry[1] not in _PLAIN_TYPES]
    if variables := [_variable(*entry) for entry in telling]:
        lines.append(f"There, {'; '.join(variables)}.")
    error = f"{reply['raised']}: {reply['message']}"
    meanings = (meaning for pattern, meaning in _MEANINGS.items() if re.search(pattern, error))
    return "\n".join(filter(None, [*lines, next(meanings, "") + _suggestion(reply)]))


def explain_absence(name: str, reply: Message) -> str:
    if "syntax" in reply:
        return (
            f"The cell that defines `{name}` has a syntax error, so none of it ran: "
            f"{reply['syntax'][:100]}.\n{_place(reply, 'Python gave up')}"
        )
    if "cell_failed" in reply:
        return (
            f"`{name}` is not defined, though its cell was run. Mend any error above its `def`, "
            "and make sure that the `def` is not indented."
        )
    advice = f"`{name}` is not defined. Run the cell with your answer, and keep its name."
    return advice + _suggestion(reply)


def _place(reply: Message, opening: str) -> str:
    line, part = reply["line"][:120], reply.get("expression", "")
    narrower = (
        f", at `{part}`" if part and part in line and part != line.removeprefix("return ") else ""
    )
    return f"{opening} in line {int(reply['number'])} of your cell{narrower}:{quoted_line(line)}"


def _variable(name: str, about: list[int] | str) -> str:
    if isinstance(about, str):
        return f"`{name[:30]}` is of type {about[:20]}"
    return f"`{name[:30]}` has shape {tuple(map(int, about[:5]))}"


def _suggestion(reply: Message) -> str:
    return "".join(f" There is a `{name[:40]}`." for name in reply.get("alike", ())[:1])
