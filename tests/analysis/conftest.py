import numpy as np
import polars as pl
import pytest

import dyadica as dy

SUBJECTS = {
    "bag": "bag luggage lost suitcase carousel claim missing tag handle wheel zipper belt",
    "delay": "delay late waiting gate hours runway weather storm crew connection board tarmac",
    "food": "meal coffee sandwich snack drink tray stale salad pasta juice wine bread",
}


@pytest.fixture(scope="package")
def complaints():
    """North has the lost bags, and so has the web, which it uses. Delays grow; food gets stars."""
    random, size = np.random.default_rng(0), 900
    region = random.choice(["North", "South", "West"], size)
    channel = np.where(random.random(size) < np.where(region == "North", 0.8, 0.2), "web", "phone")
    day = np.sort(random.integers(180, size=size))
    other = np.where(random.random(size) < 0.2 + day / 300, "delay", "food")
    subject = np.where(random.random(size) < np.where(region == "North", 0.6, 0.2), "bag", other)
    texts = [" ".join(random.choice(SUBJECTS[each].split(), 12)) for each in subject]
    is_marked = (region == "West") & (subject == "food")
    return pl.DataFrame(
        {
            "id": [f"{number:04}" for number in range(size)],
            "text": [
                text + " vegan" * int(mark) for text, mark in zip(texts, is_marked, strict=True)
            ],
            "date": np.datetime64("2024-01-01") + day,
            "region": region,
            "channel": channel,
            "stars": random.integers(1, 4, size) + 2 * (subject == "food"),
            "subject_of": subject,
        }
    )


@pytest.fixture(scope="package", params=[dy.Topics, dy.Clusters])
def task(request, complaints):
    return request.param(3).fit(complaints, keep_col=["region", "channel", "stars"])


@pytest.fixture(scope="package")
def topics(complaints):
    return dy.Topics(3).fit(complaints, keep_col="region")


@pytest.fixture(scope="package")
def number_of():
    def find(task, subject):
        words = task.words(3).explode("words")
        return words.filter(pl.col("words").is_in(SUBJECTS[subject].split()))[task.group][0]

    return find
