"""Latent semantic analysis (Deerwester et al.): the truncated SVD of tf-idf."""

from dyadica.models.svd import SVDSolver

TOPICS = SVDSolver
