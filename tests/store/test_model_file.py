"""Saving loses nothing, and a bad file gets a message."""

import io
import json
import pickle
import subprocess
import sys
import zlib

import fuzz
import numpy as np
import polars as pl
import pytest
import safetensors.numpy
import saved_models
from hypothesis import given
from hypothesis import strategies as st

import dyadica as dy


@pytest.fixture(scope="module")
def topics(sample):
    return dy.Topics(6).fit(sample / "articles.csv", stem=True, phrases=True).rename({0: "First"})


@pytest.fixture(scope="module")
def shop(sample):
    return dy.Recommender().fit(sample / "purchases.csv", titles=sample / "books.csv")


@pytest.fixture(scope="module")
def saved(shop, tmp_path_factory):
    shop.save(path := tmp_path_factory.mktemp("models") / "shop.dy")
    return path


def answers(task):
    if task.kind == "topics":
        return [
            task.words(),
            task.mixtures(),
            task.apply(["interest rates and comets"]),
            task.trends(),
            task.info(),
        ]
    return [
        task.recommend(),
        task.related("b01"),
        task.related("b01", together=True),
        task.info(),
        task.interactions.events(),
    ]


def test_a_saved_or_pickled_model_gives_the_same_answers(topics, shop, tmp_path):
    for task in topics, shop:
        task.save(tmp_path / "a.dy")
        dy.load(tmp_path / "a.dy").save(tmp_path / "a.dy")  # over the file that it is reading
        for again in (
            dy.load(tmp_path / "a.dy"),
            pickle.loads(pickle.dumps(dy.load(tmp_path / "a.dy"))),
        ):
            assert all(map(pl.DataFrame.equals, answers(again), answers(task)))
            assert again.notes == task.notes != []


def test_a_model_saved_without_data_holds_none(topics, shop, tmp_path):
    topics.save(tmp_path / "t.dy", data=False)
    shop.save(tmp_path / "s.dy", data=False)
    names = {
        name.split("/")[0]
        for file in tmp_path.iterdir()
        for name in safetensors.numpy.load_file(file)
    }
    assert not {
        name
        for name in names
        if name.startswith(("histories", "store", "weights", "themes", "document_themes"))
    }
    bare_topics, bare_shop = dy.load(tmp_path / "t.dy"), dy.load(tmp_path / "s.dy")
    assert bare_topics.apply(["a comet"]).equals(topics.apply(["a comet"]))
    assert bare_shop.recommend(items=["b01"], n=3).equals(shop.recommend(items=["b01"], n=3))
    assert bare_shop.related("b01", 1)["item"][0] <= "b06"
    for task, query in (bare_topics, bare_topics.mixtures), (bare_shop, bare_shop.recommend):
        assert task.info().filter(name="holds your data")["value"][0].startswith("no")
        with pytest.raises(dy.DyadicaError, match="saved without it"):
            query()


def test_a_failed_save_leaves_the_old_file_whole(shop, tmp_path, monkeypatch):
    def full_disk(array):
        yield b"half"
        raise OSError(28, "No space left on device")

    (tmp_path / "a.dy").write_bytes(b"old")
    monkeypatch.setattr("dyadica.store.tensors.stretches", full_disk)
    with pytest.raises(dy.DyadicaError, match="No space left"):
        shop.save(tmp_path / "a.dy")
    assert [(file.name, file.read_bytes()) for file in tmp_path.iterdir()] == [("a.dy", b"old")]


def test_saving_keeps_a_files_permissions(shop, tmp_path):
    (tmp_path / "a.dy").touch(0o600)
    shop.save(tmp_path / "a.dy")
    assert (tmp_path / "a.dy").stat().st_mode & 0o777 == 0o600


def rewritten(source, target, change):
    """A file that someone has edited, checksums and all."""
    from dyadica.store.model_file import checksum

    tensors = safetensors.numpy.load_file(source)
    metadata = safetensors.safe_open(source, "numpy").metadata()
    change(tensors, metadata)
    contents = json.loads(metadata["contents"]) | {
        "checksums": {name: checksum(array) for name, array in tensors.items()}
    }
    metadata["contents"] = json.dumps(contents)
    safetensors.numpy.save_file(
        tensors, target, metadata | {"checksum": str(zlib.crc32(metadata["contents"].encode()))}
    )
    return target


def test_integers_stored_for_floats_are_read_as_floats(saved, tmp_path):
    """Format 1 holds them wherever a setting was a whole number."""
    change = {"ranker.learned.period": np.array(7)}
    path = rewritten(saved, tmp_path / "a.dy", lambda tensors, _: tensors.update(change))
    period = dy.load(path).state.ranker.learned["period"]
    assert (period, period.dtype) == (7, np.float64)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda _, metadata: metadata.update(version="3"), "version 3.*Upgrade"),
        (lambda _, metadata: metadata.update(format="other"), "not a dyadica model"),
        (lambda tensors, _: tensors["ranker.learned.S/indices"].fill(255), "damaged"),
        (lambda tensors, _: tensors["histories.values/indptr"].fill(-1), "damaged"),
        (lambda tensors, _: tensors["ranker.learned.gains"].fill(np.nan), "damaged"),
        (
            lambda tensors, _: tensors.update(
                {"ranker.learned.gains": tensors["ranker.learned.gains"][:, :5].copy()}
            ),
            "damaged",
        ),
        (lambda tensors, _: tensors.update({"ranker.learned.memories": np.arange(3)}), "damaged"),
        (lambda tensors, _: tensors.pop("histories.profiles/indptr"), "damaged"),
        (lambda tensors, _: tensors.pop("popularity"), "damaged"),
    ],
)
def test_an_edited_file_never_reaches_a_kernel(saved, tmp_path, change, message):
    with pytest.raises(dy.DyadicaError, match=message):
        dy.load(rewritten(saved, tmp_path / "bad.dy", change)).recommend()


def with_facts(**facts):
    def change(_, metadata):
        contents = json.loads(metadata["contents"])
        metadata["contents"] = json.dumps(contents | {"settings": contents["settings"] | facts})

    return change


def with_part(name, change):
    def edit(tensors, _):
        if isinstance(change, pl.Expr):
            table = pl.read_parquet(tensors[name].tobytes()).with_columns(change)
            table.write_parquet(buffer := io.BytesIO())
            tensors[name] = np.frombuffer(buffer.getbuffer(), np.uint8)
        else:
            tensors[name] = np.ascontiguousarray(change(tensors[name]))

    return edit


@pytest.mark.parametrize(
    ("model", "change"),
    [
        ("topics-lda", with_facts(settings={"device": "cuda"})),
        ("topics-lda", with_facts(settings={"max_iter": -1})),
        ("topics-lda", with_facts(documents="many")),
        ("topics-lda", with_facts(text={"clean": []})),
        ("topics-lda", with_part("terms/parquet", pl.col("key").shift())),
        ("clusters-kmeans", with_part("terms/parquet", pl.col("key").first())),
        ("topics-plsa", lambda tensors, _: tensors.pop("learned.beta")),
        ("topics-nmf", with_part("learned.row_summary", lambda part: part[:, 1:])),
        ("topics-nmf", with_part("H", np.negative)),
        ("clusters-gmm", with_part("tempering.probes", lambda part: part[:, 1:])),
        ("parts-nmf", with_part("groups/parquet", pl.col("factor") + 1)),
        ("communities", with_part("nodes/parquet", pl.col("node").first())),
        ("recommender-bpmf", with_part("ranker.H", lambda part: part[:, :0])),
        ("recommender-rbm", with_part("rater.H", lambda part: part[:, 1:])),
        ("topics-lsa", with_part("groups/parquet", pl.lit(-1).alias("name"))),
        ("recommender-plsa", with_part("ranker.row_prior", lambda part: part + 1e200)),
        ("topics-nmf", with_facts(languages=[])),
        ("recommender-plsa", with_part("user.values/data", np.zeros_like)),
        ("recommender-als", with_part("user.W", np.int32)),
        ("recommender-pmf", with_facts(scale=[1, 5])),
        ("recommender-als", with_part("ranker.penalty", lambda part: np.array(part + 1e200))),
        ("topics-lsa", with_part("learned.singular_values", lambda part: part + 1e200)),
        ("recommender-als", with_part("ranker.H", lambda part: part + 1e37)),
        ("topics-poisson", with_part("learned.rates", np.zeros_like)),
        ("recommender-plsa", with_part("subjects", lambda part: part + 1e30)),
    ],
)
def test_an_edited_file_of_any_kind_is_called_damaged(model, change, tmp_path):
    path = rewritten(saved_models.FOLDER / f"1/{model}.dy", tmp_path / "bad.dy", change)
    with pytest.raises(dy.DyadicaError, match=r"bad\.dy is damaged"):
        saved_models.answers(dy.load(path))


def test_a_table_that_makes_polars_panic_gets_only_the_message(tmp_path):
    def spoil(tensors, _):
        tensors["items/parquet"][164] = 0
        with pytest.raises((pl.exceptions.PanicException, pl.exceptions.PolarsError)):
            pl.read_parquet(tensors["items/parquet"].tobytes())

    path = rewritten(saved_models.FOLDER / "1/recommender-als.dy", tmp_path / "bad.dy", spoil)
    command = [sys.executable, "-m", "dyadica", "related", path, "b01"]
    said = subprocess.run(command, capture_output=True, text=True).stderr
    assert said == f"Error: {path} is damaged, or was altered after it was saved.\n"


def test_a_bug_is_not_blamed_on_a_good_file(saved, monkeypatch):
    monkeypatch.setattr("dyadica.models.ranking.scorers.top_sums", lambda *_: [][0])
    with pytest.raises(IndexError):
        dy.load(saved).recommend()


@given(st.floats(0, 1, exclude_max=True), st.integers(0, 255))
def test_a_cut_or_altered_file_gets_a_message_or_the_right_answer(saved, shop, place, flipped):
    content, bad = bytearray(saved.read_bytes()), saved.with_name("bad.dy")
    at = int(place * len(content))
    content[at] ^= flipped
    bad.write_bytes(content if flipped else content[:at])
    try:
        found = answers(dy.load(bad))
    except dy.DyadicaError as error:
        assert "bad.dy" in str(error)
    else:
        assert all(map(pl.DataFrame.equals, found, answers(shop)))


def test_a_pickle_is_not_run(tmp_path):
    (tmp_path / "a.dy").write_bytes(b"cos\nmkdir\n(V" + str(tmp_path / "ran").encode() + b"\ntR.")
    with pytest.raises(dy.DyadicaError, match="not a dyadica model"):
        dy.load(tmp_path / "a.dy")
    assert not (tmp_path / "ran").exists()


def flattened(value):
    if isinstance(value, dict | list):
        return [
            leaf
            for part in (value.values() if isinstance(value, dict) else value)
            for leaf in flattened(part)
        ]
    return [value]


@pytest.mark.parametrize(
    "path",
    sorted(saved_models.FOLDER.glob("*/*.dy")),
    ids=lambda path: f"{path.parent.name}/{path.stem}",
)
def test_files_of_every_format_version_give_the_answers_that_they_gave(path):
    expected = flattened(json.loads(path.with_suffix(".json").read_text()))
    close = [pytest.approx(x, rel=1e-3, abs=1e-4) if isinstance(x, float) else x for x in expected]
    assert flattened(saved_models.answers(dy.load(path))) == close


@pytest.mark.parametrize(("kind", "cases"), [("tables", 400), ("models", 200)])
def test_a_short_run_of_the_fuzzer_finds_nothing(kind, cases):
    assert list(fuzz.faults(kind, 0, lambda done: done < cases)) == []


def test_the_container_is_read_and_written_as_the_library_does(tmp_path, monkeypatch):
    from dyadica.store import spool, tensors

    monkeypatch.setattr(tensors, "STRETCH", 4096)
    kinds = ["bool", "uint8", "int32", "int64", "uint64", "float32", "float64"]
    arrays = {kind: np.arange(3).astype(kind) for kind in kinds}
    arrays |= {"scalar": np.array(1.5), "empty": np.zeros((0, 2))}
    rows = np.arange(9000.0).reshape(-1, 3)
    mapped = spool.stacked({"mapped": part} for part in np.split(rows, 3))
    with (tmp_path / "t").open("wb") as file:
        tensors.write_tensors(file, arrays | mapped, {"note": "é"})
    found = safetensors.numpy.load_file(tmp_path / "t")
    for name, expected in (arrays | {"mapped": rows}).items():
        np.testing.assert_array_equal(found[name], expected, strict=True)
    np.testing.assert_array_equal(mapped["mapped"], rows)
    assert safetensors.safe_open(tmp_path / "t", "numpy").metadata() == {"note": "é"}
    safetensors.numpy.save_file(arrays, tmp_path / "theirs", {"note": "é"})
    theirs = tensors.TensorFile(tmp_path / "theirs")
    assert theirs.metadata == {"note": "é"}
    for name, expected in arrays.items():
        np.testing.assert_array_equal(theirs.read(name), expected, strict=True)


@pytest.mark.parametrize("model", ["nmf", "pca", "convex", "cur"])
@pytest.mark.parametrize("unit", [1e-60, 1e60])
def test_parts_of_data_in_any_unit_open_again(model, unit, tmp_path):
    parts = dy.Parts(2, model=model).fit(np.random.default_rng(0).random((9, 5)) * unit)
    parts.save(tmp_path / "p.dy")
    assert dy.load(tmp_path / "p.dy").factors().equals(parts.factors())
    assert dy.load(tmp_path / "p.dy").mixtures().equals(parts.mixtures())
