"""What the tests of reading share."""

import csv
import io
import random

import dyadica as dy

RATINGS = [("u1", "b7", 3.5), ("u1", "b8", 0.0), ("u2", "b7", -1.0), ("u3", "b9", 5.0)]
CLEAN = "user,item,rating\n" + "".join(f"{u},{i},{r}\n" for u, i, r in RATINGS)
BODY = CLEAN.split("\n", 1)[1]


def events(source, **options):
    return dy.read_interactions(source, **options).events().drop("date", strict=False).rows()


def as_text(rows, separator=","):
    file = io.StringIO()
    csv.writer(file, delimiter=separator, lineterminator="\n").writerows(rows)
    return file.getvalue()


def padded(basket, filler=""):
    return [*basket, *[filler] * (5 - len(basket))]


_draw = random.Random(1)
GOODS = [
    f"{shade} {kind}"
    for kind in ("tea", "soap", "ink")
    for shade in ["red", "blue", "mild", "dark", "old", "new"]
]
BASKETS = [_draw.sample(GOODS[n % 3 * 6 : n % 3 * 6 + 6], _draw.randint(1, 5)) for n in range(60)]
WORDS = [
    "invoice",
    "refund",
    "payment",
    "charge",
    "billing",
    "receipt",
    "login",
    "password",
    "parcel",
    "courier",
    "driver",
]
TEXTS = [" ".join(_draw.choices(WORDS, k=12)) for _ in range(40)]
