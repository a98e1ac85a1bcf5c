"""The commands, as a user runs them."""

import io
import os
import pty
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import dyadica as dy

COMMAND = [sys.executable, "-m", "dyadica"]
TITLES = {
    "a": "</script><b>",
    "b": "[red]x[/red] :smile:",
    "c": "=1+1",
    "d": "\x1b[2Jgone",
    "e": "-5",
}


@pytest.fixture(scope="module")
def fitted():
    return {}


@pytest.fixture
def models(cli, sample, fitted):
    """Fitted once. Each test gets copies, which it may change."""
    if not fitted:
        cli("topics", sample / "articles.csv", "-k", 6, "-o", "t.dy")
        cli("train", sample / "purchases.csv", "--titles", sample / "books.csv", "-o", "s.dy")
        fitted.update({file: file.read_bytes() for file in map(Path, ["t.dy", "s.dy"])})
    for file, content in fitted.items():
        file.write_bytes(content)


def test_the_demo(cli):
    out = cli("demo").out
    assert "made up" in out
    assert any("comet" in line and "telescope" in line and "," in line for line in out.splitlines())
    assert "The Salt Orbit" in out


def test_the_demo_hands_out_its_files_and_overwrites_none(cli, sample):
    for _ in range(2):
        cli("demo", "--copy-to", "new/folder")
    assert Path("new/folder/books.csv").read_bytes() == (sample / "books.csv").read_bytes()
    Path("purchases.csv").write_text("mine")
    assert "purchases.csv exists" in cli("demo", "--copy-to", ".", fails=True).err
    assert [file.read_text() for file in Path().glob("*.csv")] == ["mine"]


@pytest.mark.parametrize("command", ["topics", "cluster", "parts", "train"])
def test_the_help_names_every_model(cli, sample, command):
    refusal = cli(command, sample / "articles.csv", "--model", "magic", fails=True).err
    offered = re.search("one of (.*);", refusal)[1].split(", ")
    described = re.search(r"\n  --model(.*?)\n  -", cli(command, "--help").out, re.S)[1]
    assert set(offered) <= set(re.findall(r"\w+", described))


def test_the_help_cuts_no_summary_short(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    for group in [], ["evaluate"]:
        assert "..." not in cli(*group, "--help").out.split("Commands:")[1]


def test_show_lists_the_overview_of_each_kind(cli, sample):
    for command, source, method in (
        ("cluster", "articles.csv", "words"),
        ("parts", "smoothies.csv", "parts"),
        ("communities", "friends.csv", "describe"),
        ("train --model nmf", "purchases.csv", "tastes"),
    ):
        cli(*command.split(), sample / source, "-k", 3, "-o", "m.dy")
        expected = getattr(dy.load("m.dy"), method)(2).to_dicts()
        assert cli("show", "m.dy", "-n", 2, "--format", "json").rows() == expected


def test_later_commands_take_the_options_that_the_fit_took(cli, sample):
    cli("communities", sample / "friends.csv", "-k", 3, "-o", "m.dy")
    Path("more.csv").write_text("where,who,whom\npark,new,c01\n")
    cli("update", "m.dy", "more.csv", "--source-col", "who", "--target-col", "whom")
    groups = dict(dy.load("m.dy").assignments().select("node", "community").rows())
    assert groups["new"] == groups["c01"]

    np.savez("two.npz", small=np.eye(3), large=np.ones((9, 9)))
    cli("parts", "two.npz", "--array", "small", "-k", 2, "-o", "m.dy")
    assert len(cli("apply", "m.dy", "two.npz", "--array", "small", "--format", "json").rows()) == 3


def test_spectral_clusters_take_a_number_of_topics(cli, sample):
    spectral = "--model spectral --by gram -k 3 --set n_topics=5 -o m.dy"
    cli("cluster", sample / "articles.csv", *spectral.split())
    assert "n_topics=5" in cli("info", "m.dy").out


def test_a_number_of_folds_asks_for_folds(cli, sample):
    job = "evaluate", "recommend", sample / "purchases.csv", "--model", "popular", "--folds", 3
    assert cli(*job).out == cli(*job, "--split", "folds").out != cli(*job[:-2]).out


def test_a_short_table_lines_up(cli, models):
    lines = cli("show", "t.dy", "coherence").out.splitlines()
    assert len(set(map(len, lines))) == 1


def test_json_has_the_columns_and_numbers_of_python(cli, models):
    topics, shop = dy.load("t.dy"), dy.load("s.dy")
    for arguments, expected in [
        ("show t.dy", topics.words()),
        ("show t.dy documents -n 1", topics.documents(1)),
        ("show t.dy coherence", topics.coherence()),
        ("apply t.dy", topics.mixtures()),
        ("info t.dy", topics.info()),
        ("recommend s.dy --user c01 -n 2", shop.recommend("c01", 2)),
        (
            "recommend s.dy --item b01 --item b02 --deny b25",
            shop.recommend(items=["b01", "b02"], deny="b25"),
        ),
        ("recommend s.dy --all", shop.recommend()),
        ("related s.dy b01 --together", shop.related("b01", together=True)),
        ("related s.dy c01 --of user", shop.related("c01", of="user")),
    ]:
        assert cli(*arguments.split(), "--format", "json").rows() == expected.to_dicts()
        for form in "table", "csv":
            assert (
                len(cli(*arguments.split(), "--format", form).out.splitlines()) == len(expected) + 1
            )


def test_the_life_of_a_topic_model(cli, models, monkeypatch):
    cli("rename", "t.dy", "2=Baking")
    monkeypatch.setattr(
        sys,
        "stdin",
        io.TextIOWrapper(io.BytesIO(b"id,date,text\nnew,2024-07-01,Knead the brioche dough\n")),
    )
    assert "Baking" in cli("update", "t.dy", "-").out
    assert "brioche" in dy.load("t.dy").terms
    assert "2024-07-01" in cli("trends", "t.dy", "--period", "month").out
    assert len(cli("trends", "t.dy", "--period", "year", "--format", "json").rows()) == 6


def test_ratings_from_training_to_prediction(cli):
    Path("r.csv").write_text(
        "user,item,rating\n"
        + "".join(
            f"u{u},i{i},{1 + 4 * (i % 2)}\n" for u in range(30) for i in range(8) if (u + i) % 3
        )
    )
    Path("pairs.csv").write_text("item,user\ni3,u0\ni6,u0\ni3,stranger\n,u0\n")
    cli(
        "train",
        "r.csv",
        "--model",
        "pmf",
        "-k",
        2,
        "--set",
        "regularization=0.5",
        "--threads",
        1,
        "-o",
        "r.dy",
    )
    rows = cli("predict", "r.dy", "pairs.csv", "--format", "json").rows()
    assert [(round(row["rating"]), row["fallback"]) for row in rows[:2]] == [(5, False), (1, False)]
    assert [row["fallback"] for row in rows[2:]] == [True, True]
    assert [
        row["model"]
        for row in cli(
            "evaluate", "predict", "r.csv", "--model", "pmf,bpmf", "--format", "json"
        ).rows()
    ] == ["bias", "pmf", "bpmf"]


def test_everyone_streams_to_a_file(cli, models, monkeypatch):
    monkeypatch.setattr("dyadica.tasks.recommender.recommending.BATCH_RECOMMENDATIONS", 70)
    expected = dy.load("s.dy").recommend().select("user", "item")
    for name, read in (
        ("a.parquet", pl.read_parquet),
        ("a.csv", pl.read_csv),
        ("a.json", pl.read_json),
        ("a.jsonl", pl.read_ndjson),
    ):
        cli("recommend", "s.dy", "--all", "-o", name)
        assert read(name).select("user", "item").equals(expected)
    assert len(cli("recommend", "s.dy", "--all").out.splitlines()) == 601


def test_users_text_stays_text(cli):
    dy.Recommender("popular").fit(
        [("u", item) for item in TITLES] + [("v", "z")], titles=TITLES
    ).save("m.dy")
    query = "recommend", "m.dy", "--user", "v"
    assert [row["title"] for row in cli(*query, "--format", "json").rows()] == list(TITLES.values())
    sheet = pl.read_csv(cli(*query, "--format", "csv").out.encode(), infer_schema=False)["title"]
    assert sheet.to_list() == ["</script><b>", TITLES["b"], "'=1+1", "\ufffd[2Jgone", "-5"]
    reader, terminal = pty.openpty()
    subprocess.run([*COMMAND, *query], stdout=terminal, check=True)
    for shown in (
        cli(*query).out,
        os.read(reader, 1 << 16).decode(),
        cli("related", "m.dy", "\x1b[2Jgonr", fails=True).err + TITLES["b"],
    ):
        assert TITLES["b"] in shown
        assert "\x1b[2J" not in shown


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("topics missing.csv -o t.dy", "no file or folder named 'missing.csv'"),
        ("topics a.csv -k 900 -o t.dy", "largest valid k is 40"),
        ("topics a.csv -k many -o t.dy", "whole number"),
        ("topics a.csv --text-col nope -o t.dy", "no text column 'nope'"),
        ("topics a.csv --set passes=3", "no setting 'passes'"),
        ("topics a.csv --set tol=soon", "tol must be a number"),
        ("topics a.csv --threads 0", "threads must be"),
        ("topics a.csv -o a.csv", "one of the inputs"),
        ("topics . -o a.csv", "one of the inputs"),
        ("topics missing.csv -o nowhere/t.dy", "no folder nowhere"),
        ("train a.csv -o s.dy", "--user-col"),
        ("train a.csv --model magic", "model must be one of"),
        ("recommend s.dy", "--user, --item or both"),
        ("recommend s.dy --user nobody -o a.csv", "no user 'nobody'"),
        ("recommend t.dy --all", "holds a topics model"),
        ("recommend a.csv --all", "not a dyadica model"),
        ("recommend s.dy --all -o s.dy --format csv", "one of the inputs"),
        ("update t.dy a.csv --text-col title", "the id 'a01'"),
        ("update t.dy a.csv --user-col id", "does not apply"),
        ("predict s.dy a.csv --user-col id --item-col label", "without ratings"),
        ("rename t.dy 9=Nine", "from 0 to 5"),
        ("search s.dy comet", "needs one from `dyadica topics` or `dyadica cluster`"),
        ("cluster a.csv --model magic", "model must be one of"),
        ("parts a.csv -k auto", "-k must be a whole number;"),
        ("topics a.csv --set n_topics=3", "a flag of its own"),
        ("communities a.csv --set n_communities=3", "a flag of its own"),
        ("communities a.csv -o groups.csv", "such as groups.dy"),
        ("update t.dy a.csv -o new.json", "such as new.dy"),
        ("topics a.csv --report t.dy", "End its name in .html"),
        ("report t.dy -o s.dy", "End its name in .html"),
        ("show t.dy -o words.csv --format json", "does not match"),
        ("show t.dy documents --relevance 0.5", "--relevance does not apply"),
        ("show s.dy trials -n 2", "-n does not apply"),
        ("search t.dy comet --text-col text", "--text-col does not apply"),
        ("apply t.dy --text-col text", "--text-col does not apply"),
        ("apply t.dy --scheduler local -o out", "--scheduler does not apply without a SOURCE"),
        ("apply t.dy a.csv --array images", "--array does not apply"),
        ("trends t.dy --emerging --period day", "--period does not apply"),
        ("communities a.csv --summary --overlap 0.2", "--overlap does not apply"),
        ("evaluate recommend a.csv --split time --folds 3", "takes no folds"),
        ("evaluate predict a.csv --folds 3 --test-share 0.1", "takes no test share"),
        ("evaluate recommend a.csv --test a.csv --split time", "nothing is split"),
    ],
)
def test_a_mistake_gets_one_message_and_overwrites_nothing(cli, models, sample, arguments, message):
    shutil.copy(sample / "articles.csv", "a.csv")
    before = {file: file.read_bytes() for file in Path().iterdir()}
    result = cli(*arguments.split(), fails=True)
    assert message in result.err.splitlines()[-1]
    assert result.out == ""
    assert {file: file.read_bytes() for file in Path().iterdir()} == before


def test_help_imports_only_what_it_needs():
    def imported(*arguments):
        run = subprocess.run(
            [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments],
            capture_output=True,
            text=True,
            check=True,
        )
        return {line.split("|")[-1].strip() for line in run.stderr.splitlines()}

    assert not {"numpy", "polars"} & imported("--help")


QUERIES = """
import contextlib, sys
from dyadica.cli import main

for query in (
    ["search", "t.dy", '"a comet" near the 3 moons'],
    ["search", "c.dy", "--like", "a01", "--since", "2000", "--where", "id!=a02"],
    ["related", "t.dy", "comet"],
    ["apply", "t.dy", sys.argv[1]],
    ["apply", "c.dy", sys.argv[1]],
    ["recommend", "s.dy", "--user", "c01", "--item", "b01", "--deny", "b02"],
    ["related", "s.dy", "b01"],
    ["related", "s.dy", "b01", "--together"],
):
    with contextlib.suppress(SystemExit):
        sys.argv = ["dyadica", *query, "--format", "json"]
        main()
print(*{"numba", "scipy", "sklearn", "joblib", "rich", "matplotlib"} & sys.modules.keys())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, queries load Numba")
def test_a_query_that_has_run_before_gives_the_same_without_numba(models, cli, sample, tmp_path):
    cli("cluster", sample / "articles.csv", "-k", 6, "-o", "c.dy")
    program = QUERIES.replace("sys.argv[1]", repr(str(sample / "articles.csv")))
    own_cache = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    first, later = (
        subprocess.check_output([sys.executable, "-c", program], env=own_cache, text=True)
        for _ in range(2)
    )
    *results, heavy = later.splitlines()
    assert (len(results), heavy) == (8, "")
    assert results == first.splitlines()[:-1]


def test_output_piped_into_head(tmp_path):
    dy.Recommender("popular").fit([(user, user % 50) for user in range(5000)]).save(
        tmp_path / "m.dy"
    )
    process = subprocess.Popen(
        [*COMMAND, "recommend", tmp_path / "m.dy", "--all"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    assert process.stdout.readline().startswith(b"user")
    process.stdout.close()
    assert b"Error" not in process.stderr.read()


def test_the_compile_cache_explains_itself_and_may_be_damaged(tmp_path):
    program = """
import logging, numpy as np
from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import lookup  # the quickest kernel to compile
logging.basicConfig(level=20)
print(lookup(Sparse(np.arange(2), np.zeros(1), np.full(1, 7), (1, 1)), *np.zeros((2, 1), int)))
"""

    def compiles():
        run = subprocess.run(
            [sys.executable, "-c", program],
            env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)},
            capture_output=True,
            text=True,
        )
        assert run.stdout == "[7.]\n", run.stderr
        return "Compiling kernels" in run.stderr

    assert (compiles(), compiles()) == (True, False)
    for file in tmp_path.rglob("*.nb?"):
        file.write_bytes(file.read_bytes()[:50])
    assert compiles()


def test_the_two_main_jobs_on_real_data(cli, data):
    rows = cli(
        "topics",
        data / "newsgroups",
        "-k",
        20,
        "--model",
        "nmf",
        "-o",
        "news.dy",
        "--format",
        "json",
    ).rows()
    assert any({"space", "nasa"} <= set(row["words"]) for row in rows)
    films = data / "movielens-small"
    cli("train", films / "ratings.csv", "--titles", films / "movies.csv", "-o", "films.dy")
    assert len(cli("recommend", "films.dy", "--user", 1, "--format", "json").rows()) == 10
    assert "Toy Story 2" in cli("related", "films.dy", "Toy Story").out
    cli("train", data / "groceries/baskets.txt", "--model", "neighbours", "-o", "shop.dy")
    assert "sugar" in cli("related", "shop.dy", "flour", "--together", "-n", 2).out
