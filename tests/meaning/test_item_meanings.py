"""A recommender that compares its items by meaning, and the choice of a default encoder."""

import pickle

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from stand_in import HashEncoder

import dyadica as dy
from dyadica.messages import MissingEncoderError
from dyadica.models.clustering import neighbours
from dyadica.tasks.recommender.items import embedding
from dyadica.text.encoders.choosing import default_encoder
from dyadica.text.encoders.embeddings import rounded
from dyadica.text.encoders.source import ENGLISH, MULTILINGUAL, EncoderSource

KINDS = ["mug", "lamp", "rug", "doll"]
SYNONYMS = {"cup": "mug", "lantern": "lamp"}
TITLES = {f"{kind}{n}": f"{kind} {kind[0]}x{'abcdefghij'[n]}" for kind in KINDS for n in range(10)}
CATALOGUE = pl.DataFrame({"item": [*TITLES, "new"], "title": [*TITLES.values(), "cup"]})
EVENTS = pl.DataFrame(
    [
        (f"u{user}", f"{KINDS[user % 4]}{n}")
        for user in range(80)
        for n in np.random.default_rng(user).permutation(10)[:5]
    ],
    ["user", "item"],
    orient="row",
)


def fitted(items=CATALOGUE, model="blend"):
    encoder = HashEncoder(SYNONYMS)
    return dy.Recommender(model, embed=encoder).fit(EVENTS, items=items), encoder


def kinds_in(table):
    return set(table["item"].str.strip_chars("0123456789"))


def test_a_new_item_goes_with_those_that_mean_the_same(notes):
    assert dy.Recommender("blend").fit(EVENTS, items=CATALOGUE).related("new").is_empty()
    task, _ = fitted()
    assert kinds_in(task.related("new", 8, vary=False)) == {"mug"}
    assert kinds_in(task.recommend(items=["new"], n=5, vary=False)) == {"mug"}
    scores = task.recommend(["u0", "u1", "u2", "u3"], allow=["new"]).sort("score")
    assert scores["user"][-1] == "u0"
    every = task.related(n=8).filter(of="new").drop("of", "of_title")
    assert_frame_equal(every, task.related("new", 8))
    assert "Encoded 41 texts of items (title) with HashEncoder." in notes()
    assert dict(task.info().rows())["encoder"] == "an object of the class HashEncoder"


def test_items_that_sell_are_ranked_as_without_an_encoder():
    sold = CATALOGUE.head(40)
    plain = dy.Recommender("blend").fit(EVENTS, items=sold)
    assert_frame_equal(fitted(sold)[0].recommend(), plain.recommend())
    assert "encoder" not in plain.info()["name"]


@pytest.mark.parametrize("size", [1, 2, 12, 200])
def test_weights_on_the_nearest_texts_are_those_of_a_full_comparison(size):
    embeddings = rounded(np.random.default_rng(size).normal(1, 1, (size, 16)))
    vectors = embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)
    vectors -= vectors.mean(axis=0)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12
    cosines = vectors @ vectors.T
    np.fill_diagonal(cosines, 1)
    floor = np.sort(cosines)[:, -31].clip(0)[:, None] if size > 30 else 0
    expected = (cosines - floor).clip(0)
    found = embedding.nearest_texts(embeddings).to_scipy().toarray()
    np.testing.assert_allclose(found**2, expected / expected.sum(axis=1)[:, None], atol=1e-5)


def test_a_large_catalogue_is_compared_in_cells(monkeypatch):
    monkeypatch.setattr(neighbours, "MOST_EXACT", 100)
    random = np.random.default_rng(0)
    kinds = np.arange(3000) % 50
    vectors = random.normal(size=(50, 24))[kinds] + 0.2 * random.normal(size=(3000, 24))
    rows, columns = embedding.nearest_texts(rounded(vectors)).to_scipy().nonzero()
    assert len(rows) > 29 * 3000 and (kinds[rows] == kinds[columns]).all()


def test_it_reads_titles_and_descriptions_once_and_without_markup(notes):
    table = {
        "item": ["mug0", "mug1", "mug2", "mug3", "mug4", "mug5"],
        "title": ["Mug", "Mug", None, "123", "Jug", " "],
        "description": ["<p>For tea &amp; milk</p>"] * 2 + ["A bowl", None, "ab " * 900, None],
        "colour": ["red", "blue"] * 3,
        "price": [1, 2, 3, 4, 5, 6],
    }
    task, encoder = fitted(table)
    short = {text for text in encoder.seen[1:] if "ab ab" not in text}
    assert short == {"Mug. For tea & milk", "A bowl"}
    assert "Encoded 3 texts of items (title, description)" in notes()
    assert "only the first 2,000 characters of 1 long text" in notes()
    assert (task.state.meanings.text_of >= 0).sum() == 4


def test_titles_may_come_alone_or_in_a_column_or_with_streamed_events(tmp_path):
    titled = EVENTS.join(CATALOGUE, "item", maintain_order="left")
    titled.write_csv(tmp_path / "events.csv")
    for source, options in [
        (EVENTS, {"titles": TITLES}),
        (titled, {}),
        (tmp_path / "events.csv", {"memory": "1GB"}),
    ]:
        encoder = HashEncoder()
        dy.Recommender("als", embed=encoder).fit(source, **options)
        assert sorted(encoder.seen[1:]) == sorted(TITLES.values())


def test_an_update_encodes_only_what_is_new_or_changed():
    task, encoder = fitted()
    encoder.seen.clear()
    task.update([("u0", "untitled")], items=CATALOGUE, refit=True)
    assert encoder.seen == []
    newer = {"item": ["rug0", "late", "twin"], "title": ["lantern", "doll house", "cup"]}
    task.update(items=newer)
    assert sorted(encoder.seen) == ["doll house", "lantern"]
    assert kinds_in(task.related("late", 5, vary=False)) == {"doll"}
    whole = pl.concat([CATALOGUE.filter(pl.col("item") != "rug0"), pl.DataFrame(newer)])
    fresh = fitted(whole)[0].state.meanings
    np.testing.assert_array_equal(task.state.meanings.embeddings, fresh.embeddings)


def test_a_saved_model_needs_its_encoder_only_for_new_texts(tmp_path):
    task, encoder = fitted()
    task.save(path := tmp_path / "shop.dy")
    loaded = dy.load(path)
    assert_frame_equal(loaded.related("new"), task.related("new"))
    by_file = dy.evaluate.recommend(EVENTS, path, n=5).drop("model")
    encoder.seen.clear()
    named = dy.evaluate.recommend(EVENTS, "blend", n=5, items=CATALOGUE, embed=encoder)
    assert_frame_equal(by_file, named.drop("model"))
    assert len(encoder.seen) == 1 + len(CATALOGUE)
    loaded.update([("u0", "new")], items=CATALOGUE).save(path)

    launch = {"item": ["late"], "title": ["lantern"]}
    with pytest.raises(MissingEncoderError, match="HashEncoder"):
        loaded.update(items=launch)
    with pytest.raises(dy.InputError, match="other vectors"):
        loaded._use_encoder(HashEncoder(salt="other"))
    loaded._use_encoder(encoder)
    assert kinds_in(loaded.update(items=launch).related("late", 5, vary=False)) == {"lamp"}


def test_folds_share_one_encoding():
    encoder = HashEncoder()
    dy.evaluate.recommend(EVENTS, "blend", folds=3, titles=TITLES, embed=encoder)
    assert len(encoder.seen) == 1 + len(TITLES)


def test_a_model_pickles_without_the_user_s_encoder():
    task, encoder = fitted()
    encoder.hook = lambda: None
    assert_frame_equal(pickle.loads(pickle.dumps(task)).related("new"), task.related("new"))


def test_without_the_data_no_embedding_stays_nor_any_trace_of_a_rare_item(tmp_path):
    task, _ = fitted()
    task.save(tmp_path / "shop.dy", data=False)
    state, whole = dy.load(tmp_path / "shop.dy").state, task.state
    assert state.meanings.source.name == "HashEncoder"
    assert state.meanings.embeddings is state.meanings.digests is state.meanings.nearest is None
    column = whole.features.shape[1] - 41 + whole.meanings.text_of[whole.find_item("new")]
    assert (whole.features.indices == column).sum() > 1
    assert column not in state.features.indices


def test_an_encoder_that_can_do_nothing_is_an_error(monkeypatch):
    monkeypatch.delattr(EncoderSource, "chosen")  # so nothing is downloaded first
    for items in None, {"item": ["mug0", "mug1"], "category": ["a|b", "a"]}:
        with pytest.raises(dy.InputError, match="titles and descriptions, and these items have"):
            dy.Recommender(embed=True).fit(EVENTS, items=items)
    with pytest.raises(dy.InputError, match="An encoder is a name"):
        dy.Recommender(embed=3)
    with pytest.raises(dy.InputError, match="only the lists of"):
        dy.evaluate.recommend(EVENTS, "als", titles=TITLES, embed=True)
    with pytest.raises(dy.InputError, match="uses no encoder"):
        dy.Recommender("popular").fit(EVENTS)._use_encoder("english")


def test_the_commands_with_a_real_encoder(cli, sample, encoder, saved):
    encoder()
    books = (sample / "books.csv").read_text("utf-8")
    reading = sample / "purchases.csv", "--items", saved(books, "books.csv")
    assert ENGLISH in cli("train", *reading, "--embed", "-o", "shop.dy").err
    assert ENGLISH in cli("info", "shop.dy", "--format", "json").out
    new = "book_id,title\nn1,Porcelain mug\nn2,China teacup\nn3,Garden spade\n"
    assert "Encoded 3 texts" in cli("update", "shop.dy", "--items", saved(new, "new.csv")).err
    assert cli("related", "shop.dy", "n1", "--format", "json").rows()[0]["item"] == "n2"
    assert "Encoded" in cli("evaluate", "recommend", *reading, "--encoder", "english").err


@pytest.mark.parametrize(
    ("titles", "expected"),
    [
        ("Red mug|Tin of tea|Garden bench|Die cast car|Con artist", ENGLISH),
        ("Café mug|Crème brûlée dish|Jalapeño jar|" + "Large blue garden bench|" * 30, ENGLISH),
        ("Café mug|Red jug", ENGLISH),
        ("Café mug|" + "Pokémon card|Pokémon plush toy|Pokémon tin|" * 20, ENGLISH),
        ("Price per metre|" + "Van roof rack|Van seat cover|Van floor mat|" * 20, ENGLISH),
        ("12″ pan £5 ™|Mug ☕ 90°|Women’s ½ zip|Men’s 5″ hat|Kid’s cap", ENGLISH),
        ("Kaffeetasse weiß|Gießkanne grün|Küchenmesser Edelstahl|Gartenbank Holz", MULTILINGUAL),
        ("Tasse mit Deckel|Topf mit Griff|Salz und Pfeffer|Bank für zwei", MULTILINGUAL),
        ("Théière fonte|Tasse café|Poêle acier|Couteau cuisine|Nappe coton", MULTILINGUAL),
        ("Taza cerámica|Sartén acero|Cojín algodón|Mesa madera|Silla roja", MULTILINGUAL),
        (
            "Tazza con piattino|Set di coltelli|Vaso di vetro|Cuccia per cani|Olio per legno",
            MULTILINGUAL,
        ),
        ("Кружка|Чайник", MULTILINGUAL),
        ("陶瓷杯|茶壶 USB", MULTILINGUAL),
    ],
)
def test_the_default_encoder_for_titles(titles, expected):
    assert embedding._default_for(pl.Series(titles.split("|"))) == expected


def test_the_default_encoder_for_languages():
    assert default_encoder(["en"], []) == default_encoder([], ["mug"]) == ENGLISH
    assert default_encoder(["de"], ["mug"]) == default_encoder(["en", "fr"], []) == MULTILINGUAL


def test_real_titles_and_keywords_get_their_encoders(data):
    for name in "retail/items.csv", "movielens-small/movies.csv":
        titles = pl.read_csv(data / name, infer_schema=False)["title"]
        assert embedding._default_for(titles) == ENGLISH
    texts = pl.read_ndjson(data / "short-texts/seven-languages.jsonl.gz")
    for (language,), part in texts.group_by("language"):
        keywords = part["text"].str.extract_all(r"\w{5,}").list.head(3).list.join(" ")
        assert embedding._default_for(keywords) == (ENGLISH if language == "eng" else MULTILINGUAL)
