"""What the text rules did, added up over pieces so that each can say it once."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from dyadica.messages import say
from dyadica.messages.wording.text import WORDINGS

Words = Sequence[str] | np.ndarray
KEPT_EXAMPLES = 50
SHOWN_EXAMPLES = 3
LONGEST_EXAMPLE = 48


@dataclass
class Findings:
    """For each kind of note, how often its rule applied, and to what most often."""

    counts: Counter[str] = field(default_factory=Counter)
    examples: dict[str, Counter[str]] = field(default_factory=dict)

    def add(self, kind: str, count: int, examples: Iterable[str] | dict[str, int]) -> None:
        if count:
            self.counts[kind] += int(count)
            seen = self.examples.setdefault(kind, Counter())
            seen.update(examples)
            if len(seen) > 4 * KEPT_EXAMPLES:
                self.examples[kind] = Counter(dict(seen.most_common(KEPT_EXAMPLES)))

    def add_words(self, kind: str, words: Words, uses: np.ndarray) -> None:
        """The rule applied once to each of these words that has uses."""
        self._add_commonest(kind, int(np.count_nonzero(uses)), words, uses)

    def add_uses(self, kind: str, words: Words, uses: np.ndarray) -> None:
        """The rule applied to each use."""
        self._add_commonest(kind, int(uses.sum()), words, uses)

    def _add_commonest(self, kind: str, count: int, words: Words, uses: np.ndarray) -> None:
        used = np.flatnonzero(uses)
        best = used[np.argsort(-uses[used], kind="stable")[:KEPT_EXAMPLES]]
        self.add(kind, count, {words[word]: int(uses[word]) for word in best.tolist()})

    def include(self, other: "Findings") -> None:
        for kind, count in other.counts.items():
            self.add(kind, count, other.examples[kind])

    def report(self) -> None:
        for kind in filter(self.counts.__contains__, WORDINGS):
            commonest = self.examples[kind].most_common(SHOWN_EXAMPLES)
            say(
                kind,
                count=self.counts[kind],
                examples=[_shortened(example) for example, _ in commonest],
            )


def _shortened(example: str) -> str:
    return example if len(example) <= LONGEST_EXAMPLE else example[: LONGEST_EXAMPLE - 3] + "..."
