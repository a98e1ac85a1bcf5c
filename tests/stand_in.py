"""An encoder that needs no download."""

import re
import zlib

import numpy as np


class HashEncoder:
    """The sum of a random vector for each word. `synonyms` share theirs, and `seen` is a record."""

    def __init__(self, synonyms=None, dimensions=48, salt=""):
        self.synonyms = synonyms or {}
        self.dimensions = dimensions
        self.salt = salt
        self.seen = []
        self._vectors = {}

    def _vector(self, word):
        if word not in self._vectors:
            seed = zlib.crc32((self.synonyms.get(word, word) + self.salt).encode())
            self._vectors[word] = np.random.default_rng(seed).normal(size=self.dimensions)
        return self._vectors[word]

    def encode(self, texts):
        self.seen += texts
        words = (re.findall(r"\w+", text.lower()) or [""] for text in texts)
        return np.array([sum(map(self._vector, each)) for each in words])


def planted(size, k, seed=0, words=12, length=7):
    """Texts, each with words of its own subject and two common ones, and their subjects."""
    random = np.random.default_rng(seed)
    labels = np.arange(size) % k

    def word(subject, number):
        return f"{'abcdefghijklmnopqrstuvwxyz'[subject % 26] * (2 + subject // 26)}x{'bcdfghjklmnpqrstvwxz'[number]}"

    def text(label):
        own = [word(label, number) for number in random.integers(words, size=length)]
        return " ".join([*own, *random.choice(["please", "today", "thanks", "urgent", "hello"], 2)])

    return list(map(text, labels)), labels
