"""One query's best rows through eight-bit sketches are those of the full product."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from dyadica.engine import scanning
from dyadica.engine.matrix import Sparse
from dyadica.engine.scanning import SCANS_BEFORE_INDEX, DenseRows, QueryScores, Sketch
from dyadica.models.similarity import Allowed, Scoring


@pytest.fixture(autouse=True)
def _every_path_at_a_small_size(monkeypatch):
    monkeypatch.setattr(scanning, "LEAST_SKETCHED", 1)
    monkeypatch.setattr(scanning, "LEAST_SEEDED", 1)
    monkeypatch.setattr(scanning, "SPAN_BYTES", 1 << 15)


def matrix(random, size, k, dtype):
    """Rows that lie closer together than eight bits can tell, of many lengths."""
    H = random.normal(size=(7, k))[random.integers(7, size=size)]
    H = (H + 0.01 * random.normal(size=H.shape)) * random.choice([0, 0.3, 1, 1], (size, 1))
    return (H * 127 / (abs(H).max() + 1e-9) if dtype == np.int8 else H / k**0.5).astype(dtype)


def words(random, rows, size, density):
    return sparse.random_array((rows, size), density=density, rng=random, format="csr")


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int8])
@pytest.mark.parametrize(("size", "k"), [(1, 3), (64, 1), (1000, 48), (1301, 384)])
def test_the_best_are_exact(size, k, dtype):
    random = np.random.default_rng(size)
    H, B = matrix(random, size, k, dtype), words(random, 30, size, 0.05)
    rows = DenseRows(H)
    for _ in range(SCANS_BEFORE_INDEX - 1):  # so that all but the first query meet the sketch
        rows.sketch()
    for share, n, scale in (1, 10, 1), (1, 10, 1), (0.3, 1, 0.1), (0.02, 50, 1), (1, 5, 0.01):
        w = (random.normal(size=k) * scale / k**0.5).astype(np.float32)
        a, allowed = words(random, 1, 30, 0.2), random.random(size) < share
        true = H.astype(float) @ w + (a @ B).toarray()[0]
        scores = QueryScores(size, [(w, rows)], [(Sparse.from_scipy(a), Sparse.from_scipy(B))])
        found, values = scores.best(n, allowed)
        tolerance = 2e-6 * max(1, abs(true).max())
        assert allowed[found].all() and len(set(found)) == len(found)
        assert_allclose(values, true[found], atol=tolerance)
        assert_allclose(values, -np.sort(-true[allowed])[:n], atol=tolerance)
    assert rows.sketch() is not None


def test_a_sketch_is_within_its_errors():
    H = matrix(np.random.default_rng(0), 128, 20, np.float32)
    codes, scales, errors, longest = Sketch.of(H)
    restored = codes.reshape(2, 20, 64).transpose(0, 2, 1).reshape(128, 20) * scales.reshape(-1, 1)
    assert (np.linalg.norm(H - restored, axis=1) <= errors.ravel()).all()
    assert errors.max() < 0.01 * longest


def test_copies_tie_to_the_lower_row_before_and_after_the_sketch():
    w = np.random.default_rng(0).normal(size=48).astype(np.float32)
    rows = DenseRows(np.tile(w, (333, 1)))
    for _ in range(SCANS_BEFORE_INDEX + 1):
        found, _ = QueryScores(333, [(w, rows)], []).best(4, np.arange(333) != 1)
        assert found.tolist() == [0, 2, 3, 4]


@pytest.mark.parametrize("queries", [2, 20])  # a few take another path than many
def test_several_terms_and_rows_of_a_query_s_own(queries):
    random = np.random.default_rng(1)
    Hs = matrix(random, 500, 5, np.float32), matrix(random, 500, 70, np.float16)
    dense = [(random.normal(size=(queries, H.shape[1])).astype(np.float32), H) for H in Hs]
    terms = [(words(random, queries, 9, 0.3), words(random, 9, 500, 0.1)) for _ in range(2)]
    true = sum(W @ H.T.astype(float) for W, H in dense) + sum(A @ B for A, B in terms).toarray()
    true[:, 1::2] = true[1, 100:] = -np.inf
    scoring = Scoring(
        [(W, DenseRows(H)) for W, H in dense],
        [tuple(map(Sparse.from_scipy, term)) for term in terms],
        np.ones(500, bool),
    )
    allowed = Allowed(np.arange(500) % 2 == 0, {1: np.arange(0, 100, 2)})
    assert_allclose(scoring.best(6, None, allowed)[1], -np.sort(-true)[:, :6], atol=1e-5)


def test_terms_that_do_not_fit_are_refused():
    with pytest.raises(ValueError, match="do not fit"):
        QueryScores(5, [(np.ones(3), DenseRows(np.ones((4, 3), np.float32)))], [])
