"""Seven viewers and five films: the same two tastes, found in four ways.

Run: python examples/ratings.py
"""

import numpy as np

import dyadica as dy

VIEWERS = ["Ada", "Ben", "Cy", "Dee", "Eve", "Flo", "Gus"]
FILMS = ["space 1", "space 2", "space 3", "romance 1", "romance 2"]
X = np.array(
    [
        [1, 1, 1, 0, 0],
        [3, 3, 3, 0, 0],
        [4, 4, 4, 0, 0],
        [5, 5, 5, 0, 0],
        [0, 0, 0, 4, 4],
        [0, 0, 0, 5, 5],
        [0, 0, 0, 2, 2],
    ],
    float,
)

print("Singular values:", dy.TruncatedSVD(3, random_state=0).fit(X).singular_values_.round(3))

nmf = dy.NMF(2, solver="anls", random_state=0).fit(X)
print(f"NMF error: {nmf.reconstruction_err_:.3f}")
for taste in nmf.components_:
    print("  A taste for", ", ".join(np.compress(taste > 0.01, FILMS)))

cur = dy.CUR(2, random_state=0).fit(X, row_ids=VIEWERS, column_ids=FILMS)
print(f"CUR error: {cur.reconstruction_err_:.3f}, from {cur.row_ids_} and {cur.column_ids_}")

# A zero more likely means "not seen" than "hated".
known = np.where(X > 0, X, np.nan)
model = dy.NMF(2, absent="unknown", random_state=0).fit(known)
errors = model.inverse_transform(model.transform(known)) - known
print(f"With zeros unknown, RMSE on the ratings: {np.sqrt(np.nanmean(errors**2)):.3f}")
