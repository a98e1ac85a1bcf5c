"""A model file among other writers, readers and files."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import dyadica as dy


@pytest.fixture
def path(sample, tmp_path):
    dy.Topics(3).fit(sample / "articles.csv").save(tmp_path / "m.dy")
    return tmp_path / "m.dy"


def test_of_two_writers_the_later_fails_and_the_earlier_change_stays(path):
    first, second = dy.load(path), dy.load(path)
    first.rename({0: "a"}).save(path)
    first.rename({2: "c"}).save(path)
    with pytest.raises(dy.DyadicaError, match="another writer"):
        second.rename({1: "b"}).save(path)
    assert dy.load(path).names == ["a", None, "c"]
    assert [file.name for file in path.parent.iterdir()] == ["m.dy"]


def test_writers_at_the_same_moment_lose_no_change(path):
    def lands(number):
        try:
            dy.load(path).rename({number: "named"}).save(path)
        except dy.DyadicaError:
            return False
        return True

    for _ in range(5):
        dy.load(path).rename(dict.fromkeys(range(3))).save(path)
        with ThreadPoolExecutor(3) as pool:
            landed = list(pool.map(lands, range(3)))
        assert any(landed) and [name is not None for name in dy.load(path).names] == landed


def test_a_file_is_closed_before_it_is_replaced(path, monkeypatch):
    """Windows cannot replace one that is open or mapped."""
    reader, replace, held = dy.load(path), Path.replace, []

    def watched(draft, target):
        process = psutil.Process()
        held.extend(each.path for each in (*process.open_files(), *process.memory_maps()))
        return replace(draft, target)

    monkeypatch.setattr(Path, "replace", watched)
    dy.load(path).rename({0: "a"}).save(path)
    assert held and str(path) not in held
    assert len(reader.search("comet", 2)) == 2


def test_a_file_that_is_overwritten_in_place_gives_an_error(path, sample):
    loaded = dy.load(path)
    dy.Communities(2).fit(sample / "friends.csv").save(other := path.with_name("other.dy"))
    shutil.copyfile(other, path)
    with pytest.raises(dy.DamagedFileError, match="altered"):
        loaded.search("comet")


def test_a_file_that_is_replaced_still_answers(path, sample):
    loaded = dy.load(path)
    dy.Communities(2).fit(sample / "friends.csv").save(other := path.with_name("other.dy"))
    other.replace(path)
    assert len(loaded.search("comet", 2)) == 2


@pytest.mark.parametrize("name", ["thesis.docx", "notes", "notes.dy"])
def test_a_model_does_not_replace_what_is_no_model(cli, sample, name):
    Path(name).write_text("mine")
    assert "is no model" in cli("topics", sample / "articles.csv", "-o", name, fails=True).err
    assert Path(name).read_text() == "mine"


def test_a_model_replaces_one_that_is_cut_short(cli, sample, path):
    path.write_bytes(path.read_bytes()[:500])
    cli("topics", sample / "articles.csv", "-k", 2, "-o", path)
    assert dy.load(path).k == 2


@pytest.mark.slow
def test_one_seed_gives_one_file_whatever_the_hash_seed(sample, tmp_path):
    program = f"""
import sys, dyadica as dy
dy.Topics(3, max_iter=20, tol=1e-3).fit({str(sample / "articles.csv")!r}, drop_words={{"a", "b", "c"}}).save(sys.argv[1] + "t.dy")
dy.Recommender("als", alpha=2, max_iter=3).fit({str(sample / "purchases.csv")!r}).save(sys.argv[1] + "r.dy")
"""
    for seed in "12":
        command = [sys.executable, "-c", program, str(tmp_path / seed)]
        subprocess.run(command, env=os.environ | {"PYTHONHASHSEED": seed}, check=True)
    for name in "t.dy", "r.dy":
        assert (tmp_path / f"1{name}").read_bytes() == (tmp_path / f"2{name}").read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize(
    "child",
    [
        "model.words()",
        "dy.load(path)",
        "dy.Topics(2).fit(['a b'])",
        "dy.read_corpus(['a b'])",
        "dy.read_interactions([(1, 2)])",
    ],
)
def test_a_forked_child_gets_an_error_and_does_not_hang(path, child):
    program = f"""
import os, signal, sys, dyadica as dy
model = dy.load(path := sys.argv[1])
model.words()
if os.fork() == 0:
    signal.alarm(20)
    try:
        {child}
    except dy.DyadicaError as error:
        print(error, flush=True)
    os._exit(0)
os.wait()
"""
    done = subprocess.run([sys.executable, "-c", program, path], capture_output=True, text=True)
    assert "was forked" in done.stdout
