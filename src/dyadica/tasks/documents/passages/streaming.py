"""Documents that are read in pieces, cut as they would be in memory."""

from functools import partial, reduce
from typing import Any

import numpy as np

from dyadica.engine.dense import add_up
from dyadica.engine.devices import Device
from dyadica.engine.distributed.placement import map_on
from dyadica.engine.weighting import column_counts
from dyadica.io.documents.corpus import Corpus, descriptions, split_options
from dyadica.io.documents.pieces import document_pieces
from dyadica.io.documents.streamed import SAMPLED_DOCUMENTS, Reader, Streamed, stream_corpus
from dyadica.io.tabular.pieces import Piece, memory_budget
from dyadica.messages import say
from dyadica.tasks.documents.passages import cutting
from dyadica.tasks.documents.passages.cutting import Lengths, Passages
from dyadica.tasks.documents.passages.runs import Runs
from dyadica.tasks.documents.reading import Reading, shared_terms
from dyadica.text import counting, repeats
from dyadica.text.vocabulary import TextSettings, Vocabulary

PROBED_PIECES = 3
MOST_EMBEDDED = 50_000  # rows
BYTES_TO_EMBED = 20_000  # of memory, for each


def _lengths(reader: Reader, piece: Piece) -> Lengths:
    return Lengths.of(reader.texts(piece))


def _are_long(parts: list[Piece], reader: Reader, device: Device) -> bool:
    """Every piece is measured, unless the first, middle and last have few long documents."""

    def total(pieces: list[Piece]) -> Lengths:
        each = map_on(device, partial(_lengths, reader), pieces)
        return Lengths(*map(sum, zip(*each, strict=True)))

    if len(parts) > PROBED_PIECES:
        probed = total([parts[0], parts[len(parts) // 2], parts[-1]])
        if probed.long_documents < cutting.LONG_DOCUMENTS_SHARE / 2 * probed.documents:
            return False
    return total(parts).are_long


def _holders(reader: Reader, vocabulary: Vocabulary, piece: Piece) -> tuple[np.ndarray, int]:
    """How many documents have each term, and how many there are."""
    table = reader.rows(reader.documents(piece))
    runs = Runs.of(table)
    counts = counting.count(table["text"].to_list(), vocabulary)[0]
    return column_counts(runs.summed_counts(counts)), runs.count


def _shared_terms(
    parts: list[Piece], reader: Reader, device: Device, vocabulary: Vocabulary
) -> np.ndarray:
    holders, documents = reduce(
        add_up, map_on(device, partial(_holders, reader, vocabulary), parts)
    )
    return shared_terms(vocabulary, holders, documents)


def read_streamed(
    source: Any,
    options: dict[str, Any],
    passages: Passages,
    device: Device,
    memory: int | str | None,
    by_meaning: bool = False,
) -> tuple[Streamed, Reading]:
    """All the rows, and those of a sample of whole documents."""
    words = cutting.asked_words(passages)
    budget = memory_budget(memory)
    finding, rest = split_options(options)
    settings = TextSettings(**rest)
    parts, finding = document_pieces(source, finding, device, budget)
    if passages == "auto":
        words = words if _are_long(parts, Reader(finding), device) else None
    elif words is not None:
        cutting.check_written(Reader(finding).texts(parts[0]))
    reader = Reader(finding, partial(cutting.cut, words=words))
    sampled = SAMPLED_DOCUMENTS
    if by_meaning:
        sampled = max(sampled, min(MOST_EMBEDDED, budget // BYTES_TO_EMBED))
    kept_terms = None if words is None else partial(_shared_terms, parts, reader, device)
    streamed = stream_corpus(parts, reader, settings, device, budget, sampled, kept_terms)

    sizes = {
        "documents": streamed.documents,
        "terms": len(streamed.frequency),
        "pieces": len(parts),
    }
    if words is None:
        say("streamed_documents", **sizes, distinct=streamed.distinct)
    else:
        say("streamed_long_documents", **sizes)
        say("passages", documents=streamed.documents, passages=len(streamed.digests), words=words)
    table = reader.rows(streamed.sample)
    texts = table["text"].to_list()
    counts, _, lengths = counting.count_with_lengths(texts, streamed.vocabulary)
    sample = Corpus(
        descriptions(table),
        streamed.vocabulary,
        counts,
        texts=table["text"],
        digests=repeats.digests_of(texts),
        lengths=lengths,
    )
    return streamed, Reading(sample, words)
