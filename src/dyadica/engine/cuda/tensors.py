"""Reaching the card, and the operations that PyTorch's own calls and `product` make up."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import numpy as np
import torch
from torch import Tensor

from dyadica.engine.cuda.sweeps import product
from dyadica.engine.matrix import Matrix, Sparse
from dyadica.messages import DyadicaError, InputError

SCORES_AT_ONCE = 1 << 28


def _card(device: str) -> torch.device:
    if os.environ.get("TRITON_INTERPRET") == "1":
        return torch.device("cpu")
    card, count = torch.device(device), torch.cuda.device_count()
    if (card.index or 0) >= count:
        cause = (
            f"PyTorch sees {count}"
            if torch.version.cuda
            else "this PyTorch is built for the CPU only"
        )
        raise DyadicaError(f"There is no GPU {device!r}: {cause}.")
    return card


@contextmanager
def using(device: str) -> Iterator[None]:
    card = _card(device)
    try:
        with torch.cuda.device(card) if card.type == "cuda" else nullcontext():
            yield
    except torch.OutOfMemoryError as error:
        figures = ". ".join(str(error).split(". ")[1:3])
        raise InputError(
            f"The GPU has too little memory for this. {figures}. Lower k, or use the CPU."
        ) from None


def send(X: Matrix, device: str) -> Matrix:
    if isinstance(X, Sparse):
        return Sparse(
            send(X.indptr, device), send(X.indices, device), send(X.data, device), X.shape
        )
    with warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "The given NumPy array is not writable"
        )  # it is only read
        return torch.from_numpy(np.ascontiguousarray(X)).to(_card(device))


def transpose(X: Sparse) -> Sparse:
    columns, order = torch.sort(X.indices, stable=True)
    offsets = torch.searchsorted(
        columns, torch.arange(X.shape[1] + 1, dtype=torch.int32, device=order.device)
    )
    rows = X.by_entry(torch.arange(X.shape[0], dtype=torch.int32, device=order.device))
    return Sparse(offsets, rows[order], X.data[order], X.shape[::-1])


def advance(A: Tensor, shares: Tensor, terms: Tensor) -> np.ndarray:
    prior, gain, floor, overshoot = terms
    new = torch.addcmul(prior * gain, shares, gain)
    growth = torch.div(new, A).nan_to_num_(0, 0).clamp_(max=2)
    torch.maximum(
        new.mul_(torch.addcmul(1 - overshoot, growth, overshoot, out=growth)), floor, out=A
    )
    return A.sum(0).double().cpu().numpy()


def _times(X: Matrix, H: Tensor, out: Tensor) -> Tensor:
    if not isinstance(X, Sparse):
        return torch.matmul(X, H, out=out)
    product(X, H, out)
    return out


def nearest(X: Matrix, H: Tensor, offsets: Tensor) -> tuple[Tensor, Tensor]:
    best, labels = _times(X, H, H.new_empty((X.shape[0], H.shape[1]))).add_(offsets).max(1)
    return labels.int(), best


def member_totals(X: Matrix, labels: Tensor, mass: Tensor, out: Tensor) -> None:
    """As a product: atomic adds would not be repeatable."""
    members = out.new_zeros((len(labels), out.shape[1]))
    _times(X.T, members.scatter_(1, labels.long()[:, None], mass[:, None]), out)


def top_n(
    W: Tensor, H: Tensor, n: int, exclude: Sparse, allowed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    barred, step = W.new_tensor(np.where(allowed, 0, -np.inf)), max(1, SCORES_AT_ONCE // len(H))
    found, best = [], []
    for first in range(0, len(W), step):
        scores, seen = (
            torch.addmm(barred, W[first : first + step], H.T),
            exclude[first : first + step],
        )
        scores[seen.by_entry(torch.arange(len(scores), device=W.device)), seen.indices] = -torch.inf
        # topk leaves the order of ties open, so sort by column and then, stably, by score.
        columns = scores.topk(n, sorted=False).indices.sort().values
        values, order = scores.gather(1, columns).sort(descending=True, stable=True)
        found.append(columns.gather(1, order).masked_fill_(values == -torch.inf, -1).int())
        best.append(values)
    return torch.cat(found).cpu().numpy(), torch.cat(best).cpu().numpy()
