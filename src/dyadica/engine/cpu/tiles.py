"""The inner loop of a dense product: six rows times a panel of columns, summed in registers."""

from numpy import ndarray, uint64

from dyadica.engine.cpu.compiler import helper
from dyadica.engine.cpu.intrinsics import Row, Width, load

GROUP = 6
Six = tuple[int, int, int, int, int, int]
Tile = tuple[Row, Row, Row, Row, Row, Row]


@helper
def six_from(first: int, last: int) -> Six:
    """Six numbers in a row, none above `last`."""
    return (
        first,
        min(first + 1, last),
        min(first + 2, last),
        min(first + 3, last),
        min(first + 4, last),
        min(first + 5, last),
    )


@helper
def tile(A: ndarray, rows: Six, panel: ndarray, start: Row, width: Width) -> Tile:
    """start + A[rows] @ panel. The panel may be shorter than A's rows."""
    s0 = s1 = s2 = s3 = s4 = s5 = start
    for t in range(uint64(len(panel))):
        h = load(panel, t, width)
        s0 = s0 + A[uint64(rows[0]), t] * h
        s1 = s1 + A[uint64(rows[1]), t] * h
        s2 = s2 + A[uint64(rows[2]), t] * h
        s3 = s3 + A[uint64(rows[3]), t] * h
        s4 = s4 + A[uint64(rows[4]), t] * h
        s5 = s5 + A[uint64(rows[5]), t] * h
    return s0, s1, s2, s3, s4, s5
