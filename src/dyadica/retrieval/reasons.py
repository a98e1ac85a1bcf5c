"""What a query and each document that it found have in common, strongest first."""

import numpy as np
from numpy import ndarray, uint32, uint64

from dyadica.engine.cpu.compiler import helper, kernel
from dyadica.engine.cpu.sweeps import Csr, find
from dyadica.engine.matrix import Sparse
from dyadica.engine.threads import parallel_map, spans_by_size

PAIRS_A_SPAN = 20_000


@helper
def _keep(places: ndarray, values: ndarray, count: int, place: int, value: float) -> int:
    """Put a value among the `count` greatest, after any equal ones. Returns their new number."""
    at = count
    while at > 0 and values[at - 1] < value:
        if at < len(places):
            places[at], values[at] = places[at - 1], values[at - 1]
        at -= 1
    if at < len(places):
        places[at], values[at] = place, value
    return min(count + 1, len(places))


@kernel
def _shared_words(
    span: tuple[int, int],
    found: ndarray,
    terms: tuple[Csr, Csr],
    further: tuple[Csr, Csr],
    has_further: bool,
    scratch: tuple[ndarray, ndarray],
    out: ndarray,
) -> None:
    asked, documents = terms
    own, held = further
    spread, values = scratch
    for query in range(span[0], span[1]):
        for p in range(asked[0][query], asked[0][query + 1]):
            spread[asked[1][p]] = asked[2][p]
        for at in range(found.shape[1]):
            row = found[query, at]
            if row < 0:
                continue
            places = out[query, at]
            count = 0
            if has_further:
                for p in range(own[0][query], own[0][query + 1]):
                    entry = find(held[0], held[1], own[1][p], row)
                    if entry >= 0:
                        lift = own[2][p] * held[2][entry]
                        count = _keep(places, values, count, len(spread) + own[1][p], lift)
            rest = places[count:]
            count = 0
            for q in range(uint64(documents[0][row]), uint64(documents[0][row + 1])):
                value = spread[uint32(documents[1][q])] * documents[2][q]
                if value > 0:
                    count = _keep(rest, values, count, documents[1][q], value)
        for p in range(asked[0][query], asked[0][query + 1]):
            spread[asked[1][p]] = 0


def _csr(X: Sparse) -> Csr:
    return X.indptr, X.indices, X.data


def shared_words(
    queries: Sparse, X: Sparse, further: tuple[Sparse, Sparse] | None, found: ndarray, most: int
) -> ndarray:
    """For each query and row that it found, the columns that add most, padded with -1.

    `further` is queries x words and words x rows. Those come first, numbered after X's columns.
    """
    out = np.full((*found.shape, most), -1, np.int32)
    terms = _csr(queries), _csr(X)
    others = terms if further is None else (_csr(further[0]), _csr(further[1]))

    def span(limits: tuple[int, int]) -> None:
        scratch = np.zeros(X.shape[1], np.float32), np.empty(most, np.float32)
        _shared_words(limits, found, terms, others, further is not None, scratch, out)

    if len(found) == 1:
        span((0, 1))
    else:
        parallel_map(span, spans_by_size(len(found), PAIRS_A_SPAN // found.shape[1]))
    return out.reshape(-1, most)


@kernel
def _shared_factors(
    queries: ndarray, W: ndarray, found: ndarray, least: float, values: ndarray, out: ndarray
) -> None:
    for query in range(len(found)):
        for at in range(found.shape[1]):
            count = 0
            for factor in range(W.shape[1] if found[query, at] >= 0 else 0):
                asked, held = queries[query, factor], W[found[query, at], factor]
                common = min(abs(asked), abs(held))
                if common >= least and asked * held > 0:
                    count = _keep(out[query, at], values, count, factor, common)


def shared_factors(
    queries: ndarray, W: ndarray, found: ndarray, most: int, least: float
) -> ndarray:
    """The same for dense rows: the factors on which both have at least this weight."""
    if queries.shape != (len(found), W.shape[1]):
        raise ValueError(f"Weights of {queries.shape} do not fit those of {W.shape}.")
    out = np.full((*found.shape, most), -1, np.int32)
    W = W.view()
    W.flags.writeable = False  # as in a loaded model, or Numba would compile again
    scratch = np.empty(most, np.float32)
    _shared_factors(np.array(queries, np.float32), W, found, np.float32(least), scratch, out)
    return out.reshape(-1, most)
