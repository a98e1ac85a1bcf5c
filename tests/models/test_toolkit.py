"""NMF's further solvers, PCA, CUR, ConvexNMF, JointNMF and the choice of rank."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, sparse
from sklearn import decomposition
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

import dyadica as dy
from dyadica.models.factorisation.convex import self_expression

MODELS = [
    dy.NMF(solver="anls"),
    dy.NMF(solver="omp", n_nonzero_coefs=2),
    dy.NMF(absent="unknown"),
    dy.PCA(),
    dy.PCA(whiten=True, svd_solver="randomized"),
    dy.CUR(),
    dy.CUR(select="rows"),
    dy.CUR(select="columns"),
    dy.ConvexNMF(),
    dy.JointNMF(),
]
every_model = pytest.mark.parametrize("model", MODELS, ids=repr)


def sized(model, k):
    return clone(model).set_params(n_components=k, random_state=0)


def mixed(rows=80, columns=30, k=4, noise=0.05, seed=0):
    random = np.random.default_rng(seed)
    W, H = random.gamma(0.5, size=(rows, k)), random.gamma(0.5, size=(k, columns))
    return W @ H + noise * random.random((rows, columns))


def separable(seed, rows, k, columns=25):
    """Mixtures of k anchors at any brightness, and the anchors' places."""
    random = np.random.default_rng(seed)
    W = np.vstack([np.eye(k), random.dirichlet(np.ones(k), rows)])
    order = random.permutation(len(W))
    X = (W * random.uniform(0.2, 5, (len(W), 1))) @ random.random((k, columns))
    return X[order], set(np.flatnonzero(order < k))


def rebuilt(model, X):
    return model.inverse_transform(model.transform(X))


def best_weights(X, H):
    return np.array([optimize.nnls(H.T, x)[0] for x in X])


@every_model
@pytest.mark.slow
def test_scikit_learns_checks_pass_with_none_skipped(model):
    assert {result["status"] for result in check_estimator(model)} == {"passed"}


@every_model
@pytest.mark.slow
def test_one_seed_gives_the_same_bits_at_any_thread_count(model):
    X, results = mixed(4000, 90, 8, noise=1), []
    for threads in 1, 2, 8:
        dy.set_threads(threads)
        fitted = sized(model, 8).set_params(max_iter=3).fit(X)
        results.append(fitted.components_.tobytes() + fitted.transform(X).tobytes())
    assert len(set(results)) == 1


@every_model
def test_a_fit_resumed_from_a_checkpoint_gives_the_same_bits(model, tmp_path, notes):
    X, model = mixed(noise=3), sized(model, 5)
    with pytest.raises(KeyboardInterrupt), dy.checkpoints(tmp_path, every=0):
        expected = rebuilt(model.fit(X), X)
        raise KeyboardInterrupt
    with dy.checkpoints(tmp_path):
        np.testing.assert_array_equal(rebuilt(clone(model).fit(X), X), expected)
    assert "Resuming" in notes()


@every_model
def test_an_untidy_sparse_matrix_gives_the_dense_result(model):
    X = (3 * mixed(noise=1)).astype(np.int64)
    clean = sparse.csr_array(X)
    order = np.lexsort((-clean.indices, clean.tocoo().row))
    untidy = sparse.csr_array((clean.data[order], clean.indices[order], clean.indptr), X.shape)
    untidy.indices, untidy.indptr = untidy.indices.astype(np.int64), untidy.indptr.astype(np.int64)
    for array in untidy.data, untidy.indices, untidy.indptr:
        array.flags.writeable = False
    dense = np.where(X > 0, X, np.nan) if getattr(model, "absent", "") == "unknown" else X
    expected = rebuilt(sized(model, 4).fit(dense), dense)
    np.testing.assert_allclose(rebuilt(sized(model, 4).fit(untidy), untidy), expected, atol=0.05)


@every_model
@pytest.mark.parametrize("unit", [1e-40, 1e30])
def test_the_unit_does_not_matter(model, unit):
    X = mixed()
    errors = [
        np.linalg.norm(rebuilt(sized(model, 4).fit(X * scale), X * scale) / np.float64(scale) - X)
        for scale in (1, unit)
    ]
    assert errors[1] == pytest.approx(errors[0], rel=0.05)


@every_model
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("X", [np.zeros((5, 4)), np.ones((5, 4)), np.eye(6), np.ones((1, 3))])
def test_degenerate_data_gives_a_finite_model_that_fits_it(model, form, X):
    fitted = sized(model, None).fit(form(X))
    result = rebuilt(fitted, form(X))
    assert np.isfinite(result).all()
    np.testing.assert_allclose(result[X > 0], 1, atol=1e-2)


@every_model
def test_bad_values_are_refused_with_their_place(model):
    X = mixed()
    for value in np.inf, *[-1] * (not isinstance(model, dy.PCA)):
        X[7, 3] = value
        for form in np.asarray, sparse.csc_array:
            with pytest.raises(dy.DyadicaError, match="row 7, column 3"):
                sized(model, 2).fit(form(X))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (dy.PCA(9), "largest valid k is 6"),
        (dy.CUR(9), "largest valid k is 6"),
        (dy.ConvexNMF(9), "largest valid k is 6"),
        (dy.CUR(select="cells"), "select must be one of"),
        (dy.NMF(n_nonzero_coefs=2), 'needs solver="omp"'),
        (dy.NMF(solver="anls", beta_loss=1), "For this loss"),
        (dy.NMF(solver="omp", absent="unknown"), 'the solver "cd"'),
        (dy.NMF(solver="anls", device="cuda"), "ANLS runs on the CPU only"),
        (dy.JointNMF(view_sizes=[2, 2]), "add up to 6"),
        (dy.JointNMF(view_weights=[1, 1]), "each of the 1 views"),
    ],
)
def test_wrong_settings_are_named(model, message):
    with pytest.raises(dy.DyadicaError, match=message):
        model.fit(np.eye(6))


@pytest.mark.parametrize("model", [*MODELS[:3], dy.NMF(), *MODELS[5:]], ids=repr)
def test_the_loss_never_rises(model):
    losses = sized(model, 5).fit(mixed(noise=1)).loss_history_
    losses = losses[5:] if getattr(model, "absent", "") == "unknown" else losses  # its loose start
    assert len(losses) > 1 and (np.diff(losses) <= 1e-4 * losses[1:]).all()


def test_anls_is_scipys_nnls_on_each_side_in_turn():
    X, H = mixed(), np.random.default_rng(1).random((4, 30))
    fitted = dy.NMF(4, solver="anls", max_iter=1).fit(X, H=H)
    expected = best_weights(X.T, best_weights(X, H).T).T
    np.testing.assert_allclose(fitted.components_, expected, atol=1e-3)
    np.testing.assert_allclose(fitted.transform(X), best_weights(X, expected), atol=1e-3)


def test_anls_and_coordinate_descent_agree_under_penalties():
    X, settings = mixed(), {"alpha_W": 0.02, "l1_ratio": 0.5, "tol": 1e-7, "random_state": 0}
    exact, usual = (dy.NMF(4, solver=s, **settings).fit(X) for s in ("anls", "cd"))
    assert exact.loss_history_[-1] == pytest.approx(usual.loss_history_[-1], rel=1e-3)


def test_omp_recovers_rows_of_two_factors_and_restarts_unused_ones():
    random = np.random.default_rng(0)
    H = random.gamma(0.3, size=(6, 60))
    X = random.permuted(np.pad(1 + random.random((400, 2)), ((0, 0), (0, 4))), axis=1) @ H
    lame = np.vstack([H[:5], np.zeros(60)])
    for start in None, lame:
        model = dy.NMF(6, solver="omp", n_nonzero_coefs=2, random_state=0).fit(X, H=start)
        assert (model.transform(X) > 0).sum(axis=1).max() == 2
        assert np.linalg.norm(rebuilt(model, X) - X) < 0.02 * np.linalg.norm(X)


def test_unknown_entries_are_filled_in_and_stored_zeros_are_known():
    X = mixed(120, 60, 3, noise=0)
    hidden = np.random.default_rng(0).random(X.shape) < 0.5
    seen = np.where(hidden, np.nan, X)
    model = dy.NMF(3, absent="unknown", random_state=0).fit(seen)
    assert np.linalg.norm((rebuilt(model, seen) - X)[hidden]) < 0.01 * np.linalg.norm(X[hidden])
    assert not hasattr(model, "partial_fit")
    stored = sparse.coo_array(([2.0, 2, 2, 0], ([0, 0, 1, 1], [0, 1, 0, 1])))
    model = dy.NMF(2, absent="unknown", random_state=0)
    assert rebuilt(model.fit(stored), stored)[1, 1] < 0.01
    stored.eliminate_zeros()
    assert rebuilt(sized(model, 1).fit(stored), stored)[1, 1] == pytest.approx(2, abs=0.01)


def test_rows_with_few_known_entries_are_not_filled_with_nonsense():
    random = np.random.default_rng(0)
    X = 3 + mixed(300, 200, 2, noise=0) / 2 + random.normal(0, 0.5, (300, 200))
    seen = np.where(random.random(X.shape) < 0.04, X, np.nan)
    seen[0] = np.nan
    filled = rebuilt(dy.NMF(8, absent="unknown", random_state=0).fit(seen), seen)
    assert np.sqrt(np.mean((filled - X) ** 2)) < 1.3 * X.std()  # with more factors than entries
    assert filled[0].mean() == pytest.approx(X.mean(), rel=0.1)


@pytest.mark.parametrize("k", [2, 5])
@pytest.mark.parametrize("form", ["dense", "sparse", "unknown"])
def test_the_held_out_rank_is_the_planted_one(k, form):
    X = mixed(150, 70, k, noise=0, seed=k)
    X[::9] = 0
    X *= np.random.default_rng(0).normal(1, 0.05, X.shape)
    if form == "unknown":
        X[np.random.default_rng(1).random(X.shape) < 0.3] = np.nan
    absent = "unknown" if form == "unknown" else "zero"
    choice = dy.choose_rank(sparse.csr_array(X) if form == "sparse" else X, absent=absent)
    assert choice.rank == k and choice.errors[k] < 0.1 < choice.errors[k - 1]


def test_noise_has_rank_one_and_a_short_search_says_so(notes):
    assert dy.choose_rank(np.random.default_rng(0).random((80, 60))).rank == 1
    assert dy.choose_rank(mixed(k=6), [1, 2]).rank == 2 and "still falling" in notes()


@pytest.mark.parametrize("shape", [(200, 30), (30, 200)])
@pytest.mark.parametrize("solver", ["full", "randomized"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_pca_matches_scikit_learns_full_svd(shape, solver, form):
    X = mixed(*shape, k=6, noise=0.3)
    X[X < 0.8] = 0
    ours = dy.PCA(4, whiten=True, svd_solver=solver, tol=1e-8, random_state=0).fit(form(X))
    theirs = decomposition.PCA(4, whiten=True, svd_solver="full").fit(X)
    names = "components explained_variance explained_variance_ratio singular_values mean"
    tolerance = 1e-7 if form is np.asarray else 2e-4
    for name in [*names.split(), "noise_variance"]:
        own, expected = (getattr(model, f"{name}_") for model in (ours, theirs))
        np.testing.assert_allclose(own, expected, rtol=tolerance, atol=tolerance, err_msg=name)
    np.testing.assert_allclose(ours.transform(form(X)), theirs.transform(X), atol=10 * tolerance)
    np.testing.assert_allclose(rebuilt(ours, form(X)), rebuilt(theirs, X), atol=50 * tolerance)


def test_a_few_components_of_many_columns_are_exact():
    X = mixed(700, 320, k=6, noise=0.3)
    ours, theirs = (make(5, svd_solver="full").fit(X) for make in (dy.PCA, decomposition.PCA))
    np.testing.assert_allclose(ours.components_, theirs.components_, atol=1e-7)
    np.testing.assert_allclose(ours.explained_variance_, theirs.explained_variance_, rtol=1e-7)


@pytest.mark.parametrize("solver", ["full", "randomized"])
@pytest.mark.parametrize(
    ("form", "mean"), [(np.float64, 1e9), (np.float32, 1e4), (sparse.csr_array, 1e9)]
)
def test_pca_is_accurate_when_the_mean_dwarfs_the_spread(solver, form, mean):
    X = form(mixed(300) + mean * (np.arange(30) % 2))
    exact = X.toarray() if sparse.issparse(X) else X.astype(np.float64)
    centred = exact - exact.mean(axis=0)
    model = dy.PCA(4, svd_solver=solver, random_state=0).fit(X)
    values = np.linalg.svd(centred, compute_uv=False)[:4]
    np.testing.assert_allclose(model.singular_values_, values, rtol=1e-5)
    np.testing.assert_allclose(model.transform(X), centred @ model.components_.T, atol=1e-4)


def test_pca_converges_on_a_flat_sparse_spectrum_and_on_a_steep_one():
    flat = sparse.random_array((900, 400), density=0.03, rng=0)
    steep = np.random.default_rng(0).normal(size=(300, 200)) * 0.5 ** np.arange(200)
    for X, rows in (flat, flat.toarray()), (steep, steep):
        values = np.linalg.svd(rows - rows.mean(axis=0), compute_uv=False)[:12]
        model = dy.PCA(12, svd_solver="randomized", random_state=0).fit(X)
        np.testing.assert_allclose(model.singular_values_, values, rtol=1e-4)


def test_pca_keeps_a_share_of_the_variance():
    X = mixed(k=8)
    assert dy.PCA(0.9).fit(X).n_components_ == decomposition.PCA(0.9).fit(X).n_components_ < 8


@given(st.integers(0, 999), st.sampled_from([12, 400]), st.integers(2, 8), st.booleans())
def test_every_planted_anchor_is_recovered(seed, rows, k, as_sparse):
    X, anchors = separable(seed, rows, k)
    form = sparse.csr_array if as_sparse else np.asarray
    for model in dy.ConvexNMF(k), dy.CUR(k, select="rows"):
        assert set(sized(model, k).fit(form(X)).rows_) == anchors
    model = dy.CUR(k, select="columns", random_state=0).fit(form(X.T))
    assert set(model.columns_) == anchors and model.row_ids_ is None
    np.testing.assert_allclose(rebuilt(model, X.T), X.T, atol=1e-3)


def test_the_convex_model_itself_selects_the_anchors():
    X, anchors = separable(0, 12, 3)
    Y = X / np.linalg.norm(X, axis=1, keepdims=True)
    use = self_expression(Y @ Y.T, np.full(15, 250.0), np.zeros((15, 15))).max(axis=1)
    assert set(np.flatnonzero(use > 0.9)) == set(np.flatnonzero(use > 0.02)) == anchors


@pytest.mark.slow
def test_convex_nmf_ignores_outliers_and_refinement_removes_noise():
    random = np.random.default_rng(0)
    H = random.random((4, 40)) ** 2
    X = (random.dirichlet(np.full(4, 0.2), 3000) @ H + random.normal(0, 0.02, (3000, 40))).clip(0)
    X[:5] = 3 * np.eye(5, 40)

    def angle(model):
        units = [A / np.linalg.norm(A, axis=1, keepdims=True) for A in (H, model.components_)]
        return np.arccos((units[0] @ units[1].T).max(axis=1)).mean()

    rough, refined = (dy.ConvexNMF(4, refine=r, random_state=0).fit(X) for r in (0, 0.03))
    np.testing.assert_array_equal(rough.components_, X[rough.rows_].astype(np.float32))
    assert rough.rows_.min() >= 5 and angle(refined) < angle(rough) / 2 < 0.04


def test_cx_finds_a_choice_that_no_single_swap_improves_much():
    X = mixed(25, 15, 6, noise=1)
    model = dy.CUR(3, select="rows", random_state=0).fit(X)

    def error(rows):
        return np.linalg.norm(X - best_weights(X, X[rows]) @ X[rows])

    swaps = [[*np.delete(model.rows_, slot), row] for slot in range(3) for row in range(25)]
    assert model.reconstruction_err_ == pytest.approx(error(model.rows_), rel=1e-4)
    assert model.reconstruction_err_ < 1.01 * min(map(error, swaps))


def test_curs_link_is_the_non_negative_least_squares_one():
    X = mixed(30, 20, 6, noise=1)
    model = dy.CUR(4, random_state=0).fit(X)
    U, error = optimize.nnls(np.kron(X[:, model.columns_], X[model.rows_].T), X.ravel())
    np.testing.assert_allclose(model.link_.ravel(), U, atol=1e-5)
    assert model.reconstruction_err_ == pytest.approx(error, rel=1e-4)
    assert np.linalg.norm(rebuilt(model, X) - X) == pytest.approx(error, rel=1e-4)


def test_cur_names_documents_words_people_and_items(sample):
    corpus = dy.read_corpus(sample / "articles.csv")
    events = dy.read_interactions(sample / "purchases.csv")
    frame = pd.DataFrame(mixed(4, 3), ["0042", "42", "NA", "x"], ["ids", "terms", "counts"])
    for source, rows, columns in [
        (corpus, corpus.ids, corpus.terms),
        (events, events.users, events.items),
        (frame, frame.index, frame.columns),
    ]:
        model = dy.CUR(3, random_state=0).fit(source)
        assert model.row_ids_ == [rows[at] for at in model.rows_]
        assert model.column_ids_ == [columns[at] for at in model.columns_]
        assert model.transform(source).shape == (len(rows), 3)
    with pytest.raises(dy.DyadicaError, match="2 ids for 4 rows"):
        dy.CUR(2).fit(frame, row_ids=["a", "b"])


def test_one_view_is_nmf():
    X = mixed()
    joint, plain = (
        model(4, max_iter=40, tol=0, random_state=0).fit(X) for model in (dy.JointNMF, dy.NMF)
    )
    np.testing.assert_allclose(rebuilt(joint, X), rebuilt(plain, X), atol=0.01)


def test_views_predict_each_other_whatever_their_units_and_gaps():
    X = mixed(200, 50, 3, noise=0) * np.repeat([1e4, 1e-3], [20, 30])
    first, second = X[:, :20].copy(), X[:, 20:].copy()
    first[:70], second[70:100] = 0, 0
    model = dy.JointNMF(3, tol=1e-6, random_state=0).fit([sparse.csr_array(first), second])
    for predicted, truth in [
        (model.predict_view([None, second[:70]], 0), X[:70, :20]),
        (model.predict_view(np.hstack([first, second])[70:100], 1), X[70:100, 20:]),
    ]:
        assert np.linalg.norm(predicted - truth) < 0.02 * np.linalg.norm(truth)
    stacked = clone(model).set_params(view_sizes=[20, 30]).fit(np.hstack([first, second]))
    np.testing.assert_allclose(
        stacked.transform([first, None]), model.transform([first, None]), atol=0.05
    )
    with pytest.raises(dy.DyadicaError, match="same rows; they have 200, 70"):
        model.transform([first, second[:70]])
    with pytest.raises(dy.DyadicaError, match="View 1 must have 30 columns"):
        model.transform([first, first])


@pytest.mark.parametrize("solver", ["cd", "mu", "anls", "omp"])
def test_topics_takes_each_solver(solver, cli, sample):
    settings = ["--set", f"solver={solver}", *["--set", "n_nonzero_coefs=1"] * (solver == "omp")]
    cli("topics", sample / "articles.csv", "-k", 6, "--model", "nmf", *settings, "-o", "m.dy")
    cli("update", "m.dy", sample / "README.md")
    assert f"solver={solver}" in cli("info", "m.dy").out
    rows = cli("apply", "m.dy", sample / "articles.csv", "--format", "json").rows()
    used = np.count_nonzero([row["weights"] for row in rows], axis=1)
    assert len({row["topic"] for row in rows}) == 6 and (used.max() == 1) == (solver == "omp")
