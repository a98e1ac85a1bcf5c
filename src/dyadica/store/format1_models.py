"""The models and settings that a file of format 1 can name. It is released: never edit this.

A model or a setting that is renamed later is translated in `format1.py`.
"""

_LOOP = ("max_iter", "tol", "n_init")
_NMF = (*_LOOP, "beta_loss", "solver", "init", "alpha_W", "alpha_H", "l1_ratio", "n_nonzero_coefs")
_PMF = (*_LOOP, "n_components", "regularization", "biases", "solver", "learning_rate")
_EXPONENTS = ("history_exponent", "item_exponent", "user_exponent")
_COMPARISON = ("by", "similarity", "weighting", "sigma")

SETTINGS: dict[str, dict[str, tuple[str, ...]]] = {
    "topics": {
        "lda": (*_LOOP, "doc_topic_prior", "topic_word_prior"),
        "nmf": (*_NMF, "passes"),
        "plsa": (*_LOOP, "beta"),
        "poisson": (*_LOOP, "topic_word_prior", "prune"),
        "lsa": (*_LOOP, "n_oversamples"),
    },
    "clusters": {
        "gmm": (*_LOOP, "covariance_type", "reg_covar"),
        "kmeans": (*_LOOP, "spherical"),
        "spectral": (*_COMPARISON, "n_neighbors", "regularization", "n_init", "n_topics"),
    },
    "parts": {
        "nmf": (*_NMF, "absent"),
        "pca": (*_LOOP, "whiten", "svd_solver"),
        "convex": (*_LOOP, "n_candidates", "n_clusterings", "fidelity", "similarity", "refine"),
        "cur": (*_LOOP, "select"),
    },
    "ranker": {
        "popular": (),
        "neighbours": ("n_components", "normalisation", *_EXPONENTS, "n_neighbours", "blend"),
        "als": ("n_components", "alpha", "regularization", "max_iter"),
        "svd": ("n_components", "normalisation"),
        "plsa": ("n_components", "max_iter"),
        "nmf": ("n_components", "max_iter"),
    },
    "rater": {
        "bias": _PMF,
        "pmf": _PMF,
        "bpmf": (*_LOOP, "n_components", "implicit"),
        "gplsa": (*_LOOP, "n_components", "beta", "shrinkage", "smoothing"),
        "rbm": (*_LOOP, "n_components", "learning_rate", "user_biases", "regularization"),
    },
}
