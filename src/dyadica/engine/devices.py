"""Moving data to the device that a user names."""

from importlib import import_module

from dyadica.engine.matrix import Matrix
from dyadica.messages import DyadicaError


def check_device(device: object) -> None:
    if not isinstance(device, str) or not (
        device in ("cpu", "cuda") or device.removeprefix("cuda:").isdecimal()
    ):
        raise DyadicaError(f'device must be "cpu", "cuda" or "cuda:N"; got {device!r}.')


def send(X: Matrix, device: str) -> Matrix:
    check_device(device)
    if device == "cpu":
        return X
    try:
        cuda = import_module("dyadica.engine.cuda")
    except ImportError as error:
        raise DyadicaError(
            f"A GPU needs PyTorch and Triton, and {error.name} is missing. Install the extra "
            "'gpu': pip install \".[gpu]\" in the dyadica checkout."
        ) from None
    return cuda.send(X, device)
