"""Reaching the card, and the operations that PyTorch's own calls and `product` make up."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from subprocess import CalledProcessError

import numpy as np
import torch
from torch import Tensor

from dyadica.engine.cuda.sweeps import product
from dyadica.engine.matrix import Matrix, Sparse
from dyadica.messages import DyadicaError, InputError

SCORES_AT_ONCE = 1 << 28


def _card(device: str) -> torch.device:
    card = torch.device(device)
    count = torch.cuda.device_count()
    if (card.index or 0) >= count:
        cause = (
            f"PyTorch sees {count}"
            if torch.version.cuda
            else "this PyTorch is built for the CPU only"
        )
        raise DyadicaError(f"There is no GPU {device!r}: {cause}.")
    return card


class _FullPrecision:
    """Products in true float32, whatever the caller has chosen: TF32 keeps three digits.

    The setting is process-wide, so the last user to leave restores it.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0

    def __enter__(self) -> None:
        with self._lock:
            if self._users == 0:
                self._save()
                torch.set_float32_matmul_precision("highest")
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                torch.set_float32_matmul_precision(self._overall)
                for backend, precision in self._by_backend:
                    backend.fp32_precision = precision

    def _save(self) -> None:
        """PyTorch 2.9 added a setting for each back end. Once those are used, it hides the old."""
        backends = []
        if hasattr(torch.backends, "fp32_precision"):
            backends = [torch.backends.cuda.matmul, torch.backends.mkldnn.matmul]
        self._by_backend = [(backend, backend.fp32_precision) for backend in backends]
        self._overall = "highest"
        with suppress(RuntimeError):
            self._overall = torch.get_float32_matmul_precision()


_full_precision = _FullPrecision()


@contextmanager
def using(device: str) -> Iterator[None]:
    card = _card(device)
    try:
        with (
            torch.cuda.device(card),
            torch.autocast("cuda", enabled=False),
            _full_precision,
        ):
            yield
    except torch.OutOfMemoryError as error:
        figures = ". ".join(str(error).split(". ")[1:3])
        raise InputError(
            f"The GPU has too little memory for this. {figures}. Lower k, or use the CPU."
        ) from None
    except (RuntimeError, CalledProcessError) as error:
        if isinstance(error, RuntimeError) and "C compiler" not in str(error):
            raise
        raise DyadicaError(
            "Triton could not build its launcher, for which it needs a C compiler and Python's "
            "headers. Install gcc and python3-dev, or name a compiler in CC."
        ) from error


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
    barred = W.new_tensor(np.where(allowed, 0, -np.inf))
    step = max(1, SCORES_AT_ONCE // len(H))
    found = []
    best = []
    for first in range(0, len(W), step):
        scores = torch.addmm(barred, W[first : first + step], H.T)
        seen = exclude[first : first + step]
        scores[seen.by_entry(torch.arange(len(scores), device=W.device)), seen.indices] = -torch.inf
        # topk leaves the order of ties open, so sort by column and then, stably, by score.
        columns = scores.topk(n, sorted=False).indices.sort().values
        values, order = scores.gather(1, columns).sort(descending=True, stable=True)
        found.append(columns.gather(1, order).masked_fill_(values == -torch.inf, -1).int())
        best.append(values)
    return torch.cat(found).cpu().numpy(), torch.cat(best).cpu().numpy()
