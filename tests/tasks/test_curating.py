"""Merging, splitting, dropping and naming, and texts that fit no group."""

import json
import re

import numpy as np
import polars as pl
import pytest
import saved_models
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from sklearn.metrics import adjusted_rand_score

import dyadica as dy
from dyadica.engine.matrix import as_sparse
from dyadica.models.topics.fitness import Profiles
from dyadica.tasks.documents.topic_models import TopicsState

KINDS = {
    "lda": lambda k: dy.Topics(k),
    "nmf": lambda k: dy.Topics(k, model="nmf"),
    "gmm": lambda k: dy.Clusters(k),
    "spectral": lambda k: dy.Clusters(k, model="spectral"),
}


@pytest.fixture(scope="module")
def articles(sample):
    return pl.read_csv(sample / "articles.csv")


@pytest.fixture(scope="module", params=KINDS)
def fitted(request, articles):
    return KINDS[request.param](6).fit(articles)


@pytest.fixture
def task(fitted):
    return type(fitted).from_state(fitted.state)


def weights(frame):
    return np.array(frame["weights"].to_list())


def reloaded(task, folder, data=True):
    task.save(path := folder / f"{data}.dy", data=data)
    return dy.load(path)


def check_agreement(task, articles):
    group, numbers = task.group, task.numbers
    own, words = task.apply(), task.words()
    assert_frame_equal(task.apply(articles), own.head(len(articles)), abs_tol=1e-4)
    assert words[group].to_list() == numbers and task.k == len(numbers)
    assert words["documents"].to_list() == [(own[group] == number).sum() for number in numbers]
    assert words["share"].sum() == pytest.approx(1)
    assert not np.delete(weights(own), numbers, axis=1).any()
    assert (task.state.document_weights.any(axis=1) == own[group].is_not_null().to_numpy()).all()
    for table in task.documents(), task.coherence(), task.trends():
        assert set(table[group]) == set(numbers)
    found = task.search("comet bank oven match", 40, by="affinity")
    assert set(found[f"{group}s"].explode().drop_nulls()) <= set(numbers)


def test_a_merge_adds_weights_and_changes_nothing_else(task, fitted, articles):
    task.rename({1: "mine", 2: "kept"}).merge(4, 1)
    before, after = weights(fitted.apply()), weights(task.apply())
    assert_allclose(after[:, 4], before[:, 4] + before[:, 1], atol=1e-6)
    assert_allclose(after[:, [0, 2, 3, 5]], before[:, [0, 2, 3, 5]], atol=1e-6)
    assert_allclose(task.components[[0, 2]], fitted.components[[0, 2]], atol=1e-6)
    names = fitted.words()["name"]
    assert task.words()["name"].to_list() == [names[0], "kept", names[3], "mine", names[5]]
    check_agreement(task, articles)


def test_a_split_undoes_a_merge(task, fitted, articles):
    task.merge(0, 5).rename({0: "mine"}).split(0)
    assert task.numbers == [0, 1, 2, 3, 4, 6] and task.names[0] == "mine"
    assert adjusted_rand_score(fitted.apply()[task.group], task.apply()[task.group]) == 1
    assert {task.words(1)["words"][at][0] for at in (0, 5)} <= set(
        fitted.words(3)["words"].gather([0, 5]).explode()
    )
    check_agreement(task, articles)
    whole = type(task).from_state(fitted.state).merge(0, 5)
    assert_allclose(task.merge(0, 6).components[0], whole.components[0], atol=1e-6)


def test_merged_and_split_centres_are_their_members_means(articles):
    clusters = dy.Clusters(4, model="spectral").fit(articles).merge(0, 1).split(0, 3)
    X = clusters.state.terms.tf_idf(clusters.corpus.matrix).to_scipy().toarray()
    members = clusters.apply()["cluster"].to_numpy()
    for number in clusters.numbers:
        assert_allclose(clusters.components[number], X[members == number].mean(axis=0), atol=1e-3)
    assert clusters.describe()["size"].sum() == 40


def test_a_drop_leaves_its_documents_without_a_group(task, fitted, articles, notes):
    before = fitted.apply()[task.group]
    after = task.drop(2).apply()[task.group]
    assert after.equals(before.replace(2, None))
    assert f"for {(before == 2).sum()} more documents" in notes()
    check_agreement(task, articles)


def test_a_strong_second_topic_takes_over_from_a_dropped_one(articles):
    topics = dy.Topics(6).fit(articles)
    text = ["comet telescope astronomers comet telescope bank inflation rates"]
    second, first = np.argsort(weights(topics.apply(text))[0])[-2:]
    assert topics.drop(first).apply(text)["topic"][0] == second


def test_curation_lasts_through_files_updates_and_the_page(task, articles, tmp_path):
    task.merge(1, 2).split(1).drop(3).merge(0, 6).rename({5: "mine"})
    bare = reloaded(task, tmp_path, data=False)
    assert bare.words().equals(task.words()) and bare.apply(articles).equals(task.apply(articles))
    task = reloaded(task, tmp_path)
    before = task.apply()[task.group, "name"]
    known = [" ".join(np.array(task.terms)[row > 0]) for row in task.corpus.counts.toarray()[::4]]
    more = (
        articles[::4]
        .with_columns(title=None)
        .with_columns(pl.col("id") + "x", text=pl.Series(known) + " nebula")
    )
    task = reloaded(task.update(more), tmp_path)
    assert task.apply()[task.group, "name"].head(40).equals(before)
    check_agreement(task, articles)
    if task.kind == "topics":
        bare = reloaded(bare.update(more), tmp_path, data=False)
        assert_frame_equal(bare.words().drop("words"), task.words().drop("words"), abs_tol=0.01)
    task.split(0).report(tmp_path / "m.html")
    page = (tmp_path / "m.html").read_text("utf-8")
    groups = json.loads(re.search(r'id="data">(.*?)</script>', page)[1])["groups"]
    assert groups["number"] == task.numbers == [0, 1, 4, 5, 7]
    assert groups["label"] == task.words()["name"].to_list()


def test_a_model_without_data_merges_and_drops_as_one_with_it(task, articles, tmp_path):
    bare = reloaded(task, tmp_path, data=False)
    for model in task, bare:
        model.merge([0, 3]).drop(1)
    assert_frame_equal(bare.words(), task.words(), abs_tol=0.01)
    assert_frame_equal(bare.apply(articles), task.apply(), abs_tol=1e-4)
    with pytest.raises(dy.MissingDataError):
        bare.split(0)


def test_plots_show_the_groups_in_use(articles):
    topics = dy.Topics(4).fit(articles).drop(1)
    titles = [axes.get_title("left") or axes.get_title() for axes in topics.plot_words().axes]
    assert [title[0] for title in titles if title] == ["0", "2", "3"]
    assert [text.get_text()[0] for text in topics.plot_map().axes[0].texts] == ["0", "2", "3"]
    assert len(topics.plot_heatmap().axes[0].get_yticks()) == 3


def test_wrong_numbers_are_refused_and_change_nothing(articles):
    topics = dy.Topics(4).fit(articles).merge(0, 1).drop(2)
    state = topics.state
    for message, change in {
        "Topic 1 was merged into 0": lambda: topics.split(1),
        "Topic 2 was dropped": lambda: topics.rename({2: "x"}),
        "two or more different": lambda: topics.merge(0, 0),
        "leave at least one": lambda: topics.drop(0, 3),
        "from 0 to 3": lambda: topics.drop(4),
        "do not fall into 30 parts": lambda: topics.split(3, 30),
        "from 1 to 2": lambda: topics.cut(3),
        "LSA": lambda: dy.Topics(2, model="lsa").fit(articles).merge(0, 1),
    }.items():
        with pytest.raises(dy.InputError, match=message):
            change()
    assert topics.state is state


def test_a_file_of_format_1_can_be_curated_and_marks_nothing(tmp_path):
    old = dy.load(saved_models.FOLDER / "1/topics-lda.dy")
    assert old.apply(["zebra " * 50 + "comet"]).drop_nulls().columns == ["id", "topic", "weights"]
    assert reloaded(old.merge(0, 1).split(0), tmp_path).words()["documents"].sum() == 20


def test_a_state_may_split_and_judge_texts_in_its_own_way(articles):
    class ByLength(TopicsState):
        def split_space(self, texts):
            odd = texts.written.str.len_chars().to_numpy() % 2
            return np.eye(2, dtype=np.float32)[odd]

        def fit_scores(self, texts):
            return 100 * texts.written.str.contains("comet").to_numpy().astype(np.float32)

    topics = dy.Topics.from_state(ByLength(**dy.Topics(1).fit(articles).state.held())).split(0)
    first, second, third = topics.apply(["comet", "comet.", "bank"])["topic"]
    assert {first, second} == {0, 1} and third is None


@pytest.mark.parametrize("kind", ["lda", "gmm"])
def test_the_tree_joins_kindred_groups_first_and_cuts_at_any_number(kind):
    random = np.random.default_rng(0)

    def text(subject):
        pools = f"own{subject}", f"own{subject}", f"family{subject // 2}"
        return [f"{pool}w{random.integers(8)}" for pool in pools * 10]

    subjects = np.arange(240) % 6
    fitted = KINDS[kind](6).fit(list(map(text, subjects)))
    tree = fitted.tree()
    assert tree["k"].to_list() == [5, 4, 3, 2, 1] and tree["distance"].is_sorted()
    for k, kept, members, share in tree.select("k", fitted.group, "members", "share").rows():
        task = type(fitted).from_state(fitted.state).cut(k)
        assert task.k == k and set(members) & set(task.numbers) == {kept}
        assert task.state.groups["share"][kept] == pytest.approx(share, abs=1e-5)
    assert adjusted_rand_score(subjects // 2, fitted.cut(3).apply()[fitted.group]) == 1


def test_names_are_phrases_that_several_documents_share(tmp_path):
    ends = ["today", "again", "Denver", "Boston", "sadly", "twice"]
    texts = [f"{words}, {end}" for words in ("Lost bag", "Hours on hold") for end in ends]
    assert set(dy.Clusters(2).fit(texts).words()["name"]) == {"lost bag", "hours on hold"}
    chinese = [f"{words} {n}" for words in ("信用卡丢", "航班延误") for n in range(4)]
    assert set(dy.Clusters(2).fit(chinese).words()["name"]) == {"信用卡丢", "航班延误"}
    secret = "Anna Smith. " * 400
    for more, options in ([secret] * 5, {"keep": ["copies"]}), ([secret], {"passages": 20}):
        topics = dy.Topics(3).fit(texts + more, min_df=1, **options)
        names = reloaded(topics, tmp_path, data=False).words()["name"]
        assert names.is_unique().all() and "anna smith" not in names


def test_typical_documents_are_no_near_copies(articles):
    best = dy.Topics(6).fit(articles).documents(1)["id"]
    copied = articles.filter(pl.col("id").is_in(best.implode()))
    copies = [copied.with_columns(pl.col("id") + end, pl.col("text") + end) for end in "!?"]
    for task in dy.Topics(6), dy.Clusters(6):
        typical = task.fit(pl.concat([articles, *copies])).documents(3)
        assert len(typical) == 18 and typical["id"].str.head(3).is_unique().all()


def test_fit_scores_follow_their_formula():
    random = np.random.default_rng(0)
    H, counts = random.gamma(0.3, size=(30, 4)), random.poisson(0.5, (9, 30)).astype(np.float32)
    P, unit = H / H.sum(axis=0), counts / np.linalg.norm(counts, axis=1, keepdims=True)
    lengths = counts.sum(axis=1) + np.arange(9)
    cosines = (unit @ np.sqrt(P)).max(axis=1) * np.sqrt(counts.sum(axis=1) / lengths)
    evidence = (counts @ np.log(1 + 10_000 * P)).max(axis=1) / lengths
    scores = Profiles(H).fit_scores(as_sparse(counts), as_sparse(unit), lengths)
    assert_allclose(scores, np.sqrt(cosines * evidence), rtol=1e-5)


def test_a_text_on_another_subject_is_marked_and_keeps_its_weights(task, articles, notes):
    other = "The violinist rehearsed a sonata by Brahms, tuning her strings near the river bank."
    table = task.apply([other, "The comet passed Jupiter."])
    assert table[task.group].is_null().to_list() == [True, False]
    assert weights(table)[0].max() > 0.3 and f"No {task.group} for 1 text" in notes()
    lenient = type(task)(6, model=task.model, least_fit=0).fit(articles)
    assert not lenient.apply([other])[task.group].has_nulls()


@pytest.mark.parametrize("kind", ["lda", "gmm"])
def test_false_alarms_are_rare_on_real_text(data, kind):
    def texts(name):
        return pl.read_ndjson(data / f"{name}.jsonl.gz")["text"].shuffle(0).head(1400).to_list()

    questions, abstracts = texts("short-texts/banking77"), texts("cranfield/documents")
    for own, others in (questions, abstracts), (abstracts, questions):
        task = KINDS[kind](10).fit(own[:1000])
        assert task.apply(own[1000:])[task.group].is_null().mean() < 0.025
        assert task.apply(others[:200])[task.group].is_null().mean() > 0.9


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("names.csv", "number,name\n0,Space\n2,007\n"),
        ("names.csv", "0,Space\n2,007\n"),
        ("names.csv", "\ufeffTopic;share;Name\r\n0;0,5;Space\r\n\r\n1;0,2;\r\n2;0,3;007\r\n"),
        ("names.json", '{"0": "Space", "2": "007"}'),
        ("names.json", '[{"number": 0, "name": "Space"}, {"number": 2, "name": "007"}]'),
    ],
)
def test_names_come_from_a_file(saved, name, content):
    topics = dy.load(saved_models.FOLDER / "1/topics-lda.dy")
    assert topics.rename(saved(content, name)).names == ["Space", None, "007"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("number,name\n0,a\n0,b\n", "two names"),
        ("number,name\nfirst,a\n", "whole number"),
        ("a,b,c\n0,x,y\n", "needs the columns"),
    ],
)
def test_a_bad_file_of_names_is_refused(saved, content, message):
    with pytest.raises(dy.InputError, match=message):
        dy.load(saved_models.FOLDER / "1/topics-lda.dy").rename(saved(content))


@pytest.mark.parametrize("command", ["topics", "cluster"])
def test_the_commands(cli, sample, saved, command):
    def numbers(*arguments):
        return [next(iter(row.values())) for row in cli(*arguments, "--format", "json").rows()]

    cli(command, sample / "articles.csv", "-k", 6, "-o", "m.dy")
    assert numbers("merge", "m.dy", "1,2", 3) == [0, 1, 4, 5]
    assert numbers("split", "m.dy", 1, "--into", 3) == [0, 1, 4, 5, 6, 7]
    assert numbers("drop", "m.dy", 0, "-o", "other.dy") == [1, 4, 5, 6, 7]
    assert "Mine" in cli("rename", "m.dy", saved("number,name\n7,Mine\n"), "0=a.b").out
    assert len(cli("tree", "m.dy").out.splitlines()) == 7
    assert len(numbers("merge", "m.dy", "--to", 1)) == 1
    assert len(cli("tree", "m.dy").out.splitlines()) == 2
    assert "dropped 0" in cli("info", "other.dy").out
    assert "either" in cli("merge", "m.dy", fails=True).err
