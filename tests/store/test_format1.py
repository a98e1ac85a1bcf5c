"""A file of format 1 can do all that it could, and says what it cannot."""

import numpy as np
import polars as pl
import pytest
import saved_models

import dyadica as dy
from dyadica.models import registry
from dyadica.store.format1_models import SETTINGS
from dyadica.text import counting

FILES = sorted(saved_models.FOLDER.glob("1/*.dy"))
JOBS = {
    "topics": registry.TOPICS,
    "clusters": registry.CLUSTERS,
    "parts": registry.PARTS,
    "ranker": registry.RANKERS,
    "rater": registry.RATERS,
}


def test_every_released_model_and_setting_still_exists():
    for job, models in SETTINGS.items():
        for name, settings in models.items():
            assert set(settings) <= set(JOBS[job].setting_names(name)), name


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_it_is_whole_after_it_is_saved_in_today_s_format(path, tmp_path):
    old = dy.load(path)
    old.save(tmp_path / "m.dy")
    new = dy.load(tmp_path / "m.dy")
    assert saved_models.answers(new) == saved_models.answers(old)
    assert new.notes == old.notes and new.info().equals(old.info())


def test_an_update_keeps_its_pairs_and_baskets():
    shop = dy.load(saved_models.FOLDER / "1/recommender-als.dy")
    pairs, baskets = shop.interactions.events(), shop.interactions.baskets.shape[0]
    shop.update({"customer": ["new"] * 2, "item": ["b01", "b02"], "order": ["o1"] * 2})
    after = shop.interactions.events().filter(pl.col("user") != "new")
    assert after.drop("date").equals(pairs.drop("date"))
    assert shop.interactions.baskets.shape[0] == baskets + 1


def test_a_search_says_that_rare_words_were_not_kept(notes):
    topics = dy.load(saved_models.FOLDER / "1/topics-lda.dy")
    assert "excerpts" in topics.info().filter(name="holds your data")["value"][0]
    assert topics.search("zyzzyva").is_empty() and "saved in format 1" in notes()
    topics.update({"id": ["new"], "text": ["A zyzzyva near the comet."]})
    assert topics.search("zyzzyva near", 1)["id"].to_list() == ["new"]


@pytest.mark.parametrize(
    ("text", "terms", "unknown"),
    [
        ("comet404 bank-19 oven++ #rover @comet", {"bank": 1, "comet": 2, "oven": 1}, 1),
        (
            "bank@oven.io comet.bank@rover.example.org josé.comet@rover.example.org",
            {"bank": 1, "oven": 1},
            1,
        ),
        ("<b class=oven>bank</b> &comet; co-\nmet \x1b[1mrover", {"comet": 1}, 3),
        (
            "bank'll comet't http://comet.org/rover www.oven.com",
            {"bank": 1, "comet": 1, "oven": 1},
            2,
        ),
        ("comet1bank2oven3rover", {}, 0),
    ],
)
def test_words_are_counted_as_its_fit_counted_them(text, terms, unknown, tmp_path):
    """The expected counts are those of the release that wrote the file."""
    dy.load(saved_models.FOLDER / "1/topics-lda.dy").save(tmp_path / "m.dy")
    vocabulary = dy.load(tmp_path / "m.dy").vocabulary
    counts, passed_over = counting.count([text], vocabulary)
    found = zip(counts.indices, counts.data, strict=True)
    assert ({vocabulary.terms[column]: n for column, n in found}, passed_over) == (terms, unknown)


def test_its_hashes_of_a_header_still_cut_it_off():
    """Of "Sent 12 from my own little phone today", as that release hashed it."""
    hashes = [4972167908875038271, 6906690366831947386, 11721343003469274311, 12853143788944365461]
    hashes += [13410349004962069752, 13997704673506383919, 14641350238411938812]
    vocabulary = dy.load(saved_models.FOLDER / "1/topics-lda.dy").vocabulary
    text = ["Sent 7 from my own little phone today: comet"]
    assert counting.count(text, vocabulary)[1] >= 3
    counts, unknown = counting.count(
        text, vocabulary.replaced(boilerplate=np.array(hashes, np.uint64))
    )
    assert (counts.nnz, unknown) == (1, 0)
