"""The operations as Numba kernels. `dyadica.engine.operations` documents and guards them."""

from dyadica.engine.cpu.nnls import nnls
from dyadica.engine.cpu.ridge import ridge
from dyadica.engine.cpu.sweeps import advance, product, ratio, sampled, transpose
from dyadica.engine.cpu.top_n import top_n

__all__ = ["advance", "nnls", "product", "ratio", "ridge", "sampled", "top_n", "transpose"]
