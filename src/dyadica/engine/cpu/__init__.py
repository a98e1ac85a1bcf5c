"""The operations as Numba kernels. `dyadica.engine.operations` documents and guards them."""

from dyadica.engine.cpu.members import leaders, member_totals, nearest
from dyadica.engine.cpu.nnls import nnls
from dyadica.engine.cpu.ridge import residuals, ridge
from dyadica.engine.cpu.sweeps import advance, lookup, product, ratio, sampled
from dyadica.engine.cpu.top_n import top_n, top_n_sparse
from dyadica.engine.cpu.transpose import transpose

__all__ = [
    "advance",
    "leaders",
    "lookup",
    "member_totals",
    "nearest",
    "nnls",
    "product",
    "ratio",
    "residuals",
    "ridge",
    "sampled",
    "top_n",
    "top_n_sparse",
    "transpose",
]
