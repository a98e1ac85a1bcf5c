"""Small model files of each kind, kept with their answers so that they are sure to open for ever.

Run this once for a new format version, or a new model. It never replaces a file.
"""

import json
from pathlib import Path

import numpy as np
import polars as pl
from stand_in import HashEncoder

import dyadica as dy
from dyadica.models import registry
from dyadica.store.model_file import VERSION

FOLDER = Path(__file__).with_name("models")
SAMPLE = Path(dy.__file__).with_name("sample")
TEXT = "Interest rates and comets: the bank's astronomers bake bread."
TABLE = np.random.default_rng(0).gamma(1, 1, (12, 3)) @ np.random.default_rng(1).gamma(1, 1, (3, 6))


def answers(task):
    """What a model says, as JSON: its stored results, and new ones that need its settings."""
    if task.kind in ("topics", "clusters"):
        frames = [task.words(3).select("share", "words"), task.apply([TEXT])]
        frames += [task.apply().head(2), task.documents(1).select("id")] if task.holds_data else []
    elif task.kind == "recommender":
        frames = [
            task.recommend(items=["b01", "b08"], n=2).select("item", "score"),
            task.related("b01", 2).select("item", "score"),
        ]
        frames += (
            [task.recommend("c07", 2).select("item", "score", "because")] if task.holds_data else []
        )
        frames += [task.predict("c07", ["b01", "b02"]).select("rating")] if task.state.rater else []
    elif task.kind == "parts":
        frames = [task.apply(TABLE[:2]), task.mixtures().head(2)]
    else:
        frames = [task.assignments()]
    task.info()
    return [json.loads(frame.write_json()) for frame in frames]


def fitted():
    articles, purchases = (
        pl.read_csv(SAMPLE / "articles.csv").head(20),
        pl.read_csv(SAMPLE / "purchases.csv"),
    )
    ratings = purchases.select("customer_id", "book_id", rating=pl.col("order_id") % 5 + 1)
    for model in registry.TOPICS.models:
        yield (
            f"topics-{model}",
            dy.Topics(3, model=model).fit(articles, stem=model == "nmf", phrases=model == "nmf"),
        )
    for model in registry.CLUSTERS.models:
        yield f"clusters-{model}", dy.Clusters(3, model=model).fit(articles)
    curated = dy.Topics(4).fit(articles, passages=15, keep_col="label").merge(0, 1).split(0).drop(2)
    yield "topics-curated", curated
    words = TEXT.split() + articles["title"].to_list()
    texts = [" ".join(row) for row in np.random.default_rng(0).choice(words, (150, 3))]
    for task in dy.Topics, dy.Clusters:
        by_meaning = task(3, embed=HashEncoder(dimensions=8), sample=100).fit(texts)
        yield f"{task.kind}-meaning", by_meaning
    for model in registry.RANKERS.models:
        yield (
            f"recommender-{model}",
            dy.Recommender(model).fit(purchases, titles=SAMPLE / "books.csv"),
        )
    for model in registry.RATERS.models:
        yield f"recommender-{model}", dy.Recommender(model, n_components=2).fit(ratings)
    for model in registry.PARTS.models:
        yield f"parts-{model}", dy.Parts(2, model=model).fit(TABLE)
    yield (
        "communities",
        dy.Communities(2).fit(pl.DataFrame({"source": list("abccdef"), "target": list("bcadefd")})),
    )


if __name__ == "__main__":
    (folder := FOLDER / str(VERSION)).mkdir(parents=True, exist_ok=True)
    for name, task in fitted():
        for path, data in [(folder / f"{name}.dy", True)] + [
            (folder / f"{name}-no-data.dy", False)
        ] * name.endswith(("lda", "als", "topics-meaning")):
            if not path.exists():
                task.save(path, data=data)
                path.with_suffix(".json").write_text(json.dumps(answers(dy.load(path))) + "\n")
