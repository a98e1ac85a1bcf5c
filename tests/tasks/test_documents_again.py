"""Documents and edges that come to a fitted model: sent twice, kept private, read as before."""

import polars as pl
import pytest

import dyadica as dy


@pytest.fixture
def articles(sample):
    return pl.read_csv(sample / "articles.csv").select("id", "text")


@pytest.mark.parametrize("kind", [dy.Topics, dy.Clusters])
@pytest.mark.parametrize("columns", [["id", "text"], ["text"]])
@pytest.mark.parametrize("size", [1, 10])
def test_the_same_file_twice_changes_nothing(articles, kind, columns, size, cli, tmp_path):
    articles[10:].select(columns).write_csv(tmp_path / "a.csv")
    articles[:size].select(columns).write_csv(tmp_path / "b.csv")
    kind(3).fit(tmp_path / "a.csv").update(tmp_path / "b.csv").save(model := tmp_path / "m.dy")
    before = model.read_bytes()
    for name in "a.csv", "b.csv":
        assert "has already" in cli("update", model, tmp_path / name).err
    assert (
        model.read_bytes() == before and len(dy.load(model).corpus.ids) == len(articles) - 10 + size
    )


def test_exports_that_overlap_add_only_what_is_new(articles, notes):
    topics = dy.Topics(3).fit(articles[:30]).update(articles[20:])
    assert topics.corpus.ids == articles["id"].to_list()
    assert "Passed over 10 documents" in notes()
    with pytest.raises(dy.InputError, match="Two documents have the id"):
        topics.update(articles[:1].with_columns(text=pl.lit("Another text altogether")))


def test_the_same_text_under_a_new_id_is_a_new_document(articles):
    topics = dy.Topics(3).fit(articles)
    for name in "x", "y":
        topics.update(pl.DataFrame({"id": [name], "text": ["The comet came back"]}))
    assert topics.corpus.ids[-2:] == ["x", "y"]


@pytest.mark.parametrize("memory", [None, "500MB"])
def test_a_model_without_documents_knows_its_file(sample, memory, tmp_path):
    dy.Topics(3).fit(sample / "articles.csv", memory=memory).save(tmp_path / "m.dy", data=False)
    topics = dy.load(tmp_path / "m.dy")
    before = topics.state
    assert topics.update(sample / "articles.csv").state is before


def test_an_update_without_data_keeps_nothing_of_one_or_two_documents(articles, tmp_path):
    dy.Topics(3).fit(articles).save(path := tmp_path / "m.dy", data=False)
    topics = dy.load(path).update(["zanzibar quokka", "zanzibar quokka wombat", "zanzibar comet"])
    topics.update(["my diagnosis is kuru"]).save(path)
    bare = dy.load(path)
    assert {"zanzibar", "quokka", "wombat", "kuru"} & set(bare.terms) == {"zanzibar"}
    assert sorted(bare.state.origin.batches.values()) == [3, len(articles)]


def test_the_same_edges_twice_change_nothing(sample, notes):
    network = dy.Communities(3).fit(sample / "friends.csv").update([("c01", "x"), ("x", "c02")])
    before = network.state
    network.update(sample / "friends.csv").update([("c02", "x"), ("c01", "x")])
    assert network.state is before and "given already" in notes()
    assert network.update([("c01", "x")]).state.edges.data.sum() == before.edges.data.sum() + 2


@pytest.mark.parametrize("data", [True, False])
def test_apply_reads_the_columns_that_the_fit_was_told_to(articles, data, tmp_path):
    table = articles.select(
        key="id", remark="text", id=pl.int_range(pl.len()), text=pl.lit("comet")
    )
    dy.Topics(3).fit(table, text_col="remark", id_col="key").save(tmp_path / "m.dy", data=data)
    topics = dy.load(tmp_path / "m.dy")
    assert topics.apply(table).equals(topics.apply(articles))
    assert topics.apply(table)["id"].equals(articles["id"])


def test_a_list_of_strings_is_text_whatever_files_there_are(articles, tmp_path, monkeypatch):
    topics = dy.Topics(3).fit(articles)
    before = topics.apply(["comet.txt"])
    monkeypatch.chdir(tmp_path)
    (tmp_path / "comet.txt").write_text("The bank raised its rates.\nBake the bread.\n")
    assert topics.apply(["comet.txt"]).equals(before)
    assert len(topics.apply([tmp_path / "comet.txt"])) == 2


def test_an_unknown_option_is_an_error(articles, sample):
    with pytest.raises(dy.InputError, match="Did you mean sigma"):
        dy.Topics(3).fit(articles).graph(sigmas=1)
    with pytest.raises(dy.InputError, match="user_col"):
        dy.Recommender().fit(dy.read_interactions(sample / "purchases.csv"), usercol="a")


@pytest.mark.parametrize(
    "command",
    [
        "evaluate topics a.csv -k 3 --stop-words kept.csv -o kept.csv",
        "evaluate recommend a.csv --test kept.csv -o kept.csv",
        "apply m.dy counts.mtx --terms kept.csv -o kept.csv",
        "recommend m.dy --all --deny-file kept.csv -o kept.csv",
        "parts kept.csv --weights kept.csv",
    ],
)
def test_no_output_replaces_any_input(command, cli, tmp_path):
    for name in "a.csv", "m.dy", "counts.mtx":
        (tmp_path / name).touch()
    (kept := tmp_path / "kept.csv").write_text("comet\n")
    assert "one of the inputs" in cli(*command.split(), fails=True).err
    assert kept.read_text() == "comet\n"


@pytest.mark.parametrize("kind", [dy.Topics, dy.Clusters])
def test_copies_under_new_ids_bring_no_terms(articles, kind):
    task = kind(3).fit(articles)
    terms = task.terms
    mixtures = task.update(articles[:2].with_columns(id=pl.Series(["x", "y"]))).mixtures()
    assert task.terms == terms
    assert mixtures[task.group][-2:].equals(mixtures[task.group][:2])
