"""A marking guide's items, and the marks that are made of them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from rapidfuzz import fuzz

from nncourse.course.assignment import MasterCell

HEADING = "**Marking guide.**"
MOST_ITEMS = 9  # one for each number key
_FEEDBACK = "Feedback:"
_FORM = f"`- (-1) What the marker sees. {_FEEDBACK} A sentence for the student.`"
# With the line breaks before it, so that taking out an added item leaves the text as it was.
_ITEM = re.compile(
    r"\n+ {0,3}[-*+] +\((?P<points>[+\-−]\d{1,4}(?:\.\d+)?|0)\) "
    r"(?P<words>.*(?:\n(?![ \t]*(?:[-*+] |#|===|\n|$)).+)*)"
)
_LIKE_AN_ITEM = re.compile(
    r"(?m)^[ \t]*(?:(?:[-*+]|\d+[.)])[ \t]*(?:[(\[] *[+\-−–]?|[+\-−–])|\([+\-−–]) ?\.?\d.*"
    rf"|^.*{_FEEDBACK}.*"
)
_REWORDED = 70  # per cent alike; below this, it is another item


@dataclass(frozen=True)
class Item:
    points: float
    text: str  # what the marker sees in the answer
    feedback: str  # for the student

    def line(self) -> str:
        return " ".join(f"- ({self.points:+g}) {self.text} {_FEEDBACK} {self.feedback}".split())


@dataclass(frozen=True)
class Rubric:
    points: float = 0
    items: tuple[Item, ...] = ()

    @classmethod
    def of(cls, cell: MasterCell) -> Rubric:
        return cls(cell.points or 0, tuple(map(_item, _items_in(cell.guide))))

    @property
    def adds(self) -> bool:
        """Whether a mark starts from 0, and not from the full points."""
        return any(item.points > 0 for item in self.items)

    def score(self, chosen: tuple[int, ...]) -> float:
        start = 0 if self.adds else self.points
        return _within(start + sum(self.items[n].points for n in chosen), self.points)


@dataclass(frozen=True)
class ManualMark:
    """A score that is not the sum of its items keeps its distance from that sum."""

    score: float | None = None
    note: str = ""  # the marker's own words
    items: tuple[int, ...] = ()  # places in `rubric`, from 0
    rubric: Rubric = Rubric()

    @property
    def sentences(self) -> str:
        return "\n\n".join(filter(None, (self.rubric.items[n].feedback for n in self.items)))

    @property
    def comment(self) -> str:
        return f"{self.sentences}\n\n{self.note}".strip()

    def under(self, rubric: Rubric, same: int | None = None) -> ManualMark:
        """After the rubric has changed, without the items that are gone. `same` is still there."""
        if not self.items or self.score is None:
            return ManualMark(self.score, self.note)
        places = _places(self.rubric, rubric) | ({} if same is None else {same: same})
        items = tuple(sorted(places[n] for n in self.items if n in places))
        score = self.score + rubric.score(items) - self.rubric.score(self.items)
        return ManualMark(_within(score, rubric.points), self.note, items, rubric)


def _within(score: float, points: float) -> float:
    return max(0, min(round(score, 6), points))


@lru_cache
def _places(old: Rubric, new: Rubric) -> dict[int, int]:
    """Where each old item is now. Items have no ids, so they are known by their words."""
    if old.adds != new.adds:  # the same items now mean another score
        return {}

    def likeness(a: Item, b: Item) -> float:
        if a.text == b.text or (a.feedback and a.feedback == b.feedback):
            return 200 if a.text == b.text else 100
        return fuzz.ratio(a.text + a.feedback, b.text + b.feedback)

    pairs = [
        (-likeness(a, b), i, j) for i, a in enumerate(old.items) for j, b in enumerate(new.items)
    ]
    places: dict[int, int] = {}
    for unlikeness, i, j in sorted(pairs):
        if -unlikeness >= _REWORDED and i not in places and j not in places.values():
            places[i] = j
    return places


def _items_in(guide: str) -> list[re.Match[str]]:
    return list(_ITEM.finditer(guide, guide.index(HEADING))) if HEADING in guide else []


def _item(found: re.Match[str]) -> Item:
    text, _, feedback = " ".join(found["words"].split()).partition(_FEEDBACK)
    return Item(float(found["points"].replace("−", "-")) + 0, text.strip(), feedback.strip())


def without_items(guide: str) -> str:
    """The model answer and the guide's general words."""
    if not _items_in(guide):
        return guide
    model, _, rest = guide.partition(HEADING)
    rest = _ITEM.sub("", rest)
    has_words = re.match(r"\s*[^\s#]", rest)
    return model + HEADING + rest if has_words else model.removesuffix("\n\n") + rest


def with_item(guide: str, place: int, item: Item | None) -> str:
    """With the item at `place` replaced or removed. The place after the last one adds it."""
    found, line = _items_in(guide), item.line() if item else ""
    if place < len(found):
        start, end = found[place].span()
        breaks = guide[start:end].removesuffix(guide[start:end].lstrip("\n"))
        return guide[:start] + (breaks + line if item else "") + guide[end:]
    if found:
        end, line = found[-1].end(), f"\n{line}"
    else:
        end = len(guide.partition("### END SOLUTION")[0].rstrip())
        line = f"\n\n{line}" if HEADING in guide else f"\n\n{HEADING}\n\n{line}"
    return guide[:end] + line + guide[end:]


def rubric_faults(cell: MasterCell) -> Iterator[str]:
    """Each is a sentence."""
    rubric, name = Rubric.of(cell), f"The marking guide of `{cell.grade_id}`"
    model, _, words = cell.guide.partition(HEADING)
    astray = [line for line in _LIKE_AN_ITEM.findall(model) if _FEEDBACK in line]
    for line in astray + _LIKE_AN_ITEM.findall(_ITEM.sub("", words)):
        yield f"{name} has {line.strip()[:60]!r}. Write each item after `{HEADING}` as {_FORM}"
    if len(rubric.items) > MOST_ITEMS:
        yield f"{name} has {len(rubric.items)} items, and there are keys for {MOST_ITEMS}."
    for number, item in enumerate(rubric.items, 1):
        if not (item.text and item.feedback):
            yield f"{name} lacks a part of item {number}. Write it as {_FORM}"
        if _FEEDBACK in item.feedback:
            yield f"{name} has two items run together in item {number}. Write each as {_FORM}"
        if abs(item.points) > rubric.points:
            yield f"{name} has {item.points:+g} for item {number}, out of {rubric.points:g}."
        if item.text in (earlier.text for earlier in rubric.items[: number - 1]):
            yield f"{name} repeats itself in item {number}."
