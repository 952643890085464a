"""Put alike answers next to each other, so that a marker judges them alike."""

import re
from collections import Counter

import numpy as np

_MOST_WORDS = 1000


def alike_together(texts: list[str]) -> list[int]:
    """Their places, from the most typical: each is followed by the most alike of those left."""
    words = [set(re.findall(r"\w+", text.lower())) for text in texts]
    counts = Counter(word for own in words for word in sorted(own))
    columns = {word: n for n, (word, _) in enumerate(counts.most_common(_MOST_WORDS))}
    weights = np.zeros((len(texts), len(columns)), np.float32)
    for row, own in zip(weights, words, strict=True):
        row[[columns[word] for word in own if word in columns]] = 1
    weights *= np.log((len(texts) + 1) / np.maximum(weights.sum(axis=0), 1))  # rare words tell more
    weights /= np.maximum(np.linalg.norm(weights, axis=1, keepdims=True), 1e-9)
    likeness = weights @ weights.T
    order, last, taken = [], likeness.sum(axis=0), np.zeros(len(texts), bool)
    for _ in texts:
        order.append(best := int(np.where(taken, -1, last).argmax()))
        taken[best], last = True, likeness[best]
    return order
