"""The default encoders, on real texts and through the command line."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import normalized_mutual_info_score as nmi

import dyadica as dy
from dyadica.text.encoders.source import ENGLISH, MULTILINGUAL

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("encoders")]


def test_the_commands(cli, sample, encoder, tmp_path):
    source = encoder()
    made = cli("cluster", sample / "articles.csv", "-k", 6, "--embed", "-o", "m.dy")
    assert f"The encoder {ENGLISH} reads every text" in made.err
    assert source.revision in cli("info", "m.dy", "--format", "csv").out
    labels = pl.read_csv(sample / "articles.csv")
    clusters = [row["cluster"] for row in cli("apply", "m.dy", "--format", "json").rows()]
    assert nmi(labels["label"], clusters) > 0.9
    found = cli("search", "m.dy", "stargazing", "--by", "meaning", "-n", 3, "--format", "json")
    assert set(labels.filter(pl.col("id").is_in([row["id"] for row in found.rows()]))["label"]) == {
        "Astronomy"
    }

    np.save(tmp_path / "v.npy", source.encoder.encode(labels["text"].to_list()))
    cli("topics", sample / "articles.csv", "-k", 6, "--vectors", "v.npy", "-o", "own.dy")
    topics = [row["topic"] for row in cli("apply", "own.dy", "--format", "json").rows()]
    assert nmi(labels["label"], topics) > 0.9


def test_a_missing_encoder_is_not_fetched_for_a_query(cli, sample, encoder, tmp_path, monkeypatch):
    encoder()
    cli("topics", sample / "articles.csv", "-k", 6, "--embed", "-o", "m.dy")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "empty"))
    assert "topic" in cli("show", "m.dy").out
    assert f"add --encoder {ENGLISH}" in cli("search", "m.dy", "a comet", fails=True).err
    assert not (tmp_path / "empty").exists()


def test_meaning_beats_words_on_short_questions(data, encoder):
    encoder()
    table = pl.read_ndjson(data / "short-texts/banking77.jsonl.gz")
    table = table.filter(pl.col("label").rank("dense") % 4 == 0)
    k = table["label"].n_unique()
    words, meaning = (
        dy.Clusters(k, least_fit=0, **how).fit(table.select("id", "text")).apply()["cluster"]
        for how in ({}, {"embed": True, "sample": 700})
    )
    assert (
        nmi(table["label"], meaning.fill_null(-1)) > nmi(table["label"], words.fill_null(-1)) + 0.1
    )


def test_subjects_are_found_across_languages(data, encoder, notes):
    encoder("multilingual")
    table = pl.read_ndjson(data / "short-texts/seven-languages.jsonl.gz")
    table = table.filter(pl.int_range(pl.len()).over("language") % 10 == 0)
    dy.Clusters(7).fit(table.select("id", "text"))
    assert "languages, which words alone will keep apart" in notes()
    task = dy.Clusters(7, embed=True, least_fit=0).fit(table.select("id", "text"))
    assert MULTILINGUAL in notes()
    clusters = task.apply()["cluster"]
    assert nmi(table["language"], clusters) < 0.05 < 0.35 < nmi(table["label"], clusters)
    found = task.search(table["text"][0], 7).join(table.select("id", "language"), on="id")
    assert found["language"].n_unique() >= 6
