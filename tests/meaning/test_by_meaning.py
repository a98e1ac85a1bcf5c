"""Topics and clusters by meaning, with an encoder that needs no download."""

import pickle

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score
from stand_in import HashEncoder, planted

import dyadica as dy
from dyadica.tasks.documents.meaning import fitting
from dyadica.text.encoders.prose import Prose

TASKS = [dy.Topics, dy.Clusters]
TEXTS, LABELS = planted(600, 6)
# Each subject also has a second wording, which shares no word with the first.
SYNONYMS = {word.replace("x", "q"): word for text in TEXTS for word in text.split()}
REWORDED = [text.replace("x", "q") for text in TEXTS]


def stand_in():
    return HashEncoder(SYNONYMS, dimensions=200)


def groups_of(table):
    return table[:, 1].to_list()


def agreement(labels, groups):
    return adjusted_rand_score(labels, [-1 if each is None else each for each in groups])


def weights_of(table):
    return np.array(table["weights"].to_list())


@pytest.fixture(scope="module", params=TASKS)
def task(request):
    table = pl.DataFrame({"id": range(600), "text": TEXTS, "side": np.arange(600) % 2})
    dated = table.with_columns(date=pl.date(2024, 1 + pl.col("id") % 12, 1))
    return request.param(6, embed=stand_in()).fit(dated, keep_col="side")


@pytest.fixture(scope="module", params=TASKS)
def estimated(request):
    texts, labels = planted(5000, 6)
    return request.param(6, embed=stand_in(), least_fit=0).fit(texts), texts, labels


def test_texts_that_share_no_word_share_a_group(task):
    assert agreement(LABELS, groups_of(task.apply())) > 0.97
    same = np.equal(groups_of(task.apply(REWORDED)), groups_of(task.apply()))
    assert same.mean() > 0.97


def test_words_and_typical_documents_belong_to_their_group(task):
    main = np.array(groups_of(task.apply()))
    for number, words in task.words(5).select(task.group, "words").rows():
        members = {word for row in np.flatnonzero(main == number) for word in TEXTS[row].split()}
        assert len({word[0] for word in words}) == 1
        assert set(words) <= members
    typical = task.documents(3)
    assert len(typical) == 18
    assert_array_equal(main[typical["id"]], typical[task.group])


def test_a_text_on_two_subjects_has_both(task):
    own = groups_of(task.apply())
    weights = weights_of(task.apply([f"{TEXTS[i]} {TEXTS[i + 1]}" for i in range(60)]))
    two = np.argsort(-weights, axis=1)[:, :2]
    assert np.mean([set(two[i]) == {own[i], own[i + 1]} for i in range(60)]) > 0.9
    assert np.median(np.sort(weights, axis=1)[:, -2]) > 0.1


def test_empty_and_foreign_texts_have_no_group(task, notes):
    foreign = [f"zebra{i} quartz{i} lantern{i} meadow{i}" for i in range(20)]
    groups = groups_of(task.apply(["", "and the", *foreign]))
    assert groups[:2] == [None, None]
    assert groups.count(None) > 15
    assert "No usable words, and so no topic, in 2 documents" in notes()
    assert "does not know" not in notes()


def test_a_result_depends_on_the_model_and_the_text_alone(estimated, tmp_path):
    task, texts, labels = estimated
    assert task.state.meaning.embedder.lexicon is not None
    assert agreement(labels, groups_of(task.apply())) > 0.97
    task.save(tmp_path / "m.dy", data=False)
    bare = dy.load(tmp_path / "m.dy")  # which has no encoder, and needs none for these
    fitted = weights_of(task.apply())[:50]
    assert_allclose(weights_of(bare.apply(texts[:50])), fitted, atol=1e-5)
    assert_allclose(weights_of(bare.apply(texts[7:8]))[0], fitted[7], atol=1e-5)
    with pytest.raises(dy.MissingEncoderError, match=r"HashEncoder.*encoder="):
        bare.apply(REWORDED[:1])


@pytest.mark.parametrize("kind", TASKS)
def test_one_seed_at_any_thread_count(kind):
    texts = planted(3500, 5)[0]
    fits = []
    for threads in 1, 3:
        dy.set_threads(threads)
        fits.append(kind(embed=stand_in()).fit(texts).state.weights)
    assert fits[0].shape[1] == 5
    assert_array_equal(*fits)


def test_a_file_keeps_embeddings_only_with_the_data(task, tmp_path):
    from safetensors import safe_open

    for data in True, False:
        task.save(tmp_path / "m.dy", data=data)
        with safe_open(tmp_path / "m.dy", "numpy") as file:
            rows = [file.get_slice(name).get_shape()[:1] for name in file.keys()]  # noqa: SIM118
        assert ([600] in rows) == data
        loaded = dy.load(tmp_path / "m.dy", encoder=stand_in())
        assert_allclose(
            weights_of(loaded.apply(REWORDED[:9])), weights_of(task.apply(REWORDED[:9])), atol=1e-6
        )
    assert pickle.loads(pickle.dumps(task)).apply(REWORDED[:9]).equals(task.apply(REWORDED[:9]))


def test_only_a_query_of_text_needs_the_encoder(task, tmp_path):
    task.save(tmp_path / "m.dy")
    loaded = dy.load(tmp_path / "m.dy")
    assert loaded.search(like=3, by="meaning").equals(task.search(like=3, by="meaning"))
    assert loaded.search(TEXTS[0], by="words")["id"][0] == 0
    assert groups_of(loaded.apply(TEXTS)) == groups_of(task.apply())
    with pytest.raises(dy.MissingEncoderError):
        loaded.search("anything")


def test_search_by_meaning_is_the_encoders_cosine(task):
    vectors = stand_in().encode([*TEXTS, REWORDED[4]])
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    found = task.search(REWORDED[4], 20, by="meaning")
    assert found["id"][0] == 4
    assert_allclose(found["score"], (vectors[:-1] @ vectors[-1])[found["id"]], atol=0.01)
    assert task.search(REWORDED[4], where={"side": 0})["id"][0] == 4


def test_the_blend_weighs_words_themes_and_meaning(task):
    words, meaning, blend = (
        task.graph(599, by=by).toarray()[0] for by in ("words", "meaning", "blend")
    )
    vectors = stand_in().encode(TEXTS)
    common = ((vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).mean(axis=0) ** 2).sum()
    share = 0.7 / (1.7 - common)
    themes = task.state.collection.themes.placed
    expected = share * meaning + (1 - share) * (words + themes @ themes[0]) / 2
    both = (meaning > 0) & (blend > 0)
    assert both.sum() > 99
    assert_allclose(blend[both], expected[both], atol=1e-3)


def test_labels_spread_across_wordings():
    mixed = [pair[i % 5 > 2] for i, pair in enumerate(zip(TEXTS, REWORDED, strict=True))]
    task = dy.Topics(3, embed=stand_in()).fit(mixed)
    ids = task.corpus.ids
    examples = [row for row in range(60) if row % 5 <= 2 and LABELS[row] < 4]
    table = task.label({ids[row]: int(LABELS[row]) for row in examples})
    found = table["label"].cast(pl.Int64).fill_null(-1).to_numpy()
    assert (found == LABELS)[LABELS < 4].mean() > 0.95
    assert (found == -1)[LABELS >= 4].mean() > 0.9  # no example is of their kind
    assert not task.label({ids[row]: int(LABELS[row]) for row in examples}, least_fit=0)[
        "label"
    ].has_nulls()


@pytest.mark.parametrize("kind", TASKS)
def test_an_update_keeps_numbers_and_encodes_only_what_is_new(kind):
    model = stand_in()
    task = kind(6, embed=model).fit(TEXTS[:400]).rename({2: "mine"})
    before = groups_of(task.apply())
    model.seen.clear()
    task.update(REWORDED[400:])
    after = groups_of(task.apply())
    assert sorted(model.seen) == sorted(set(REWORDED[400:]))
    assert np.equal(after[:400], before).mean() > 0.97
    assert agreement(LABELS, after) > 0.95
    assert task.names[2] == "mine"


def test_an_update_teaches_the_lexicon_once_the_corpus_has_grown():
    texts = planted(8000, 6)[0]
    task = dy.Clusters(6, embed=stand_in()).fit(texts[:5000])
    lexicon = task.state.meaning.embedder.lexicon
    assert task.update(texts[5000:5100]).state.meaning.embedder.lexicon is lexicon
    task.update([text.replace("x", "q") for text in texts[5100:]])
    assert len(task.state.meaning.embedder.lexicon.hashes) > len(lexicon.hashes)


def test_topics_without_their_data_learn_words_and_stay_in_place(tmp_path):
    dy.Topics(6, embed=stand_in()).fit(TEXTS).save(tmp_path / "m.dy", data=False)
    task = dy.load(tmp_path / "m.dy", encoder=stand_in())
    before = groups_of(task.apply(TEXTS))
    task.update(REWORDED).save(tmp_path / "m.dy")
    task = dy.load(tmp_path / "m.dy", encoder=stand_in())
    assert np.equal(groups_of(task.apply(TEXTS)), before).mean() > 0.99
    assert not task.holds_data
    assert {word[2] for word in task.words(24)["words"][0]} >= {"x", "q"}


def test_curating_and_analyses_agree(task, tmp_path):
    task.save(tmp_path / "m.dy")
    task = dy.load(tmp_path / "m.dy", encoder=stand_in()).merge(0, 1).split(0).drop(5)
    fitted = groups_of(task.apply())
    assert set(fitted) - {None} == {0, 2, 3, 4, 6}
    assert agreement(LABELS, fitted) > 0.95
    assert groups_of(task.apply([f"{text} " for text in TEXTS])) == fitted
    assert task.compare("side")["finding"].is_not_null().all()
    assert task.trends("month")["members"].sum() == 600 - fitted.count(None)
    assert task.coded(pl.DataFrame({"text": TEXTS}))[task.group].to_list() == fitted
    task.report(tmp_path / "page.html")
    assert task.words()["name"][0] in (tmp_path / "page.html").read_text()


def test_seed_words_steer_topics():
    task = dy.Topics(3, embed=stand_in(), seed_words={"first": ["aaxb"], "second": ["ddxc"]})
    names = task.fit(TEXTS).apply()["name"].to_numpy()
    assert (names[LABELS == 0] == "first").mean() > 0.95
    assert (names[LABELS == 3] == "second").mean() > 0.95


@pytest.mark.parametrize("model", ["gmm", "kmeans", "spectral"])
def test_each_model_of_clusters_runs(model):
    table = dy.Clusters(6, model=model, embed=stand_in(), least_fit=0).fit(TEXTS).apply()
    assert agreement(LABELS, table["cluster"]) > 0.95


def test_texts_beyond_the_graph_are_placed(monkeypatch):
    monkeypatch.setattr(fitting, "MOST_IN_GRAPH", 1500)
    texts, labels = planted(5000, 6)
    table = dy.Clusters(6, embed=stand_in(), least_fit=0).fit(texts).apply()
    assert agreement(labels, table["cluster"]) > 0.97


def test_passages_have_their_own_meanings():
    long = [
        ". ".join(TEXTS[row : row + 180 : 6] + TEXTS[row + 1 : row + 180 : 6]) for row in range(6)
    ]
    task = dy.Topics(6, embed=stand_in()).fit(long, passages=30)
    assert np.sort(weights_of(task.apply()), axis=1)[:, -2].min() > 0.3
    assert len(task.search(like=task.corpus.ids[0], by="meaning")) == 5
    assert task.search(REWORDED[0], 1)["excerpt"][0].count("aax") > 12


def test_streamed_topics(tmp_path):
    pl.DataFrame({"text": TEXTS}).write_csv(tmp_path / "t.csv")
    task = dy.Topics(6, embed=stand_in(), least_fit=0).fit(tmp_path / "t.csv", memory="4GB")
    assert not task.holds_data
    assert agreement(LABELS, task.apply(REWORDED)["topic"]) > 0.95


@pytest.mark.parametrize("kind", TASKS)
def test_a_users_own_vectors_decide_alone(kind, notes):
    truth = np.arange(600) // 200  # of which the words know nothing
    vectors = np.eye(8)[truth] + np.random.default_rng(0).normal(size=(600, 8)) / 8
    task = kind(3, least_fit=0).fit(TEXTS, vectors=vectors)
    fitted = groups_of(task.apply())
    assert agreement(truth, fitted) == 1
    assert groups_of(task.apply(["one", "two"], vectors=vectors[[0, 599]])) == fitted[::599]
    assert task.coded(["one"], vectors=vectors[:1])[task.group][0] == fitted[0]
    assert groups_of(task.update(["new"], vectors=vectors[300:301] * 2).apply())[-1] == fitted[300]
    assert task.search(TEXTS[5])["id"][0] == task.corpus.ids[5]
    assert "searched by its words" in notes()
    with pytest.raises(dy.InputError, match="new documents need theirs"):
        task.apply(["another"])
    with pytest.raises(dy.InputError, match="have 8 numbers, and these have 3"):
        task.apply(["another"], vectors=[[1, 2, 3]])


def test_vectors_may_come_with_their_encoder():
    vectors = stand_in().encode(TEXTS)
    task = dy.Clusters(6, embed=stand_in()).fit(TEXTS, vectors=vectors)
    assert task.search(REWORDED[4], by="meaning")["id"][0] == task.corpus.ids[4]
    with pytest.raises(dy.InputError, match="not what HashEncoder makes"):
        dy.Clusters(6, embed=HashEncoder(salt="x")).fit(TEXTS, vectors=vectors)


@pytest.mark.parametrize("size", [1, 2, 5])
@pytest.mark.parametrize("kind", TASKS)
def test_a_tiny_corpus(kind, size, tmp_path):
    task = kind(embed=stand_in()).fit(TEXTS[:size])
    task.save(tmp_path / "m.dy")
    assert_allclose(weights_of(dy.load(tmp_path / "m.dy").apply()).sum(axis=1), np.ones(size))


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda: dy.Topics(model="nmf", embed=True), "counts words"),
        (lambda: dy.Topics(embed=3), "An encoder is"),
        (lambda: dy.Topics(sample="all"), "only with --embed"),
        (lambda: dy.Clusters(embed=True, sample=0.5), "sample, unless"),
        (lambda: dy.Clusters(embed=True, model="spectral", by="words"), "does not apply"),
        (lambda: dy.Topics(2).fit(TEXTS).search("aaxb", by="meaning"), "fitted with --embed"),
        (lambda: dy.Topics(2).fit(TEXTS).apply(["a"], vectors=[[1, 2]]), "no use for vectors"),
        (lambda: dy.Topics(2).fit(TEXTS, vectors=np.zeros((600, 4))), "all zeros"),
    ],
)
def test_what_cannot_work_is_refused(act, message):
    with pytest.raises(dy.InputError, match=message):
        act()


def test_evaluation():
    table = pl.DataFrame({"text": TEXTS[:300] + REWORDED[300:], "label": LABELS})
    clusters = dy.evaluate.cluster(table, embed=stand_in(), seeds=1)
    assert clusters["nmi"][0] > 0.95
    topics = dy.evaluate.topics(table, "lda", 6, embed=stand_in(), seeds=1)
    assert topics["model"].to_list() == ["meaning", "lda"]
    assert topics["nmi"][0] > 0.95
    found = dy.evaluate.search(table, n=90, k=6, embed=stand_in())
    precision = dict(found.select("by", "precision").rows())
    assert precision["meaning"] > precision["words"] + 0.1


def test_the_default_stays_offline_and_suggests_meaning(sample, notes):
    dy.Topics(6).fit(sample / "articles.csv")
    assert "--embed" not in notes()
    dy.Clusters(6).fit(TEXTS)
    assert "These texts are short" in notes()


def test_vectors_may_cover_documents_that_the_model_has(tmp_path):
    table = pl.DataFrame({"id": range(600), "text": TEXTS, "side": LABELS % 2})
    vectors = stand_in().encode(TEXTS)
    task = dy.Topics(6, least_fit=0).fit(table.head(400), vectors=vectors[:400])
    assert agreement(LABELS, groups_of(task.update(table, vectors=vectors).apply())) > 0.97
    task.save(tmp_path / "m.dy", data=False)
    compared = dy.load(tmp_path / "m.dy").compare("side", table, vectors=vectors)
    assert compared["documents"].equals(task.compare("side", table)["documents"])


def test_a_group_of_one_text_is_not_handed_over(tmp_path):
    task = dy.Clusters(12, embed=stand_in()).fit(TEXTS[:18])
    task.save(tmp_path / "m.dy")
    with pytest.raises(dy.InputError, match="of under 3 texts"):
        task.save(tmp_path / "bare.dy", data=False)


@pytest.mark.parametrize("options", [{}, {"memory": "4GB"}, {"phrases": True}])
def test_a_name_in_many_passages_of_one_document_is_no_term(options, tmp_path):
    long = [". ".join(TEXTS[row::30]) for row in range(30)]
    long[0] = long[0].replace(". ", " Zebulon. ")
    pl.DataFrame({"text": long}).write_csv(tmp_path / "t.csv")
    task = dy.Topics(3, embed=stand_in(), sample=100)
    task.fit(tmp_path / "t.csv", passages=20, **options)
    assert not [term for term in task.terms if "zebulon" in term]
    hashes = Prose.of(["zebulon"], task.vocabulary).hashes
    assert not np.isin(hashes, task.state.meaning.embedder.lexicon.hashes).any()
    assert "zebulon" in dy.Topics(3).fit(long, passages=20, min_df=2).terms
