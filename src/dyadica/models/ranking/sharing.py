"""How many distinct users stand behind an item, or a pair of items.

What goes with an item that one person took is that person's history. So what leaves the shop, a
page or a model without its data, holds only what several people share.
"""

import numpy as np

from dyadica.engine.matrix import Sparse
from dyadica.engine.threads import parallel_map, spans_by_size
from dyadica.models.ranking.graph import is_bot

LEAST_USERS = 3
MOST_CELLS = 1 << 23  # of one stretch of the items x items counts


def people(X: Sparse) -> Sparse:
    """A 1 for each item of each history. A bot has everything, and so vouches for nothing."""
    return X.with_values(np.ones(X.nnz, np.float32)).where(X.by_entry(~is_bot(X)))


def shared_pairs(ones: Sparse, pairs: Sparse) -> Sparse:
    """The entries of an items x items matrix that enough of these users have both items of.

    It may have several consecutive rows for each item.
    """
    by_user, by_item = ones.to_scipy(), ones.T
    channels = pairs.shape[0] // pairs.shape[1]

    def are_shared(span: tuple[int, int]) -> np.ndarray:
        rows = pairs[span[0] * channels : span[1] * channels]
        together = (by_item[slice(*span)].to_scipy() @ by_user).toarray()
        return (
            together[rows.by_entry(np.arange(rows.shape[0]) // channels), rows.indices]
            >= LEAST_USERS
        )

    spans = spans_by_size(pairs.shape[1], MOST_CELLS // pairs.shape[1])
    return pairs.where(np.concatenate(parallel_map(are_shared, spans)))
