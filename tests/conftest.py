import json
import logging
import os
import signal
import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

# scikit-learn skips one of its estimator checks unless this is set before SciPy loads.
os.environ.setdefault("SCIPY_ARRAY_API", "1")

import dyadica as dy

# A shell's background jobs ignore Ctrl-C, so the tests that send it would never end there.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=25,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real data."""
    if not Path(os.environ.get("DYADICA_DATA", "/none")).is_dir():
        pytest.skip("DYADICA_DATA does not name the folder of real data")
    return Path(os.environ["DYADICA_DATA"])


@pytest.fixture(scope="session")
def sample():
    """The demo's folder: articles.csv, purchases.csv and books.csv."""
    return Path(dy.__file__).with_name("sample")


def _card(interpreted):
    torch = pytest.importorskip("torch", reason="the extra 'gpu' is not installed")
    if not torch.cuda.is_available():
        os.environ["TRITON_INTERPRET"] = "1"
    pytest.importorskip("triton", reason="the extra 'gpu' is not installed")
    from card import stand_in

    return nullcontext() if torch.cuda.is_available() else stand_in(interpreted)


@pytest.fixture
def gpu():
    """A card if there is one, or else the stand-in."""
    with _card(interpreted=False):
        yield "cuda"


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.slow)])
def device(request):
    """For tests of kernels, which the stand-in runs under Triton's interpreter."""
    with nullcontext() if request.param == "cpu" else _card(interpreted=True):
        yield request.param


@pytest.fixture(scope="session")
def client():
    """A real cluster of two processes. Its users belong to the xdist group "cluster"."""
    pytest.importorskip("distributed", reason="the extra 'dask' is not installed")
    from dyadica.engine.devices import Cluster
    from dyadica.engine.distributed.clients import _opened, connect

    dy.set_threads(2)
    with connect(Cluster("local")) as client:
        assert all(worker.startswith("tcp://127.0.0.1:") for worker in client.nthreads())
        assert len(set(client.run(os.getpid).values()) - {os.getpid()}) == 2
        yield client
        for other in set(_opened.values()) - {client}:  # those opened by its address
            other.close()
    client.cluster.close()


@pytest.fixture(autouse=True)
def _default_threads():
    yield
    dy.set_threads(None)


@pytest.fixture
def saved(tmp_path):
    """A function that writes text or bytes to a file, and returns its path."""

    def save(content, name="data.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


@pytest.fixture
def notes(caplog):
    """A function that returns all that dyadica has said so far."""
    caplog.set_level(logging.INFO, "dyadica")
    return lambda: "\n".join(caplog.messages)


@pytest.fixture
def cli(capfd, monkeypatch, tmp_path):
    """Run the command line in this process, from an empty folder."""
    from dyadica.cli import main

    monkeypatch.chdir(tmp_path)

    def run(*arguments, fails=False):
        monkeypatch.setattr(sys, "argv", ["dyadica", *map(str, arguments)])
        capfd.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capfd.readouterr()
        err += stop.value.code if isinstance(stop.value.code, str) else ""
        assert bool(stop.value.code) == fails, err
        return SimpleNamespace(out=out, err=err, rows=lambda: json.loads(out))

    return run


@pytest.fixture(scope="session")
def encoder():
    """A function that opens a real encoder by name, and downloads it if need be."""
    from dyadica.messages import MissingEncoderError
    from dyadica.text.encoders.source import EncoderSource

    def opened(name="english"):
        try:
            return EncoderSource.chosen(name)
        except MissingEncoderError as error:
            if "cannot be reached" not in str(error):
                raise
            pytest.skip("no model hub can be reached")

    return opened
