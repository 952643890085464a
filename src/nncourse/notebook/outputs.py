"""A cell's outputs, cut to a size that a person can read."""

from typing import Any

Output = dict[str, Any]  # one output of a cell, as nbformat has it

MOST_TEXT = 20_000
_MOST_RICH = 2_000_000
_MOST_OUTPUTS = 60
_KEPT_TYPES = ("text/plain", "text/html", "image/png", "image/jpeg")
CUT = "\n… output cut …\n"


def stream_output(text: str, name: str = "stdout") -> Output:
    return {"output_type": "stream", "name": name, "text": text}


def error_output(kind: str, message: str, shown: str = "") -> Output:
    return {
        "output_type": "error",
        "ename": kind[:100],
        "evalue": message[:MOST_TEXT],
        "traceback": [(shown or message)[:MOST_TEXT]],
    }


def first_error(outputs: list[Output]) -> Output | None:
    return next((output for output in outputs if output["output_type"] == "error"), None)


def as_text(value: Any) -> str:
    """nbformat allows text as a string or as a list of lines."""
    if isinstance(value, list):
        value = "".join(line for line in value if isinstance(line, str))
    # JSON can hold half a surrogate pair, which could not be written out again.
    return value.encode(errors="replace").decode() if isinstance(value, str) else ""


class Outputs:
    """Takes outputs from anywhere, and keeps well-formed ones. Errors and results always fit."""

    def __init__(self, outputs: Any = None) -> None:
        self.kept: list[Output] = []
        self._text_room, self._rich_room = MOST_TEXT, _MOST_RICH
        self._verdicts: set[str] = set()
        for output in outputs if isinstance(outputs, list) else []:
            self.add(output)

    def print(self, name: str, text: str) -> None:
        if self._text_room < 0 or len(self.kept) > _MOST_OUTPUTS:
            return
        room, self._text_room = self._text_room, self._text_room - len(text)
        text = text[:room] + CUT if self._text_room < 0 else text
        if self.kept and self.kept[-1].get("name") == name:
            self.kept[-1]["text"] += text
        else:
            self.kept.append(stream_output(text, name))

    def add(self, output: Any) -> None:
        match output:
            case {"output_type": "stream", "name": "stdout" | "stderr" as name, "text": text}:
                self.print(name, as_text(text))
            case {"output_type": "error"} if self._first("error"):
                lines = output.get("traceback")
                shown = "\n".join(map(as_text, lines)) if isinstance(lines, list) else ""
                kind, message = as_text(output.get("ename")), as_text(output.get("evalue"))
                self.kept.append(error_output(kind, message, shown))
            case {"output_type": "execute_result", "data": dict(data)} if self._first("result"):
                self._display(data, output_type="execute_result", execution_count=None)
            case {"output_type": "display_data", "data": dict(data)}:
                if len(self.kept) < _MOST_OUTPUTS:
                    self._display(data, output_type="display_data")

    def _first(self, verdict: str) -> bool:
        new = verdict not in self._verdicts
        self._verdicts.add(verdict)
        return new

    def _display(self, data: dict[str, Any], **fields: Any) -> None:
        kept = {kind: as_text(data[kind]) for kind in _KEPT_TYPES if kind in data}
        plain = kept["text/plain"] = kept.get("text/plain", "")[:MOST_TEXT]
        self._rich_room -= sum(map(len, kept.values()))
        if self._rich_room < 0:
            kept = {"text/plain": plain[:200]}
        self.kept.append({**fields, "data": kept, "metadata": {}})
