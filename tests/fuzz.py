"""Mutate input files and model files: anything but a result or a DyadicaError is a fault.

So is a crash. NUMBA_BOUNDSCHECK=1 also finds a kernel that leaves its arrays.

python tests/fuzz.py tables|models SECONDS [SEED]
"""

import io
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
import polars as pl
import safetensors.numpy
from saved_models import FOLDER, SAMPLE, answers

import dyadica as dy
from dyadica.io.arrays import read_samples
from dyadica.io.documents.queries import read_labels
from dyadica.io.interactions.events import read_pairs
from dyadica.io.interactions.titles import read_titles
from dyadica.store.model_file import checksum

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
    "milk,eggs,tea,\ntea,,,\neggs,tea,,\njam,tea,milk,eggs\n" * 3,
    "order_id,date,items\n" + "".join(f'{n},2024-03-0{n},"tea, eggs"\n' for n in range(1, 9)),
    "id,item1,item2,item3\n1,tea,jam,\n2,jam,,\n3,eggs,tea,jam\n",
    "tea,jam,eggs,milk,ink,oil\n" + "1,0,0,1,0,0\n0,1,0,0,0,1\n0,0,1,1,0,0\n" * 4,
    ",a,b,c\na,0,1,2\nb,1,0,0\nc,2,0,0\n",
    "x\ty\ng1\t1\t2\ng2\t3\t4\ng3\t0\t1\n",
    "site,depth,day\n,m,when\n"
    + "".join(f"s{n},{n}.5,Fri Mar 0{n} 23:30:00 +0000 2024\n" for n in range(1, 9)),
    "doc,word,n\n1,fox,2\n1,hen,1\n2,fox,3\n",
    "".join(f"{20 * n} {n % 4} {n % 3 + 1} {n % 5}\n" for n in range(14)),
    "".join(f"1/3/24, 9:{n:02} - Ann: red fox\n" for n in range(12)),
    "a b {'weight': 2}\nb c {}\n",
    '["red fox", "slow hen"]',
    '{"id": {"0": 1, "1": 2}, "text": {"0": "red fox", "1": "hen"}}',
    '{"columns": ["user", "item"], "index": [0, 1], "data": [[1, "a"], [2, "b"]]}',
    '{"n": 2, "data": [{"post": {"id": 1, "text": "fox", "to": [1]}}, {"post": {"id": 2}}]}',
    '{"ann": ["tea", "jam"], "bob": ["tea"]}',
]
OTHER_FORMATS = {
    "a.gml": 'graph [ node [ id 1 label "a" ] node [ id 2 ] edge [ source 1 target 2 value 3 ] ]',
    "a.net": '*Vertices 3\n1 "a"\n2 "b"\n*Edges\n1 2 1\n2 3\n',
    "a.mtx": "%%MatrixMarket matrix coordinate integer general\n3 3 2\n1 2 4\n3 1 1\n",
}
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
VALUES = [None, -1, 0, 1, 0.5, "", "als", "nmf", [], {}, [1], True]


def mutated_text(draw, text):
    for _ in range(draw.randint(0, 5)):
        at, other = draw.randrange(len(text) + 1), draw.randrange(len(text) + 1)
        piece = draw.choice([draw.choice(PIECES), "", text[other : other + draw.randint(1, 30)]])
        text = text[:at] + piece + text[at + draw.choice([0, 0, 1, 3, 8, 60]) :]
    return text


def _streamed(path):
    """What is read in pieces must be what is read whole."""
    found = dy.Recommender("als", max_iter=1).fit(path, memory="1GB").interactions.events()
    assert found.equals(dy.read_interactions(path).events())


def _is_csv(path):
    try:
        return pl.read_csv(path, ignore_errors=True).width > 0
    except pl.exceptions.PolarsError:
        return False


def try_table(draw, folder):
    name = draw.choice(["a.csv", "a.csv", "a.txt"] * 3 + [*OTHER_FORMATS])
    text = mutated_text(draw, OTHER_FORMATS.get(name) or draw.choice(TABLES))
    (path := folder / name).write_text(text)
    layout = draw.choice(["table", "lists", "baskets", "grid", "counts", "matrix"])
    kind = draw.choice(["documents", "interactions", "graph", "numbers"])
    reader = draw.choice(
        [
            lambda p: dy.read_interactions(p).moments,
            dy.read_interactions,
            dy.read_corpus,
            dy.Communities(2).fit,
            read_samples,
            read_labels,
            read_pairs,
            read_titles,
            _streamed,
            lambda p: dy.preview(p, kind),
            lambda p: dy.preview(p, kind, layout=layout),
            lambda p: dy.preview(pl.read_csv(p, ignore_errors=True) if _is_csv(p) else p, kind),
        ]
    )
    return repr(text), lambda: reader(path)


def _change_setting(draw, settings):
    key = draw.choice(list(settings))
    if isinstance(settings[key], dict) and settings[key] and draw.random() < 0.7:
        return _change_setting(draw, settings[key])
    # A vast number of iterations is valid, and would never end.
    settings[key] = draw.choice(VALUES + [2**40] * (key not in ("max_iter", "n_init")))
    if draw.random() < 0.1:
        del settings[key]
    return f"{key}={settings.get(key, 'gone')}"


def _changed_table(draw, array):
    table = pl.read_parquet(array.tobytes())
    name = draw.choice(table.columns)
    column = pl.col(name)
    changes = [column.first(), column.shift(), column.implode(), pl.lit(-1), pl.lit("a")]
    table = draw.choice(
        [table.drop(name), table[1:], table.with_columns(draw.choice(changes).alias(name))]
    )
    table.write_parquet(buffer := io.BytesIO())
    return np.frombuffer(buffer.getbuffer(), np.uint8)


def _change_tensor(draw, tensors):
    name, how = draw.choice(list(tensors)), draw.randrange(7)
    array = tensors[name].copy()
    if how == 6:
        del tensors[name]
        return f"{name} gone"
    if name.endswith("/parquet") and draw.random() < 0.5:
        array = _changed_table(draw, array)
    elif how == 0 and array.size:
        array.reshape(-1).view(np.uint8)[draw.randrange(array.nbytes)] = draw.randrange(256)
    elif how == 1 and array.ndim:
        array = np.delete(array, slice(1), draw.randrange(array.ndim))
    elif how == 2:
        array = array.astype(draw.choice([np.float64, np.int32, np.uint8, np.float16]))
    elif how == 3:
        array = draw.choice(
            [
                array.reshape(-1),
                array[None],
                np.zeros_like(array),
                -array if array.dtype.kind in "fi" else array.T,
            ]
        )
    else:
        array = tensors[draw.choice(list(tensors))]
    tensors[name] = np.asarray(array, order="C")
    return f"{name} by {how}"


def try_model(draw, folder):
    """Some files are damaged by chance; the others are edited, checksums and all."""
    source, path = draw.choice(sorted(FOLDER.glob("*/*.dy"))), folder / "a.dy"
    path.unlink(missing_ok=True)
    if draw.random() < 0.2:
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
            _change_setting(draw, contents.get("values") or contents["settings"])
            if draw.random() < 0.3
            else _change_tensor(draw, tensors)
        )
        text = json.dumps(
            contents | {"checksums": {name: checksum(a) for name, a in tensors.items()}}
        )
        safetensors.numpy.save_file(
            tensors, path, metadata | {"contents": text, "checksum": str(zlib.crc32(text.encode()))}
        )
        change = f"forged {change}"
    return f"{source.name}: {change}", lambda: _use(dy.load(path), draw, folder)


def _use(task, draw, folder):
    answers(task)
    if draw.random() < 0.2:
        task.report(folder / "a.html")
    if task.kind in ("topics", "clusters") and task.holds_data:
        task.search("comet"), task.search(like="a01", by="affinity"), task.related("comet")
        task.describe() if task.kind == "clusters" else task.coherence()
        task.update(pl.read_csv(SAMPLE / "articles.csv").tail(2))
    elif task.kind == "recommender" and task.holds_data:
        task.recommend(n=2), task.related("b01", together=True), task.interactions.events()
    elif task.kind == "parts":
        task.parts(), task.factors()
    elif task.kind == "communities":
        task.describe(), task.memberships(), task.update([("a", "z")])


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
                if place not in seen:
                    seen.add(place)
                    yield f"{place} {error!r:.120} <- {case:.200}"


if __name__ == "__main__":
    logging.disable()
    end = time.monotonic() + float(sys.argv[2])
    for fault in faults(sys.argv[1], int([*sys.argv, 0][3]), lambda _: time.monotonic() < end):
        print(fault, flush=True)
