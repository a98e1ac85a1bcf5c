"""`evaluate recommend`, against a reference in plain Python."""

import math
import random
import statistics
from collections import Counter, defaultdict
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import dyadica as dy
from dyadica.evaluation.ranking import standard_error
from dyadica.evaluation.splits import Splitter, by_last_event, by_time

START = datetime(2024, 1, 1)
COLUMNS = ["user", "item", "count", "order", "date"]
N = 4


def orders(seed=0):
    """Orders of up to three items, with repeats, and with users and items that arrive late."""
    draw, rows = random.Random(seed), []
    for order in range(300):
        user, date = f"u{draw.randrange(20 + order // 5)}", START + timedelta(hours=8 * order)
        items = draw.sample(range(12 + order // 15), draw.randint(1, 3))
        rows += [(user, f"i{item:02}", draw.randint(1, 3), order, date) for item in items]
    return rows


def frame(rows):
    return pl.DataFrame(rows, COLUMNS, orient="row")


def items_by_user(rows):
    found = defaultdict(list)
    for user, item, *_ in rows:
        found[user].append(item)
    return found


def last_days(rows, days):
    cut = max(row[4] for row in rows) - timedelta(days=days)
    return [row for row in rows if row[4] <= cut], [row for row in rows if row[4] > cut]


def last_orders(rows):
    def is_last(row):
        own = [other[3] for other in rows if other[0] == row[0]]
        return min(own) < row[3] == max(own)

    return [row for row in rows if not is_last(row)], list(filter(is_last, rows))


def reference(train, test, lists, repeat):
    had, recalls, ndcgs = items_by_user(train), [], []
    for user, items in items_by_user(test).items():
        barred = set() if repeat else set(had.get(user, ()))
        wanted = set(items) - barred
        if user not in had or not wanted:
            continue
        listed = [item for item in dict.fromkeys(lists.get(user, ())) if item not in barred][:N]
        gain = sum(1 / math.log2(place + 2) for place, item in enumerate(listed) if item in wanted)
        ndcgs.append(gain / sum(1 / math.log2(place + 2) for place in range(min(N, len(wanted)))))
        recalls.append(len(wanted & set(listed)) / len(wanted))
    expected = {"users": len(recalls)}
    for name, values in ("recall", recalls), ("ndcg", ndcgs):
        expected[name] = statistics.mean(values)
        expected[f"{name}_se"] = statistics.stdev(values) / math.sqrt(len(values))
    return expected


def assert_scores(table, model, expected):
    row = table.filter(model=model).select(*expected).row(0, named=True)
    assert row == pytest.approx(expected)


def random_lists(seed=0):
    draw = random.Random(seed)
    return [(f"u{user}", f"i{draw.randrange(40):02}") for user in range(5, 90) for _ in range(9)]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("repeat", [False, True])
def test_a_split_by_time_with_its_baselines(seed, repeat):
    rows = orders(seed)
    train, test = last_days(rows, 20)
    table = dy.evaluate.recommend(frame(rows), "neighbours", n=N, test_days=20, repeat=repeat)
    assert list(table["model"]) == ["popular", "recent", *["again"] * repeat, "neighbours"]
    listed = dy.Recommender("neighbours").fit(frame(train)).recommend(n=N, repeat=repeat)
    assert_scores(table, "neighbours", reference(train, test, items_by_user(listed.rows()), repeat))

    since = rows[-1][4] - timedelta(days=40)
    sales = Counter(row[1] for row in train)
    lately = Counter(row[1] for row in train if row[4] > since)
    best = sorted(sales, key=lambda item: (-lately[item], -sales[item], item))
    had = items_by_user(train)
    assert_scores(table, "recent", reference(train, test, dict.fromkeys(had, best), repeat))
    if repeat:
        latest, again = {row[:2]: row[3] for row in train}, {}
        for user, own in had.items():
            keys = [(-own.count(item), -latest[user, item], best.index(item)) for item in own]
            again[user] = [best[key[2]] for key in sorted(keys)] + best
        assert_scores(table, "again", reference(train, test, again, repeat))
    assert table["unknown_users"][0] == len(items_by_user(test).keys() - had.keys()) > 0
    new = {row[:2] for row in test if row[0] in had and row[1] not in sales}
    assert table["unknown_pairs"][0] == len(new) > 0


@pytest.mark.parametrize("repeat", [False, True])
@pytest.mark.parametrize("basis", ["date", "order number", "the order in which orders"])
def test_a_split_by_last_event(basis, repeat, notes):
    rows, lists = orders(), random_lists()
    source = frame(rows).drop("date").with_columns(order=pl.format("{}-x", 999 - pl.col("order")))
    if basis != "the order in which orders":
        shuffled = frame(rows).sample(fraction=1, shuffle=True, seed=0)
        source = shuffled.drop("order" if basis == "date" else "date")
    table = dy.evaluate.recommend(source, [], n=N, split="last", repeat=repeat, lists=lists)
    assert_scores(table, "lists", reference(*last_orders(rows), items_by_user(lists), repeat))
    assert f"going by {basis}" in notes()


def test_without_dates_or_orders_the_last_row_is_held_out(notes):
    split = by_last_event(dy.read_interactions([("a", "z"), ("b", "x"), ("a", "y")]))
    assert split.test.select("user", "item").rows() == [("a", "y")]
    assert "the order of the rows" in notes()


def test_a_split_by_last_event_keeps_each_user_s_order_and_no_calendar():
    rows = orders()
    log = by_last_event(dy.read_interactions(frame(rows))).train.log
    events = log.with_ids().with_columns(date=log.moments)
    assert events.select("user", "item", "order").rows() == [
        (row[0], row[1], row[3]) for row in last_orders(rows)[0]
    ]
    days_back = (pl.col("date").max() - pl.col("date")).dt.total_days()
    orders_back = pl.col("order").rank("dense", descending=True).over("user") - 1
    assert events.select((days_back == orders_back).all()).item()


def test_a_refund_is_no_target_and_a_long_order_is_held_out_whole():
    day = [START + timedelta(days=days) for days in range(5)]
    rows = [("a", "w", 1, 1, day[0]), ("a", "x", 1, 2, day[1]), ("a", "y", 1, 2, day[2])]
    rows += [("a", "z", 1, 2, day[2]), ("a", "w", -1, 3, day[3]), ("a", "z", -1, 4, day[4])]
    split = by_last_event(dy.read_interactions(frame(rows)), repeat=True)
    assert list(split.test["item"]) == ["x", "y"]
    assert split.train.items == ["w"]


def test_a_split_by_time_keeps_dates_titles_and_guests_and_a_random_one_no_dates():
    guests = [(None, "i00", 1, 900, START), (None, "i01", 1, 901, START + timedelta(days=99))]
    data = dy.read_interactions(
        frame(orders() + guests).with_columns(title="The " + pl.col("item"))
    )
    train = by_time(data, 0.2, 20).train
    assert len(train.log.moments) == len(last_days(orders(), 20)[0]) + 1
    assert list(train.titles) == [f"The {item}" for item in train.items]
    train = next(Splitter("user", 0.2, 5).splits(data, 0)).train
    assert not {"date", "order"} & {*train.as_log().events.columns}


def test_what_was_seen_and_not_rated_is_neither_listed_nor_counted():
    rows = [("a", "seen", -1, 1), ("a", "x", 5, 1), ("b", "seen", 5, 1), ("b", "y", 5, 1)]
    rows += [("c", "seen", 5, 1), ("a", "seen", 5, 9), ("a", "y", 5, 9)]
    rows = [(*row[:3], START + timedelta(days=row[3])) for row in rows]
    source = pl.DataFrame(rows, ["user", "item", "rating", "date"], orient="row")
    table = dy.evaluate.recommend(source, [], n=1, test_days=8, unrated=-1)
    assert list(table["recall"]) == [1, 1]
    assert table["recall_se"][0] is None


def test_dates_make_time_the_default_despite_a_few_blanks(notes):
    rows = orders()
    blanks = [("u1", "i99", 1, 999, None), ("u2", "i98", 1, 998, None)]
    table = dy.evaluate.recommend(frame(rows + blanks), [], n=N)
    assert table.equals(dy.evaluate.recommend(frame(rows), [], n=N, split="time"))
    assert "Left out 2 rows with no date" in notes()
    assert f"up to and including {rows[int(0.8 * (len(rows) - 1))][4]}" in notes()
    rated = frame(rows).rename({"count": "rating"})
    assert dy.evaluate.predict(rated, []).equals(dy.evaluate.predict(rated, [], split="user"))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"user": pl.col("order")}, "no returning user"),
        ({"user": pl.col("order") % 297}, "only 3 returning users"),
        ({"date": pl.lit(START)}, "no returning user"),
        ({"date": pl.when(pl.col("order") > 150).then("date")}, "rows have no date"),
        ({"date": pl.format("0{}/02/2024", pl.col("order") % 9 + 1)}, "--date-format"),
    ],
)
def test_the_default_falls_back_to_a_random_split(change, reason, notes):
    source = frame(orders()).with_columns(**change)
    table = dy.evaluate.recommend(source, [])
    assert table.equals(dy.evaluate.recommend(source, [], split="user"))
    assert reason in notes()
    assert "Split by time" not in notes()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"split": "user", "repeat": True}, "no repeats"),
        ({"folds": 3, "repeat": True}, "no repeats"),
        ({"split": "last", "test_days": 3}, "takes no test days"),
        ({"split": "last", "test_share": 0.1}, "takes no test share"),
        ({"test_days": 3, "test_share": 0.1}, "not both"),
        ({"test_days": 0}, "test_days must be"),
        ({"test_days": 1000}, "nothing to fit"),
        ({"test_days": 3, "test": [("u1", "i01")]}, "nothing is split"),
        ({"split": "time", "date_col": "none"}, "needs dates"),
        ({"repeat": True, "date_col": "none"}, "no repeats"),
        ({"lists": [("who", "i01")]}, "No user in lists"),
        ({"lists": [("u1", "Tea")]}, "No item in lists"),
        ({"models": "alz"}, "model must be one of"),
    ],
)
def test_what_cannot_apply_is_refused(arguments, message):
    with pytest.raises(dy.InputError, match=message):
        dy.evaluate.recommend(frame(orders()), **{"models": []} | arguments)


def test_the_standard_error_of_folds_counts_each_user_once():
    scores, users = np.random.default_rng(0).random(50), np.arange(50)
    alone = statistics.stdev(scores) / math.sqrt(50)
    assert standard_error([scores] * 3, [users] * 3) == pytest.approx(alone)
    apart = standard_error([scores, scores + 1], [users, users + 50])
    assert apart == pytest.approx(statistics.stdev([*scores, *scores]) / 10)


def test_a_configured_or_saved_model_is_fitted_afresh(cli):
    frame(orders()).write_csv("events.csv")
    unfitted = dy.Recommender("als", n_components=3, alpha=2)
    fitted = dy.Recommender("als", n_components=3, alpha=2).fit("events.csv")
    fitted.save("shop.dy")
    state = fitted.state
    table = dy.evaluate.recommend("events.csv", [unfitted, fitted, "shop.dy", "als"], n=N)[2:]
    assert table["model"].n_unique() == 4
    assert table["ndcg"][0] == table["ndcg"][1] == table["ndcg"][2] != table["ndcg"][3]
    assert fitted.state is state and not unfitted.is_fitted
    job = "evaluate", "recommend", "events.csv", "-n", N, "--format", "json"
    rows = cli(*job, "--model", "als,shop.dy", "-k", 3, "--set", "alpha=2").rows()
    assert [row["ndcg"] for row in rows[2:]] == pytest.approx([table["ndcg"][0]] * 2)
    assert "chooses its own settings" in cli(*job, "-k", 3, fails=True).err
    assert "need a model's name" in cli(*job, "--model", "shop.dy", "-k", 3, fails=True).err
    cli(*job, "--model", "shop.dy", "-o", "shop.dy", fails=True)
    assert dy.load("shop.dy").model == "als"


@pytest.mark.parametrize("ending", ["csv", "parquet", "json"])
def test_a_model_s_written_lists_score_as_the_model_does(ending, cli):
    rows = [(f"@{row[0]}", *row[1:]) for row in orders()]
    frame(rows).write_csv("events.csv")
    frame(last_days(rows, 20)[0]).write_csv("earlier.csv")
    cli("train", "earlier.csv", "--model", "neighbours", "-o", "shop.dy")
    cli("recommend", "shop.dy", "--all", "-o", f"lists.{ending}")
    job = "evaluate", "recommend", "events.csv", "--test-days", 20, "--model", "neighbours", "-n", N
    *_, model, listed = cli(*job, "--lists", f"lists.{ending}", "--format", "json").rows()
    assert listed == model | {"model": f"lists.{ending}", "fitted": None}
    assert f"{model['ndcg']:.3f} ±{model['ndcg_se']:.3f}" in cli(*job).out


def test_lists_go_by_rank_or_score_and_a_user_without_one_scores_nothing(notes):
    rows, lists = orders(), random_lists()
    ranked = pl.DataFrame(lists, ["customer_id", "sku"], orient="row").with_row_index("Rank")
    ranked = ranked.sample(fraction=1, shuffle=True, seed=0)
    scored = ranked.with_columns(score=1 / (pl.col("Rank") + 1)).drop("Rank")
    given = {"ranked": ranked, "scored": scored}
    table = dy.evaluate.recommend(frame(rows), [], n=N, test_days=20, lists=given)
    for name in given:
        assert_scores(table, name, reference(*last_days(rows, 20), items_by_user(lists), False))
    assert "ranked has no list for" in notes()
    assert "that the user already had" in notes()


def test_later_test_data_has_the_baselines_and_may_have_repeats():
    train, test = last_days(orders(), 20)
    test = [row for row in test if row[0] in items_by_user(train)]
    table = dy.evaluate.recommend(frame(train), [], n=N, test=frame(test), repeat=True)
    assert list(table["model"]) == ["popular", "recent", "again"]
    whole = dy.evaluate.recommend(frame(train + test), [], n=N, test_days=20, repeat=True)
    assert table["ndcg"][0] == whole["ndcg"][0]
    stranger = dy.evaluate.recommend(frame(train), [], n=99, test=[("who", "i00")])
    assert stranger.select("model", "recall", "unknown_users").rows() == [("popular", 1, 1)]


def test_titles_reach_the_fit(cli, sample, saved):
    job = "evaluate", "recommend", sample / "purchases.csv", "--model", "neighbours", "--titles"
    assert "neighbours" in cli(*job, sample / "books.csv").out
    assert "None of the titles" in cli(*job, saved("item,title\nx,Tea\n"), fails=True).err
