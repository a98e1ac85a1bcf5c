"""Mutate input files and model files: anything but a result or a DyadicaError is a fault.

A model file that is forged, checksums and all, may raise anything, but must not take a kernel out
of bounds or crash the process. NUMBA_BOUNDSCHECK=1 makes that check stricter.

python tests/fuzz.py tables|models SECONDS [SEED]
"""

import json
import logging
import random
import sys
import tempfile
import time
import traceback
import warnings
import zlib
from pathlib import Path

import numpy as np
import safetensors.numpy

import dyadica as dy
from dyadica.io.model_file import _checksum

TABLES = [
    "user,item,rating,date\nu1,b7,3.5,2024-03-01\nu1,b7,1,2024-03-02\nu2,b8,-1,2024-03-03\n",
    "order;customer;product;qty\n1;a;x;2\n1;a;y;1,5\n2;b;x;-1\n",
    "1::10::4::978300760\n2::10::3::978300761\n2::11::5::978300762\n",
    "name,x,y,z\nann,1,,3\nbob,,2,\n",
    "0 5 7 9\n1 5\n2 7 9\n",
    "milk,eggs,tea\ntea\neggs,tea\n",
    'id,title,text,label\n1,Fox,"red fox,\nquick",a\n2,Hen,slow hen,b\n',
    '{"id": 1, "text": "red fox", "user": 1, "item": "a", "rating": 2}\n{"id": 2, "text": "hen", "user": 2, "item": "b", "rating": 3}\n',
    "source,target,weight\na,b,1\nb,c,2\nc,a,1\nc,d,1\n",
]
PIECES = [
    *',;\t|" \n\r{}[]:-.0é\0',
    "::",
    "null",
    "NaN",
    "1e999",
    "9" * 30,
    "user",
    "text",
    "id",
    "date",
    "index",
    "^a.*$",
    "*",
    "1",
    '""',
    "true",
    "[]",
    "{}",
    '["a"]',
    '{"a":1}',
    "03/04/24",
]
VALUES = [None, -1, 0, 1, 2**40, 0.5, "", "als", "nmf", [], {}, [1], True]


def mutated_text(draw):
    text = draw.choice(TABLES)
    for _ in range(draw.randint(1, 5)):
        at, other = draw.randrange(len(text) + 1), draw.randrange(len(text) + 1)
        piece = draw.choice([draw.choice(PIECES), "", text[other : other + draw.randint(1, 30)]])
        text = text[:at] + piece + text[at + draw.choice([0, 0, 1, 3, 8, 60]) :]
    return text


def try_table(draw, folder):
    path = folder / draw.choice(["a.csv", "a.csv", "a.txt"])
    path.write_text(text := mutated_text(draw))
    reader = draw.choice(
        [
            lambda p: dy.read_interactions(p).moments,
            dy.read_interactions,
            dy.read_corpus,
            dy.Communities(2).fit,
        ]
    )
    return repr(text), lambda: reader(path)


def _change_setting(draw, settings):
    key = draw.choice(list(settings))
    if isinstance(settings[key], dict) and settings[key] and draw.random() < 0.7:
        return _change_setting(draw, settings[key])
    settings[key] = draw.choice(VALUES)
    return f"{key}={settings[key]}"


def _change_tensor(draw, tensors):
    name, how = draw.choice(list(tensors)), draw.randrange(6)
    array = tensors[name].copy()
    if how == 0 and array.size:
        array.reshape(-1).view(np.uint8)[draw.randrange(array.nbytes)] = draw.randrange(256)
    elif how == 1 and array.ndim:
        array = np.delete(array, slice(1), draw.randrange(array.ndim))
    elif how == 2:
        array = array.astype(draw.choice([np.float64, np.int32, np.uint8, np.float16]))
    elif how == 3:
        array = draw.choice([array.reshape(-1), array[None], np.zeros_like(array)])
    else:
        array = tensors[draw.choice(list(tensors))]
    tensors[name] = np.asarray(array, order="C")
    return f"{name} by {how}"


def try_model(draw, folder):
    """Half of the files are damaged by chance; the others are edited, checksums and all."""
    from saved_models import FOLDER, answers

    source, path = draw.choice(sorted(FOLDER.glob("*/*.dy"))), folder / "a.dy"
    path.unlink(missing_ok=True)
    if draw.random() < 0.5:
        content = bytearray(source.read_bytes())
        at = draw.randrange(min(len(content), draw.choice([3000, 10**9])))
        content[at : at + 1] = draw.choice([b"", bytes([draw.randrange(256)]), b"7"])
        path.write_bytes(content)
        change = f"byte {at}"
    else:
        tensors, metadata = (
            safetensors.numpy.load_file(source),
            safetensors.safe_open(source, "numpy").metadata(),
        )
        contents = json.loads(metadata["contents"])
        change = (
            _change_setting(draw, contents["settings"])
            if draw.random() < 0.3
            else _change_tensor(draw, tensors)
        )
        text = json.dumps(
            contents | {"checksums": {name: _checksum(a) for name, a in tensors.items()}}
        )
        safetensors.numpy.save_file(
            tensors, path, metadata | {"contents": text, "checksum": str(zlib.crc32(text.encode()))}
        )
        change = f"forged {change}"
    return f"{source.name}: {change}", lambda: answers(dy.load(path))


def faults(kind, seed, more):
    """Yield the first case that fails in each place, for as long as `more(cases so far)`."""
    draw, seen, cases = random.Random(seed), set(), 0
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        while more(cases):
            cases += 1
            case, run = {"tables": try_table, "models": try_model}[kind](draw, Path(folder))
            try:
                run()
            except dy.DyadicaError:
                pass
            except KeyboardInterrupt:
                raise
            except BaseException as error:
                frames = [
                    f for f in traceback.extract_tb(error.__traceback__) if "dyadica" in f.filename
                ]
                place = f"{Path(frames[-1].filename).name}:{frames[-1].lineno}" if frames else "?"
                in_kernel = isinstance(error, IndexError) and "engine/cpu" in frames[-1].filename
                if place not in seen and (in_kernel or "forged" not in case):
                    seen.add(place)
                    yield f"{place} {error!r:.120} <- {case:.200}"


if __name__ == "__main__":
    logging.disable()
    end = time.monotonic() + float(sys.argv[2])
    for fault in faults(sys.argv[1], int([*sys.argv, 0][3]), lambda _: time.monotonic() < end):
        print(fault, flush=True)
