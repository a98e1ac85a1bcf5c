"""NMF's solvers, exact NNLS, PCA, unmixing, and factors chosen from the data."""

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment, nnls
from sklearn import decomposition as peer
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize

import dyadica as dy
from benchmarks import data
from benchmarks.harness import compare, report, workload
from benchmarks.scores import half_squared_error
from dyadica.engine.least_squares import exact_nnls


def faces():
    with np.load(data.path("faces/cbcl.npz")) as file:
        return file["images"].reshape(2429, -1).astype(np.float32) / 255


def scene(name):
    with np.load(data.path(f"hyperspectral/{name}.npz")) as file:
        cube = file["cube"].astype(np.float32)
        return cube.reshape(-1, cube.shape[2]) / cube.max(), file["endmembers"]


def planted(rows, columns, k, dtype=np.float32):
    """Factors of falling strength, and noise."""
    random = np.random.default_rng(0)
    W = random.exponential(size=(rows, k)) / np.arange(1, k + 1)
    X = W @ random.exponential(size=(k, columns)) + 0.3 * random.random((rows, columns))
    return X.astype(dtype)


def energy(X):
    return float(np.sum(np.square(X.data if sparse.issparse(X) else X, dtype=np.float64)))


def squared_error(X, W, H):
    return 2 * half_squared_error(X, W, H)


def row_by_row(X, H):
    """SciPy's NNLS for each row, on the k x k triangular form, which is its fastest."""
    Q, R = np.linalg.qr(H.T.astype(np.float64))
    return np.array([nnls(R, b, maxiter=100 * len(R))[0] for b in X @ Q])


def errors(X):
    """Score components by the best weights for them, so that every side is scored alike."""

    def quality(H):
        error = squared_error(X, row_by_row(X, H), H)
        return {"loss": error / 2, "relative error": np.sqrt(error / energy(X))}

    return quality


def fitting(model, X, *arguments, **settings):
    return lambda seed: model(*arguments, random_state=seed, **settings).fit(X).components_


@workload("nmf-dense", "faces", "small", "large")
def dense_nmf(case):
    """Default NMF of dense data, against 500 iterations of scikit-learn's."""
    X, k = {
        "faces": lambda: (faces(), 49),
        "small": lambda: (faces()[:200], 10),
        "large": lambda: (planted(24_000, 400, 30), 30),
    }[case]()
    peers = {"scikit-learn": fitting(peer.NMF, X, k, max_iter=500, tol=0)}
    compare(fitting(dy.NMF, X, k), peers, errors(X))


@workload("anls")
def anls():
    """Exact alternating least squares on News at k=20, against scikit-learn's default fit."""
    X = data.tf_idf()
    peers = {"scikit-learn": fitting(peer.NMF, X, 20)}
    compare(fitting(dy.NMF, X, 20, solver="anls"), peers, errors(X))


@workload("solvers", "news", "faces")
def solvers(case):
    """NMF's solvers at their defaults: News at k=20, and the faces at k=49."""
    X, k = (data.tf_idf(), 20) if case == "news" else (faces(), 49)

    def quality(model):
        W = model.transform(X)
        error = np.sqrt(squared_error(X, W, model.components_) / energy(X))
        return {"error": error, "iterations": model.n_iter_, "factors a row": (W > 0).sum(1).mean()}

    for solver in "cd", "anls", "omp", "mu":
        compare(
            lambda seed, solver=solver: dy.NMF(k, solver=solver, random_state=seed).fit(X),
            quality=quality,
            label=solver,
        )


@workload("nnls", "news", "faces")
def batched_nnls(case):
    """Exact NNLS of every row against fixed factors, against a loop over SciPy's."""
    X, k = (data.tf_idf(), 20) if case == "news" else (faces(), 49)
    model = dy.NMF(k, solver="anls", max_iter=30, random_state=0).fit(X)
    H = model.components_

    def quality(W):
        return {"loss": squared_error(X, W, H) / 2}

    compare(lambda _: model.transform(X), {"scipy": lambda _: row_by_row(X, H)}, quality)
    Q, R = np.linalg.qr(H.T.astype(np.float64))
    G, B, targets = R.T @ R, np.ascontiguousarray(X @ H.T), X @ Q
    peers = {"scipy, solves alone": lambda _: np.array([nnls(R, b)[0] for b in targets])}
    compare(lambda _: exact_nnls(G, B), peers, quality, label="dyadica, solves alone")


def explained(X):
    def quality(components):
        basis = np.linalg.qr(components.T.astype(np.float64))[0]
        return {"variance": float((X @ basis).var(axis=0, ddof=1).sum())}

    return quality


@workload("pca-sparse")
def sparse_pca():
    """PCA of News at k=100. ARPACK is scikit-learn's one solver for so many sparse columns."""
    X = data.tf_idf()
    peers = {
        f"scikit-learn, tol={tol}": fitting(peer.PCA, X, 100, svd_solver="arpack", tol=tol)
        for tol in (0, 0.1, 0.3)
    }
    compare(fitting(dy.PCA, X, 100), peers, explained(X))


@workload("pca-dense", "faces", "small", "tall", "wide", "square", "noise")
def dense_pca(case):
    """PCA of dense data, against scikit-learn's default solver and its other fast ones."""
    X, k = {
        "faces": lambda: (faces(), 49),
        "small": lambda: (planted(200, 20, 5, np.float64), 5),
        "tall": lambda: (planted(300_000, 60, 20, np.float64), 10),
        "wide": lambda: (planted(400, 10_000, 50), 30),
        "noise": lambda: (np.random.default_rng(0).normal(size=(5000, 3000)), 20),
        "square": lambda: (planted(5000, 3000, 100), 20),
    }[case]()
    names = ["auto", "randomized", *["covariance_eigh"] * (X.shape[1] < 1000)]
    peers = {f"sklearn {name}": fitting(peer.PCA, X, k, svd_solver=name) for name in names}
    compare(fitting(dy.PCA, X, k), peers, explained(X))


@workload("unmixing", "samson", "jasper_ridge")
def unmixing(name):
    """The mean angle, in radians, between the spectra found and the reference's."""
    X, reference = scene(name)

    def quality(spectra):
        angles = np.arccos((normalize(spectra) @ normalize(reference).T).clip(-1, 1))
        return {"angle": angles[linear_sum_assignment(angles)].mean()}

    peers = {"scikit-learn NMF": fitting(peer.NMF, X, len(reference))}
    compare(fitting(dy.ConvexNMF, X, len(reference)), peers, quality)


@workload("cx")
def actual_documents():
    """20 actual posts as the factors of News, against those nearest the k-means centres."""
    X = data.tf_idf()
    score = errors(X)
    free = energy(X) - 2 * score(dy.NMF(20, random_state=0).fit(X).components_)["loss"]
    report("NMF explains", f"{free / energy(X):.2%} of the squared norm")

    def medoids(seed):
        # By angle: by distance, an empty post is the nearest to every centre.
        centres = KMeans(20, random_state=seed).fit(X).cluster_centers_
        return X[(X @ centres.T).argmax(axis=0)].toarray()

    def quality(H):
        scores = score(H)
        return scores | {"share of NMF's": (energy(X) - 2 * scores["loss"]) / free}

    compare(fitting(dy.CUR, X, 20, select="rows"), {"k-means": medoids}, quality)
