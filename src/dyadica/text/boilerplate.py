"""Headers and footers that many documents share.

A vocabulary keeps one hash for each whole passage, from which its words cannot be read back.
"""

import hashlib
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy import ndarray, uint32, uint64

from dyadica.engine.cpu.compiler import kernel
from dyadica.text import hashing
from dyadica.text.characters.kinds import OPENS
from dyadica.text.tokens import Tokens

HEADER = 0
FOOTER = 1
SHORTEST = 6  # words in a passage
SHORTEST_RUN_ON = 10  # in one that is no whole line or sentence
LONGEST = 250
LONGEST_IN_EDITION_1 = 1999
LEAST_DOCUMENTS = 8
LEAST_SHARE = {HEADER: 0.02, FOOTER: 0.005}  # a thread's subject line is no header
# A short text's opening is much of what it says.
LEAST_WORDS_LEFT = {HEADER: 20, FOOTER: 5}
WIDESPREAD_SHARE = 0.1
MIX = hashing.MIX


def _word_hashes(tokens: Tokens, edition: int) -> ndarray:
    if edition > 1:
        return tokens.hashes
    words = tokens.words
    digests = (hashlib.blake2b(word.encode(errors="replace"), digest_size=8) for word in words)
    return np.frombuffer(b"".join(digest.digest() for digest in digests), "<u8").astype(np.uint64)


class _Edges(NamedTuple):
    """For each document, from one end."""

    shared: ndarray  # how many words it has in common with enough others
    lengths: ndarray  # how many of them could be cut off
    hashes: ndarray  # of those


def _shared_edges(tokens: Tokens, word_hashes: ndarray, side: int, least: int) -> _Edges:
    """Step inwards a word at a time, for as long as `least` documents are in step."""
    sizes = tokens.ends - tokens.starts
    documents = np.arange(len(sizes))
    edges = _Edges(np.zeros_like(sizes), np.zeros_like(sizes), np.zeros(len(sizes), np.uint64))
    hashes = np.full(len(sizes), 1 + side, np.uint64)
    company = np.zeros((5, len(sizes)), np.int64)  # documents in step, at the last few depths
    for depth in range(1, LONGEST + 2):
        documents = documents[sizes[documents] > depth]
        at = tokens.ends[documents] - depth if side else tokens.starts[documents] + depth - 1
        hashes[documents] = hashing.of_pairs(hashes[documents], word_hashes[tokens.stream[at]])
        _, group, counts = np.unique(hashes[documents], return_inverse=True, return_counts=True)
        company[depth % 5, documents] = counts[group]
        in_step = counts[group] >= least
        documents = documents[in_step]
        if len(documents) == 0:
            break
        edges.shared[documents] = depth
        whole = tokens.flags[at[in_step] + (side == HEADER)] & OPENS != 0
        # Words that follow a passage by chance are shared by fewer of its documents.
        steady = company[depth % 5, documents] >= 0.9 * company[(depth + 1) % 5, documents]
        cut = documents[(whole & (depth >= SHORTEST)) | (steady & (depth >= SHORTEST_RUN_ON))]
        edges.lengths[cut] = depth
        edges.hashes[cut] = hashes[cut]
    edges.lengths[edges.shared > LONGEST] = 0
    return edges


def find(tokens: Tokens, edition: int) -> ndarray:
    """The hashes of headers and footers among distinct documents.

    A passage is one if the documents that share it also have a text of their own. Where they have
    little else, it is their content: an article that was posted again with a line of comment.
    """
    sizes = tokens.ends - tokens.starts
    if len(sizes) < LEAST_DOCUMENTS:
        return np.zeros(0, np.uint64)
    word_hashes = _word_hashes(tokens, edition)
    least = [max(LEAST_DOCUMENTS, int(share * len(sizes))) for share in LEAST_SHARE.values()]
    sides = [_shared_edges(tokens, word_hashes, side, least[side]) for side in (HEADER, FOOTER)]
    shared = sum(np.where(edges.shared >= SHORTEST, edges.shared, 0) for edges in sides)
    words_left = (sizes - shared).clip(0)
    usual = np.median(words_left)

    passages = []
    for side, edges in enumerate(sides):
        hashes, counts = np.unique(edges.hashes[edges.lengths > 0], return_counts=True)
        for passage in hashes[counts >= least[side]]:
            documents = (edges.hashes == passage) & (edges.lengths > 0)
            left = np.median(words_left[documents])
            # A disclaimer may outweigh the text above it, but that text is as long as any other.
            disclaimer = documents.mean() >= WIDESPREAD_SHARE and left >= usual / 2
            lesser_part = left >= edges.lengths[documents][0]
            if left >= LEAST_WORDS_LEFT[side] and (lesser_part or disclaimer):
                passages.append(passage)
    return np.array(passages, np.uint64)


@kernel
def _longest_passages(
    tokens: tuple[ndarray, ndarray, ndarray],
    word_hashes: ndarray,
    passages: ndarray,
    may_be_passage: ndarray,
    most: int,
    cuts: ndarray,
) -> None:
    stream, starts, ends = tokens
    for document in range(len(starts)):
        for side in range(2):
            code = uint64(1 + side)
            for depth in range(1, min(ends[document] - starts[document], most) + 1):
                at = ends[document] - depth if side else starts[document] + depth - 1
                code = code * MIX + word_hashes[uint32(stream[uint64(at)])]
                if may_be_passage[code >> uint64(48)] and depth >= SHORTEST:
                    for passage in passages:
                        if passage == code:
                            cuts[side, document] = depth


def strip(tokens: Tokens, passages: ndarray, edition: int) -> Tokens:
    """Cut those passages off. In the first edition, not if nothing would remain."""
    if len(passages) == 0:
        return tokens
    may_be_passage = np.zeros(1 << 16, np.bool_)
    may_be_passage[passages >> np.uint64(48)] = True
    cuts = np.zeros((2, len(tokens.starts)), np.int64)
    _longest_passages(
        (tokens.stream, tokens.starts, tokens.ends),
        _word_hashes(tokens, edition),
        np.array(passages),
        may_be_passage,
        LONGEST if edition > 1 else LONGEST_IN_EDITION_1,
        cuts,
    )
    lengths = tokens.ends - tokens.starts
    if edition == 1:
        cuts[:, cuts.sum(axis=0) >= lengths] = 0
    cuts[HEADER] = np.minimum(cuts[HEADER], lengths - cuts[FOOTER])
    stripped = replace(tokens, starts=tokens.starts + cuts[HEADER], ends=tokens.ends - cuts[FOOTER])

    examples = {}
    for side, firsts in (HEADER, tokens.starts), (FOOTER, stripped.ends):
        cut = np.flatnonzero(cuts[side])
        firsts = firsts[cut]
        alike = tokens.stream[firsts].astype(np.int64) << 16 | cuts[side, cut]
        _, witnesses, counts = np.unique(alike, return_index=True, return_counts=True)
        for first, count in zip(firsts[witnesses], counts.tolist(), strict=True):
            opening = tokens.stream[first : first + SHORTEST]
            examples[" ".join(tokens.words[word] for word in opening) + " ..."] = count
    tokens.findings.add("boilerplate", cuts.any(axis=0).sum(), examples)
    return stripped
