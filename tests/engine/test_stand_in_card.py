"""The stand-in card refuses what CUDA refuses. If it did not, the GPU tests would show nothing."""

import numpy as np
import pytest
from scipy import sparse

import dyadica as dy
from dyadica.engine import dense, operations
from dyadica.engine.devices import send
from dyadica.engine.matrix import checked

torch = pytest.importorskip("torch", reason="the extra 'gpu' is not installed")
pytestmark = pytest.mark.slow
A = np.arange(6, dtype=np.float32).reshape(3, 2)


@pytest.mark.parametrize(
    "convert",
    [
        lambda t: t.numpy(),
        np.asarray,
        np.sqrt,
        lambda t: t * A,
        lambda t: A * t,
        lambda t: np.asarray((t.T @ t)[0].exp()),
        lambda t: np.asarray(t.max(1).values),
        lambda t: np.asarray(t.new_tensor(A)),
        lambda t: np.asarray(torch.ones(2, device=t.device)),
    ],
)
def test_nothing_on_the_card_turns_into_numpy(gpu, convert):
    with pytest.raises(TypeError, match=r"to numpy|unsupported operand|Concatenation"):
        convert(send(A, gpu))


@pytest.mark.parametrize(
    "mix",
    [
        lambda t, host: t + host,
        lambda t, host: host.add_(t),
        lambda t, host: t.T @ host,
        lambda t, host: torch.cat([t, host]),
        lambda t, host: torch.where(t > 1, t, host),
        lambda t, host: torch.exp(t, out=host),
        lambda t, host: host[t[:, 0] > 1],
        lambda t, host: t.__setitem__(t[:, 0] >= 0, host),
        lambda t, host: t * torch.arange(2),
    ],
)
def test_devices_do_not_mix(gpu, mix):
    with pytest.raises(RuntimeError, match="same device"):
        mix(send(A, gpu), torch.ones(3, 2))


def test_whole_numbers_have_no_matrix_product(gpu):
    with pytest.raises(RuntimeError, match="not implemented"):
        send(A.astype(int), gpu) @ send(A.T.astype(int), gpu)


def test_what_cuda_allows_is_allowed_and_the_two_sides_share_no_memory(gpu):
    t = send(host := A.copy(), gpu)
    t[0] = torch.full((2,), 7.0)
    t *= torch.tensor(2.0)
    dense.to_host(t)[:] = 0
    assert t.device.type == "cuda"
    assert t[np.array([0, 2])][torch.tensor([0, 1])].tolist() == [[14, 14], [8, 10]]
    assert torch.zeros(3, 2).copy_(t).numpy()[1].tolist() == [4, 6]
    assert np.array_equal(host, A)


def test_a_kernel_takes_no_host_or_strided_argument(gpu):
    if torch.cuda.is_available():
        pytest.skip("a real card would read the strided array wrongly, without a word")
    X, H = (send(part, gpu) for part in (checked(sparse.csr_array(A))[0], A[:2]))
    with pytest.raises(ValueError, match="out cannot be accessed"):
        operations.product(X, H, torch.empty(3, 2))
    with pytest.raises(ValueError, match=r"out has the strides \(1, 3\)"):
        operations.product(X, H, H.new_empty(2, 3).T)
    with pytest.raises(TypeError, match="kernel's out"):
        operations.product(X, H, A.copy())


def test_a_solver_that_forgets_the_device_fails(gpu, monkeypatch):
    monkeypatch.setattr(dense, "to_host", np.asarray)
    with pytest.raises(TypeError, match="to numpy"):
        dy.NMF(1, device=gpu).fit(A)
