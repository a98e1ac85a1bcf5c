"""A user's own embeddings, in the forms that they are saved in."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from dyadica.io.documents.vectors import read_vectors
from dyadica.messages import InputError

IDS = pl.Series(["007", "7", "b", "NA", "e"])
V = np.random.default_rng(0).normal(size=(5, 4)).round(4)
ORDER = [3, 0, 4, 2, 1]
LISTS = pl.DataFrame({"id": IDS, "text": "some words", "embedding": V.tolist()})[ORDER]
WIDE = pl.DataFrame(V).insert_column(0, IDS.alias("doc_id"))[ORDER]


def as_pandas(table):
    return pd.DataFrame(table.to_dict(as_series=False))


FILES = {
    "v.npy": lambda path: np.save(path, V),
    "v.npz": lambda path: np.savez(path, ids=IDS.to_numpy().astype(str)[ORDER], vectors=V[ORDER]),
    "v.txt": lambda path: np.savetxt(path, V),
    "bare.csv": lambda path: np.savetxt(path, V, delimiter=","),
    "indexed.csv": lambda path: pd.DataFrame(V).to_csv(path),
    "unindexed.csv": lambda path: pd.DataFrame(V).to_csv(path, index=False),
    "lists.parquet": LISTS.write_parquet,
    "lists.jsonl": LISTS.write_ndjson,
    "lists.csv": lambda path: as_pandas(LISTS).to_csv(path),
    "arrays.csv": lambda path: as_pandas(LISTS).assign(embedding=list(V[ORDER])).to_csv(path),
    "wide.csv": WIDE.write_csv,
    "german.csv": lambda path: WIDE.write_csv(path, separator=";", decimal_comma=True),
    "wide.parquet": WIDE.write_parquet,
}


@pytest.mark.parametrize("name", FILES)
def test_files(name, tmp_path):
    FILES[name](tmp_path / name)
    assert_allclose(read_vectors(tmp_path / name, IDS), V, atol=1e-6)


@pytest.mark.parametrize(
    "source",
    [
        V,
        V.tolist(),
        LISTS,
        WIDE,
        as_pandas(LISTS),
        pd.DataFrame(V),
        pd.DataFrame(V, index=IDS).iloc[ORDER],
        {IDS[i]: V[i] for i in ORDER},
    ],
)
def test_objects(source):
    assert_allclose(read_vectors(source, IDS), V, atol=1e-6)


def test_a_frames_index_is_not_taken_for_ids(tmp_path):
    pd.DataFrame(V).to_csv(tmp_path / "v.csv")
    assert_allclose(read_vectors(tmp_path / "v.csv", pl.Series(ORDER)), V, atol=1e-6)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (V[:4], "4 vectors for 5 documents"),
        (LISTS.head(4), "no vector for 1 document: '7'"),
        (pl.concat([LISTS, LISTS]), "Two vectors have the id"),
        (np.where(V[2, 1] == V, np.nan, V), "document 'b' has a blank, NaN"),
        ([[1, 2], [3]], "not all of one length"),
        (pl.DataFrame({"v": [[1.0, 2.0], [3.0]]}), "row 2 has 1"),
        (pl.DataFrame({"v": ["[0.1 0.2 ... 0.3]"] * 5}), "cut short"),
        (V[:, 0], "a row of two or more numbers"),
        (LISTS.with_columns(other="embedding"), "Several columns hold vectors"),
    ],
)
def test_faults_are_named(source, message):
    with pytest.raises(InputError, match=message):
        read_vectors(source, IDS)


@pytest.mark.parametrize("ids", [IDS, pl.Series([11, 5, 40, 7, 9])])
@pytest.mark.parametrize("table", [LISTS.drop("id"), WIDE.drop("doc_id")])
def test_ids_are_found_under_any_name_and_other_columns_are_no_dimensions(table, ids, tmp_path):
    table = table.with_columns(year=2024, ticket=ids[ORDER])
    table.write_ndjson(tmp_path / "v.jsonl")
    for source in table, tmp_path / "v.jsonl":
        assert_allclose(read_vectors(source, ids), V, atol=1e-6)
