"""A setting that can only give an empty or broken model is refused, or does no harm."""

import polars as pl
import pytest

import dyadica as dy


@pytest.fixture(scope="module")
def ratings(sample):
    events = pl.read_csv(sample / "purchases.csv")
    return events.select("customer_id", "book_id", rating=pl.col("order_id") % 5 + 1)


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("alpha", [2, 1e6])
def test_a_penalty_that_empties_every_topic_is_refused(sample, alpha):
    with pytest.raises(dy.InputError, match="gave no text a topic"):
        dy.Topics(3, model="nmf", alpha_W=alpha).fit(sample / "articles.csv")


@pytest.mark.parametrize(
    ("model", "setting", "value"),
    [("als", "alpha", 1e39), ("als", "regularization", 1e39), ("bias", "biases", False)],
)
def test_a_setting_that_cannot_be_fitted_is_named(ratings, model, setting, value):
    with pytest.raises(dy.InputError, match=setting):
        dy.Recommender(model, **{setting: value}).fit(ratings)


def test_a_tolerance_does_not_cut_a_chain_short(ratings):
    whole, tolerant = (
        dy.Recommender("bpmf", tol=tol).fit(ratings).predict(*ratings[:, :2]) for tol in (0, 0.1)
    )
    assert tolerant.equals(whole)
