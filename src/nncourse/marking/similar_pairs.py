"""Decide whose answers are too alike for chance, in time that grows with the size of the class."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from nncourse.marking.similar_traits import Traits, code_traits, prose_traits

Answers = Mapping[str, str]  # one student's, by the question's name

_FEW = 5  # a trait is rare if no more students have it
_COMMON = 0.25  # and common if a larger share of the class has it too
_ENOUGH_STUDENTS = 30  # to tell what is rare

# The traits that two students must share: by one of these measures, or by parts of several.
_ENOUGH_PROSE = 15
_ENOUGH_RARE_CODE = 35
_ENOUGH_VERBATIM_CODE = 100
_ENOUGH_UNCOMMON_CODE = 30  # where nearly all of their code is alike
_ENOUGH_MODEL_CODE = 100  # likewise
# An answer that shares fewer is too short to be evidence.
_SHORT_PROSE, _SHORT_CODE = 10, 30
# Shares of traits in common.
_REWORDED, _NEARLY_VERBATIM, _ALIKE_CODE = 0.35, 0.7, 0.8

# For each answer, its rarest traits are looked up, each among its latest holders. The students
# found most often are compared in full.
_PROBES, _NEIGHBOURS, _CANDIDATES = 24, 4, 10


@dataclass(frozen=True)
class Question:
    is_code: bool
    model: str
    given: str  # the stub of code, or the notebook's own text: everyone may repeat it


class Pair(NamedTuple):
    first: str  # empty for the model answers
    second: str
    questions: list[str]  # those answered alike, the most telling first


class _Answer(NamedTuple):
    traits: Traits
    verbatim: str  # without its spacing


_Work = dict[str, _Answer]


class Comparison:
    def __init__(self, questions: Mapping[str, Question], answers: Mapping[str, Answers]) -> None:
        self._questions = questions
        prose, code = cache(prose_traits), cache(code_traits)

        @cache
        def read(name: str, text: str) -> _Answer:
            traits = code if questions[name].is_code else prose
            return _Answer(traits(text) - traits(questions[name].given), "".join(text.split()))

        self._model = {name: read(name, question.model) for name, question in questions.items()}
        self._works = {
            student: {name: read(name, own.get(name, "")) for name in questions}
            for student, own in sorted(answers.items())
        }
        # Copies of all the code count once, so that many of them do not make their traits common.
        coded = self._coded = [name for name, question in questions.items() if question.is_code]
        distinct = {tuple(w[name].traits for name in coded): w for w in self._works.values()}
        self._holders: dict[str, Counter[str]] = {}
        self._size: dict[str, int] = {}
        for name, question in questions.items():
            works = (distinct if question.is_code else self._works).values()
            counted = [work[name].traits for work in works if work[name].traits]
            self._holders[name] = Counter(trait for traits in counted for trait in traits)
            self._size[name] = len(counted)
        self._verbatim = Counter(w[name].verbatim for w in distinct.values() for name in coded)

    def model_copies(self) -> list[Pair]:
        found = ((student, self._alike(self._model, w)) for student, w in self._works.items())
        return [Pair("", student, questions) for student, questions in found if questions]

    def groups(self) -> list[list[Pair]]:
        """Students who are joined by alike work. A group of k is given as k - 1 pairs."""
        leader = {student: student for student in self._works}

        def leader_of(student: str) -> str:
            while leader[student] != student:
                leader[student] = leader[leader[student]]
                student = leader[student]
            return student

        pairs = []
        for first, second in self._candidates():
            ours, theirs = leader_of(first), leader_of(second)
            if ours != theirs and (alike := self._alike(self._works[first], self._works[second])):
                leader[theirs] = ours
                pairs.append(Pair(first, second, alike))
        groups = defaultdict(list)
        for pair in pairs:
            groups[leader_of(pair.first)].append(pair)
        return sorted(groups.values(), key=lambda g: -max(len(pair.questions) for pair in g))

    def _candidates(self) -> Iterator[tuple[str, str]]:
        """Each student, with the few earlier ones who share the rarest of their traits."""
        latest: dict[tuple[str, str], deque[str]] = defaultdict(lambda: deque(maxlen=_NEIGHBOURS))
        for student, work in self._works.items():
            votes: Counter[str] = Counter()
            for name, answer in work.items():
                own, holders = answer.traits - self._model[name].traits, self._holders[name]
                seen = sorted((holders[trait], trait) for trait in own if (name, trait) in latest)
                hits = Counter(other for _, t in seen[:_PROBES] for other in latest[name, t])
                # One answer with much in common outweighs many with a little.
                votes.update({other: count**3 for other, count in hits.items()})
                for trait in own:
                    latest[name, trait].append(student)
            yield from ((other, student) for other, _ in votes.most_common(_CANDIDATES))

    def _alike(self, first: _Work, second: _Work) -> list[str]:
        """The questions that are answered alike; none unless together they are enough."""
        evidence = {
            name: (self._code if question.is_code else self._prose)(name, first, second)
            for name, question in self._questions.items()
        }
        for name, part in self._all_code(first, second).items():
            evidence[name] = max(evidence[name], part)
        if sum(evidence.values()) < 1:
            return []
        return sorted(filter(evidence.get, evidence), key=lambda name: -evidence[name])

    def _prose(self, name: str, first: _Work, second: _Work) -> float:
        known = frozenset() if first is self._model else self._model[name].traits
        ours, theirs = first[name].traits - known, second[name].traits - known
        shared, shorter = ours & theirs, min(len(ours), len(theirs))
        if len(shared) < max(_SHORT_PROSE, _REWORDED * shorter):
            return 0
        if len(shared) >= _NEARLY_VERBATIM * shorter:
            return len(shared) / _ENOUGH_PROSE
        return self._uncommon(name, shared) / _ENOUGH_PROSE

    def _code(self, name: str, first: _Work, second: _Work) -> float:
        ours, theirs = first[name], second[name]
        shared = ours.traits & theirs.traits
        if len(shared) < _SHORT_CODE or _likeness([name], first, second) < _ALIKE_CODE:
            return 0
        telling = shared if first is self._model else shared - self._model[name].traits
        rare = sum(self._holders[name][trait] <= _FEW for trait in telling)
        trust = min(1, self._size[name] / _ENOUGH_STUDENTS)
        unusual = first is self._model or self._verbatim[ours.verbatim] <= max(2, trust * _FEW)
        verbatim = unusual and ours.verbatim == theirs.verbatim
        return max(
            trust * rare / _ENOUGH_RARE_CODE, verbatim * len(telling) / _ENOUGH_VERBATIM_CODE
        )

    def _all_code(self, first: _Work, second: _Work) -> dict[str, float]:
        """Any one function may be alike by nature. Nearly all of them at once are not."""
        if _likeness(self._coded, first, second) < _ALIKE_CODE:
            return {}
        evidence = {}
        for name in self._coded:
            if len(shared := first[name].traits & second[name].traits) < _SHORT_CODE:
                continue
            if first is self._model:
                evidence[name] = len(shared) / _ENOUGH_MODEL_CODE
            else:
                telling = self._uncommon(name, shared - self._model[name].traits)
                evidence[name] = telling / _ENOUGH_UNCOMMON_CODE
        return evidence

    def _uncommon(self, name: str, traits: Traits) -> int:
        most = max(_FEW, _COMMON * self._size[name])
        return sum(self._holders[name][trait] <= most for trait in traits)


def _likeness(names: list[str], first: _Work, second: _Work) -> float:
    """From 0 to 1: the share of their traits in these answers that both have."""
    both = [(first[name].traits, second[name].traits) for name in names]
    return 2 * sum(len(a & b) for a, b in both) / (sum(len(a) + len(b) for a, b in both) or 1)
