"""Neighbours for films that nobody has rated, from their tags and genres alone.

Run: python examples/fusion.py MOVIELENS_FOLDER
The folder holds ratings.csv, tags.csv and movies.csv. The ratings of three films are hidden.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize

import dyadica as dy

HIDDEN = ["Toy Story (1995)", "Alien (1979)", "Sleepless in Seattle (1993)"]

films, ratings, tags = (
    pl.read_csv(Path(sys.argv[1], f"{name}.csv")) for name in ("movies", "ratings", "tags")
)
films = films.with_row_index("row")
rows = films.filter(pl.col("title").is_in(HIDDEN))["row"].to_list()


def view(pairs, column):
    """Films x values of a column, as tf-idf."""
    pairs = pairs.join(films.select("movieId", "row"), on="movieId")
    places = pairs["row"].to_numpy(), pairs[column].rank("dense").to_numpy() - 1
    counts = sparse.coo_array((np.ones(len(pairs)), places), (len(films), places[1].max() + 1))
    return TfidfTransformer().fit_transform(counts)


seen = ratings.filter(~pl.col("movieId").is_in(films["movieId"].gather(rows).implode()))
views = [
    view(seen, "userId"),
    view(tags.with_columns(pl.col("tag").str.to_lowercase()), "tag"),
    view(films.select("movieId", pl.col("genres").str.split("|")).explode("genres"), "genres"),
]
model = dy.JointNMF(30, view_weights=[1, 0.2, 1], random_state=0).fit(views)

# Who would watch the film, as its other views predict; then the rated films with such an audience.
audiences = model.predict_view([part[rows] for part in views], 0)
scores = normalize(audiences) @ views[0].T
for row, own in zip(rows, scores, strict=True):
    print(f"{films['title'][row]}: {'; '.join(films['title'].gather(np.argsort(-own)[:5]))}")
