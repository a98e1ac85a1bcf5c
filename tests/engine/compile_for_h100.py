"""Compile every form of each Triton kernel for an H100, which takes no card, and count them.

The interpreter runs a kernel as Python, and so accepts code that the compiler would refuse.
"""

import sys

import numpy as np
import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.runtime.jit import JITFunction, mangle_type

from dyadica.engine import operations
from dyadica.engine.matrix import Sparse

compiled = []


def compile_only(kernel, *arguments, grid, warmup, **options):
    values = dict(zip(kernel.arg_names, arguments, strict=True))
    fixed = {p.name for p in kernel.params if p.is_constexpr or values[p.name] is None}
    kinds = {name: "constexpr" if name in fixed else mangle_type(values[name]) for name in values}
    source = ASTSource(kernel, kinds, {name: values[name] for name in fixed})
    compiled.append(triton.compile(source, GPUTarget("cuda", 90, 32), options).asm["cubin"])


JITFunction.run = compile_only
X = Sparse(torch.arange(3), torch.arange(2, dtype=torch.int32), torch.ones(2), (2, 2))
for k in map(int, sys.argv[1:]):
    W, H, out = torch.ones(3, 2, k)
    operations.product(X, H)
    operations.sampled(X, W, H)
    operations.residuals(X, W, H, (0, 1, 1, 1), out)
    operations.nnls(np.eye(k), W, out, passes=2)
    for leave_out in None, (0.1, 0.1):
        for score in False, True:
            operations.ratio(X, W, H, out, leave_out=leave_out, score=score)
print(len(set(compiled)))
