"""Servers to time, on loopback only."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.request import ProxyHandler, build_opener

import psutil


def fetch(address):
    with build_opener(ProxyHandler({})).open(address) as reply:
        return reply.read().decode()


@contextmanager
def server(*arguments, **variables):
    """A Python process of our own on a free port of loopback, once it answers."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, *map(str, arguments), "--port", str(port)]
    process = psutil.Popen(command, env=os.environ | variables, stderr=subprocess.DEVNULL)
    try:
        while True:
            try:
                fetch(f"http://127.0.0.1:{port}/health")
                break
            except OSError:
                if process.poll() is not None:
                    raise RuntimeError(f"The server ended with {process.returncode}.") from None
                time.sleep(0.2)
        yield process, f"http://127.0.0.1:{port}"
    finally:
        process.terminate()
        process.wait()
