"""What the tests of reading share."""

import dyadica as dy

RATINGS = [("u1", "b7", 3.5), ("u1", "b8", 0.0), ("u2", "b7", -1.0), ("u3", "b9", 5.0)]
CLEAN = "user,item,rating\n" + "".join(f"{u},{i},{r}\n" for u, i, r in RATINGS)
BODY = CLEAN.split("\n", 1)[1]


def events(source, **options):
    return dy.read_interactions(source, **options).events().drop("date", strict=False).rows()
