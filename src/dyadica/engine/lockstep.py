"""`operations.ridge` with all rows taking each conjugate-gradient step together.

A step then needs only one sum over each row's entries, so a row may be cut up: among a GPU's
programs, or among the blocks of a matrix whose column it is.
"""

from collections.abc import Callable

from dyadica.engine.dense import by_rows, empty, namespace
from dyadica.engine.matrix import TINY, Array

SOLVED = 1e-12
Entry = tuple[float, float, float, float]  # the pairs `weight` and `target`
Sweep = Callable[[Array, Entry], tuple[Array, float]]  # as `operations.residuals`


def ridge(
    sweep: Sweep,
    lengths: Array,
    sums: Array,
    terms: Array,
    pulls: Array,
    entry: Entry,
    steps: int,
    W: Array,
) -> float:
    """`lengths` and `sums` are columns that hold the count and the sum of each row's entries."""
    xp = namespace(W)
    mass = entry[0] * lengths + entry[1] * sums
    direction = empty(W.shape, W)
    size = empty(mass.shape, W)
    least = empty(mass.shape, W)

    def dots(a: Array, b: Array) -> Array:
        return xp.vecdot(a, b)[:, None]

    def diagonal(length: Array) -> Array:
        return terms[0] + length * terms[1] if varies else terms[:1]

    def scaled(r: Array, length: Array, weight: Array) -> Array:
        """Divided by A's diagonal as it would be if the row's entries were typical ones."""
        typical = weight * terms[2]
        typical += diagonal(length)
        typical[typical <= 0] = xp.inf
        return r / typical

    def begin(w: Array, r: Array, d: Array, length: Array, weight: Array, *rest: Array) -> float:
        row_size, row_least, pull = rest
        slope = pull - diagonal(length) * w
        r += slope
        d[...] = scaled(r, length, weight)
        row_size[...] = dots(r, d)
        row_least[...] = SOLVED * row_size + TINY
        return float(xp.sum(dots(w, pull + slope), dtype=xp.float64))

    def advance(w: Array, r: Array, d: Array, length: Array, weight: Array, *rest: Array) -> float:
        row_size, row_least, image = rest
        moving = (row_size > row_least) * row_size
        image += diagonal(length) * d
        stride = moving / xp.clip(dots(d, image), TINY, None)
        w += stride * d
        if step + 1 < steps:
            r -= stride * image
            turned = scaled(r, length, weight)
            new = dots(r, turned)
            d *= new * (moving > 0) / xp.clip(moving, TINY, None)
            d += turned
            row_size[...] = new
        return float(xp.sum(stride * moving, dtype=xp.float64))

    varies = bool(xp.any(terms[1]))
    residual, value = sweep(W, entry)
    state = W, residual, direction, lengths, mass, size, least
    value -= by_rows(begin, *state, xp.broadcast_to(pulls, W.shape))
    for step in range(steps):
        if step % 4 == 3 and not xp.any(size > least):
            break
        value -= by_rows(advance, *state, sweep(direction, (-entry[0], -entry[1], 0, 0))[0])
    return value
