"""Input past a limit is refused with the figures, under a cap on memory and time."""

import gzip
import os
import resource
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from PIL import Image

import dyadica as dy
from dyadica.io import files

# Each thread reserves address space, which the cap counts.
FEW_THREADS = dict.fromkeys(
    ("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS", "DYADICA_THREADS", "MALLOC_ARENA_MAX"), "1"
)


def ring(path):
    path.write_text("user,item\n" + "".join(f"{n},{n + 1}\n" for n in range(200_000)))


def documents(path):
    lines = "".join(f"wa{n % 997} xa{n % 991}\n" for n in range(200_000))
    path.write_text(lines.translate(str.maketrans("0123456789", "bcdfghjklm")))


def long_cell(path):
    path.write_bytes(gzip.compress(b"id,text\n1,fox\n2,") + gzip.compress(b"fox " * 2**18) * 257)


def bomb(path):
    path.write_bytes(gzip.compress(bytes(2**20)) * 9000)


def archive_bomb(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("xl/workbook.xml", "")
        archive.infolist()[0].file_size = 9 << 30


def hollow(path):
    with path.open("wb") as file:
        file.truncate(4 << 30)


def deep_json(path):
    path.write_text('[{"text": ' + "[" * 100_000 + "]" * 100_000 + "}]")


def deep_folder(path):
    path.joinpath(*"d" * 70).mkdir(parents=True)


def vast_matrix(path):
    np.savez(path, format=b"coo", shape=[2 * 10**9] * 2, data=[1.0], row=[0], col=[0])


def picture(path):
    Image.new("L", (8, 8)).save(path)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "arguments", "gib", "message"),
    [
        (documents, "topics a.txt -k 2049", 2, "from 1 to 2,048; got 2049."),
        (long_cell, "topics a.csv.gz", 6, "holds 257 MiB of text, and the limit is 256 MiB."),
        (bomb, "topics a.csv.gz", 2, "Reading 1.1 GiB of a.csv.gz needs about 2.1 GiB"),
        (archive_bomb, "topics a.xlsx", 2, "expands to over 8 GiB"),
        (hollow, "train a.csv", 2, "Reading 4.0 GiB of a.csv needs about 8.0 GiB"),
        (deep_json, "topics a.json", 2, "nested over 64 deep"),
        (deep_folder, "topics d", 2, "nested over 64 deep"),
        (ring, "train a.csv --model als -k 2048", 3, "GiB of memory, and there is 3.0 GiB."),
        (ring, "communities a.csv -k 2048", 3, "200,001 nodes needs about 9.2 GiB"),
        (documents, "cluster a.txt -k 2048", 3, "200,000 documents needs about 4.6 GiB"),
        (vast_matrix, "parts a.npz", 2, "2,000,000,000 needs about 29.8 GiB"),
        (picture, "parts a.png --size 8192 --colour", 1, "at 8192x8192 needs about 1.5 GiB"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_refusal_comes_before_the_cap_is_reached(make, arguments, gib, message, tmp_path):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (gib << 30, gib << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    make(tmp_path / arguments.split()[1])
    run = subprocess.run(
        [sys.executable, "-m", "dyadica", *arguments.split()],
        cwd=tmp_path,
        env=os.environ | FEW_THREADS,
        preexec_fn=cap,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 1 and "Traceback" not in run.stderr
    assert message in run.stderr.splitlines()[-1]


def test_the_limit_on_expansion_holds_where_memory_would_do(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MOST_DECOMPRESSED", 1 << 26)
    bomb(tmp_path / "a.csv.gz")
    with pytest.raises(dy.DyadicaError, match="expands to over"):
        dy.read_interactions(tmp_path / "a.csv.gz")
