"""Tasks that read their files in pieces, from disk or in workers, against those in memory."""

import gzip
import os
import re
import signal
import tracemalloc
from tempfile import TemporaryFile

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal

import dyadica as dy
from dyadica.engine.distributed.disk import write_groups

pytestmark = pytest.mark.xdist_group("cluster")


@pytest.fixture(autouse=True)
def _small_pieces(monkeypatch):
    monkeypatch.setattr("dyadica.io.tabular.pieces.BYTES_FOR_TEXT", 100_000)
    monkeypatch.setattr("dyadica.io.documents.streamed.BYTES_FOR_ENTRY", 500_000)
    monkeypatch.setattr("dyadica.io.interactions.streamed.BYTES_FOR_EVENT", 1_500_000)
    monkeypatch.setattr("dyadica.io.interactions.streamed.BYTES_FOR_ENTRY", 700_000)


@pytest.fixture(params=["disk", "cluster"])
def away(request):
    """Settings for a task, and options for its fit."""
    if request.param == "disk":
        return {}, {"memory": "1GB"}
    return {"client": request.getfixturevalue("client")}, {}


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    """One corpus in three formats, with line breaks and quotes in its cells, and the whole of it."""
    random, folder = np.random.default_rng(0), tmp_path_factory.mktemp("shards")
    words = np.array([a + b + "x" for a in "bcdf" for b in "aeiouklmnp"]).reshape(4, 10)
    texts = ['"\n'.join(random.choice(words[min(i % 10 // 2, 3)], 25)) for i in range(600)]
    table = pl.DataFrame({"id": [f"d{i}" for i in range(600)], "text": texts})
    table[:200].write_csv(folder / "a.csv")
    (folder / "b.jsonl.gz").write_bytes(gzip.compress(table[200:400].write_ndjson().encode()))
    table[400:].write_parquet(folder / "c.parquet")
    return folder, table


@pytest.mark.parametrize("model", ["lda", "nmf", "lsa"])
def test_topics_from_files_in_pieces_match_those_in_memory(shards, model, away, notes):
    expected = dy.Topics(4, model=model).fit(shards[1])
    found = dy.Topics(4, model=model, **away[0]).fit(shards[0], **away[1])
    assert int(re.search(r"in (\d+) pieces", notes())[1]) > 6
    assert (found.terms, found.state.n_documents, found.holds_data) == (expected.terms, 600, False)
    order = np.abs(expected.components @ found.components.T).argmax(axis=1)
    assert_allclose(found.components[order], expected.components, atol=2e-3)


def test_workers_write_mixtures_and_recommendations(client, shards, sample, cli, monkeypatch):
    monkeypatch.setattr("dyadica.tasks.on_workers.USERS_IN_A_FILE", 20)
    address = client.scheduler.address
    cli("topics", shards[0], "-k", 4, "--scheduler", address, "-o", "t.dy")
    cli("apply", "t.dy", shards[0], "--scheduler", address, "-o", "mixtures")
    assert pl.read_parquet("mixtures").equals(dy.load("t.dy").apply(shards[1]))
    cli("train", sample / "purchases.csv", "--model", "als", "--scheduler", address, "-o", "s.dy")
    cli("recommend", "s.dy", "--all", "--scheduler", address, "-o", "lists")
    assert pl.read_parquet("lists").drop("score").equals(dy.load("s.dy").recommend().drop("score"))
    assert (
        "is neither"
        in cli("recommend", "s.dy", "--all", "--scheduler", address, "-o", "lists", fails=True).err
    )
    assert "at least 464MB" in cli("topics", shards[0], "--memory", "1MB", fails=True).err


@pytest.fixture(scope="module")
def events():
    """Shuffled rows of a shop, with repeats, refunds, blanks, and ids of all kinds."""
    random = np.random.default_rng(0)
    user = random.integers(150, size=4000)
    item = (user % 3 * 20 + random.zipf(1.4, 4000)) % 70
    names = np.array([*map(str, range(120)), "007", *(f"u{n}" for n in range(29))])
    return pl.DataFrame(
        {
            "order_id": random.integers(3, size=4000),
            "item": item,
            "customer": pl.Series(names[user]).scatter([5, 3000], None),
            "product name": [f'Item "{n}",\nnew' for n in item],
            "quantity": random.choice([1, 2, -1], 4000, p=[0.7, 0.2, 0.1]),
            "stars": (1 + user % 2 + item % 3 + random.integers(2, size=4000)) * 1.0,
            "date": 1_700_000_000 + random.permutation(4000),
        }
    )


def in_three_formats(table, folder):
    (folder / "a.csv").write_text("Exported today\n\n" + table[:1500].write_csv())
    (folder / "b.jsonl.gz").write_bytes(gzip.compress(table[1500:3000].write_ndjson().encode()))
    table[3000:].write_parquet(folder / "c.parquet")
    return folder


@pytest.mark.parametrize(
    "model, unused",
    [
        ("als", "stars"),
        ("als", "quantity"),
        ("plsa", "stars"),
        ("nmf", "stars"),
        ("pmf", "quantity"),
    ],
)
def test_a_recommender_from_pieces_matches_one_in_memory(
    events, model, unused, away, tmp_path, notes
):
    source = in_three_formats(events.drop(unused), tmp_path)
    expected = dy.Recommender(model, n_components=3).fit(source)
    dy.Recommender(model, n_components=3, **away[0]).fit(source, **away[1]).save(tmp_path / "m.dy")
    found = dy.load(tmp_path / "m.dy")
    assert int(re.search(r"in (\d+) pieces", notes())[1]) > 6
    assert "2 rows with an order and no user" in notes()
    assert found.interactions.events().equals(expected.interactions.events())
    assert found.interactions.titles.equals(expected.interactions.titles)
    assert_array_equal(
        found.state.histories.counts.indices, expected.state.histories.counts.indices
    )
    close = {"rel_tol": 5e-3, "abs_tol": 5e-3}
    for options in {}, {"together": True}:
        assert_frame_equal(found.related(1, **options), expected.related(1, **options), **close)
    if model != "pmf":  # which in memory leaves the lists to neighbours
        assert_allclose(found.recommend()["score"], expected.recommend()["score"], atol=5e-3)
    if unused == "quantity":
        pairs = expected.interactions.events()
        ratings = (task.predict(pairs["user"], pairs["item"]) for task in (found, expected))
        assert_allclose(*(own["rating"] for own in ratings), atol=0.05)


def test_train_streams_a_file_without_a_header_and_can_be_updated(events, cli, tmp_path):
    rows = events.select("customer", "item", "stars", "date").drop_nulls().iter_rows()
    (tmp_path / "ratings.dat").write_text("".join("::".join(map(str, row)) + "\n" for row in rows))
    said = cli("train", "ratings.dat", "--memory", "1GB", "-o", "m.dy").err
    assert "Recommending by blend" in said and "Predicting ratings by pmf" in said
    expected, found = dy.read_interactions("ratings.dat").events(), dy.load("m.dy")
    assert found.interactions.events().equals(expected)
    user, item, *_ = expected.row(0)
    found.update({"user": [user], "item": [item], "rating": [0.5], "date": ["2024-01-01"]})
    assert found.interactions.events()["rating"][0] == 0.5


@pytest.mark.parametrize(
    "text, options, message",
    [
        (
            "user,item,rating\n" + "a,b,4\n" * 3000 + "a,c,four\n",
            [],
            r"from byte [\d,]{4,} on.*'four'",
        ),
        ("milk,bread\neggs\ntea,milk,jam\n", [], "a row for each event"),
        ("user,A,B,C\nann,1,,3\nbob,2,5,\n", [], "a row for each event"),
        ("user,item\n", [], "has no rows"),
        ("user,item,quantity\na,b,1\na,b,-1\n", [], "No purchases remain"),
        ("user,item\na,b\n", ["--model", "neighbours"], "'neighbours' needs all its data"),
        ("user,item\na,b\n", ["--model", "bpmf"], "'bpmf' needs all its data"),
        ("user,item\na,b\n", ["--model", "pmf"], "needs ratings"),
        ("user,item\na,b\n", ["--device", "cuda"], "not on a GPU or a cluster"),
    ],
)
def test_what_cannot_be_streamed_is_refused(cli, tmp_path, text, options, message):
    (tmp_path / "t.csv").write_text(text)
    assert re.search(message, cli("train", "t.csv", "--memory", "1GB", *options, fails=True).err)


def test_files_that_cannot_be_cut_are_read_here_and_fitted_there(client, tmp_path):
    (tmp_path / "baskets.txt").write_text("milk,bread\neggs\ntea,milk,jam\n" * 5)
    there, here = (dy.Recommender("als", client=own).fit(tmp_path) for own in (client, None))
    assert_allclose(there.recommend()["score"], here.recommend()["score"], atol=1e-3)


def test_groups_on_a_killed_worker_are_made_again(client, events, tmp_path, monkeypatch, notes):
    from dyadica.models.factorisation.als import ALSSolver

    source = in_three_formats(events.drop("stars"), tmp_path)
    expected = dy.Recommender("als", n_components=3).fit(source).recommend()
    client.wait_for_workers(2)
    victims = [min(client.run(os.getpid).values())]

    def deadly(self, losses):
        if len(losses) == 3 and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    monkeypatch.setattr(ALSSolver, "_converged", deadly)
    found = dy.Recommender("als", n_components=3, client=client).fit(source).recommend()
    assert "worker was lost" in notes()
    assert_allclose(found["score"], expected["score"], atol=5e-3)
    client.wait_for_workers(2)


@pytest.mark.parametrize(
    "text",
    [
        'user,"item\nid",rating\n' + "".join(f"u{n},i{n % 7},4\n" for n in range(2000)),
        "".join(f"u{n},i{n % 7}{'|x' * (n > 1000)},4\n" for n in range(2000)),
    ],
    ids=["a header of two lines", "another separator in later rows"],
)
def test_every_piece_has_the_shape_of_the_whole(tmp_path, text):
    (path := tmp_path / "t.csv").write_text(text)
    found = dy.Recommender("als").fit(path, memory="1GB").interactions.events()
    assert found.equals(dy.read_interactions(path).events())


def test_dealing_keeps_nothing_in_memory_for_each_part():
    """There is a part for each piece and group, so their number grows as the square of the data."""

    def held(count):
        dealt = (dict.fromkeys(range(50), piece) for piece in range(count))
        with TemporaryFile() as file:
            tracemalloc.start()
            groups = write_groups(file, dealt, lambda parts: parts == list(range(count)))
            ours = tracemalloc.Filter(True, "*/dyadica/engine/*")  # a cluster's threads may be busy
            size = sum(
                each.size for each in tracemalloc.take_snapshot().filter_traces([ours]).traces
            )
            tracemalloc.stop()
            assert list(groups.map(bool)) == [True] * 50
        return size

    assert held(500) - held(100) < 400 * 50 * 8
