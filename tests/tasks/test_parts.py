"""Parts, from files to pictures, and the examples."""

import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from PIL import Image
from scipy import sparse

import dyadica as dy
from dyadica.io.arrays import read_samples

MODELS = ["nmf", "pca", "convex", "cur"]
TABLE = "id,iron,zinc,lead\n0042,1.5,3,0\n42,3,6,0\nNA,0,0,2\nx,0,0,0\n"


def bars(count=60, height=6, width=8):
    """Pictures that add up three bars, each of which also appears alone."""
    shapes = np.zeros((3, height, width))
    shapes[0, 0], shapes[1, -1], shapes[2, 1:-1, 0] = 1, 1, 1
    weights = np.vstack(
        [200 * np.eye(3), np.random.default_rng(0).integers(20, 250, (count - 3, 3))]
    )
    return np.tensordot(weights, shapes, 1).astype(np.uint8), shapes


def scene(height=12, width=15, bands=30):
    random = np.random.default_rng(0)
    spectra = random.dirichlet(np.ones(bands), 3)
    shares = random.dirichlet(np.ones(3), (height, width))
    shares[0, :3] = np.eye(3)
    return {"cube": shares @ spectra, "endmembers": spectra, "names": list("abc")}, shares


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "pictures").mkdir()
    for number, picture in enumerate(bars()[0]):
        Image.fromarray(picture).save(tmp_path / "pictures" / f"{number:02}.png")
    return tmp_path / "pictures"


@pytest.mark.parametrize("model", ["nmf", "convex", "cur"])
def test_the_parts_of_pictures_are_found(model, folder):
    stack, shapes = bars()
    parts = dy.Parts(3, model=model).fit(folder)
    found = parts.components > 0.5 * parts.components.max(axis=1, keepdims=True)
    assert sorted(map(tuple, found)) == sorted(map(tuple, shapes.reshape(3, -1) > 0))
    np.testing.assert_allclose(parts.weights @ parts.components, stack.reshape(60, -1), atol=1)
    assert parts.parts()["share"].is_sorted(descending=True)
    if model != "nmf":
        assert sorted(parts.parts()["row"]) == ["00.png", "01.png", "02.png"]


@pytest.mark.parametrize("model", MODELS)
def test_the_command_writes_a_model_factors_weights_and_a_picture(model, cli, folder):
    outputs = "-o m.dy --picture p.png --factors f.csv --weights w.parquet --format json"
    rows = cli("parts", folder, "-k", 3, "--model", model, *outputs.split()).rows()
    parts = dy.load("m.dy")
    assert [r["examples"] for r in rows] == parts.parts()["examples"].to_list()
    np.testing.assert_allclose(pl.read_csv("f.csv").drop("column"), parts.components.T, rtol=1e-6)
    assert pl.read_parquet("w.parquet").equals(parts.mixtures())
    assert np.asarray(Image.open("p.png")).std() > 10
    (again,) = cli("apply", "m.dy", folder / "07.png", "--format", "json").rows()
    assert again["weights"] == pytest.approx(parts.mixtures()["weights"][7].to_list(), abs=1e-3)
    assert "60 pictures of 8x6" in cli("info", "m.dy").out


def test_a_cube_gives_spectra_and_maps(tmp_path):
    arrays, shares = scene()
    np.savez(tmp_path / "scene.npz", **arrays)
    parts = dy.Parts(3).fit(tmp_path / "scene.npz")
    places = parts.parts()["row"].to_numpy()
    np.testing.assert_allclose(parts.components, arrays["endmembers"][places], atol=1e-5)
    np.testing.assert_allclose(parts.maps(), shares[..., places], atol=1e-3)
    assert parts.mixtures().row(17)[:3] == (17, 1, 2)
    drawn = [axes.images[0].get_array() for axes in parts.figure().axes if axes.images]
    np.testing.assert_array_equal(np.dstack(drawn), parts.maps())
    dy.Parts(3, model="nmf").fit(tmp_path / "scene.npz").save(tmp_path / "m.dy", data=False)
    bare = dy.load(tmp_path / "m.dy")
    assert len(bare.figure().axes) == 3 and len(bare.apply(arrays["cube"][:2])) == 30
    with pytest.raises(dy.DyadicaError, match="saved without it"):
        bare.maps()


def test_an_untidy_folder_is_read_and_each_skipped_file_is_named(folder, notes):
    picture = bars()[0][5]
    (folder / ".DS_Store").write_bytes(b"\0")
    (folder / "notes.txt").write_text("hello")
    (folder / "broken.png").write_bytes((folder / "05.png").read_bytes()[:50])
    Image.fromarray(picture.astype(np.uint16) * 257).save(folder / "x16.png")
    Image.fromarray(picture).convert("RGBA").save(folder / "xalpha.PNG")
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(picture)).save(folder / "xturned.png", exif=exif)
    Image.new("L", (30, 10), 9).save(folder / "y.bmp")
    samples = read_samples(folder)
    assert samples.shape == (6, 8) and (samples.matrix[-1] == 9).all()
    np.testing.assert_allclose(samples.matrix[-4:-1], [picture.ravel()] * 3)
    for said in ".DS_Store", "notes.txt", "broken.png", "Stretched 1 picture":
        assert said in notes()


def test_colour_and_large_pictures(tmp_path, notes):
    for name in "red", "blue", "grey":
        Image.new("RGB", (1024, 512), name).save(tmp_path / f"{name}.png")
    parts = dy.Parts(2).fit(tmp_path)
    assert parts.state.shape == [64, 128, 3] and "Shrank" in notes()
    assert parts.figure().axes[0].images[0].get_array().shape[2] == 3
    assert parts.apply(tmp_path / "grey.png")["weights"][0].sum() == pytest.approx(1)
    assert read_samples(tmp_path, size="6x4", colour=False).shape == (4, 6)


@pytest.mark.parametrize(
    "text", [TABLE, "\ufeff" + TABLE.replace(",", ";").replace(".", ",").replace("\n", "\r\n\r\n")]
)
def test_a_table_keeps_its_ids_and_column_names(text, tmp_path):
    (tmp_path / "t.csv").write_text(text, encoding="utf-8")
    parts = dy.Parts(2).fit(tmp_path / "t.csv")
    assert parts.parts()["columns"].to_list() == [["zinc", "iron"], ["lead"]]
    assert parts.mixtures().select("id", "part").rows() == [
        ("0042", 0),
        ("42", 0),
        ("NA", 1),
        ("x", None),
    ]
    assert parts.apply({"lead": [4], "zinc": [0], "iron": [0], "tin": [-1]})["part"][0] == 1
    with pytest.raises(dy.DyadicaError, match="lacks the model's columns 'iron'"):
        parts.apply({"lead": [4], "zinc": [0]})


def test_frames_and_sparse_files(tmp_path):
    frame = pd.DataFrame(
        {"a": [1.0, 2], "b": [3, 1], "when": ["2024-01-05"] * 2}, [5_000_000_000, 7]
    )
    samples = read_samples(frame)
    assert samples.ids.to_list() == [5_000_000_000, 7] and samples.columns == ["a", "b"]
    samples = read_samples(pl.DataFrame({"sample_id": [3, 4], "paid": [1, 2]}))
    assert samples.ids.to_list() == [3, 4] and samples.columns == ["paid"]
    sparse.save_npz(tmp_path / "s.npz", sparse.csr_array(np.diag([3.0, 2, 1])))
    table = dy.Parts(3, model="cur", select="both").fit(tmp_path / "s.npz").parts()
    assert table["row"].to_list() == table["column"].to_list() == [0, 1, 2]


def test_a_spreadsheets_dates_and_total_are_left_out(tmp_path, notes):
    (tmp_path / "t.csv").write_text("site,date,a,b\nx,45296,1,2\ny,45297,3,4\nTotal,,4,6\n")
    assert read_samples(tmp_path / "t.csv").matrix.tolist() == [[1, 2], [3, 4]]
    assert "'date'" in notes() and "'Total'" in notes()


def test_blank_cells_are_refused_unless_declared_unknown(cli):
    Path("t.csv").write_text(TABLE.replace("42,3,6", "42,3,"))
    assert "Row 2 of column 'zinc' is blank" in cli("parts", "t.csv", fails=True).err
    cli("parts", "t.csv", "-k", 2, "--set", "absent=unknown", "-o", "m.dy")
    assert len(cli("apply", "m.dy", "t.csv", "--format", "json").rows()) == 4


def test_names_stay_text_in_a_figure(tmp_path):
    parts = dy.Parts(1).fit({r"$\nonsense$": [1, 2], "</svg><b>\x1b": [2, 4]})
    parts.picture(tmp_path / "p.svg")
    assert not re.search("<b>|\x1b", (tmp_path / "p.svg").read_text())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("nowhere", "no file or folder"),
        ("empty", "no pictures"),
        ("odd.npy", "--layout images or --layout cube"),
        ("odd.npy --layout table", "cannot be read as table"),
        ("odd.npy --layout cube -k 9", "largest valid k is 5"),
        ("objects.npy", "holds Python objects"),
        ("cut.npz", "damaged"),
        ("two.npz --array c", "It has: 'a', 'b'"),
        ("two.npz odd.npy", "one array or table"),
        ("t.csv --picture t.gif", "End its name in"),
        ("t.csv --weights t.csv", "one of the inputs"),
        ("t.csv --weights a.csv --factors a.csv", "a file of its own"),
        ("t.csv --set whiten=true", "no setting 'whiten'"),
        ("t.csv --model pca --device cuda", "CPU only"),
        ("twice.csv", "Two rows have the id '42'"),
        ("minus.csv", "Row 3 of column 'lead' is negative"),
        ("typo.csv", "Row 2 of column 'zinc' holds 'six'"),
    ],
)
def test_mistakes_get_one_message(arguments, message, cli):
    Path("empty").mkdir()
    np.save("odd.npy", np.ones((3, 4, 5)))
    np.save("objects.npy", np.array([{}]), allow_pickle=True)
    np.savez("two.npz", a=np.eye(2), b=np.eye(3))
    Path("cut.npz").write_bytes(Path("two.npz").read_bytes()[:200])
    edits = {
        "t": ("", ""),
        "twice": ("0042", "42"),
        "minus": (",2\n", ",-2\n"),
        "typo": ("6", "six"),
    }
    for name, edit in edits.items():
        Path(f"{name}.csv").write_text(TABLE.replace(*edit))
    assert message in cli("parts", *arguments.split(), fails=True).err
    assert Path("t.csv").read_text() == TABLE


@pytest.fixture
def example(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(name, *arguments):
        script = Path(__file__).parents[2] / "examples" / f"{name}.py"
        monkeypatch.setattr(sys, "argv", [str(script), *map(str, arguments)])
        runpy.run_path(str(script), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_the_ratings_example(example):
    said = example("ratings")
    for line in (
        "12.369  9.487  0.",
        "NMF error: 0.000",
        "for romance 1, romance 2\n",
        "CUR error: 0.00",
    ):
        assert line in said
    assert float(said.split()[-1]) < 0.05


def test_the_picture_examples_run_on_made_up_data(example):
    np.savez("stack.npz", images=bars()[0].repeat(2, axis=1))
    np.savez("scene.npz", **scene()[0])
    assert "nmf: a part covers" in example("faces", "stack.npz")
    assert float(example("unmixing", "scene.npz").split()[-1]) < 0.002
    assert len(list(Path().glob("*.png"))) == 3


def test_nmf_finds_local_parts_of_real_faces_and_pca_whole_ones(example, data):
    nmf, pca = map(int, re.findall(r"(\d+)%", example("faces", data / "faces/cbcl.npz")))
    assert nmf < 15 and pca > 35


@pytest.mark.parametrize(("name", "most"), [("samson", 0.07), ("jasper_ridge", 0.15)])
def test_real_scenes_are_unmixed(name, most, example, data):
    assert float(example("unmixing", data / f"hyperspectral/{name}.npz").split()[-1]) <= most


def test_unrated_films_get_neighbours_of_their_kind(example, data):
    genres = dict(pl.read_csv(data / "movielens-small/movies.csv").select("title", "genres").rows())
    kinds = {"Toy": "Children", "Ali": "Sci-Fi|Horror", "Sle": "Romance"}
    lines = example("fusion", data / "movielens-small").splitlines()
    assert len(lines) == 3
    for line in lines:
        neighbours = line.split("): ", 1)[1].split("; ")
        assert sum(bool(re.search(kinds[line[:3]], genres[film])) for film in neighbours) >= 3
